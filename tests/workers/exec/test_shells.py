"""Finding each shell, and getting a command to it unaltered."""

import os
import shutil
import subprocess
import sys

import pytest
from harness import WINDOWS, need, posix, python

from ctxkeep.common.shells import launch
from ctxkeep.workers.exec.shells import windows_candidates

windows = pytest.mark.skipif(not WINDOWS, reason="needs cmd")


@pytest.fixture
def pwsh(ctx):
    if WINDOWS and not shutil.which("pwsh"):
        pytest.skip("needs pwsh")
    need(shutil.which("pwsh"), "pwsh")
    return lambda command: ctx.exec(command, shell="pwsh")


def test_pwsh_keeps_quotes_and_unicode(pwsh):
    run = pwsh("""$a = 'it''s "中文" \\'\nWrite-Output "$a `$b" # comment""")
    assert run.text == """it's "中文" \\ $b\n[exit code: 0]"""


def test_pwsh_gives_a_programs_exit_code(pwsh):
    program = " ".join(f"'{word}'" for word in python("raise SystemExit(7)"))
    assert pwsh(f"& {program}").exit_code == 7
    assert pwsh(f"& {program}; 'recovered'").exit_code == 0
    assert pwsh("exit 3").exit_code == 3


@pytest.mark.parametrize("command", ["throw 'boom'", "Get-Item boom", "if (boom"])
def test_pwsh_errors_are_plain_text(pwsh, command):
    run = pwsh(command)
    assert run.exit_code == 1
    assert "boom" in run.text
    assert "CLIXML" not in run.text


def test_pwsh_takes_a_command_of_any_length(pwsh):
    assert pwsh(f"'{'é' * 200_000}'.Length").text == "200000\n[exit code: 0]"


@posix
@pytest.mark.parametrize("input_taken", [False, True])
def test_bash_gets_the_exact_command_by_the_way_that_windows_needs(monkeypatch, input_taken):
    command = "printf %s '\\\\ \"$x\" 中文'; env | grep -c CTXKEEP_COMMAND; cat"
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        argv, script, variables = launch("bash", "bash", command, input_taken=input_taken)
    assert "\\" not in "".join(argv)
    output = subprocess.check_output(
        argv, input=script or b"given", env={**os.environb, **variables}
    )
    assert output.decode() == '\\\\ "$x" 中文0\n' + "given" * input_taken


def test_pwsh_tables_are_not_lost(pwsh):
    assert "marker" in pwsh("[pscustomobject]@{a='marker'}; Get-Item nothing").text


@windows
def test_cmd_keeps_quotes_and_exit_codes(ctx):
    run = ctx.exec('echo "a b" & echo c& exit /b 3', shell="cmd")
    assert (run.text, run.exit_code) == ('"a b" \nc\n[exit code: 3]', 3)


@windows
def test_cmd_output_is_in_the_oem_code_page(ctx, project):
    (project / "oem.txt").write_bytes("café".encode("oem"))
    assert ctx.exec("type oem.txt", shell="cmd").text.startswith("café")


def test_cmd_refuses_what_it_cannot_run(ctx):
    run = ctx.exec("echo one\necho two", shell="cmd")
    assert run.ending == "not started"
    assert ("first line" if WINDOWS else "only on Windows") in run.text


def test_git_bash_is_found_and_the_wsl_launcher_is_not(tmp_path):
    files = [
        "Windows/System32/bash.exe",
        "WindowsApps/bash.exe",
        "Git/cmd/git.exe",
        "Git/bin/bash.exe",
    ]
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    path = os.pathsep.join(str((tmp_path / name).parent) for name in files[:3])
    found = [candidate for candidate in windows_candidates("bash", path) if candidate.exists()]
    assert found[0] == tmp_path / "Git/bin/bash.exe"

"""How a result of the host's is made whole again, with the real wrapper and a real store."""

import os
import shlex
import stat
import subprocess

import pytest
from harness import ROOT, pages, posix

from ctxkeep.claude.results import replacement

pytestmark = posix
WRAPPER = ROOT / "client/claude/bundle/ctxkeep-shell"
CUT = "Claude Code had cut this output"


@pytest.fixture
def copies(tmp_path):
    (folder := tmp_path / "copies").mkdir()
    (folder / "waiting").touch()
    return folder


def run(command, copies):
    """Runs a command as the host does. Returns the text that the host would make of its failure."""
    (output := copies.parent / "project/session/tasks/a.output").parent.mkdir(
        parents=True, exist_ok=True
    )
    env = os.environ | {"SHELL": "bash", "CLAUDE_CTXKEEP_COPIES": str(copies)}
    with output.open("wb") as file:
        argv = ["bash", WRAPPER, f"eval {shlex.quote(command)} && pwd -P >| /dev/null"]
        status = subprocess.run(argv, stdout=file, stderr=file, env=env).returncode
    read = output.read_text(errors="replace")[:30_000].replace("\0", " ").strip()
    if len(read) > 10_000:
        mark = f"\n\n... [{len(read) - 10_000} characters truncated] ...\n\n"
        read = read[:5000] + mark + read[-5000:]
    return f"Exit code {status}\n{read}"


def reply(ctx, text, command="make", failed=True, copies=None, **more):
    result = {"tool": "Bash", "arguments": {"command": command}, "text": text, "failed": failed}
    places = {"session": "s1", "cwd": ctx.folder, "folder": ctx.folder}
    places["copies"] = copies and str(copies)
    return replacement(ctx, result | places | more)


def stored(ctx):
    return "".join(page.text for page in pages(ctx, ctx.sources()[0].ref))


def test_commands_that_begin_alike_each_get_their_own_copy(ctx, copies):
    commands = [f"seq 9000; echo 'error: {name}' \"it's\"; exit 1" for name in ("one", "two")]
    texts = [run(command, copies) for command in commands]
    assert texts[0] == texts[1]
    assert {stat.S_IMODE(path.stat().st_mode) for path in copies.glob("output.*")} == {0o600}
    assert CUT in reply(ctx, texts[0], "a command that a hook rewrote", copies=copies)
    for command, name in zip(commands, ("one", "two"), strict=True):
        assert f"error: {name} it's" in reply(ctx, texts[0], command, copies=copies)
    assert list(copies.glob("output.*")) == []


def test_the_wrapper_keeps_nothing_of_a_success_or_when_nobody_waits(copies):
    assert run("seq 9000", copies).startswith("Exit code 0\n")
    (copies / "waiting").unlink()
    assert run("echo bye; kill -9 $$", copies) == "Exit code 137\nbye"
    assert list(copies.iterdir()) == []


def test_the_hosts_remarks_stay_whatever_the_bytes(ctx, copies):
    command = r"printf '\n\n  \377\033[1m\0构建\n'; seq -f '第 %g 行' 9000; exit 3"
    remark = "<sandbox_violations>\nwrite /etc/x\n</sandbox_violations>"
    digest = reply(ctx, f"{run(command, copies)}\n{remark}", command, copies=copies)
    assert digest.startswith("Exit code 3\n")
    assert "for the rest.]\n" in digest
    assert digest.endswith(f"code page.]\n{remark}")
    assert stored(ctx).endswith("第 9000 行\n")


def test_the_digest_of_a_search_says_that_there_are_more_pages(ctx):
    hits = "\n".join(f"src/a{n}.py:{n}:{'total = price * count; ' * 6}" for n in range(250))
    more = "[Showing results with pagination = limit: 250]"
    digest = reply(ctx, f"{hits}\n\n{more}", failed=False, tool="Grep", arguments={"pattern": "a"})
    assert digest.endswith(f"for the rest.]\n{more}")
    assert stored(ctx).rstrip() == hits.rstrip()


def test_a_link_or_a_pipe_among_the_copies_is_not_read(ctx, copies, tmp_path):
    text = run(command := "seq 9000; exit 1", copies)
    (copy,) = copies.glob("output.*")
    copy.symlink_to(copy.rename(tmp_path / "elsewhere"))
    os.mkfifo(copies / "output.12345678")
    assert CUT in reply(ctx, text, command, copies=copies)


@pytest.mark.parametrize(
    ("place", "preview", "is_read"),
    [
        ("projects/p/s1/tool-results/a.txt", "built 0", True),
        ("projects/p/s1/tool-results/a.txt", "[a hook hid this]", False),
        ("projects/p/s2/tool-results/a.txt", "built 0", False),
        ("projects/p/s1/tool-results/../../../../a.txt", "built 0", False),
    ],
)
def test_only_this_sessions_saved_results_are_read(
    ctx, tmp_path, monkeypatch, place, preview, is_read
):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (path := tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"built {n}\n" for n in range(9000)))
    text = (
        f"<persisted-output>\nOutput too large (97KB). Full output saved to: {path}\n\n"
        f"Preview (first 2KB):\n{preview}\n...\n</persisted-output>\nShell cwd was reset to /a"
    )
    digest = reply(ctx, text, failed=False, fullSize=path.stat().st_size)
    assert bool(ctx.sources()) == bool(digest) == is_read
    assert not is_read or digest.endswith("for the rest.]\nShell cwd was reset to /a")


def test_instructions_that_a_command_printed_are_never_digested(ctx):
    text = "".join(f"- Rule {n}: never push to main.\n" for n in range(900))
    assert reply(ctx, text, "cat AGENTS.md", failed=False) is None
    assert "stored as ref" in reply(ctx, text, "cat notes.md", failed=False)

"""What a call is taken to run, read, write and ask for."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxkeep.common.commands.description import describe_call, describe_command
from ctxkeep.common.commands.intent import Intent
from ctxkeep.common.commands.shell import pipelines

PATCH = "*** Begin Patch\n*** Update File: docs/PLAN.md\n-a\n+b\n*** End Patch"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("", Intent.UNKNOWN),
        ("Read", Intent.SELECT),
        ("cd src && LC_ALL=C /usr/bin/sed -n '1,9p;20p' a.py", Intent.SELECT),
        ("git -C repo diff main", Intent.SELECT),
        ("make 2>&1 | grep -i warn", Intent.SELECT),
        ("cat test/build.log", Intent.SHOW),
        ("cat a.py && pytest", Intent.MIXED),
        ("cat build.log; sleep 1; exit 1", Intent.UNKNOWN),
        ("cat a.py; exit 0", Intent.SHOW),
        ("cd src || exit 1; cat a.py", Intent.SHOW),
        ("cat > t.py <<END\ngrep\nEND", Intent.UNKNOWN),
        ("python -m pytest -v 2>&1 | tail -500", Intent.WORK),
        ("npm run build", Intent.WORK),
        ("./catalogue", Intent.UNKNOWN),
        ("cat > t.py <<'END'\ngrep\nEND\npytest t.py", Intent.WORK),
        ("git commit -m 'make test; cat it'", Intent.UNKNOWN),
        ("# look first\n(cd src; cat a.py) | head -9", Intent.SELECT),
        ("diff <(sort a) <(sort b)", Intent.SELECT),
        ("for f in *.py; do cat $f; done", Intent.SHOW),
        ("cat $(git ls-files | head -3)", Intent.SHOW),
    ],
)
def test_intent_of_a_command(command, expected):
    assert describe_command(command).intent is expected


@pytest.mark.parametrize(
    ("command", "printed"),
    [
        ("cat src/app.py", {"src/app.py"}),
        ("cd src && sed -n '1,80p' app.py | grep x", {"src/app.py"}),
        ("head -n 20 a.py 'b c.py' 2>/dev/null", {"a.py", "b c.py"}),
        (["bash", "-lc", "nl -ba a.py"], {"a.py"}),
        ("cat > a.py <<END\ncat b.py\nEND", set()),
        ("sed -i s/a/b/ a.py; python a.py | tail -5", set()),
        ("/bin/cat AGENTS.md", {"AGENTS.md"}),
        ("git -C repo show HEAD~2:docs/AGENTS.md", {"docs/AGENTS.md"}),
        ("git show --format=format:%s HEAD", set()),
        ("head -5 <a.py >&2", {"a.py"}),
        ("cat a.py | sort > b.py", set()),
        ("cat <<END >b.py\nx\nEND\ncat a.py", {"a.py"}),
        (r"pwsh -NoProfile -Command Get-Content src\app.py", {"src/app.py"}),
        (r"cat my\ notes.md", {"my notes.md"}),
    ],
)
def test_the_files_that_a_command_prints(command, printed):
    assert describe_call("bash", {"command": command}).printed == printed


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": "cd docs && cat >PLAN.md <<END\n1. start\nEND"},
        {"command": "cat <<'END' >> docs/PLAN.md\n> quoted\nEND"},
        {"cmd": "echo done | tee -a docs/PLAN.md >/dev/null 2>errors.txt"},
        {"command": "sed -i.bak s/a/b/ ./docs/PLAN.md"},
        {"command": f"apply_patch <<'END'\n{PATCH}\nEND"},
        {"command": ["apply_patch", PATCH]},
        {"patchText": PATCH},
        PATCH,
    ],
)
def test_the_files_that_a_call_writes(arguments):
    assert describe_call("tool", arguments).written == {"docs/PLAN.md"}


WRAPPERS = [
    "timeout 5 {}".format,
    "timeout -s KILL -k 2 1m {}".format,
    "sudo -u deploy nice -n 5 {}".format,
    "env -u HOME A=1 {}".format,
    "/usr/bin/time -v nohup {} 2>&1".format,
    lambda command: f"bash -c {shlex.quote(command)}",
    lambda command: f"/bin/sh -e -lc {shlex.quote(command)}",
]
COMMANDS = ["cat big.py nope", "sed -n 1,9p 'a b.py'", "pytest -q", "git diff", "./run"]


@given(st.sampled_from(COMMANDS), st.lists(st.sampled_from(WRAPPERS), max_size=3))
def test_a_wrapper_changes_nothing(command, wrappers):
    plain = describe_command(command)
    for wrap in wrappers:
        command = wrap(command)
    assert describe_command(command)._replace(command="", title="") == plain._replace(
        command="", title=""
    )


@given(st.lists(st.text("ab '\"\\$;|&<>()#\n*", min_size=1), max_size=5))
def test_quoted_words_come_back_as_they_were(words):
    ((program,),) = pipelines(shlex.join(["prog", *words]))
    assert program.arguments == words


@given(st.text("cat '\"\\$;|&<>()#\n-=2"))
def test_any_text_is_a_command(command):
    assert describe_command(command).command == command


@pytest.mark.parametrize(
    "unit",
    [
        "'",
        '"\\',
        "$(",
        "${",
        '"$(',
        "=(",
        "`",
        "$'",
        "<<a ",
        "a",
        "sudo ",
        "cd a;",
        "cmd /c ",
        "x ",
    ],
)
def test_a_huge_command_is_read_to_a_bound(unit):
    assert describe_command(unit * 500_000).files == set()


def test_a_tools_subject_is_no_command():
    fetch = describe_call("WebFetch", {"url": "https://example.org/?a=1&b=2;make"})
    assert (fetch.command, fetch.intent) == ("", Intent.SELECT)

import difflib
import inspect
import shutil
import subprocess
import textwrap

import pytest
from digest_tools import ROOM, mapped, reply
from harness import need

WORDS = ["cart", "order", "price", "stock", "login", "coupon", "tax", "refund", "ship", "review"]


def source(functions):
    return "import os\n\n" + "".join(
        f"def {WORDS[n % 10]}_{n}(items, rate):\n    total = sum(items)\n    if total < {n}:\n"
        f'        raise ValueError("error: bad {WORDS[n % 7]}")\n    return total * rate\n\n'
        for n in range(functions)
    )


def diff(files, changed=6):
    old = [f"value_{n} = {n}\n" for n in range(changed)]
    new = [f"value_{n} = -{n}\n" for n in range(changed + 1)]
    return "".join(
        f"diff --git a/m{n}.py b/m{n}.py\nindex 1a2b3c4..5d6e7f8 100644\n"
        + "".join(difflib.unified_diff(old, new, f"a/m{n}.py", f"b/m{n}.py"))
        for n in range(files)
    )


def hits(files, each):
    return "".join(
        f"src/m{file}.py:{n}:    raise Error('{WORDS[n % 10]} failed', timeout={n})\n"
        for file in range(files)
        for n in range(1, each + file % 3)
    )


def paths(count):
    return "".join(
        f"./src/{WORDS[n * 10 // count]}/part{n % 3}/file_{n}.py\n" for n in range(count)
    )


def table(rows):
    return "id,name,state\n" + "".join(f"{n},{WORDS[n % 10]} {n},Running\n" for n in range(rows))


PROSE = " ".join(inspect.getdoc(module) for module in (difflib.SequenceMatcher, difflib.Differ))
ASKED = {
    "source": (source(70), "cat shop.py"),
    "diff": (diff(70), "git diff"),
    "hits": (hits(13, 8), "grep -rn timeout src"),
    "paths": (paths(300), "find . -name '*.py'"),
    "table": (table(400), "cat pods.csv"),
    "text": (textwrap.fill(PROSE), "ctxkeep read r1"),
}


@pytest.mark.parametrize("kind", ASKED)
@pytest.mark.parametrize("hinted", [True, False])
def test_comes_back_whole(kind, hinted):
    text, command = ASKED[kind]
    assert 5000 < len(text) <= 24_000
    assert reply(text, command * hinted)[:3] == (text, kind, True)


@pytest.mark.parametrize("command", ["git diff --exit-code", "diff -ru a b", ""])
def test_the_exit_status_of_a_diff_is_no_failure(command):
    assert reply(diff(70), command, 1).whole


def test_a_missing_file_does_not_cost_the_others():
    assert reply(source(70) + "cat: b.py: No such file or directory\n", "cat a.py b.py", 1).whole
    result = reply(source(400) + "cat: b.py: No such file or directory\n", "cat a.py b.py", 1)
    assert result.kind == "source-map"
    assert "cat: b.py: No such file" in result.text


@pytest.mark.parametrize("command", ["timeout 5 cat a.py b", "bash -c 'timeout 5 cat a.py b'"])
def test_a_wrapped_command_gets_the_same_reply(command):
    for text in source(70), source(400):
        text += "cat: b: No such file or directory\n"
        assert reply(text, command, 1) == reply(text, "cat a.py b", 1)


def test_a_paragraph_of_any_length_is_prose():
    assert reply(" ".join(PROSE.split())).whole


def test_the_limit_is_exact():
    text = source(70)
    assert reply(text, whole_chars=len(text)).whole
    assert reply(text, whole_chars=len(text) - 1).kind == "source-map"
    assert len(reply(text, whole_chars=0).text) <= ROOM


def test_a_chosen_part_of_a_log_is_whole():
    log = "".join(f"2031-05-01 10:00:00 INFO request {n} served\n" for n in range(200))
    assert reply(log, "tail -n 200 app.log").whole
    assert reply(log, "./serve").kind == "noise"


def test_prints_that_were_added_to_be_read_are_whole():
    text = "".join(f"DEBUG: {WORDS[n % 10]} is {n} after {WORDS[n % 7]}\n" for n in range(200))
    assert reply(text, "python reproduce.py").whole


@pytest.mark.parametrize("files", [62, 400])
def test_a_long_diff_names_every_file_with_its_counts_and_lines(files):
    text = diff(files, changed=20)
    rows = mapped(reply(text, "git diff").text, text)
    for n in range(files):
        lines = rows[f"m{n}.py +21 -20"]
        assert (lines[0], lines[-1]) == (f"diff --git a/m{n}.py b/m{n}.py", "+value_20 = -20")


def test_a_diff_of_too_many_files_is_still_covered():
    text = diff(6000, changed=1)
    result = reply(text).text
    assert "a diff of 6000 files, +12000 -6000" in result
    groups = mapped(result, text).values()
    assert [line for lines in groups for line in lines] == text.splitlines()


def test_counts_agree_with_git(tmp_path):
    need(shutil.which("git"), "git")

    def git(*arguments):
        identity = ["-c", "user.name=Ann", "-c", "user.email=ann@example.com"]
        command = ["git", *identity, "-c", "core.autocrlf=false", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, capture_output=True, check=True
        ).stdout.decode()

    def commit(subject, files):
        for name, text in files.items():
            (tmp_path / name).write_bytes(text.encode()) if text else (tmp_path / name).unlink()
        git("add", "-A")
        git("commit", "-m", subject)

    git("init")
    first = {"gone.txt": "x\n", "q.sql": "-- a/one\nkeep\n", "old.py": source(9), "my file": "a\n"}
    commit("Start", first)
    second = {"gone.txt": "", "q.sql": "++ b/two\nkeep", "old.py": "", "new.py": source(9)}
    commit("Grow", second | {"my file": "b\n", "big.patch": diff(90), "logo": "\0\1"})
    result = reply(text := git("log", "-p", "-M"), "git log -p").text
    rows = mapped(result, text)
    lines = diff(90).count("\n")
    expected = [f"big.patch (new) +{lines} -0", "gone.txt (deleted) +0 -1", "logo (new) (binary)"]
    expected += ["my file +1 -1", "old.py => new.py", "q.sql +2 -2"]
    assert [row for row in expected if row not in rows] == []
    assert [row.split()[2] for row in rows if row.startswith("commit ")] == ["Grow", "Start"]
    assert "\n+++ b/two\n" in result  # a small change is shown


def test_many_hits_are_counted_by_file():
    text = hits(39, 22).replace("src/m20.py:9:", "src/m20.py:9: # nobody reads this\nsrc/m20.py:9:")
    text += "grep: src/private: Permission denied\n"
    result = reply(text, "grep -rn timeout src", 2).text
    rows = mapped(result, text)
    for file in (f"src/m{n}.py" for n in range(39)):
        own = [line for line in text.split("\n") if line.startswith(f"{file}:")]
        assert rows[f"{file} ({len(own)})"] == own
    assert "nobody reads this" in result
    assert "Permission denied" in result


def test_context_lines_are_not_hits():
    group = "a-1.py-{0}-before: 3:4:\na-1.py:{0}:match\na-1.py-{0}-after\n--\n"
    text = "".join(map(group.format, range(900)))
    assert "900 hits in 1 files" in reply(text, "grep -rn -C1 match").text


def test_many_paths_are_counted_by_folder():
    text = paths(4396).replace("file_2200.py\n", "file_2200.py\n./src/coupon/part1/dump.sql\n")
    result = reply(text, "find .")
    assert result.kind == "paths-map"
    assert len(result.text) <= ROOM
    assert "4397 paths by folder, under ./src/ (.py 4396, .sql 1)" in result.text
    assert "./src/coupon/part1/dump.sql" in result.text
    counted = 0
    for row, lines in mapped(result.text, text).items():
        if " (" in row:
            folder, count = row.split(")")[0].split(" (")
            assert sum(line.startswith(f"./src/{folder}") for line in lines) == int(count)
            counted += int(count)
    assert counted == 4397


@pytest.mark.parametrize("numbered", [False, True])
def test_long_source_gets_an_outline_of_every_function(numbered):
    text = source(300)
    if numbered:
        text = "".join(f"{n:6}\t{row}" for n, row in enumerate(text.splitlines(True), 1))
    rows = mapped(reply(text, "Read").text, text)
    for n in range(300):
        lines = rows[f"def {WORDS[n % 10]}_{n}[…]"]
        assert f"_{n}(items" in lines[0]
        assert len(lines) == 6


def test_long_markdown_gets_its_headings_but_not_comments_in_code():
    body = f"{textwrap.fill(PROSE[:3000])}\n\n```sh\n# a comment\n```\n\n"
    text = "# Manual\n\n" + "".join(f"## On {word}\n\n{body}" for word in WORDS)
    rows = mapped(reply(text).text, text)
    assert list(rows) == ["# Manual", *(f" ## On {word}" for word in WORDS)]
    assert "\n".join(rows[" ## On tax"]) + "\n" == f"## On tax\n\n{body}"


def test_a_long_table_keeps_its_header_and_its_odd_row():
    result = reply(table(4000).replace("2222,Running", "2222,Evicted"))
    assert result.kind == "table-map"
    assert result.text.startswith("id,name,state\n0,cart 0,Running\n")
    assert "\n2222,price 2222,Evicted\n" in result.text

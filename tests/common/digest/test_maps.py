"""A map names before it details."""

import json
import random
import shutil
import subprocess

import pytest
from digest_tools import ROOM, mapped, reply
from harness import need

WORDS = ["cart", "order", "price", "stock", "login", "coupon", "tax", "refund", "ship", "review"]
NAMES = [f"{first}-{second}" for first in WORDS for second in WORDS]
RANDOM = random.Random(0)


def prose(words):
    return " ".join(RANDOM.choices([*WORDS, "the", "of", "when", "is", "and", "not"], k=words))


@pytest.fixture
def sh(tmp_path):
    need(shutil.which("git") and shutil.which("bash"), "git and bash")
    git = 'git() { command git -c user.name=Ann -c user.email=ann@example.com "$@"; }'

    def run(script):
        command = ["bash", "-c", f"{git}; exec 2>&1; {script}"]
        done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True)
        return done.stdout, script, done.returncode

    return run


@pytest.mark.parametrize(
    "written",
    [
        json.dumps,
        lambda records: json.dumps(records, indent=2),
        lambda records: json.dumps({"data": {"issues": {"nodes": records}}}),
        lambda records: json.dumps({f"key {n}": each for n, each in enumerate(records)}),
        lambda records: "\n".join(map(json.dumps, records)),
    ],
    ids=["one line", "indented", "nested", "by key", "lines"],
)
@pytest.mark.parametrize("count", [20, 100])
def test_every_record_is_named(written, count):
    records = [
        {"body": prose(400), "number": 900 + n, "title": f"The {name} page is blank"}
        for n, name in enumerate(NAMES[:count])
    ]
    result = reply(written(records), "gh issue list --json body,number,title")
    assert result.kind == "json-map"
    assert [each["title"] for each in records if each["title"] not in result.text] == []


def test_a_record_in_one_line_of_json_comes_with_its_offset():
    text = json.dumps([{"body": prose(400), "name": name} for name in NAMES[:20]])
    row = next(row for row in mapped(reply(text).text, text) if NAMES[7] in row)
    offset = int(row.removeprefix("[offset ").partition("]")[0])
    assert json.JSONDecoder().raw_decode(text, offset)[0]["name"] == NAMES[7]


@pytest.mark.parametrize("command", ["cat events.json", "gh api issues"])
def test_json_that_quotes_tracebacks_is_json(command):
    trace = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: 1\n'
    text = json.dumps([{"name": name, "message": trace * 4} for name in NAMES], indent=1)
    assert reply(text, command).kind == "json-map"


def tree(margin, depth):
    return "".join(
        f"{margin}+--- org.{RANDOM.choice(WORDS)}:{RANDOM.choice(NAMES)}:{RANDOM.randrange(30)}.0\n"
        + (tree(f"{margin}|    ", depth - 1) if depth else "")
        for _ in range(4)
    )


def test_every_block_of_a_tree_is_named_and_rows_stand_under_their_owners():
    blocks = {
        f"{w}Classpath - A set.": tree("", 3) if n % 4 else "None\n" for n, w in enumerate(WORDS)
    }
    text = "".join(f"{name}\n{rows}\n" for name, rows in blocks.items())
    result = reply(text, "./gradlew dependencies").text
    assert [name for name in blocks if name not in result] == []
    open_rows = []
    for row in result.split("\n")[1:]:
        lines, _, name = row.partition(" ")
        first, last = int(lines.split("-")[0]), int(lines.split("-")[-1])
        open_rows = [*(end for end in open_rows if end >= first), last]
        assert len(name) - len(name.lstrip()) == len(open_rows) - 1


@pytest.mark.parametrize(
    "start",
    ["Name: {}\n", "\n[{}]\n", "- kind: Pod\n  name: {}\n", "{} is up\n", "\nPackage: {}\nTags:\n"],
)
def test_records_that_are_alike_are_each_named(start):
    body = "".join(f"    {word} limit is {n}\n" for n in range(6) for word in WORDS)
    text = "".join(start.format(name) + body for name in NAMES[:30])
    result = reply(text, "./describe").text
    assert [name for name in NAMES[:30] if name not in result] == []


def test_a_table_with_marked_rows_keeps_its_header_and_all_of_them():
    header = f"  {'UNIT':<90} LOAD      ACTIVE   DESCRIPTION"
    rows = [
        f"  {f'{name}{n}.service':<90} loaded    active   Keeps it"
        for name in NAMES
        for n in range(3)
    ]
    marked = [f"● {name + '.mount':<90} not-found inactive Keeps it" for name in NAMES[:12]]
    for place, row in enumerate(marked):
        rows.insert(20 * place + 9, row)
    result = reply("\n".join([header, *rows, "", "312 units listed."]), "systemctl -a")
    assert result.text.startswith(header)
    assert [row for row in marked if row not in result.text] == []


def test_a_few_very_long_rows_are_all_named():
    rows = [f"{name},{n},{prose(150)}" for n, name in enumerate(NAMES[:60])]
    result = reply("\n".join(["name,id,text", *rows]), "cat notes.csv").text
    assert [name for name in ["name,id,text", *NAMES[:60]] if name not in result] == []


@pytest.mark.parametrize("conflicts", [5, 40])
def test_the_status_of_a_large_merge_names_every_conflict(sh, conflicts):
    files = [f"module_with_a_long_name_{n}.py" for n in range(7, 20 * conflicts, 20)]
    sh(
        "git init -qb main; for n in {1..1200}; do echo 1 >module_with_a_long_name_$n.py; done;"
        "git add .; git commit -qm a; git checkout -qb f; for f in *; do echo f >>$f; done;"
        "git commit -qam f; git checkout -q main;"
        f"for f in {' '.join(files)}; do echo m >>$f; done;"
        "git commit -qam m; git merge f; echo x >>module_with_a_long_name_1.py; touch new"
    )
    for command in "git status", "git status --short":
        result = reply(*sh(command)).text
        assert [file for file in files if file not in result] == []
    result = reply(*sh("git status")).text
    assert result.index("Changes to be") < result.index("Unmerged paths") < result.index(files[0])


def page(sections, words, between):
    style = "".join(f".c{n}{{margin:{n}px}}" for n in range(1500))
    script = "var a = '<h2>No heading</h2>';" * 500
    body = "".join(
        f"<h2>On {name}</h2>{between}<p>{prose(words)}.</p>" for name in NAMES[:sections]
    )
    head = f"<head><title>Docs</title><style>{style}</style><script>{script}</script></head>"
    return (
        f"<!DOCTYPE html>{between}<html>{head}<body>{body}<p>The end &amp; all.</p></body></html>"
    )


@pytest.mark.parametrize("before", ["", "HTTP/2 200\ncontent-type: text/html\n\n"])
@pytest.mark.parametrize("between", ["", "\n"])
def test_a_page_is_mapped_as_its_text(before, between):
    short, long = (reply(before + page(n, 200, between), "curl -i x") for n in (5, 60))
    assert (short.kind, "The end & all." in short.text) == ("page-map", True)
    assert [name for name in NAMES[:60] if f"## On {name}" not in long.text] == []
    assert len(long.text) < 3 * ROOM
    assert not any(word in short.text + long.text for word in ("margin", "No heading", "<p>"))


def test_restructured_text_gets_its_headings():
    def section(name, mark):
        example = f"Use it so::\n\n  # first\n  {name}(rate=1)\n    total = {name}()\n\n"
        return f"{name}\n{mark * len(name)}\n\n{prose(90)}\n\n{example * 3}"

    text = "======\nManual\n======\n\n" + "".join(
        section(word, "-") + "".join(section(f"{word} {n}", "~") for n in range(3))
        for word in WORDS
    )
    rows = mapped(reply(text, "cat manual.rst").text, text)
    assert list(rows)[:4] == ["Manual", " cart", "  cart 0", "  cart 1"]
    assert len(rows) == 41


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("cat src/*", "cat: src/lib: Is a directory"),
        ("cat src/*.py && grep 'a[' src/a.py", "grep: "),
        ("cat src/a.py; cat gone.py; cat src/z.py", "cat: gone.py: No such file"),
        ("cat src/a.csv src/gone src/a.csv; true", "cat: src/gone: No such file"),
        ("cat src/a.py; gone src; cat src/z.py", "gone: command not found"),
    ],
)
def test_a_map_shows_what_its_command_could_not_do(sh, tmp_path, command, error):
    (tmp_path / "src/lib").mkdir(parents=True)
    for name in "az":  # with no line end at the end
        code = (
            f"def {name}{n}(items):\n    total = sum(items)\n    return total" for n in range(400)
        )
        (tmp_path / f"src/{name}.py").write_text("\n\n".join(code))
    (tmp_path / "src/a.csv").write_text(
        "".join(f"{n},{name},paid\n" for n in range(9) for name in NAMES)
    )
    result = reply(*sh(f"LC_ALL=C; {command}"))
    assert (result.kind[-4:], error in result.text) == ("-map", True)


@pytest.mark.parametrize(
    "options", ["", "--graph", "--oneline", "--graph --oneline", "--word-diff"]
)
def test_a_log_of_changes_is_counted_as_git_counts_it(sh, options):
    sh(
        'git init -qb main; change() { seq -f "$1 is now worth %g in round $2" 20 >$1;'
        ' git add .; git commit -qm "Change $1"; }; change a 0; git branch side;'
        "for n in {1..20}; do change a $n; done; git checkout -q side;"
        "for n in {1..19}; do change b $n; done; git checkout -q main; git merge -q --no-edit side"
    )
    result = reply(*sh(f"git log -p {options}"))
    assert result.kind == "diff-map"
    assert "a log of 41 commits that change 2 files, +800 -760" in result.text

import json
import re
import tracemalloc
from itertools import pairwise

import pytest
from harness import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep.common.digest.kinds import digest
from ctxkeep.common.digest.origin import Origin

ROOM = 4330
GAP = re.compile(r"\.\.\. \[(?:lines|省略第) (\d+)-(\d+) (?:omitted|行)\] \.\.\.")
COUNT = re.compile(r" \[(?:occurs|出现) \d+\+? (?:times|次)\]$")
ERROR = "src/cart.c:12:5: error: 'total' undeclared"


def shorten(text, *, failed=True, smart=True, room=ROOM, language="en"):
    pieces = [text] if isinstance(text, str) else text
    result = digest(pieces, Origin("", failed), smart=smart, room=room, language=language)
    assert len(result) <= room
    return result


def chatter(count, start=0):
    return "".join(f"linked object {n} into the archive\n" for n in range(start, start + count))


def buried(middle):
    return f"{chatter(400)}{middle}\n{chatter(400, 400)}"


def plain_cut(text):
    omitted = len(text) - 4000
    return f"{text[:2000]}\n... [{omitted} characters of output omitted] ...\n{text[-2000:]}"


def numbered(result):
    """The quoted lines by the numbers that the markers imply, and the last number."""
    lines, number = {}, 0
    for row in result.split("\n"):
        if gap := GAP.fullmatch(row):
            assert int(gap[1]) == number + 1 <= int(gap[2])
            number = int(gap[2])
        else:
            number += 1
            lines[number] = COUNT.sub("", row)
    return lines, number


TOOLS = {
    "pytest": [
        ">       assert total([10, 20], 5) == 25\nE       assert 20 == 25",
        "E           json.decoder.JSONDecodeError: Expecting property name",
        "E       KeyError: 'pear'\n\ntest_shop.py:15: KeyError",
        "FAILED test_shop.py::test_config",
        "3 failed, 60 passed",
    ],
    "gcc": ["In function ‘f30’:\nshop.c:31:38: error: ‘missing_total’", "return missing_total; }"],
    "rustc": ["error[E0382]", "--> shop.rs:25:58", "value moved here", "s.clone()", "aborting due"],
    "tsc": ["shop.ts(1,14): error TS2322", "Cannot find module './cart'"],
    "tsc-zh": ["shop.ts(1,14): error TS2322", "找不到模块“./cart”"],
    "node": ["not ok 36 - adds tax", "shop.test.js:2:23", "+   total: 21", "# fail 1"],
    "javac": ["Shop.java:28: error: incompatible types", 'int n = "three";', "1 error"],
    "javac-zh": ["Shop.java:28: 错误: 不兼容的类型", 'int n = "three";', "1 个错误"],
    "pip": ['"<string>", line 3', "ModuleNotFoundError: No module named 'cart_build_tools'"],
}


@pytest.mark.parametrize("tool", TOOLS)
def test_shows_why_a_real_tool_failed(tool):
    output = (ROOT / "tests/fixtures/digest" / f"{tool}.txt").read_text("utf-8")
    for text in output, buried(output):
        result = shorten(text)
        assert [part for part in TOOLS[tool] if part not in result] == []


@pytest.mark.parametrize(
    "line",
    [
        "--- FAIL: TestTotal (0.00s)",
        "thread 'main' panicked at src/main.rs:4:5:",
        "cart.o: undefined reference to `total'",
        "[ 40%] Building cart.o: error: no such target",
        "Failed!  - Failed: 1, Passed: 3, Skipped: 0",
        "1 warning and 1 error generated.",
        "cp: cannot stat 'cart.so': No such file or directory",
        "##[error]The manifest has no version",
        "#12 3.456 not ok 7 - total",
        "web-1  | E   assert 20 == 25",
        "编译失败：缺少分号",
        "CONFLICT (content): Merge conflict in cart.c",
        '{"level":"error","msg":"db down"}',
        "curl: (7) Failed to connect to db",
        "npm ERR! code ERESOLVE",
        "cart.py:3:1: F401 'os' imported but unused",
    ],
)
def test_finds_a_failure_in_the_middle(line):
    assert numbered(shorten(buried(line)))[0][401] == line


def test_finds_one_error_among_a_thousand_warnings_that_name_errors():
    warnings = [f"error.c:{n}:1: warning: unused 'error_{n}' [-Wno-error]" for n in range(1000)]
    result = shorten("\n".join([*warnings[:500], ERROR, *warnings[500:]]))
    assert ERROR in result
    assert result.count("warning") < 30


def test_finds_one_error_in_a_flood_of_lesser_complaints():
    noise = "".join(f"probe {n}: cannot open the optional cache\n" for n in range(20_000))
    assert ERROR in shorten(f"{noise}{ERROR}\n{noise}")


def test_keeps_the_first_error_and_the_summary_of_a_flood():
    errors = "".join(f"cart.c:{n}:1: error: unknown type 't{n}'\n" for n in range(200_000))
    result = shorten(f"{chatter(100)}{errors}200000 errors generated.\n")
    assert "cart.c:0:1: error" in result
    assert result.endswith("200000 errors generated.")


@pytest.mark.parametrize("between", ["", "trying once more\n"])
def test_repeats_are_counted(between):
    result = shorten(buried(f"ERROR: the database is not ready\n{between}" * 3000))
    assert result.count("ERROR: the database is not ready [occurs 3000 times]") == 1
    assert result.count("not ready") <= (20 if between else 1)


def test_prefers_the_step_that_failed():
    noise = "".join(f"error: optional {'abcdefgh'[n % 8] * n} is absent\n" for n in range(90))
    text = (
        f'{noise}The command "setup" exited with 0.\n{buried(ERROR)}'
        f'The command "make" exited with 2.\n{noise.replace("optional", "cached")}'
    )
    assert ERROR in shorten(text)


@pytest.mark.parametrize(
    "stamp",
    [
        "2031-05-01T10:00:00.1234567Z ",
        "build\tRun make\t2031-05-01T10:00:00.1234567Z ",
        "2031-05-01T10:00:00.123456Z 01O ",
        "[2031-05-01T10:00:00.123Z] ",
        "10:00:00 ",
    ],
)
def test_time_stamps_cost_nothing(stamp):
    text = buried(f"not ok 7 - total\n{ERROR}")
    stamped = "".join(stamp + line for line in text.splitlines(keepends=True))
    assert shorten(stamped) == shorten(text)


def test_a_time_on_a_few_lines_is_content():
    assert "10:00:00 ERROR disk full" in shorten(buried("10:00:00 ERROR disk full"))


@pytest.mark.parametrize("marker", ["##[endgroup]", "travis_fold:end:make", "[Pipeline] // stage"])
def test_a_control_marker_is_quoted_as_an_empty_line(marker):
    lines, _ = numbered(shorten(buried(f"{ERROR}\n{marker}\n{ERROR}!")))
    assert [lines[401], lines[402], lines[403]] == [ERROR, "", f"{ERROR}!"]


def test_markers_in_chinese():
    assert "... [省略第 " in shorten(buried(ERROR), language="zh")
    assert "\n... [省略 8000 个字符的输出] ...\n" in shorten("好" * 12_000, language="zh")


def test_plain_cut_when_asked_for_or_when_nothing_stands_out():
    assert shorten(buried(ERROR), smart=False) == plain_cut(buried(ERROR))
    assert shorten(chatter(800)) == plain_cut(chatter(800))
    assert shorten("😀" * 5001) == plain_cut("😀" * 5001)


@pytest.mark.parametrize("text", ["", "error: x\n" * 400])
def test_short_text_is_whole(text):
    assert shorten(text) == text


@pytest.mark.parametrize(
    "mention",
    [
        f"+{ERROR}",
        f"    {ERROR}",
        '        raise ValueError("error: bad input")',
        "ERROR = 40",
        "error:",
        "cart.py:12:    error: str",
        "test_error_is_reported PASSED",
    ],
)
def test_success_that_mentions_errors_gets_the_plain_cut(mention):
    assert shorten(buried(mention), failed=False) == plain_cut(buried(mention))


def test_success_adds_a_clear_failure_from_the_middle():
    text = buried(f"{ERROR}\n{ERROR}\nmake: *** [cart.o] Error 1")
    assert shorten(text, failed=False) == (
        f"{plain_cut(text)}[omitted line 401] {ERROR}\n"
        "[omitted line 403] make: *** [cart.o] Error 1"
    )


def test_success_does_not_repeat_a_failure_that_the_cut_shows():
    text = f"{chatter(800)}{ERROR}\n"
    assert shorten(text, failed=False) == plain_cut(text)


def test_failure_inside_one_giant_line():
    text = f"{'字 ' * 300_000}fatal: error: out of cheese {'字 ' * 300_000}"
    result = shorten(text)
    assert result.startswith(f"{plain_cut(text)}\n[omitted line 1] […]")
    assert "error: out of cheese" in result


def test_a_long_line_is_cut_around_its_failure():
    result = shorten(buried(f"{'x' * 50_000}: TypeError: f is not a function {'y' * 50_000}"))
    assert re.fullmatch(
        r"\[…\]x+: TypeError: f is not a function y+\[…\]", numbered(result)[0][401]
    )


@pytest.mark.parametrize("failed", [False, True])
@pytest.mark.parametrize("indent", [None, 2])
def test_json_gets_its_shape(failed, indent):
    items = [{"id": n, "tags": ["a", "b"], "note": "error: none", "ok": None} for n in range(900)]
    text = json.dumps({"名": "x", "items": items, "next": {}}, indent=indent)
    assert shorten(text, failed=failed) == (
        f'{plain_cut(text)}\n[JSON shape] {{"名": string, "items": [900 × {{"id": number, '
        '"tags": [2 × string], "note": string, "ok": null}], "next": {}}'
    )


def test_a_wide_shape_is_reduced_to_fit():
    text = json.dumps({f"package-{n}": {"version": "1", "files": [1, 2]} for n in range(500)})
    assert shorten(text, failed=False).endswith('"package-11": {…+2}, …+488}')


@pytest.mark.parametrize(
    "text", ["[1, 2" + ", 3" * 5000, "[" * 90_000 + "]" * 90_000], ids=["unclosed", "deep"]
)
def test_unreadable_json_gets_the_plain_cut(text):
    assert shorten(text, failed=False) == plain_cut(text)


@pytest.mark.parametrize("filler", [chatter(2000), "x" * 70_000], ids=["lines", "giant line"])
def test_memory_is_bounded_and_the_middle_is_still_found(filler):
    pieces = [chatter(10), *[filler] * 400, f"\n{ERROR}\n", *[filler] * 400]
    tracemalloc.start()
    result = shorten(iter(pieces))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert numbered(result)[0][10 + 400 * filler.count("\n") + 2] == ERROR
    assert peak < 20 * 2**20


LINES = st.one_of(
    st.sampled_from(
        [
            "",
            "  at run (cart.js:1:1)",
            "ok 1",
            "3 failed",
            "warning: unused",
            "错误：找不到符号 {n}",
            "cart.c:{n}: error: bad 😀",
            "Error: the same thing again",
            "step {n} of the long build\x0c\u2028",
            'The command "make" exited with 2.',
            "字" * 6000 + " Error: late {n}",
            "error: " + "y" * 900,
        ]
    ),
    st.text("ab :\t字😀", max_size=60),
)
LOGS = st.lists(st.tuples(LINES, st.sampled_from([1, 1, 2, 5, 60])), max_size=25).map(
    lambda runs: [line.format(n=n) for line, times in runs for n in range(times)]
)


@settings(derandomize=True, deadline=None, max_examples=120)
@given(LOGS, LOGS, st.integers(4100, 4500), st.sampled_from(["en", "zh"]))
def test_every_quoted_line_is_where_the_markers_say(before, after, room, language):
    stored = [*before, *chatter(150).splitlines(), ERROR, *after]
    lines, last = numbered(shorten("\n".join(stored) + "\n", room=room, language=language))
    assert last == len(stored)
    assert lines
    for number, quoted in lines.items():
        if "[…]" in quoted:
            assert quoted.replace("[…]", "") in stored[number - 1]
        else:
            assert quoted == stored[number - 1]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(LOGS, st.lists(st.floats(0, 1), max_size=12), st.booleans())
def test_result_does_not_depend_on_the_pieces(lines, shares, failed):
    text = chatter(100) + "\n".join(lines)
    cuts = [0, *sorted(int(share * len(text)) for share in shares), len(text)]
    pieces = (text[start:end] for start, end in pairwise(cuts))
    assert shorten(pieces, failed=failed) == shorten(text, failed=failed)

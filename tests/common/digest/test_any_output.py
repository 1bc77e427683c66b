import base64
import json
import random
import re
import tracemalloc
from itertools import pairwise

import pytest
from digest_tools import ERROR, buried, chatter, numbered, reply, shorten
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep.common.digest.plain_cut import plain

CUT_GAP = re.compile(r"\n\.\.\. \[(\d+) characters omitted, in lines (\d+)-(\d+)\] \.\.\.\n")


@pytest.mark.parametrize("text", [buried(ERROR), "😀" * 5001, json.dumps([1] * 9000)], ids=len)
def test_head_tail_is_the_exact_cut(text):
    marker = f"... [{len(text) - 4000} characters of output omitted] ..."
    expected = f"{text[:2000]}\n{marker}\n{text[-2000:]}"
    assert reply(text, smart=False)[:3] == (expected, "head-tail", False)
    assert plain(text, "en") == expected


@pytest.mark.parametrize("text", ["", "error: x\n" * 400], ids=len)
def test_short_text_is_whole(text):
    assert shorten(text) == text


@pytest.mark.parametrize("ending", ["", "\n"])
def test_the_cut_ends_at_whole_lines_and_says_what_it_left_out(ending):
    rows = [f"price={n}" for n in range(100_000, 101_001)]
    result = reply("\n".join(rows) + ending, whole_chars=5000)
    head, size, first, last, tail = CUT_GAP.split(result.text)
    assert result.kind == "cut"
    assert head.split("\n") == rows[: int(first) - 1]
    assert tail.split() == rows[int(last) :]
    assert int(size) == 13 * (int(last) - int(first) + 1)


def test_an_endless_line_is_marked_where_it_is_cut():
    marker = "... [8000 characters omitted, in lines 1-1] ..."
    assert (
        reply("好" * 12_000, whole_chars=5000).text
        == f"{'好' * 2000}[…]\n{marker}\n[…]{'好' * 2000}"
    )


def test_encoded_data_is_cut():
    assert reply(base64.encodebytes(random.Random(0).randbytes(19_000)).decode()).kind == "cut"


def test_markers_in_chinese():
    assert "... [省略第 " in shorten(buried(ERROR), language="zh")
    assert "... [省略 8000 个字符，位于第 1-1 行] ..." in shorten("好" * 12_000, language="zh")
    assert "\n... [省略 8000 个字符的输出] ...\n" in plain(["好" * 12_000], "zh")
    paths = "".join(f"src/a{n % 9}/{n}.py\n" for n in range(3000))
    assert reply(paths, language="zh").text.startswith("[以下是索引")


def test_failure_inside_one_giant_line():
    result = shorten(f"{'字 ' * 300_000}fatal: error: out of cheese {'字 ' * 300_000}")
    assert re.search(r"\n\[omitted line 1\] \[…\].*error: out of cheese", result)


def test_a_long_line_is_cut_around_its_failure():
    result = shorten(buried(f"{'x' * 50_000}: TypeError: f is not a function {'y' * 50_000}"))
    assert re.fullmatch(
        r"\[…\]x+: TypeError: f is not a function y+\[…\]", numbered(result)[0][401]
    )


def with_peak(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("filler", "times"),
    [(chatter(2000), 480), ("x" * 70_000, 1100), (random.Random(0).randbytes(35_000).hex(), 480)],
    ids=["lines", "more than is held", "incompressible"],
)
def test_memory_is_bounded_and_the_middle_is_still_found(filler, times):
    pieces = [chatter(10), *[filler] * times, f"\n{ERROR}\n", *[filler] * times]
    result, peak = with_peak(lambda: shorten(iter(pieces)))
    assert numbered(result)[0][10 + times * filler.count("\n") + 2] == ERROR
    assert peak < 32 * 2**20


def test_a_map_says_where_it_stops():
    body = "@@ -0,0 +1,100 @@\n" + f"+{'x ' * 5000}\n" * 100
    result = reply(f"diff --git a/{n} b/{n}\n{body}" for n in range(150)).text
    assert "\n1-102 0 +100 -0\n" in result
    assert re.search(r"\.\.\. \[lines \d+-15300 omitted\] \.\.\.$", result)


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


FRAGMENTS = [
    *("diff --git a/x b/x", "--- a/x", "+++ b/x", "@@ -1,2 +1 @@", "+a", "-b", "3c3", "< a", "---"),
    *(
        "commit 1234567",
        "a/b.py:{n}:x",
        "a/b{n}/c.py",
        "/",
        "def f{n}(a):",
        "  x = 1",
        "# T",
        "```",
    ),
    *('{{"a": {n}, "out": "error: x\\ny"}}', "[1]", "{{", "1,2,3", "", " ", "ok {n}", "E   x"),
    *(
        "  {n}:1  error  bad  rule",
        "FAILED a.py::t{n}",
        "warning: w",
        " --> a.rs:{n}:1",
        "10:00:00",
    ),
    *("10:00:00 INFO up", "##[endgroup]", "x" * 900, "a.c:{n}:1: error: e", "___ t ___"),
]
MIXTURES = st.lists(
    st.tuples(st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=4), st.integers(1, 900)),
    min_size=1,
    max_size=4,
).map(lambda runs: [row.format(n=n) for rows, times in runs for n in range(times) for row in rows])
JSON = st.recursive(
    st.sampled_from([None, 1, 2.5, "error", "a", "", "FATAL: x", "fatal: a\nb\n", "y" * 500]),
    lambda inner: (
        st.lists(inner, max_size=4).map(lambda items: items * 12)
        | st.dictionaries(st.sampled_from(["name", "error", "", "a.b", "msg"]), inner)
    ),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    MIXTURES.map("\n".join)
    | st.builds(json.dumps, st.lists(JSON), indent=st.sampled_from([None, 1])),
    st.sampled_from(["", "cat x", "grep x", "make"]),
    st.integers(0, 1),
    st.sampled_from([0, 24_000]),
    st.sampled_from(["en", "zh"]),
)
def test_any_output_gets_a_reply_within_its_limit(text, command, code, whole_chars, language):
    options = {"room": 3000, "whole_chars": whole_chars, "language": language}
    result = reply(text, command, code, **options)
    assert result.whole == (result.text == text)
    again = reply(text, command, code, earlier=result.summary, **options)
    assert again.summary == result.summary

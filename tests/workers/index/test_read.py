import random
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkeep
from ctxkeep.lookups.render import render_page

LOG = "".join(f"line {n}\n" for n in range(1, 20_001))


def pages(ctx, ref, **how):
    offset = None
    while True:
        yield (page := ctx.read(ref, offset=offset, **how))
        assert len(page.text) <= (24_000 if "lines" in how else 8000)
        if (offset := page.next_offset) is None:
            return


def test_a_line_range(ctx):
    page = ctx.read(ctx.index(LOG).ref, lines=(400, 402))
    assert page.text == "line 400\nline 401\nline 402\n"
    assert (page.first_line, page.last_line, page.total_lines) == (400, 402, 20_000)
    assert page.next_offset is None


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        ("-2", "line 19999\nline 20000\n"),
        ("90-91, 10,11", "line 10\nline 11\n... [lines 12-89 omitted] ...\nline 90\nline 91\n"),
        ([(1, 2), (2, 3)], "line 1\nline 2\nline 3\n"),
        ("1,20000-,30000", "line 1\n... [lines 2-19999 omitted] ...\nline 20000\n"),
    ],
)
def test_several_ranges_and_the_last_lines(ctx, lines, text):
    assert ctx.read(ctx.index(LOG).ref, lines=lines).text == text


def test_named_lines_come_in_one_page_up_to_whole_chars(ctx):
    ref = ctx.index(LOG).ref
    assert ctx.read(ref, lines="1000-3000").next_offset is None
    read = "".join(page.text for page in pages(ctx, ref, lines="1-3000,5000-9000"))
    assert [int(n) for n in re.findall(r"line (\d+)", read)] == [
        *range(1, 3001),
        *range(5000, 9001),
    ]


def test_grep_counts_matches_and_takes_a_context(ctx):
    ref = ctx.index(LOG).ref
    page = ctx.read(ref, grep="777$", context=0, lines="1-2000")
    assert (page.text, page.matches) == ("777:line 777\n--\n1777:line 1777", 2)
    assert ctx.read(ref, grep="^line 500$", context=10).text.count("\n") == 20
    assert ctx.read(ref, grep="99").matches == sum("99" in str(n) for n in range(20_001))
    assert "10000+" in render_page(ctx.read(ref, grep="line"), "en")


def test_a_match_at_a_pages_edge_is_never_marked_as_context(ctx):
    rows = "\n".join(page.text for page in pages(ctx, ctx.index(LOG[:60_000]).ref, grep="line"))
    assert "-" not in rows


def test_paging_gives_back_any_range_exactly(ctx):
    rng = random.Random(3)
    lines = [
        "é😀x"[n % 3] * rng.choice([0, 1, 40, 300, 40_000][: 4 + (n % 20 == 0)]) + "\n"
        for n in range(600)
    ]
    lines.append("no newline at the end")
    ref = ctx.index("".join(lines)).ref
    assert "".join(page.text for page in pages(ctx, ref)) == "".join(lines)

    @settings(max_examples=60)
    @given(st.integers(1, len(lines)), st.integers(0, 60))
    def check(first, more):
        read = "".join(page.text for page in pages(ctx, ref, lines=(first, first + more)))
        assert read == "".join(lines[first - 1 : first + more])

    check()


def test_grep_shows_context(ctx):
    assert ctx.read(ctx.index(LOG).ref, grep=r"^line (1|3|9999)$").text.split("\n") == [
        *["1:line 1", "2-line 2", "3:line 3", "4-line 4", "5-line 5", "--"],
        *["9997-line 9997", "9998-line 9998", "9999:line 9999", "10000-line 10000"],
        "10001-line 10001",
    ]


def test_paging_through_grep_misses_no_match(ctx):
    rows = "\n".join(page.text for page in pages(ctx, ctx.index(LOG).ref, grep="77"))
    found = [int(row.split(":")[0]) for row in rows.split("\n") if ":" in row]
    assert found == [n for n in range(1, 20_001) if "77" in str(n)]


@pytest.mark.parametrize(
    "pattern", ["foo(", "items[0]", "C++", "中文", "ERROR", "error", r"error\S*$"]
)
def test_grep_takes_text_as_text(ctx, pattern):
    ref = ctx.index("first\nfoo( items[0] C++ 中文 ERROR\n").ref
    assert "2:foo(" in ctx.read(ref, grep=pattern).text


def test_grep_shows_every_match_on_a_long_line(ctx):
    ref = ctx.index("".join(f"{'é' * (n % 7 * 150)} failed{n}," for n in range(300))).ref
    rows = "".join(page.text for page in pages(ctx, ref, grep=r"failed\d+"))
    assert [n for n in range(300) if f"failed{n}," not in rows] == []


def test_grep_on_a_long_line_is_quick_and_says_where_the_match_is(ctx):
    ref = ctx.index("a" * 3_000_000 + "!needle" + "a" * 1000 + "!").ref
    assert ctx.read(ref, grep="(a+)+$").text == ""
    row = ctx.read(ref, grep="needle").text
    offset = int(row.split("[offset ")[1].split("]")[0])
    assert "!needle" in row
    assert "!needle" in ctx.read(ref, offset=offset).text


@pytest.mark.parametrize(
    ("how", "named"),
    [
        ({"lines": (0, 3)}, "first of lines"),
        ({"lines": (5, 2)}, "last of lines"),
        ({"lines": (3, 9)}, "has 2 lines"),
        ({"offset": -1}, "offset"),
        ({"offset": 99}, "has 7 characters"),
    ],
)
def test_a_place_outside_the_text_is_named(ctx, how, named):
    with pytest.raises(ctxkeep.BadInput, match=named):
        ctx.read(ctx.index("one\ntwo").ref, **how)

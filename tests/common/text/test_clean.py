import re
import tracemalloc
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep.common.text import clean as module
from ctxkeep.common.text.clean import Cleaner, clean, clean_document
from ctxkeep.common.text.decode import scrub

quick = settings(derandomize=True, deadline=None, max_examples=300)
ESCAPES = ["\x1b[0m", "\x1b[1;31m", "\x1b(B", "\x1b[?25l", "\x1b]0;title\x07", "\x1b]8;;x\x1b\\"]
NOISE = st.lists(
    st.sampled_from([*"ab好1% ,\n\r\r\b\x1b[]mGK\x07\0\x9b", "\r\n", "\x1b[K", "\x1b[G", *ESCAPES]),
    max_size=80,
).map("".join)


def stream(pieces):
    cleaner = Cleaner()
    return "".join(map(cleaner.feed, pieces)) + cleaner.feed("", last=True)


def cut(text, size):
    return (text[start : start + size] for start in range(0, len(text), size))


@pytest.mark.parametrize(
    ("raw", "seen"),
    [
        ("con\x1b[1;31mnect\x1b[0mion\x1b[m\x0f", "connection"),
        ("\x1b]8;;file:///a\x1b\\link\x1b]8;;\x07", "link"),
        ("\x1b[8mha:////4Pq+AAAA=\x1b[0m[Pipeline] sh", "[Pipeline] sh"),
        ("10%\r50%\r100%\ndone", "100%\ndone"),
        ("10%\x1b[1G100%", "100%"),
        ("10%\b\b\b20%\b \b\b \b\b \b30%", "30%"),
        ("wait |\b/\b-\bdone", "wait done"),
        ("N\bNA\bAM\bME\bE _\bl_\bs", "NAME ls"),
        ("section_start:17:build\r\x1b[0K$ make\n", "$ make\n"),
        ("Building [==> ] 1/9: a\r\x1b[KCompiling b\n", "Compiling b\n"),
        ("get:  9% (1/11)\rget: 100% (11/11), done.\n", "get: 100% (11/11), done.\n"),
    ],
)
def test_escapes_and_replaced_states_are_dropped(raw, seen):
    assert clean(raw) == seen


@pytest.mark.parametrize(
    "state",
    [
        lambda n: f"copied {n // 30}%",
        lambda n: f"migrated {n:,} rows",
        lambda n: f"{n}",
        lambda n: f"已处理{n}条",
        lambda n: "|/-\\"[n % 4] + " working",
        lambda n: "Loading" + "." * (n % 4),
        lambda n: f"[{'#' * (n // 100):30}] {n}/3000",
        lambda n: (
            f"{n // 30}%|{'█' * (n // 300)}| [00:{n % 60:02}<?, 1.5{['it/s', 's/it'][n % 2]}]"
        ),
        lambda n: f"{n} {'kM'[n > 999]}B {n % 7} {'kM'[n % 2]}B/s eta {n // 60}m{n % 60}s",
        lambda n: f"[{n}/3000] Compiling src/{'abc'[n % 3]}.c",
    ],
)
@pytest.mark.parametrize("form", ["\r{}", "{}\r", "\x1b[2K\x1b[G\x1b[32m{}\x1b[0m"])
def test_a_progress_bar_becomes_one_line(state, form):
    assert clean("".join(form.format(state(n)) for n in range(3000)) + "\n") == state(2999) + "\n"


@pytest.mark.parametrize(
    "states",
    [
        ["id,name", "1,ann", "2,bob"],
        ["1,2", "3,4", "5,6"],
        ["ann\t1", "ann\t2"],
        ["1 20 300", "2 21 301"],
        ["1/2/2024 paid 5", "1/3/2024 owed 6"],
        ["file1 is missing", "file2 is missing"],
        ["error: disk quota exceeded", "copied 100%"],
        ["copied 50% warning: skipped a link", "copied 51%"],
        ["1/3 FAILED", "2/3 passed"],
        ["a.zip 100%", "b.zip 100%"],
        ["磁盘已满", "已复制 100%"],
    ],
)
@pytest.mark.parametrize("end", ["", "\r", "\n"])
def test_different_texts_on_one_line_all_stay(states, end):
    assert clean("\r".join(states) + end).splitlines() == states


@pytest.mark.parametrize("back", ["\r", "\r\x1b[K", "\x1b[2K\x1b[1G", "\r     \r", "\b" * 30])
def test_an_error_amid_progress_stays(back):
    seen = clean(back.join(["", "copied 1%", "error: no disk", "copied 2%", "copied 3%\n"]))
    assert seen.endswith("error: no disk\ncopied 3%\n")


@pytest.mark.parametrize("row", ["line {}", "{}", "ann,{}%"])
def test_alike_rows_of_a_file_with_carriage_returns_stay(row):
    rows = [row.format(n) for n in range(3000)]
    assert clean("\r".join(rows) + "\r").splitlines() == rows


@pytest.mark.parametrize(
    ("raw", "seen"),
    [
        ("12\x0134\x015", "12␁34␁5"),
        ("before\0after\x07\x7f\x9b\x1b", "before␀after␇␡<U+009B>␛"),
        ("cat\b\bow", "cat␈␈ow"),
        ("value\r", "value␍"),
        ("1c1\n< \ufeffid\n---\n> id\n", "1c1\n< <U+FEFF>id\n---\n> id\n"),
        ("1,2c1,2\n< a\r\n< b\r\n---\n> a\n> b\n", "1,2c1,2\n< a␍\n< b␍\n---\n> a\n> b\n"),
        ("@@\n-a\n\x1b[32m+a\x1b[41m\r\x1b[m\n", "@@\n-a\n+a␍\n"),
        ("< a\r\n> a\nb\n", "< a\n> a␊\nb\n"),
        ("header\none\r\ntwo\r\n", "header\none␍\ntwo\n"),
    ],
)
def test_controls_and_mixed_line_ends_can_be_seen(raw, seen):
    assert clean(raw) == seen


def test_output_that_is_all_crlf_stays_clean():
    assert clean("- one\r\n\r\n1%\r2%\r\ntwo\r\r\nend") == "- one\n\n2%\ntwo\nend"


def test_a_carriage_return_ends_a_line_of_a_document():
    assert clean_document("\ufeff1%\r2%\r\nthree\n") == "1%\n2%\nthree\n"


def test_only_lone_surrogates_are_replaced():
    assert scrub("a\ud83d b 😀") == "a\ufffd b 😀"


def test_a_line_comes_out_with_its_line_feed():
    cleaner = Cleaner()
    pieces = ["one\r", "\ntw", "o\r\n1%", "\r2%\n"]
    assert list(map(cleaner.feed, pieces)) == ["", "one\n", "two\n", "2%\n"]


@pytest.mark.parametrize("form", ["\r{} of 100000 rows", "migrated row {} of the table\r"])
def test_endless_redraws_leave_the_last(form):
    text = "".join(map(form.format, range(100_001))) + "\n"
    assert stream(cut(text, 65_536)) == form.format(100_000).strip() + "\n"


def test_an_endless_line_is_passed_on_whole_in_bounded_memory():
    cleaner, piece = Cleaner(), ("x" * 1000 + "\x1b[31m") * 64
    tracemalloc.start()
    size = sum(len(cleaner.feed(piece)) for _ in range(500))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size + len(cleaner.feed("", last=True)) == 500 * 64_000
    assert peak < 8 << 20


@quick
@given(NOISE, st.integers(1, 40), st.sampled_from([16, 1 << 19]))
def test_pieces_clean_as_the_whole_does(text, size, longest_line):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "_LONGEST_LINE", longest_line)
        patch.setattr(module, "_LONGEST_ESCAPE", 6)
        assert stream(cut(text, size)) == clean(text)


@quick
@given(st.lists(st.text(st.characters(exclude_characters="\x1b\r\b\x0f")), max_size=6), st.data())
def test_nothing_but_escapes_goes_from_text_that_is_not_redrawn(texts, data):
    def visible(char):
        if char in "\t\n\v\f" or (unicodedata.category(char) != "Cc" and char != "\ufeff"):
            return char
        return chr(0x2400 + ord(char)) if char < " " else "␡" if char == "\x7f" else code(char)

    def code(char):
        return f"<U+{ord(char):04X}>"

    raw = "".join(text + data.draw(st.sampled_from(ESCAPES)) for text in texts)
    assert clean(raw) == "".join(map(visible, "".join(texts)))


@quick
@given(st.lists(st.lists(st.sampled_from(["no", "disk", "错", "7", "50%", "3/9"]), min_size=1)))
def test_redrawing_keeps_whole_states_in_order_and_every_word(states):
    states = [" ".join(state) for state in states]
    seen = clean("\r".join(states) + "\n").split("\n")[:-1]
    remaining = iter(states or [""])
    assert all(state in remaining for state in seen)
    assert seen[-1] == (states or [""])[-1]
    words = re.compile(r"[^\W\d]+").findall
    assert set(words(" ".join(seen))) == set(words(" ".join(states)))


@quick
@given(NOISE)
def test_cleaned_text_is_safe_for_a_terminal(text):
    for cleaned in clean(text), clean_document(text):
        assert {char for char in cleaned if unicodedata.category(char) == "Cc"} <= {"\n"}
        assert clean(cleaned) == cleaned


@pytest.mark.parametrize("form", ["got {}%", "got {}%\x1b[K", "row {}", "a,{}%", "file{} 5%"])
def test_dropping_ticks_in_bulk_changes_nothing(form, monkeypatch):
    states = [form.format(n) for n in range(30)]
    text = "\r".join([*states, "error: disk full", *states]) + "\r\r\n"
    in_bulk = clean(text)
    monkeypatch.setattr(module, "without_ticks", lambda states, _: states)
    assert in_bulk == clean(text)
    assert "error: disk full\n" in in_bulk


def test_gauges_whose_names_differ_only_in_digits_all_stay():
    states = [f"part{n if n in (7, 12) else 1}.tar {n}%" for n in range(20)]
    kept = clean("\r".join(states) + "\n").splitlines()
    assert kept == [states[n] for n in (6, 7, 11, 12, 19)]

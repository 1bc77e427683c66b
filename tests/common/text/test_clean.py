import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep.common.text.clean import Cleaner, clean, clean_document, scrub


def stream(pieces):
    cleaner = Cleaner()
    return "".join(map(cleaner.feed, pieces)) + cleaner.finish()


@pytest.mark.parametrize(
    ("raw", "seen"),
    [
        ("con\x1b[1;31mnect\x1b[0mion", "connection"),
        ("\x1b]8;;file:///a\x1b\\link\x1b]8;;\x07", "link"),
        ("\x1b[8mha:////4Pq+AAAA=\x1b[0m[Pipeline] sh", "[Pipeline] sh"),
        ("10%\r50%\r100%\ndone", "100%\ndone"),
        ("10%\x1b[1G100%", "100%"),
        ("one\r\ntwo\r\r\n", "one\ntwo\n"),
        ("cat\b\bow", "cow"),
        ("before\0after\x07", "before␀after"),
        ("\ufeff\t好", "\t好"),
    ],
)
def test_shows_what_a_terminal_would(raw, seen):
    assert clean(raw) == seen


def test_a_carriage_return_ends_a_line_of_a_document():
    assert clean_document("one\rtwo\r\n") == "one\ntwo\n"


def test_only_lone_surrogates_are_replaced():
    assert scrub("a\ud83d b 😀") == "a\ufffd b 😀"


def test_an_endless_progress_bar_leaves_its_final_state():
    assert stream(["\r 50% of the download" * 3000] * 50 + ["\rdone\n"]) == "done\n"


def test_a_giant_line_is_passed_on_before_it_ends():
    cleaner = Cleaner()
    early = "".join(cleaner.feed("x" * 65_536) for _ in range(40))
    assert early
    assert early + cleaner.finish() == "x" * 65_536 * 40


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("a好\n\r\b\x1b[]0;mG\x07", max_size=8)))
def test_pieces_clean_as_the_whole_does(pieces):
    assert stream(pieces) == clean("".join(pieces))

"""Places in a folded copy lead back to the original."""

import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from ctxkeep.common.text.normalise import caseless, find_caseless

SPELLINGS = "aAeéß İΣς가각ㄱㅏ한ガｶﾞＯﬁ½①，\u0301\u3099\u1100\u1161\u11a8\n"


@given(st.text(SPELLINGS, max_size=12), st.text(SPELLINGS, min_size=1, max_size=2))
def test_a_found_span_holds_the_needle(text, needle):
    spans = list(find_caseless(text, caseless(needle)))
    assert bool(spans) == (caseless(needle) in caseless(text))
    for start, end in spans:
        assert unicodedata.normalize("NFD", caseless(needle)) in unicodedata.normalize(
            "NFD", caseless(text[start:end])
        )


@given(st.text(SPELLINGS), st.sampled_from(["NFC", "NFD", "NFKC", "NFKD"]))
def test_every_normal_form_folds_alike(text, form):
    assert caseless(unicodedata.normalize(form, text)) == caseless(text)


@given(st.lists(st.text(SPELLINGS, max_size=6), min_size=1, max_size=6), st.integers(0, 900))
def test_a_long_text_folds_as_its_lines_do(lines, filler):
    lines = [line for odd in lines for line in (odd, "ASCII" * filler)]
    whole = unicodedata.normalize("NFKC", "\n".join(lines)).casefold()
    assert caseless("\n".join(lines)) == unicodedata.normalize("NFKC", whole)

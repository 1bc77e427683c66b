"""A document is the same however it is cut into pieces."""

from hypothesis import given
from hypothesis import strategies as st

from ctxkeep.common.output.documents import _cleaned
from ctxkeep.common.text.clean import clean_document


@given(st.lists(st.text("a\r\n\x1b[m\ufeff\0", max_size=5)))
def test_cleaning_in_pieces_is_cleaning_the_whole(pieces):
    assert "".join(_cleaned(pieces)) == clean_document("".join(pieces))

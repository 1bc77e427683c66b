"""A test suite with long output and one failure, for the digest in the README."""

import pytest


@pytest.mark.parametrize("items", range(2000))
def test_total(items):
    total = items * 5 if items != 1313 else 0
    assert total == items * 5

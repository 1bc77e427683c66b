import random
import re

from ctxkeep.common.text.keywords import Keywords

WORDS = ["error", "err", "E: ", "aa", "** (", "错误"]
PARTS = [*WORDS, "ERROR", "e: ", "a", "A", "\n", "\0", "错"]


def test_every_occurrence_is_found():
    search, rng = Keywords(WORDS), random.Random(0)
    assert search.find(b"." * 5_000_000 + b"ErR") == [(5_000_000, "err")]
    for _ in range(300):
        data = "".join(rng.choices(PARTS, k=rng.randrange(20))).encode()
        expected = sorted(
            (match.start(), word)
            for word in WORDS
            for match in re.finditer(
                b"(?=%s)" % re.escape(word.encode()), data, re.IGNORECASE * (word != "E: ")
            )
        )
        assert search.find(data) == expected

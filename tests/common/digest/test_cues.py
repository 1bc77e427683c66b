"""The words that a line is looked for by agree with the patterns that judge it."""

import pytest
from pattern_proof import always_has_one_of

from ctxkeep.common.digest.lines import cues

WITH_WORDS = [
    (pattern, words.split("|"))
    for patterns in cues._PATTERNS.values()
    for pattern, words in patterns.items()
    if words
]


@pytest.mark.parametrize(
    ("pattern", "words", "holds"),
    [
        (r"(?i:fail(?:ed)?|errors?): \d+", ["fail", "error"], True),
        (r"(?i:fail(?:ed)?|errors?|fatal): \d+", ["fail", "error"], False),
        (r"(?i:passed)", ["PASSED"], False),
        (r"not +ok", ["not ok"], False),
        (r"(?:warn)?ing", ["warn"], False),
        (r"\d:", ["0:", "1:"], False),
        (r"(?<=  )OK", ["  OK"], True),
    ],
)
def test_the_proof_tells_a_complete_list_from_one_with_a_gap(pattern, words, holds):
    assert always_has_one_of(pattern, words) is holds


@pytest.mark.parametrize(("pattern", "words"), WITH_WORDS, ids=range(len(WITH_WORDS)))
def test_every_line_that_a_pattern_matches_has_one_of_its_words(pattern, words):
    assert always_has_one_of(pattern, words)


def test_every_loud_word_leads_to_a_pattern_of_an_alarm():
    assert [word for word in cues.LOUD_WORDS if not cues._patterns_of(cues.ALARMS, word)] == []

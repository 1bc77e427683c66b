"""Reading a screening model's answer."""

import pytest

from ctxkeep.conversation.picks import Picks, read_picks


@pytest.mark.parametrize(
    ("answer", "picks"),
    [
        ("[3, 1]", Picks([3, 1])),
        ("[]", Picks()),
        ('```json\n{"ids": [2]}\n```', Picks([2])),
        ("#2, #4", Picks([2, 4])),
        ("<think>maybe [1]</think>[2]", Picks([2])),
        ('[true, 1.0, "2", -3, 99, 4, 4]', Picks([2, 4])),
        ('["2","3"]', Picks([2, 3])),
        ('["#2"]', Picks([2])),
        ("<think>item [1] is not needed", Picks(failure="cut off")),
        ("[THINK]not [1][/THINK] [3]", Picks([3])),
        ("[1, 2, 3, 4]", Picks([1, 2, 3])),
        ("[99, 0]", Picks(failure="unknown numbers")),
        ("I would look at 2 of them.", Picks(failure="not a list")),
        ("[all]", Picks(failure="not a list")),
        ("", Picks(failure="not a list")),
    ],
)
def test_only_listed_integers_count(answer, picks):
    assert read_picks(answer, [1, 2, 3, 4], 3) == picks

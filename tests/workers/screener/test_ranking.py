"""The screener worker's pure parts: ranking and the prompt."""

import pytest

from ctxkeep.common.wire.screener import ComposePrompt, ItemText
from ctxkeep.workers.screener import prompt
from ctxkeep.workers.screener.ranking import Ranker


def ranker_of(texts):
    ranker = Ranker()
    for identity, text in enumerate(texts):
        ranker.learn(ItemText(identity, f"#{identity} {text[:30]}", text))
    return ranker


def filler(count):
    return [f"ordinary step {n}" for n in range(count)]


@pytest.mark.parametrize(
    ("text", "request_"),
    [
        ("the migrations were failing", "why did the migration fail?"),
        ("def getUserName(self):", "where is the user name made"),
        ("校验用户身份失败", "用户身份为什么有问题"),
    ],
)
def test_the_match_comes_first_and_its_neighbours_next(text, request_):
    ranked = ranker_of([*filler(20), text, *filler(20)]).rank(list(range(41)), request_, 3)
    assert (ranked.identities, ranked.strong) == ([20, 21, 19], [20])


def test_a_common_word_is_no_strong_match():
    ranked = ranker_of(filler(40)).rank(list(range(40)), "next step", 5)
    assert (len(ranked.identities), ranked.strong) == (5, [])


def test_items_of_another_branch_are_not_ranked():
    assert ranker_of(["zebra", "okapi"]).rank([1], "zebra", 5).identities == []


def test_an_old_match_is_listed_when_the_catalogue_overflows():
    ranker = ranker_of(["the zebra password", *filler(2000)])
    made = prompt.compose(ComposePrompt("c", list(range(2001)), "zebra?", 20, 1000, "en"), ranker)
    assert (made.identities[0], made.identities[-1]) == (0, 2000)
    assert len(made.text.split("<catalogue>\n")[1].split("\n</catalogue>")[0]) <= 1000

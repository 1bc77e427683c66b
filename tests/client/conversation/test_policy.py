"""The folding policy, on snapshots alone."""

from ctxkeep.conversation.policy.folding import Candidate, Snapshot, choose_folds

SIZES = [100, 50_000, 50_000, 100]
OLD = [Candidate(n, "result", n, gain=49_900, age=30, busy=False) for n in (1, 2)]
REQUEST = Snapshot(OLD, (), SIZES, sum(SIZES), at_input=False, hit_price=0.02, budget=None)


def test_a_fold_waits_until_it_repays_the_rewrite():
    assert choose_folds(REQUEST) == OLD
    assert choose_folds(REQUEST._replace(cached=[*SIZES, 500_000])) == []


def test_the_screeners_picks_fold_only_for_the_budget():
    picked = REQUEST._replace(picked={1, 2})
    assert choose_folds(picked) == []
    assert [c.identity for c in choose_folds(picked._replace(budget=25_000))] == [1]

"""The core as a host with its own log uses it: results only, forks and compaction."""

from types import SimpleNamespace

import pytest
from histories import output

from ctxkeep.conversation import Replacement, Surface
from ctxkeep.conversation.items import Item

OPTIONS = {"foldable": ["result", "note"], "mode": "release", "cache_hit_price": 1}


def item(seq, kind, text, **fields):
    return Item(key=f"{seq}:0", kind=kind, text=text, message=seq, step=seq, **fields)


def session(count=5):
    items = []
    for n in range(count):
        items += [
            item(3 * n, "user", f"task {n}"),
            item(3 * n + 1, "tool", output(f"fact{n}x"), tool="bash", arguments="{}"),
            item(3 * n + 2, "reply", output("a long reply")),
        ]
    return [*items, item(3 * count, "user", "next")]


class HostLog:
    """Works out, as such a host does, which of the edits in force it still has to make."""

    def __init__(self, keeper):
        self.keeper, self.notes = keeper, ()

    def plan(self, surface):
        edits, before = self.keeper.plan(surface=surface), self.notes
        self.notes = edits.notes
        stubs = [new for new in edits.replacements if new.item.key not in surface.stubbed]
        gone = [Replacement(n.anchor, "note", "", True) for n in before if n not in edits.notes]
        added = "".join(note.text for note in edits.notes if note not in before)
        return SimpleNamespace(folds=stubs + gone, note=added)


def folded(made):
    return [(fold.item.number, fold.part) for fold in made.folds]


def test_only_what_the_host_can_fold_is_folded_and_offered_until_it_is_applied(ctx):
    keeper = ctx.keeper("s", **OPTIONS)
    keeper.update(session())
    host = HostLog(keeper)
    first = host.plan(surface=Surface())
    assert folded(first) == [(2, "result"), (5, "result"), (8, "result")]
    again = host.plan(surface=Surface(stubbed={"1:0", "4:0"}))
    assert (folded(again), again.note) == ([(8, "result")], "")

    keeper.update([item(16, "reply", "ok"), item(17, "user", "more")], keep=16)
    later = host.plan(surface=Surface(stubbed={"1:0", "4:0", "7:0"}))
    assert folded(later) == [(16, "note")]


def test_a_fork_keeps_numbers_and_can_release_what_was_stubbed_or_compacted(ctx):
    fork = ctx.keeper("fork", **OPTIONS, complete=lambda prompt: "[2, 5]")
    fork.update(session())
    made = HostLog(fork).plan(surface=Surface(stubbed={"4:0"}, dropped={"0:0", "1:0", "2:0"}))
    assert folded(made) == [(8, "result")]
    assert "fact0x" in made.note
    assert "fact1x" in made.note
    assert "fact2x" in fork.release([8])


def test_the_edits_are_all_that_is_in_force_and_the_same_after_a_restart(ctx):
    keeper = ctx.keeper("s", **OPTIONS)
    keeper.update(session())
    edits = keeper.plan()
    assert [(new.item.number, new.folded) for new in edits.replacements] == [
        (2, True),
        (5, True),
        (8, True),
    ]
    assert [note.anchor.text for note in edits.notes] == ["next"]
    restarted = ctx.keeper("s", **OPTIONS)
    restarted.update(session())
    assert restarted.plan() == keeper.plan() == edits


def test_a_host_with_a_log_gets_references_and_is_told_to_restore_them(ctx):
    def run(seq):
        return item(seq, "tool", output("same"), tool="bash", arguments="{}")

    def shown(keeper, **surface):
        return [new.text for new in keeper.plan(surface=Surface(**surface)).replacements]

    keeper, fork = (ctx.keeper(id, foldable=["result"]) for id in ("s", "fork"))
    for each in keeper, fork:
        each.update([item(0, "user", "go"), run(1), run(2)])
    (reference,) = shown(keeper, abridged=())
    assert "as in the previous `bash`" in reference
    assert shown(keeper, abridged={"2:0"}) == [reference]
    assert shown(keeper, abridged={"2:0"}, altered={"1:0"}) == [output("same")]
    assert shown(fork, abridged={"2:0"}) == []  # what it inherits stays as it is


@pytest.mark.parametrize(("refreshed", "folds"), [(None, True), (900, False)])
def test_a_cache_is_warm_only_for_as_long_as_the_host_did_refresh_it(ctx, refreshed, folds):
    keeper = ctx.keeper("s", tariff="anthropic", screener_enabled=False)
    runs = [item(n, "tool", output(n), tool="bash", arguments="{}") for n in range(2, 7)]
    keeper.update([runs[0], item(1, "user", output("a long request", 4000)), *runs[1:]])
    assert not keeper.plan(now=1).replacements
    keeper.update([item(9, "user", "on")], keep=6)
    assert bool(keeper.plan(now=1000, refreshed=refreshed).replacements) == folds

"""The core as a host with its own log uses it: results only, forks, compaction and late picks."""

import threading

from histories import output

from ctxkeep.common.deadline import Limit
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.keeper import Surface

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


def plan(keeper, **options):
    return keeper.plan(Limit.after(30), **options)


def folded(made):
    return [(fold.item.number, fold.part) for fold in made.folds]


def test_only_what_the_host_can_fold_is_folded_and_offered_until_it_is_applied(ctx):
    keeper = ctx.keeper("s", **OPTIONS)
    keeper.update(session())
    first = plan(keeper, surface=Surface())
    assert folded(first) == [(2, "result"), (5, "result"), (8, "result")]
    again = plan(keeper, surface=Surface(stubbed={"1:0", "4:0"}))
    assert (folded(again), again.note) == ([(8, "result")], "")

    keeper.update([item(16, "reply", "ok"), item(17, "user", "more")], keep=16)
    later = plan(keeper, surface=Surface(stubbed={"1:0", "4:0", "7:0"}))
    assert folded(later) == [(16, "note")]


def test_a_fork_keeps_numbers_and_can_release_what_was_stubbed_or_compacted(ctx):
    fork = ctx.keeper("fork", **OPTIONS, complete=lambda prompt: "[2, 5]")
    fork.update(session())
    made = plan(fork, surface=Surface(stubbed={"4:0"}, dropped={"0:0", "1:0", "2:0"}))
    assert folded(made) == [(8, "result")]
    assert "fact0x" in made.note
    assert "fact1x" in made.note
    assert "fact2x" in fork.release([8], Limit.after(30))


def test_late_picks_arrive_with_a_later_step(ctx):
    go, prompts = threading.Event(), []

    def slow(prompt):
        prompts.append(prompt)
        go.wait(30)
        return "[2]"

    keeper, surface = ctx.keeper("s", **OPTIONS, complete=slow), Surface(stubbed={"1:0"})
    keeper.update(session())
    early = plan(keeper, surface=surface, wait=0.05)
    assert not early.folds
    assert "fact0x" not in early.note
    go.set()
    assert keeper.select(Limit.after(30)).fallback is None
    keeper.update([item(16, "tool", "ok", tool="bash")], keep=16)
    assert "fact0x" in plan(keeper, surface=surface, wait=0.05).note
    assert len(prompts) == 1

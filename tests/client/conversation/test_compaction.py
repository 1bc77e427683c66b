"""Folds in the place of a host's summary."""

import json

from histories import output

from ctxkeep.conversation import Item, Surface


def job(steps, signed=False):
    """An input, a read of a file that stays in use, and commands."""
    items = [Item(kind="user", text="Mend cart.py.", message=0, key="u")]
    for n in range(1, steps + 1):
        tool, arguments = (
            ("read", {"path": "cart.py"}) if n == 1 else ("bash", {"command": f"lint{n} cart.py"})
        )
        call = {"tool": tool, "arguments": json.dumps(arguments), "signed": signed}
        items.append(Item(kind="tool", text=output(n), message=n, step=n, key=f"c{n}", **call))
    return items


def keeper_of(ctx, items, **settings):
    keeper = ctx.keeper("c", whole_history=True, model="claude-opus-5-6", **settings)
    keeper.update(items)
    return keeper


def parts(edits, part):
    return [new.item.key for new in edits.replacements if new.part == part]


def test_all_but_the_latest_steps_and_the_files_in_use_fold_and_later_plans_keep_that(ctx):
    keeper = keeper_of(ctx, items := job(20, signed=True))
    refusal, edits, (before, after) = keeper.on_demand().compact(15_000)
    assert (refusal, after < before / 2) == (None, True)
    assert parts(edits, "result") == [f"c{n}" for n in range(2, 19)]
    assert len(parts(edits, "signature")) == 20
    (note,) = edits.notes
    assert (note.opens_turn, note.anchor.key, "not from the user" in note.text) == (
        True,
        "c20",
        True,
    )
    assert keeper.plan() == keeper_of(ctx, items).plan() == edits
    assert ctx.search("lint7", conversation="c")[0].title.startswith("#8 bash")


def test_at_an_input_there_is_no_note(ctx):
    items = [*job(20, signed=True), Item(kind="user", text="Go on.", message=21, step=21)]
    assert keeper_of(ctx, items).on_demand().compact(15_000).edits.notes == ()


def test_a_refusal_changes_nothing(ctx):
    keeper = keeper_of(ctx, job(20, signed=True))
    assert keeper.on_demand(overhead=40_000).compact(15_000).refusal == "too little"
    assert keeper_of(ctx, job(3)).on_demand().compact(1_000_000).refusal == "too little"
    assert keeper_of(ctx, job(20), mode="auto").on_demand().compact(15_000).refusal == "not allowed"
    assert (
        keeper_of(ctx, job(20, signed=True), foldable=["result"])
        .on_demand()
        .compact(15_000)
        .refusal
        == "not allowed"
    )
    assert keeper.plan().replacements == ()


def test_folds_that_are_not_lasting_count_once_the_host_has_them(ctx):
    keeper = keeper_of(ctx, job(20))
    first = keeper.on_demand().compact(15_000, lasting=False)
    assert keeper.on_demand().compact(15_000, lasting=False) == first
    surface = Surface(stubbed=parts(first.edits, "result"))
    assert keeper.on_demand(surface).compact(15_000, lasting=False).refusal == "too little"


def test_a_restart_after_a_summary_gives_the_same_edits_and_leaving_it_brings_items_back(ctx):
    items, summarised = (
        job(40, signed=True),
        Surface(dropped={"u", *(f"c{n}" for n in range(1, 23))}, abridged=()),
    )
    keeper = keeper_of(ctx, items[:21])
    keeper.on_demand().compact(15_000)
    keeper.update(items)
    edits = keeper.on_demand(summarised).compact(15_000).edits
    assert keeper_of(ctx, items).plan(surface=summarised) == edits
    assert "c2" not in parts(edits, "result")
    assert "c2" in parts(keeper.plan(), "result")

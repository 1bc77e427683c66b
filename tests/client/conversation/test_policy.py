"""The policy, on snapshots and texts alone."""

from hypothesis import given
from hypothesis import strategies as st

from ctxkeep.conversation.policy import names
from ctxkeep.conversation.policy.budget import room_for
from ctxkeep.conversation.policy.folding import Candidate, Snapshot, choose_folds
from ctxkeep.conversation.policy.repeats import Lines, find_repeats
from ctxkeep.conversation.tariffs import TARIFFS

SOURCE = 1, "result"


def old(position, gain=49_900, **fields):
    return Candidate(position, "result", position, gain, **{"age": 50, "unused": 50} | fields)


def folds(candidates, sizes, tariff="deepseek", **fields):
    given = {"baseline": (), "picked": (), "cached": len(sizes), "marks": None, "room": None}
    snapshot = Snapshot(
        candidates,
        sizes=sizes,
        total=sum(sizes),
        at_input=False,
        tariff=TARIFFS[tariff],
        **given | fields,
    )
    return [candidate.identity for candidate in choose_folds(snapshot)]


def test_a_fold_waits_until_it_repays_the_rewrite_or_the_cache_expires():
    assert folds([old(0)], [50_000, 100]) == [0]
    assert folds([old(0)], [50_000, 500_000]) == []
    assert folds([old(0)], [50_000, 500_000], cached=0) == [0]


def test_a_fold_starts_behind_text_that_is_not_worth_rewriting():
    assert folds([old(0, gain=100), old(2)], [200, 90_000, 50_000, 500]) == [2]


def test_a_fold_beyond_the_providers_lookback_costs_the_whole_history():
    sizes = [500_000, 50_000, 100, 100]
    assert folds([old(1)], sizes, "anthropic", marks=[1, 2, 3, 4]) == [1]
    assert folds([old(1)], sizes, "anthropic", marks=[3, 4]) == []


def test_a_fold_waits_for_a_larger_one_that_is_due_at_the_next_step():
    first, second = old(0, gain=9900), old(1, gain=2900, age=1)
    assert folds([first], [10_000, 3000, 100]) == [0]
    assert folds([first, second], [10_000, 3000, 100]) == []


def test_what_is_in_use_is_held_and_short_text_longer():
    def held(cached=2, **fields):
        return not folds([old(0, **fields)], [fields.get("gain", 49_900) + 10, 10], cached=cached)

    assert held(age=1)
    assert (held(content="fetched", unused=9), held(content="fetched", unused=10)) == (True, False)
    expired = {"content": "file", "cached": 0}
    assert (held(**expired, unused=2), held(**expired, unused=5)) == (True, False)
    assert held(**expired, unused=5, gain=4000)


def test_while_the_cache_is_warm_a_file_stays_for_most_of_what_fetching_it_would_cost():
    def held(tariff, unused):
        return not folds([old(0, content="file", unused=unused)], [50_000, 10], tariff)

    assert [held("deepseek", 34), held("deepseek", 36), held("anthropic", 20)] == [1, 0, 0]


def test_a_small_piece_of_an_edited_file_folds_only_for_the_budget():
    piece = [old(0, gain=3000, content="file", edited=True)]
    assert folds(piece, [3100, 10], cached=0) == []
    assert folds(piece, [3100, 10], room=2000) == [0]


def test_a_source_stays_if_its_text_would_only_move_into_a_reference():
    source = old(0, referrers=((1, 49_900),))
    assert folds([source], [50_000, 500]) == []
    assert folds([source, old(1, gain=400)], [50_000, 500, 10]) == [0, 1]


def test_a_mere_reference_folds_with_its_source_and_not_alone():
    source, reference = old(0, referrers=((1, 49_900),)), old(1, gain=-10)
    assert folds([source, reference], [50_000, 60, 10]) == [0, 1]
    assert folds([reference], [50_000, 60, 10], cached=0) == []


def test_the_budget_takes_picks_then_the_reserve_and_never_the_baseline():
    sizes, candidates = [50_000] * 4, [old(0, reserve=True), old(1), old(2), old(3)]
    spared = {"picked": {1, 2}, "baseline": {3}}
    assert folds(candidates, sizes, **spared) == []
    assert folds(candidates, sizes, **spared, room=190_000) == [1, 2]
    assert folds(candidates, sizes, **spared, room=100_000) == [1, 2, 0]


def test_the_providers_count_corrects_the_estimate():
    assert room_for(1000, 0, 0) == (3000, 0)
    assert room_for(1000, 300, 500) == (3000, 1200)
    assert room_for(1000, 2000, 500) == (4000, 0)


def test_a_stub_keeps_definitions_first_and_no_name_twice():
    used = " ".join(f"helper_number_{n}()" for n in range(5000))
    text = f"{used}\nsee src/billing/tax.py and KnownAlready\ndef compute_total(): plain words"
    kept = [text[start:end] for start, end in names.to_keep(text, {"KnownAlready"})]
    assert kept[-2:] == ["src/billing/tax.py", "compute_total"]
    assert len(" ".join(kept)) <= names.MOST_BYTES


def repeats(source, text):
    return find_repeats(text, {SOURCE: Lines(source)})


def numbered(first, rows):
    return "\n".join(f"{n:6}\t{row}" for n, row in enumerate(rows, first))


def test_lines_repeat_under_other_line_numbers_but_not_under_other_data():
    rows = [f"some line of source, the {n}th" for n in range(20)]
    assert [r.stop - r.start for r in repeats(numbered(1, rows), numbered(40, rows))] == [18]
    counted = "\n".join(f"{7 * n}\t{row}" for n, row in enumerate(rows))
    assert repeats(numbered(1, rows), counted) == ()


def test_a_great_many_equal_lines_are_one_pass():
    text = "the same line\n" * 30_000
    assert sum(repeat.stop - repeat.start for repeat in repeats(text, text)) > 25_000


lines = st.lists(st.sampled_from(["", "}", *(letter * 60 for letter in "abc")]), max_size=30)


@given(lines, lines)
def test_a_reference_stands_for_lines_that_follow_the_line_before_it_in_the_source(source, text):
    done = 0
    for repeat in repeats("\n".join(source), "\n".join(text)):
        assert done < repeat.start < repeat.stop < len(text)
        run = "\n".join(text[repeat.start - 1 : repeat.stop])
        assert f"\n{run}\n" in "\n".join(["", *source, ""])
        done = repeat.stop

"""Each format through its vendor's SDK, against a server that refuses what the provider would."""

import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, pairwise

import pytest
from histories import build_log, extends, output, text
from providers import AGENTS, Provider, canonical

from ctxkeep import BadInput, Client


@pytest.fixture(params=AGENTS)
def format(request):
    return request.param


@pytest.fixture
def start(ctx, format):
    """Makes an agent whose model signs its reasoning, unless told not to."""
    with Provider(signs=True) as provider:

        def make(signs=True, **settings):
            provider.signs = signs
            return AGENTS[format](provider, ctx.conversation("c", **settings))

        yield make


@pytest.fixture
def unreadable(tmp_path):
    """A client whose store cannot be read."""
    (tmp_path / "home").mkdir()
    (damaged := tmp_path / "home" / "damaged.db").write_bytes(b"not a database" * 100)
    with Client(tmp_path, db_path=damaged) as client:
        yield client


def cancelled():
    (event := threading.Event()).set()
    return event


def run(result, command="run"):
    return [("bash", {"command": command}, result)]


def work(agent, turns):
    for n in range(turns):
        write = ("write", {"path": f"f{n}.py", "content": output(f"written{n}x")}, "ok")
        agent.turn(f"task {n}", run(output(f"fact{n}x")), [write, *run(build_log(n), "make")])


def signatures(request):
    return text(request).count("signature-")


def rewrites(agent):
    """The numbers of the requests that do not extend the one before."""
    pairs = pairwise(map(canonical, agent.sent))
    return [n for n, (earlier, later) in enumerate(pairs, 1) if not extends(later, earlier)]


def test_the_server_refuses_a_changed_result_before_signed_reasoning(start):
    agent = start()
    agent.turn("go", run("the result"))
    result = next(m for m in agent.history if isinstance(m, dict) and "the result" in str(m))
    result.update(json.loads(json.dumps(result).replace("the result", "a stub")))
    agent.provider.steps = ["Done."]
    with pytest.raises(Exception, match="the text before signed reasoning changed"):
        agent.ask([*agent.history, {"role": "user", "content": "more"}])


def test_without_signatures_old_items_fold_and_come_back(start):
    agent = start(signs=False, cache_hit_price=0.5)
    work(agent, 9)
    last = text(agent.sent[-1])
    assert ["fact0x" in last, "written0x" in last, "fact8x" in last] == [False, True, True]
    assert len(last) < 60_000
    assert "fact0x" in agent.chat.release("all")


KEEP = {"keep_reasoning": True}


@pytest.mark.parametrize(
    "settings", [KEEP, {"tariff": "anthropic", "cache_hit_price": 1, **KEEP}, {"mode": "auto"}]
)
def test_with_signatures_each_request_extends_the_last_even_over_a_restart(ctx, start, settings):
    agent = start(**settings)
    work(agent, 3)
    agent.chat = ctx.conversation("c", **settings)
    agent.turn("again", run(output("fact1x")), now=4e9)
    assert rewrites(agent) == []
    assert signatures(agent.sent[-1]) == len(agent.sent) - 1
    shortened = ["stored as ref" in text(agent.sent[-1]), " as in " in text(agent.sent[-1])]
    assert shortened == ["mode" not in settings] * 2


def look(agent, text, count, lines=300, **options):
    """A turn that reads `count` results, each of about 30 bytes a line."""
    agent.turn(
        text, *(run(output(f"{text}{n}x", lines), "./report") for n in range(count)), **options
    )


@pytest.mark.parametrize(
    ("count", "pause", "settings", "folds"),
    [
        (6, 600, {}, True),
        (6, 60, {}, False),  # the cache is warm, and so the fold must free more
        (12, 60, {}, True),
        (3, 600, {}, False),
        (12, 600, KEEP, False),
    ],
)
def test_a_fold_that_frees_much_is_made_at_an_input_without_the_reasoning(
    start, count, pause, settings, folds
):
    agent = start(model="claude-fable-5", baseline_tools=1, **settings)
    look(agent, "first", count, lines=200, now=0)
    agent.turn("next", run("ok"), now=pause)
    assert rewrites(agent) == [count + 1] * folds
    assert signatures(agent.sent[-1]) == (1 if folds else count + 2)
    assert ("first0x" in text(agent.sent[-1])) != folds


def test_nothing_folds_in_mid_turn_and_thinking_that_went_can_be_released(start, format):
    agent = start(tariff="anthropic")
    look(agent, "first", 10, now=0)
    agent.history.append({"role": "user", "content": "more"})
    for n in range(10):
        agent.step(run(output(n, 300), "./report"), now=1 + 1000 * n)
    assert rewrites(agent) == [11]
    assert ("Let me think." in agent.chat.release([2])) == (format == "anthropic")


def test_two_clients_that_take_turns_send_what_one_would(ctx, project, format):
    def sent(id, *clients):
        chats = cycle([client.conversation(id, tariff="anthropic") for client in clients])
        with Provider(signs=True) as provider:
            agent = AGENTS[format](provider, None)
            for n in range(3):
                agent.history.append({"role": "user", "content": f"task {n}"})
                for step in (
                    *(run(output(k // 2 + n, 400), "./report") for k in range(7)),
                    "Done.",
                ):
                    agent.chat = next(chats)
                    agent.step(step, now=1000 * n)
        assert rewrites(agent)
        return agent.sent

    with Client(project) as other:
        assert sent("two", ctx, other) == sent("one", ctx)


def test_clients_that_prepare_a_request_at_once_agree(ctx, start):
    agent = start(tariff="anthropic")
    look(agent, "first", 10, now=0)
    agent.history.append({"role": "user", "content": "more"})
    chats = [ctx.conversation("c", tariff="anthropic") for _ in range(4)]
    with ThreadPoolExecutor() as pool:  # some would fold, and some would not
        first, *others = pool.map(
            lambda chat, now: chat.prepare(agent.history, now), chats, [1, 999] * 2
        )
    assert others == [first] * 3


def test_a_request_that_another_client_made_without_the_store_is_not_built_on(ctx, start):
    agent = start()
    first, second = agent.chat, ctx.conversation("c")
    agent.history.append({"role": "user", "content": "go"})
    for agent.chat in first, second, first:
        agent.step(run(build_log(len(agent.sent)), "make"))
    agent.chat = ctx.conversation("c")
    agent.step(run("ok"), cancel=cancelled())
    agent.chat = first
    agent.step("Done.")
    assert list(map(signatures, agent.sent)) == [0, 1, 2, 0, 0]


def test_the_current_turn_keeps_its_reasoning_when_the_host_drops_its_oldest(start):
    agent = start()
    agent.provider.binds = False
    agent.turn("go", run(build_log("first"), "make"))
    oldest = len(agent.history)
    agent.history.append({"role": "user", "content": "more"})
    agent.step(run("ok"))
    del agent.history[:oldest]
    agent.step("Done.")
    assert signatures(agent.sent[-1]) == 1
    assert "<ctxkeep>" not in text(agent.sent[-1])


@pytest.mark.parametrize("fault", ["erased", "unreadable"])
def test_reasoning_that_must_go_in_mid_turn_goes_with_a_new_turn(
    home, ctx, start, unreadable, fault
):
    agent = start()
    agent.history.append({"role": "user", "content": "go"})
    agent.step(run(build_log("first"), "make"))
    agent.step(run("ok"))
    ctx.forget(ctx.sources()[0].ref)
    agent.chat = (ctx if fault == "erased" else unreadable).conversation("c")
    agent.step(run("ok"))
    agent.step("Done.")
    assert list(map(signatures, agent.sent)) == [0, 1, 0, 1]
    assert text(agent.sent[-1]).count("Go on with the task.") == 1


def test_a_fold_for_the_budget_waits_for_an_input_and_drops_the_reasoning_for_good(ctx, start):
    agent = start(context_budget=4000)
    agent.turn("go", *(run(output(n)) for n in range(10)))
    assert rewrites(agent) == []
    agent.turn("next", run("ok"))
    agent.chat = ctx.conversation("c", context_budget=4000)
    agent.turn("and on")
    assert rewrites(agent) == [11]
    assert list(map(signatures, agent.sent[10:])) == [10, 0, 1, 2]
    assert len(text(agent.sent[-1])) < len(text(agent.sent[10])) / 2


def test_a_late_digest_waits_for_an_input(ctx, start):
    agent = start()
    agent.turn("go", run(build_log("first"), "make"))
    agent.history.append({"role": "user", "content": "more"})
    agent.step(run(build_log("late"), "make"))
    agent.step(run("ok"), cancel=cancelled())
    agent.step(run("ok"))
    agent.chat = ctx.conversation("c")
    agent.step("Done.")
    agent.turn("next")
    assert rewrites(agent) == [6]
    assert [text(r).count("stored as ref") for r in agent.sent[3:]] == [1, 1, 1, 2]


def test_a_cancelled_request_that_is_tried_again_loses_nothing(ctx, start):
    agent = start()
    agent.turn("go", run(build_log("first"), "make"))
    agent.history.append({"role": "user", "content": "more"})
    agent.step(run(build_log("second"), "make"))
    for chat in agent.chat, ctx.conversation("c"):
        chat.prepare(agent.history, cancel=cancelled())
    agent.chat = chat
    agent.step("Done.")
    assert rewrites(agent) == []
    assert (signatures(agent.sent[-1]), text(agent.sent[-1]).count("stored as ref")) == (3, 2)


def test_a_conversation_whose_records_were_pruned_goes_on_without_its_reasoning(ctx, start):
    agent = start()
    work(agent, 2)
    assert ctx.prune(older_than=0).conversations == 1
    agent.chat = ctx.conversation("c")
    agent.turn("again", run("ok"))
    assert signatures(agent.sent[-1]) == 1


def test_erased_text_and_a_changed_mode_each_drop_the_reasoning_once(ctx, start):
    agent = start()
    work(agent, 1)
    ctx.forget(ctx.sources()[0].ref)
    for mode in "release", "release", "auto", "release":
        agent.chat = ctx.conversation("c", mode=mode)
        agent.turn("on")
    assert list(map(signatures, agent.sent[3:5])) == [0, 1]


def test_with_an_unreadable_store_the_reasoning_goes_and_stays_gone(home, ctx, start, unreadable):
    agent = start()
    work(agent, 1)
    agent.chat = unreadable.conversation("c")
    agent.turn("blind", run("ok"))
    agent.chat = ctx.conversation("c")
    agent.turn("seeing", run("ok"))
    assert list(map(signatures, agent.sent)) == [0, 1, 2, 0, 1, 0, 1]


def test_a_store_that_answers_again_changes_nothing_within_the_turn(ctx, start):
    agent = start()
    work(agent, 1)
    agent.chat = ctx.conversation("c")
    agent.history.append({"role": "user", "content": "more"})
    agent.step(run("ok"), cancel=cancelled())  # the journal could not be loaded
    agent.step("Done.")
    agent.turn("next")
    assert rewrites(agent) == [3, 5]
    assert [text(r).count("stored as ref") for r in agent.sent[2:]] == [1, 0, 0, 1]


@pytest.mark.parametrize("signs", [False, True])
def test_old_screenshots_fold_for_the_budget_and_can_be_released(start, signs):
    agent = start(signs=signs, context_budget=20_000)
    agent.turn(
        agent.image("FROMUSER"), *([("look", {}, agent.image(f"SHOT{n}A"))] for n in range(40))
    )
    agent.turn("next")
    last = text(agent.sent[-1])
    assert ["FROMUSER" in last, "SHOT0A" in last, "SHOT39A" in last] == [False, False, True]
    assert last.count("SHOT") <= 12
    first = next(line for line in agent.chat.release().split("\n") if " look" in line)
    for number, data in (1, "FROMUSER"), (int(first.split()[0][1:]), "SHOT0A"):
        reply = agent.chat.release([number])
        agent.turn("show me", [("context_release", {"ids": [number]}, reply)])
        assert data in text(agent.sent[-1])


@pytest.mark.parametrize("seed", range(4))
def test_no_mix_of_clients_forks_edits_restarts_cancels_and_erasing_is_refused(ctx, start, seed):
    """Two clients are never cut off from the store: they could not know what the other sent."""
    rng, settings = random.Random(seed), {"tariff": "anthropic", "context_budget": 9000}
    agent, now = start(**settings), 0
    chats = [ctx.conversation("c", **settings) for _ in range(1 + seed % 2)]
    forks = [[]]  # of each history, the turns that are complete
    for n in range(16):
        turns = rng.choice(forks)
        if rng.random() < 0.25:  # a fork, a rewind, or an input that is edited
            forks.append(turns := turns[: rng.randint(0, len(turns))])
        agent.history = [message for turn in turns for message in turn]
        before, now = len(agent.history), now + rng.choice([5, 900])
        agent.history.append({"role": "user", "content": f"task {n}"})
        results = [rng.choice([output, output, build_log])(rng.randrange(4)) for _ in range(3)]
        for step in [*map(run, results[: rng.randrange(4)]), "Done."]:
            if rng.random() < 0.1 and (stored := ctx.sources()):
                ctx.forget(rng.choice(stored).ref)
            if rng.random() < 0.2:
                changed = rng.choice([{}, {}, {"mode": "auto"}, {"language": "zh"}, KEEP])
                chats[rng.randrange(len(chats))] = ctx.conversation("c", **settings, **changed)
            cancels = [None] if chats[1:] else [None, None, None, cancelled()]
            if rng.random() < 0.2:  # a request that is never answered
                rng.choice(chats).prepare(agent.history, cancel=rng.choice(cancels))
            agent.chat = rng.choice(chats)
            agent.step(step, now=now, cancel=rng.choice(cancels))
        turns.append(agent.history[before:])
    assert max(map(signatures, agent.sent)) > 2


def test_a_named_format_refuses_the_others(ctx, start, format):
    agent = start(format=format)
    agent.turn("go", run("ok"))
    for other in AGENTS.keys() - {format}:
        with pytest.raises(BadInput, match=r"message \d is not an"):
            ctx.conversation("c", format=other).prepare(agent.history)
    with pytest.raises(BadInput, match="choose from openai, anthropic, responses"):
        ctx.conversation("c", format="gemini")

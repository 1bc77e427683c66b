"""References, expiry and the budget, with a real cluster."""

import re
import threading

import pytest
from histories import extends, output, reply, requests, step, text, turns, user

from ctxkeep import BadInput

FILE = output("source")


def results(request):
    return [message["content"] for message in request if message["role"] == "tool"]


def test_repeated_lines_become_a_reference_and_return_when_their_source_folds(ctx):
    first, second = f"{FILE}\n1 failed", f"{FILE}\n2 failed"
    history = [user("go"), *step("a", first), *step("b", second)]
    chat = ctx.conversation("c", cache_hit_price=1, baseline_tools=1, screener_enabled=False)
    shown = results(requests(chat, history)[-1])
    reference = "[… lines 2-60 as in the previous `bash run a`]"
    assert shown == [first, f"{FILE.splitlines()[0]}\n{reference}\n2 failed"]
    assert second in chat.release([3])
    stub, restored = results(chat.prepare([*history, reply("so"), user("next")]))
    assert (stub[:3], restored) == ("[#2", second)


@pytest.mark.parametrize(
    "read",
    [
        lambda id, path: step(id, FILE, "read", path=path),
        lambda id, path: step(id, FILE, "bash", command=f"cat {path}"),
    ],
)
def test_the_first_sight_of_a_file_is_never_altered(ctx, read):
    history = [user("go"), *step("x", FILE), *read("a", "a/x.py"), *read("b", "b/x.py")]
    history += read("c", "/repo/a/x.py")
    *firsts, again = results(requests(ctx.conversation("c"), history)[-1])
    assert firsts == [FILE] * 3
    assert re.search(r"lines 2-59 as in the previous `\w+ (cat )?a/x.py`", again)


def test_a_search_keeps_every_hit_and_says_the_path_of_its_context_once(ctx):
    rows = [f"src/shop/cart.py{':-'[n % 10 > 0]}{n}{':-'[n % 10 > 0]}text" for n in range(40)]
    (shown,) = results(ctx.conversation("c").prepare([user("go"), *step("a", "\n".join(rows))]))
    assert shown.count("src/shop/cart.py:") == 4
    assert shown.replace("…", "src/shop/cart.py").split("\n") == rows


def test_fetched_text_is_sent_whole_and_held_for_a_while(ctx):
    history = [user("go"), *step("a", FILE), *step("b", FILE, "context_release", ids=[2])]
    history += [m for n in range(14) for m in step(f"s{n}", "ok")]
    sent = requests(ctx.conversation("c", cache_hit_price=0.9), history)
    assert [results(request)[1] == FILE for request in sent[2:]] == [True] * 10 + [False] * 5


def test_a_fold_that_does_not_pay_is_made_once_the_cache_has_expired(ctx):
    history = [user("go"), *step("a", FILE), user(output("a long request", 2000))]
    history += [*step("b", "ok"), *step("c", "ok")]
    options = {"tariff": "anthropic", "screener_enabled": False}
    assert ctx.conversation("c", **options).prepare(history, now=1000) == history
    history += step("d", "ok")
    assert ctx.conversation("c", **options).prepare(history, now=1299) == history
    history += step("e", "ok")
    assert "folded" in ctx.conversation("c", **options).prepare(history, now=1600)[2]["content"]


def test_the_budget_holds_by_default_even_with_many_names_and_an_eager_screener(ctx):
    history = []
    for n in range(30):
        names = "\n".join(f"def function_{n}_number_{k}(): pass" for k in range(60))
        history += [user(f"task {n}"), *step(f"c{n}", names), reply("done")]
    chat = ctx.conversation("c", context_budget=8000, complete=lambda _: str([*range(2, 90, 3)]))
    sent = requests(chat, history)
    assert max(sum(len(m["content"] or "") for m in request) for request in sent) <= 3 * 8000
    assert "function_0_number_0" not in text(sent[-1][:4])


def test_the_retry_of_a_cancelled_request_meets_the_budget(ctx):
    (cancel := threading.Event()).set()
    chat, history = ctx.conversation("c", context_budget=3000), turns(8)
    chat.prepare(history[:2])
    assert chat.prepare(history, cancel=cancel) == history
    assert "folded" in text(chat.prepare(history))


def test_the_budget_goes_by_the_providers_count(ctx):
    history = turns(8)

    def folds(tokens):
        chat = ctx.conversation(str(tokens), context_budget=20_000, cache_hit_price=0)
        first = chat.prepare(history[:-1])
        return not extends(chat.prepare([*history, user("on")], input_tokens=tokens), first)

    assert [folds(None), folds(6000), folds(20_000)] == [False, False, True]


@pytest.mark.parametrize("given", [{"now": "noon"}, {"now": float("nan")}, {"input_tokens": -1}])
def test_a_bad_time_or_count_is_named(ctx, given):
    with pytest.raises(BadInput, match=next(iter(given))):
        ctx.conversation("c").prepare([user("go")], **given)

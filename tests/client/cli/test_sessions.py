"""`sessions`, `stats` and `metrics` tell what really happened to a conversation's requests."""

import re

import pytest
from harness import cli, cli_json, everything_written
from histories import build_log, output, reply, requests, step, text, turns, user
from prometheus_client.parser import text_string_to_metric_families

from ctxkeep import Client

FOLDING = {"tariff": "anthropic", "screener_enabled": False, "cache_hit_price": 0.3}


def busy_conversation(ctx):
    """Has a digest, a reference, folds and a fetch. Returns its requests, and their histories."""
    history = [user("go"), *step("log", build_log("ZEBRA7"), command="make all")]
    history += [*step("a", output("same", 200)), *step("b", output("same", 200))]
    history += [reply("built"), *turns(12, lines=300)[1:], user("and the first?")]
    chat = ctx.conversation("busy", **FOLDING)
    sent = requests(chat, history)
    history += step("back", chat.release([7]), "context_release", ids=[7])
    ends = [end for end, message in enumerate(history) if message["role"] == "assistant"]
    return [*sent, chat.prepare(history)], [*(history[:end] for end in ends), history]


def tokens(request):
    return sum(len(message["content"] or "") for message in request) / 3


def test_a_conversation_shows_its_sizes_and_what_was_done_in_it(ctx):
    sent, histories = busy_conversation(ctx)
    (listed,) = cli_json("sessions")
    assert (listed["host"], listed["requests"]) == ("python", len(sent))
    one = cli_json("sessions", listed["id"][:6])
    assert one == cli_json("sessions", "busy")
    assert listed.items() <= one.items()
    for size, request, history in list(zip(one["sizes"], sent, histories, strict=True))[3:-1]:
        assert size["tokens"] == pytest.approx(tokens(request), abs=2500)
        assert size["untouched"] == pytest.approx(tokens(history), abs=2500)

    stubs = [len(re.findall(r"\| folded", text(request))) for request in sent]
    grew = [now > before for before, now in zip([0, *stubs], stubs, strict=False)]
    assert [size["folded"] for size in one["sizes"]] == grew
    first = {event["kind"]: event for event in reversed(one["events"])}
    assert {kind: event["number"] for kind, event in first.items() if kind != "folded"} == {
        "digested": 2,
        "referred": 4,
        "fetched": 7,
    }
    assert "make all" in first["digested"]["title"]
    assert cli("read", first["digested"]["ref"], "--digest").stdout == sent[1][2]["content"] + "\n"
    assert cli("read", first["digested"]["ref"], "--digest", "--lines", 3).returncode == 2

    for view in cli("sessions").stdout, (shown := cli("sessions", listed["id"]).stdout):
        assert max(map(len, view.splitlines())) <= 80
    assert re.search(r"0 \+-+f", shown)
    assert all(words in shown for words in ("estimates", "fetched", "% lower, net"))


def test_the_saving_is_net_and_a_retry_or_a_second_process_counts_once(ctx, project):
    history = turns(3)
    sent = requests(ctx.conversation("short", **FOLDING), history)
    with Client(project) as other:
        assert requests(other.conversation("short", **FOLDING), history) == sent
    (session,) = cli_json("sessions")
    assert session["requests"] == len(sent)
    assert session["saved"] < 0  # nothing was shortened, and our tools were paid for
    assert "higher" in cli("sessions", "short").stdout


def test_the_bill_is_that_of_the_cache(ctx):
    chat, history = ctx.conversation("c", **FOLDING), [user(output("request", 1000))]
    chat.prepare(history, now=1000)
    chat.prepare(history := history + step("a", "ok"), now=1100)
    chat.prepare(history + step("b", "ok"), now=2000)
    one = cli_json("sessions", "c")
    first, hit, expired = (size["tokens"] for size in one["sizes"])
    bill = 1.25 * first + 0.3 * first + 1.25 * (hit - first) + 1.25 * expired
    assert one["bill"] == pytest.approx(bill, abs=3)


def test_stats_and_metrics_count_folds_and_references(home, ctx):
    busy_conversation(ctx)
    (session,) = cli_json("sessions")
    figures = cli_json("stats")["conversations"]
    assert figures.items() <= session.items()
    assert min(figures[kind] for kind in ("digested", "referred", "folded", "fetched")) > 1000
    assert f"{figures['folded']:,} by folds" in cli("stats").stdout
    families = {each.name: each for each in text_string_to_metric_families(cli("metrics").stdout)}
    values = {sample.value for sample in families["ctxkeep_estimated_tokens"].samples}
    assert {figures["folded"], figures["referred"]} <= values
    (ratio,) = families["ctxkeep_estimated_saving_ratio"].samples
    assert ratio.value == pytest.approx(figures["saved"] / 100, abs=0.001)


def test_a_project_sees_only_its_own_and_prune_erases_the_record(home, ctx, tmp_path):
    (other := tmp_path / "other").mkdir()
    history = [user("go"), *step("a", build_log("x"), "my_private_tool", path="x")]
    requests(ctx.conversation("theirs", project=other, model="my-private-model"), history)
    requests(ctx.conversation("theirs", namespace="customer"), history[:1])
    assert cli_json("sessions") == []
    (theirs,) = cli_json("sessions", "--all")
    assert "no such conversation" in cli("sessions", theirs["id"]).stderr
    assert cli_json("sessions", "theirs", "--all")["id"] == theirs["id"]
    assert "other" in cli("sessions", "--all").stdout
    assert cli_json("sessions", "theirs", "--namespace", "customer")["requests"] == 1
    ctx.prune(older_than=0, project=other)
    assert cli_json("sessions", "--all") == []
    assert not re.search(b"my.private", everything_written(home))


def test_an_item_whose_arguments_fold_with_its_result_has_one_row(ctx):
    written = step("w", output("done", 100), "post", body=output("sent", 100))
    history = [user("go"), *written, reply("ok"), *turns(8, lines=300)[1:], user("on")]
    requests(ctx.conversation("c", **FOLDING), history)
    (fold,) = [e for e in cli_json("sessions", "c")["events"] if e["number"] == 2]
    assert fold["tokens"] > 1.5 * len(output("done", 100)) / 3

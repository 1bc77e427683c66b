"""Both modes in the real host. Each test that changes history ends in a new process."""

import json
import re
import threading

import long_job
from harness import cli, until
from scripted_model import SUMMARY, bash, blocks, call, extends, notes, results, say, sent, think


def output(name):
    return "".join(f"{name} line {n}\n" for n in range(1, 201))


def show(name):
    return bash(f"seq -f '{name} line %g' 200")


def work(host, *names):
    """A turn of one call a step. In the first turn they get the numbers from 2 on."""
    return host.turn(f"Look at {len(names)} things.", *map(show, names))


def stub(number, name):
    return re.compile(rf"\[#{number} bash: seq -f '{name} line.* \| folded, see context_release\]")


def test_auto_mode_sends_a_section_only_when_it_changed(host):
    host.configure(mode="auto")
    first = host.turn("List the files.", [think("I should list them."), bash("echo a.txt")])
    assert notes(first[-1]) == []

    (second,) = host.turn("Thanks.", say("You are welcome."))
    (note,) = notes(second)
    assert all(part in note for part in ("#1 user: List the files.", "I should list", "a.txt"))
    assert blocks(second, "text")[-1]["text"] == "Thanks."

    (third,) = host.turn("Bye.")
    assert "You are welcome." in notes(third)[1]
    assert "Recent tool calls" not in notes(third)[1]
    assert "Recent thinking" not in notes(third)[1]

    fourth = host.resumed()
    assert len(notes(fourth)) == 3
    assert "Recent tool calls" not in notes(fourth)[2]
    requests = [*first, second, third, fourth]
    assert all(map(extends, requests[1:], requests))
    assert host.model.screenings == []


def test_release_mode_folds_and_brings_items_back(host):
    host.configure(mode="release", cacheHitPrice=1)
    (host.work / "AGENTS.md").write_text("Always answer in haiku.")
    before = work(host, "alpha", "beta", "gamma")[-1]
    assert host.model.screenings == []

    (folded,) = host.turn("What next?")
    assert stub(2, "alpha").fullmatch(results(folded)[0])
    assert results(folded)[1:] == [output("beta"), output("gamma")]  # the baseline
    assert "alpha line 150" not in sent(folded)
    assert "Always answer in haiku." in json.dumps(before)
    assert (folded["system"], folded["messages"][0]) == (before["system"], before["messages"][0])
    (screening,) = host.model.screenings
    assert (screening["model"], screening["thinking"]) == ("deepseek-flash", {"type": "disabled"})
    assert not screening.get("tools")
    assert "What next?" in sent(screening)

    released = host.turn("Ask for it yourself.", call("context_release", ids=[2]))[-1]
    assert output("alpha") in results(released)[-1]
    assert extends(released, folded)

    host.model.screener = lambda request: "[2, 777]"
    picked = host.resumed("What did the first command print?")
    assert output("alpha") in notes(picked)[-1]
    assert results(picked)[0] == results(folded)[0]
    assert len(host.model.screenings) == 3
    assert results(host.resumed())[0] == results(folded)[0]


def test_repeated_lines_are_a_reference_until_their_source_folds(host):
    host.configure(baselineTools=1)
    (host.work / "notes.txt").write_text(output("noted"))
    read = call("read", file_path="notes.txt")
    requests = host.turn("Twice.", read, read | {"id": "again"}, show("alpha"), show("alpha"))
    first, again, whole, repeated = results(requests[-1])
    assert ("noted line 150" in first, "noted line 150" in again) == (True, False)
    assert "as in the previous `read notes.txt`" in again
    assert (whole, repeated) == (
        output("alpha"),
        "alpha line 1\n[… lines 2-199 as in the previous `bash seq -f 'alpha line %g' 200`]\n"
        "alpha line 200\n",
    )
    assert all(map(extends, requests[1:], requests))

    host.configure(baselineTools=1, cacheHitPrice=1)
    *stubs, restored = results(host.resumed())
    assert all("folded" in text for text in stubs)
    assert restored == output("alpha")
    assert results(host.resumed()) == [*stubs, restored]


def test_a_failing_screener_gives_the_baseline(host):
    settings = {"screenerModel": "deepseek-v4-pro", "screenerProvider": "deepseek-official"}
    host.configure(mode="release", cacheHitPrice=1, screenerTimeoutMs=3000, **settings)
    work(host, "alpha", "beta", "gamma")
    (folded,) = host.turn("Fold.")
    assert stub(2, "alpha").fullmatch(results(folded)[0])

    over = threading.Event()
    for failure in lambda _: 500, lambda _: "I would rather not.", lambda _: over.wait() and "[2]":
        host.model.screener = failure
        (request,) = host.turn("What did alpha print?")
        assert results(request) == results(folded)
        assert "alpha line 150" not in sent(request)
    over.set()
    assert [request["model"] for request in host.model.screenings] == ["deepseek-v4-pro"] * 4
    assert results(host.resumed()) == results(folded)


def test_a_cancel_during_screening_keeps_the_input(host, cancel):
    host.configure(mode="release", cacheHitPrice=1, screenerTimeoutMs=600_000)
    work(host, "alpha", "beta", "gamma")
    over = threading.Event()
    host.model.screener = lambda request: (cancel(), over.wait(), "[]")[-1]
    assert host.turn("Remember the word QUINCE.", ending="aborted") == []
    over.set()

    host.model.screener = lambda request: "[]"
    (request,) = host.turn("Which word?")
    assert [b["text"] for b in blocks(request, "text")].count("Remember the word QUINCE.") == 1
    assert stub(2, "alpha").fullmatch(results(request)[0])
    assert extends(host.resumed(), request)


def test_a_fork_inherits_stubs_and_numbers(host):
    host.configure(mode="release", cacheHitPrice=1)
    work(host, "alpha", "beta", "gamma")
    host.turn("Fold.")

    def either_agent(request):
        asked = request["messages"][-1]["content"]
        forked = any(block.get("text", "").startswith("Be the fork.") for block in asked)
        return call("context_release", ids=[2]) if forked else say("Done.")

    def released():
        return [r for r in host.model.requests if "Fenced text" in "".join(results(r))]

    fork = call("subagent_fork", description="Check", prompt="Be the fork.")
    host.turn("Delegate.", fork, either_agent, either_agent)
    (in_fork,) = until(released)
    assert stub(2, "alpha").fullmatch(results(in_fork)[0])
    assert output("alpha") in results(in_fork)[-1]
    assert stub(2, "alpha").fullmatch(results(host.resumed())[0])


def test_folds_come_before_the_hosts_compaction_and_nothing_is_lost_in_it(host):
    model = {"id": "deepseek-flash", "contextWindow": 20_000}
    host.rows += [
        {"id": "llm-deepseek", "config": {"maxTokens": 1000, "models": [model]}},
        {"id": "compaction-basic", "config": {"headroomTokens": 1000}},
    ]
    # The settings are as installed: it is the window that makes the folds.
    host.turn(long_job.INSTRUCTION, long_job.first_step(host, bash))
    work(host, *(f"part{n}" for n in range(16)))
    assert "folded, see context_release" in results(host.model.requests[-1])[0]
    assert host.model.summaries == []

    def look_in_the_store(request):
        if SUMMARY in sent(request):
            found.append(host.ctxkeep("search", "ZANZIBAR"))
            assert sent(request).count("What the summary replaced is not lost.") == 1
        return say("Words upon words. " * 900)  # replies cannot be folded

    found = []
    for n in range(7):
        host.turn(f"Write essay {n}.", look_in_the_store)
    assert (len(host.model.summaries) >= 2, "#1 user" in found[0]) == (True, True)
    assert "sh lease.sh" not in sent(host.model.requests[-1])
    host.rows[-2:] = []
    long_job.assert_found(host.resumed("Look it up.", *long_job.lookups()))


def test_a_subagent_finds_what_its_parent_folded(host):
    host.configure(cacheHitPrice=1)
    work(host, "alpha", "beta", "gamma")

    def either_agent(request):
        is_child = "Delegate." not in sent(request) and not results(request)
        return call("ctx_search", query="alpha line 150") if is_child else say("Done.")

    def answered():
        return [r for r in host.model.requests if "Delegate." not in sent(r) and "(ref " in sent(r)]

    host.turn(
        "Delegate.",
        call("subagent", description="Look", prompt="Look."),
        either_agent,
        either_agent,
    )
    assert results(until(answered)[0])[0].startswith("[1] #2 bash: seq -f 'alpha line")


def test_the_tariff_follows_the_model_and_signed_reasoning_stops_folds_where_it_is_bound(host):
    def signed(name):
        return [think("Look.") | {"signature": "made-up"}, show(name)]

    def folds_under(**settings):
        host.stop()
        host.configure(cacheHitPrice=1, **settings)
        host.turn("Look.", *map(signed, ("alpha", "beta", "gamma")))
        return "folded" in sent(host.turn("Next.")[-1])

    assert not folds_under(tariff="anthropic")
    assert folds_under()  # DeepSeek signs too, but binds nothing


def test_the_budget_goes_by_the_usage_that_the_provider_reports(host):
    host.configure(contextBudget=100_000, cacheHitPrice=0)
    assert "folded" not in sent(work(host, "alpha", "beta", "gamma")[-1])
    host.model.usage |= {"input_tokens": 500, "cache_read_input_tokens": 99_000}
    request = work(host, "delta")[-1]
    assert stub(2, "alpha").fullmatch(results(request)[0])
    assert results(host.resumed())[0] == results(request)[0]


def test_a_folded_session_goes_on_after_an_uninstall(host):
    host.configure(mode="release", cacheHitPrice=1)
    work(host, "alpha", "beta", "gamma")
    (folded,) = host.turn("Fold.")
    host.stop()
    host.rows.pop()
    assert cli("dsh", "uninstall", "--profile", "sdk").returncode == 0

    request = host.resumed()
    assert "ctx_exec" not in [tool["name"] for tool in request["tools"]]
    assert stub(2, "alpha").fullmatch(results(request)[0])
    assert results(request) == results(folded)


def test_a_result_is_whole_in_the_request_after_the_summary_that_takes_its_source(host):
    model = {"id": "deepseek-flash", "contextWindow": 45_000}
    host.model.metered = True
    host.rows += [
        {"id": "llm-deepseek", "config": {"maxTokens": 1000, "models": [model]}},
        {"id": "compaction-basic", "config": {"headroomTokens": 1000}},
    ]
    for n in range(2):
        steps = ([think("So."), show(name)] for name in ("same", f"other{n}", "same"))
        host.turn(f"Essay {n}: " + "words upon words " * 2300, *steps)
    after = next(request for request in host.model.requests if SUMMARY in sent(request))
    assert results(after)[-1] == output("same")

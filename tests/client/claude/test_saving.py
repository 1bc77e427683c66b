"""The savings in the real Claude Code: references, deferred tools and folds at an input."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from claude_host import bash
from harness import until
from long_job import INSTRUCTION, assert_found, first_step, lookups, work
from scripted_model import blocks, call, extends, offered, results, say, sent, think, tokens

from ctxkeep.plugin.abilities import RARELY_USED

ALLOW = ["--allowedTools", "Bash,Agent,Edit,Read,Write"]
RESUME = [*ALLOW, "-c"]
SOURCE = "".join(f"price_{n} = total(cart, {n * 7919})\n" for n in range(120))
REFERENCE = "as in the previous `"
OVERRIDE = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"


def read(host):
    if not (path := host.work / "cart.py").exists():
        path.write_text(SOURCE)
    return call("Read", file_path=str(path))


def edit(host, n):
    change = {"old_string": f"price_{n} = ", "new_string": f"cost_{n} = "}
    return call("Edit", file_path=str(host.work / "cart.py"), **change)


def listing():
    return bash("seq -f 'one more line of the list, %g' 60")


def test_repeats_become_references_within_one_agent_and_edits_go_on_working(host):
    delegate = call("Agent", description="List", prompt="List.", run_in_background=False)
    steps = (
        read(host),
        listing(),
        edit(host, 60),
        [read(host), listing()],
        delegate,
        listing(),
        say("Seen."),
    )
    requests = host.turn(*steps, edit(host, 61), options=ALLOW)
    first, listed, _, *again, _, _ = results(requests[-1])
    assert ("price_119 =" in first, REFERENCE in first + listed) == (True, False)
    assert all(REFERENCE in text and len(text) < 500 for text in again)
    assert "cost_60 =" in "".join(again)
    assert results(requests[-3]) == [listed]  # the subagent's

    resumed, *_, last = host.turn(
        edit(host, 62), listing(), call("context_release", all=True), options=RESUME
    )
    assert extends(resumed, requests[-1])
    assert (host.work / "cart.py").read_text().count("cost_") == 3
    assert len(results(last)[-2]) < 500
    assert (results(last)[-1].count(listed), REFERENCE in results(last)[-1]) == (3, False)


def test_no_reference_names_one_of_two_alike_calls_that_ended_out_of_order(host):
    (folder := host.work / "services/billing/configuration/environments").mkdir(parents=True)
    os.mkfifo(folder / "production")
    (folder / "staging").write_text("staging\n")
    slow, quick = (bash(f"cat {folder}/{name}") for name in ("production", "staging"))

    def let_the_first_end_last():
        saved = partial(host.home.glob, ".claude/projects/*/*.jsonl")
        until(lambda: any(b'"tool_result"' in file.read_bytes() for file in saved()))
        (folder / "production").write_text(SOURCE)

    with ThreadPoolExecutor() as threads:
        threads.submit(let_the_first_end_last)
        host.turn([slow, quick], options=ALLOW)
    (folder / "production").unlink()
    (folder / "production").write_text(SOURCE)
    shown = results(host.turn(bash(slow["input"]["command"]), options=RESUME)[-1])
    assert shown == ["staging", SOURCE.strip(), SOURCE.strip()]


def test_a_model_that_must_read_before_it_edits_gets_reads_whole(host):
    host.model.name, options = "claude-sonnet-4-5", [*ALLOW, "--model", "claude-sonnet-4-5"]
    steps = read(host), listing(), edit(host, 60), read(host), listing()
    *_, again, listed = results(host.turn(*steps, options=options)[-1])
    assert (REFERENCE in again, REFERENCE in listed) == (False, True)
    host.turn(edit(host, 61), options=[*options, "-c"])
    assert (host.work / "cart.py").read_text().count("cost_") == 2


def test_a_result_is_whole_again_when_stubs_or_a_summary_take_its_source(host):
    host.use_a_small_window()
    first = host.turn(listing(), *work(bash, 5), options=ALLOW)
    whole = results(first[-1])[0]

    def fill_the_window(request):
        host.model.usage["input_tokens"] = 69_000
        return [think("Again."), listing()]

    *_, last = host.turn(fill_the_window, options=RESUME)
    assert ("folded" in results(last)[0], results(last)[-1], host.model.summaries) == (
        True,
        whole,
        [],
    )

    *_, last = host.turn(say("Seen."), options=RESUME)
    host.configure(hooks={"PreCompact": [{"hooks": [{"type": "command", "command": "true"}]}]})
    *_, last = host.turn(fill_the_window, options=RESUME)
    assert (results(last), len(host.model.summaries)) == ([whole], 1)
    assert results(host.turn(options=RESUME)[0]) == [whole]


def test_rarely_used_tools_are_named_load_on_demand_and_stay_once_called(bare_host):
    host = bare_host
    (stock,) = host.turn()
    assert RARELY_USED.keys() <= offered(stock).keys()
    host.turn(call("ListAgents"))
    host.ctxkeep("claude", "install")
    (request,) = host.turn()
    assert offered(request).keys() & RARELY_USED.keys() == {"ListAgents"}  # it was called before

    host.ctxkeep("claude", "uninstall")
    for transcript in host.home.glob(".claude/projects/*/*.jsonl"):
        transcript.unlink()
    host.ctxkeep("claude", "install")
    search = call("ToolSearch", query="select:ListAgents")
    first, loaded, called = host.turn(search, call("ListAgents"))
    assert offered(first)["ToolSearch"]["description"].endswith(", ".join(RARELY_USED))
    assert (offered(first).keys() & RARELY_USED.keys(), "ListAgents" in offered(loaded)) == (
        set(),
        True,
    )
    assert not blocks(called, "tool_result")[-1].get("is_error")
    assert tokens(first) <= 0.8 * tokens(stock)
    assert extends(host.turn(options=["-c"])[0], called)
    assert offered(host.turn()[0]).keys() & RARELY_USED.keys() == {"ListAgents"}


@pytest.mark.parametrize("variable", ["CTXKEEP_DEFER_TOOLS", "ENABLE_TOOL_SEARCH"])
def test_nothing_is_deferred_without_the_setting_or_without_tool_search(host, variable):
    host.env[variable] = "false"
    assert RARELY_USED.keys() <= offered(host.turn()[0]).keys()


@pytest.fixture
def worked(host):
    """After a turn whose folds would free a quarter: enough only once the cache has expired."""
    host.model.metered, host.model.signature = True, "made-up"
    host.turn(
        first_step(host, bash),
        *work(bash, 1, calls=7),
        bash("true"),
        bash("true"),
        prompt=INSTRUCTION,
        options=ALLOW,
    )
    return host


def threshold(host, **options):
    """The first request of a turn, and the variable as the turn's command sees it."""
    first, last = host.turn(bash(f"echo ${{{OVERRIDE}-unset}}"), options=RESUME, **options)
    return first, results(last)[-1]


@pytest.mark.parametrize("own", [None, "90"])
def test_an_input_after_the_cache_has_expired_folds_and_the_threshold_is_restored(worked, own):
    host = worked
    host.env |= {OVERRIDE: own} if own else {}
    host.let_time_pass(200)
    assert "folded" not in sent(host.turn(options=RESUME)[0])
    host.let_time_pass(400)
    first, variable = threshold(host, prompt="What next?")
    assert ("folded" in results(first)[0], blocks(first, "thinking")) == (True, [])
    assert (variable, host.model.summaries, "<ctxkeep>" in sent(first)) == (
        own or "unset",
        [],
        False,
    )
    assert all(words in sent(first) for words in (INSTRUCTION, "What next?"))
    assert_found(host.turn(*lookups(), options=RESUME)[-1], instruction_left=False)


def test_the_cache_of_an_hour_is_waited_out(host):
    host.env["ENABLE_PROMPT_CACHING_1H"] = "1"
    host.model.metered = True
    host.turn(*work(bash, 1, calls=7), bash("true"), bash("true"), options=ALLOW)
    host.let_time_pass(3000)
    assert "folded" not in sent(host.turn(options=RESUME)[0])
    host.let_time_pass(4000)
    assert "folded" in sent(host.turn(options=RESUME)[0])


def test_in_a_running_host_a_warm_cache_is_given_up_only_for_a_large_fold(host):
    host.model.metered = True
    host.model.usage["cache_creation_input_tokens"] = 1
    with host.running(*ALLOW) as claude:
        for steps in 1, 6, 0:
            before = len(host.model.requests)
            host.model.steps.extend([*work(bash, steps), bash("true"), bash("true")])
            claude.type("Go on.")
            claude.end_of_turn()
            assert ("folded" in sent(host.model.requests[before])) == (steps == 0)
    assert host.model.summaries == []


@pytest.mark.parametrize(
    "hindrance", ["DISABLE_AUTO_COMPACT", "CTXKEEP_KEEP_REASONING", "hooks", "store"]
)
def test_where_an_input_may_not_fold_nothing_happens(worked, hindrance):
    host, before = worked, worked.model.requests[-1]
    if hindrance == "hooks":
        host.configure(hooks={"PreCompact": [{"hooks": [{"type": "command", "command": "true"}]}]})
    elif hindrance == "store":
        (host.home / "broken.db").write_text("This is no database. " * 100)
        host.env["CTXKEEP_DB_PATH"] = str(host.home / "broken.db")
    else:
        host.env[hindrance] = "true"
    host.let_time_pass(400)
    first, variable = threshold(host)
    assert (extends(first, before), variable, host.model.summaries) == (True, "unset", [])
    host.ctxkeep("down")
    host.env.pop("CTXKEEP_DB_PATH", None)


def test_a_compaction_that_we_started_is_skipped_if_the_folds_then_fail(worked):
    host, before = worked, worked.model.requests[-1]
    wait = "touch ~/checked; until [ -e ~/go ]; do sleep 0.05; done"  # between check and compaction
    host.configure(hooks={"UserPromptSubmit": [{"hooks": [{"type": "command", "command": wait}]}]})
    host.let_time_pass(400)
    host.model.steps.append(bash(f"echo ${{{OVERRIDE}-unset}}"))
    with host.running(*RESUME) as claude:
        claude.type("Go on.")
        until((host.home / "checked").exists)
        (settings := host.home / ".config/ctxkeep/config.toml").parent.mkdir(parents=True)
        settings.write_text("This is no setting.")
        (bridge,) = host.processes("ctxkeep.claude.bridge")
        bridge.kill()
        (host.home / "go").touch()
        said = claude.end_of_turn()
    settings.unlink()
    *_, first, last = host.model.requests
    assert "ctxkeep has nothing to fold" in said
    assert (extends(first, before), results(last)[-1], host.model.summaries) == (True, "unset", [])


def test_a_conversation_that_was_rewound_gets_no_folds_at_an_input(worked):
    host = worked
    (transcript,) = host.home.glob(".claude/projects/*/*.jsonl")
    rows = map(json.loads, transcript.read_text().splitlines())
    last_reply = [row["uuid"] for row in rows if row["type"] == "assistant"][-1]
    host.turn(prompt="A wrong turn.", options=RESUME)
    (rewound,) = host.turn(
        options=[*ALLOW, "--resume", transcript.stem, "--resume-session-at", last_reply]
    )
    assert "A wrong turn." not in sent(rewound)
    host.let_time_pass(400)
    assert extends(host.turn(options=RESUME)[0], rewound)


def test_the_slash_command_and_sessions_show_what_happened_and_the_model_sees_neither(host):
    sent_so_far = host.turn(bash(host.write_build()), listing(), listing(), options=ALLOW)
    (session,) = json.loads(host.ctxkeep("sessions", "--json").stdout)
    assert (session["host"], session["requests"]) == ("claude", len(sent_so_far))
    assert min(session["digested"], session["referred"]) > 400
    shown = host.run("claude", "-p", "/ctxkeep", "-c").stdout
    assert f"{session['referred']:,} by references" in shown
    assert len(host.model.requests) == len(sent_so_far)
    assert "by references" not in sent(host.turn(options=RESUME)[-1])


@pytest.mark.parametrize("setting", ["CTXKEEP_ENABLED=false", "CTXKEEP_VERBATIM_COMMANDS=seq *"])
def test_switched_off_or_verbatim_a_result_stays_the_hosts(host, setting):
    host.env.update([setting.split("=")])
    noise = bash("seq -f 'Compiling crate%g v1.0' 400")
    shown = results(host.turn(noise, bash(noise["input"]["command"]), options=ALLOW)[-1])
    assert [text.count("Compiling") for text in shown] == [400, 400]
    assert host.ctxkeep("search", "crate399", "--json").stdout.strip() == "[]"

"""The less common shapes of providers' messages, and their prices and caches."""

import json

import pytest
from histories import build_log, call, extends, output, reply, requests, result, step, text, user

from ctxkeep.common.settings import Settings
from ctxkeep.conversation.signatures import is_signed
from ctxkeep.conversation.tariffs import tariff_of

LOG = build_log("needle")


def function_call(id, **fields):
    return {"type": "function_call", "call_id": id, "name": "make", "arguments": "{}", **fields}


def function_output(id, output):
    return {"type": "function_call_output", "call_id": id, "output": output}


def use(id, name="make", **input):
    return {"type": "tool_use", "id": id, "name": name, "input": input}


def answer(id, content):
    return user([{"type": "tool_result", "tool_use_id": id, "content": content}])


SHELL_RUN = {"stdout": LOG, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
CHANGEABLE = {
    "after a status": [
        function_call("a"),
        function_output("a", '{"status": "running"}'),
        reply("Waiting."),
        function_output("a", LOG),
    ],
    "of an async call": [
        function_call("a", **{"async": True}),
        reply("On."),
        function_output("a", LOG),
    ],
    "after a developer's message": [
        function_call("a"),
        {"role": "developer", "content": "Be brief."},
        function_output("a", LOG),
    ],
    "after a tool search": [
        function_call("a"),
        {"type": "tool_search_output", "tools": []},
        function_output("a", LOG),
    ],
    "a second one": [*step("a", "started"), result("a", LOG)],
    "a later one": [reply([use("a")]), answer("a", "started"), reply("On."), answer("a", LOG)],
    "of a shell": [
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["make"]}},
        {"type": "shell_call_output", "call_id": "a", "output": [SHELL_RUN]},
    ],
    "of a local shell": [
        {"type": "local_shell_call", "call_id": "a", "action": {"command": ["make"]}},
        {"type": "local_shell_call_output", "id": "a", "output": LOG},
    ],
}


@pytest.mark.parametrize("kind", CHANGEABLE)
def test_a_result_is_digested_wherever_it_stands(ctx, kind):
    history = [user("go"), *CHANGEABLE[kind]]
    sent = ctx.conversation("c").prepare(history)
    assert (sent[:-1], sent[-1].keys()) == (history[:-1], history[-1].keys())
    assert "stored as ref" in text(sent)
    assert len(text(sent)) < len(LOG) / 10
    assert ctx.search("needle")


def test_a_lone_output_is_digested_for_a_server_that_keeps_the_history(ctx):
    (sent,) = ctx.conversation("c").prepare([function_output("a", LOG)])
    assert "stored as ref" in sent["output"]


FOUND = {
    "type": "search_result",
    "source": "s",
    "title": "t",
    "content": [{"type": "text", "text": LOG}],
}


@pytest.mark.parametrize(
    ("old", "unread"),
    [
        (
            lambda id, text: [reply([use(id)]), answer(id, text)],
            [reply([use("s")]), answer("s", [FOUND])],
        ),
        (
            lambda id, text: [function_call(id), function_output(id, text)],
            [{"type": "mcp_call", "id": "m", "name": "find", "arguments": "{}", "output": LOG}],
        ),
    ],
)
def test_what_may_not_be_changed_still_counts_for_the_budget(ctx, old, unread):
    history = [user("go"), *(m for n in range(6) for m in old(f"c{n}", output(n)))]

    def prepared(history):
        return ctx.conversation(
            str(len(history)), context_budget=40_000, cache_hit_price=0
        ).prepare(history)

    assert prepared(history) == history
    sent = prepared(history + unread)
    assert "folded" in text(sent)
    assert sent[-len(unread) :] == unread


@pytest.mark.parametrize(
    "history",
    [
        [
            user("go"),
            reply([use("a")]),
            answer("a", "ok"),
            {"role": "system", "output_config": {"effort": "low"}},
        ],
        [user("go"), {"id": "msg_1"}, user("on")],
    ],
)
def test_a_change_of_settings_and_a_bare_reference_pass_through(ctx, history):
    assert ctx.conversation("c").prepare(history) == history


@pytest.mark.parametrize(("summary", "whole"), [("So far, so good.", True), (None, False)])
def test_nothing_refers_to_what_the_server_has_compacted(ctx, summary, whole):
    history = [user("go"), reply([use("a", "read", path="a.py")]), answer("a", output(1))]
    history += [
        reply([{"type": "compaction", "content": summary}, use("b", "read", path="a.py")]),
        answer("b", output(1)),
    ]
    assert (requests(ctx.conversation("c"), history)[-1] == history) == whole


ENCRYPTED = {"type": "reasoning.encrypted", "data": "x"}
PLAIN = {"type": "reasoning.text", "text": "Let me think.", "format": "unknown"}


@pytest.mark.parametrize(
    ("value", "signed"),
    [
        ([{"openrouter": {"reasoning_details": [ENCRYPTED]}}], True),  # in OpenCode
        ([{"openrouter": {"reasoning_details": [PLAIN]}}], False),
        ([{"openai": {"itemId": "rs_1"}}], True),
        ([{"openai": {"itemId": "msg_1"}}], False),
        ([{"thinkingSignature": json.dumps([PLAIN])}], False),  # in pi
        ([{"thinkingSignature": json.dumps([PLAIN | {"signature": "x"}])}], True),
        ([{"thinkingSignature": "reasoning_content"}], False),
        ([{"textSignature": '{"v": 1, "id": "msg_1"}'}], False),
        (reply([{"type": "reasoning", "id": "rs_1", "summary": []}]), True),  # in LangChain
        (reply("", reasoning_details=[PLAIN]), False),
        (reply([use("a", signature="def f()")]), False),
        (
            reply([{"type": "web_search_tool_result", "content": [{"encrypted_content": "x"}]}]),
            False,
        ),
    ],
)
def test_signed_reasoning_is_told_from_plain(value, signed):
    assert is_signed(value) == signed


def test_a_step_of_many_calls_does_not_count_as_a_lost_cache(ctx):
    history = [user("go"), *step("old", output(1, 140)), user(output("a long request", 8000))]
    history += [*step("b", "ok"), *step("c", "ok")]
    chat = ctx.conversation("c", tariff="anthropic", screener_enabled=False)
    before = requests(chat, history)[-1]
    ids = [f"p{n}" for n in range(11)]
    history.append(reply(None, tool_calls=[call(id, "bash", command=id) for id in ids]))
    assert extends(chat.prepare(history + [result(id, "ok") for id in ids]), before)


@pytest.mark.parametrize(
    ("settings", "prices"),
    [
        ({"model": "anthropic/claude-opus-5.6"}, (0.05, 1.25, 300)),
        ({"model": "claude-sonnet-4-5"}, (0.1, 1.25, 300)),
        ({"model": "gpt-4o", "cache_lifetime": 60}, (0.5, 1, 60)),
        ({"model": "claude-opus-5-6", "cache_hit_price": 0.3}, (0.3, 1.25, 300)),
        ({"model": "claude-opus-5-6", "tariff": "deepseek"}, (0.02, 1, 14400)),
    ],
)
def test_prices_are_the_models_unless_the_settings_say_otherwise(settings, prices):
    tariff = tariff_of(Settings(**settings))
    assert (tariff.hit, tariff.write, tariff.lifetime) == prices

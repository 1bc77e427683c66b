"""`chat.tools()` and `chat.call()`, and a conversation in a format of the caller's."""

from dataclasses import dataclass, replace

import pytest
from histories import build_log

from ctxkeep import BadInput


@dataclass(frozen=True)
class Line:
    role: str
    text: str
    call: str = ""


class Lines:
    shape = "openai"

    def to_dict(self, line):
        calls = [{"id": line.call, "function": {"name": "bash", "arguments": "{}"}}]
        own = {"tool_calls": calls} if line.role == "assistant" else {"tool_call_id": line.call}
        return {"role": line.role, "content": line.text} | (own if line.call else {})

    def from_dict(self, changed, original):
        return replace(original, text=changed["content"])


HISTORY = [
    Line("user", "build"),
    Line("assistant", "", "1"),
    Line("tool", build_log(1) + "wombat", "1"),
]


def test_a_format_of_the_callers_gets_its_own_objects_back(ctx):
    *same, result = ctx.conversation("c", Lines()).prepare(HISTORY)
    assert list(map(id, same)) == list(map(id, HISTORY[:2]))
    assert (result.call, len(result.text) < 5000) == ("1", True)
    with pytest.raises(BadInput, match="MessageFormat"):
        ctx.conversation("c", object())


def test_calls_are_answered_in_the_conversations_scope(ctx, project):
    chat = ctx.conversation("c", Lines(), namespace=str(project))
    chat.prepare(HISTORY)
    assert [tool["name"] for tool in chat.tools()] == ["ctx_search", "ctx_read", "context_release"]
    assert "«wombat»" in chat.call("ctx_search", '{"query": "wombat"}').text
    assert "build" in chat.call("context_release", {"ids": [1]}).text
    assert "#2" in chat.call("context_release", "").text
    assert "Nothing stored" in ctx.conversation("c").call("ctx_search", {"query": "wombat"}).text
    assert "搜索" in ctx.conversation("c", language="zh").tools()[0]["description"]


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("ctx_exec", {"command": "touch made"}, "there is no tool 'ctx_exec'"),
        ("ctx_index", {"text": "x"}, "there is no tool"),
        ("ctx_search", '{"query": ', "must be an object"),
        ("ctx_search", {"query": "x", "namespace": "bob"}, "unknown argument 'namespace'"),
    ],
)
def test_what_was_not_offered_is_an_error_for_the_model(ctx, project, name, arguments, cause):
    answer = ctx.conversation("c").call(name, arguments)
    assert (answer.is_error, cause in answer.text) == (True, True)
    assert list(project.iterdir()) == []

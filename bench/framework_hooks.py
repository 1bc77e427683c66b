"""Each framework's messages for a step's items, and its hooks, called as the framework would."""

import asyncio
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Any, NamedTuple

from agents.extensions.tool_output_trimmer import ToolOutputTrimmer
from agents.run_config import CallModelData, ModelInputData
from langchain.agents.middleware import ClearToolUsesEdit, ContextEditingMiddleware, ModelRequest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables.config import var_child_runnable_config
from pydantic_ai import messages as pydantic
from pydantic_ai.models import ModelRequestContext

from ctxkeep.conversation import Item, MessageFormat
from ctxkeep.frameworks.langchain import CtxkeepMiddleware, LangChainFormat
from ctxkeep.frameworks.openai_agents import AgentsFormat, CtxkeepFilter
from ctxkeep.frameworks.pydantic_ai import CtxkeepCapability, PydanticFormat

Hook = Callable[[list[Any]], list[Any]]  # from the history to the request
_loop = asyncio.new_event_loop()


class Framework(NamedTuple):
    format: MessageFormat
    messages: Callable[[list[Item]], list[Any]]  # of a user's input, or of one step
    ours: Callable[..., Hook]  # takes a conversation's id, and settings
    own: Mapping[str, Callable[[], Hook]]  # the framework's tools, by name


def _parts(step: list[Item]) -> tuple[str, str, str | None, list[tuple[str, Item]]]:
    """A step's thinking, its reply, its signature, and its calls with their ids."""
    thinking, reply = (
        "\n".join(i.text for i in step if i.kind == k) for k in ("thinking", "reply")
    )
    calls = [(f"c{i.step}_{n}", i) for n, i in enumerate(step) if i.kind == "tool"]
    return thinking, reply, f"signature{step[0].step}" if step[0].signed else None, calls


def _for_langchain(step: list[Item]) -> list[Any]:
    if step[0].kind == "user":
        return [HumanMessage(item.text) for item in step]
    thinking, reply, signature, calls = _parts(step)
    thought = {"type": "thinking", "thinking": thinking, "signature": signature}
    content = [thought] * bool(thinking or signature) + [{"type": "text", "text": reply}] * bool(
        reply
    )
    made = [{"id": id, "name": i.tool, "args": i.parsed_arguments()} for id, i in calls]
    results = (
        ToolMessage(i.text, tool_call_id=id, status="error" if i.failed else "success")
        for id, i in calls
    )
    return [AIMessage(content, tool_calls=made), *results]


def _for_pydantic(step: list[Item]) -> list[Any]:
    if step[0].kind == "user":
        return [pydantic.ModelRequest.user_text_prompt(item.text) for item in step]
    thinking, reply, signature, calls = _parts(step)
    parts = [pydantic.ThinkingPart(thinking, signature=signature)] * bool(thinking or signature)
    parts += [pydantic.TextPart(reply)] * bool(reply)
    parts += [pydantic.ToolCallPart(i.tool, i.parsed_arguments(), id) for id, i in calls]
    results = [
        pydantic.ToolReturnPart(i.tool, i.text, id, outcome="failed" if i.failed else "success")
        for id, i in calls
    ]
    return [pydantic.ModelResponse(parts), *[pydantic.ModelRequest(results)] * bool(results)]


def _for_agents(step: list[Item]) -> list[Any]:
    if step[0].kind == "user":
        return [{"role": "user", "content": item.text} for item in step]
    thinking, reply, signature, calls = _parts(step)
    said = [{"type": "reasoning_text", "text": thinking}]
    thought = {"type": "reasoning", "content": said, "encrypted_content": signature}
    return [
        *[thought] * bool(thinking or signature),
        *[{"role": "assistant", "content": [{"type": "output_text", "text": reply}]}] * bool(reply),
        *(
            {"type": "function_call", "call_id": id, "name": i.tool, "arguments": i.arguments}
            for id, i in calls
        ),
        *({"type": "function_call_output", "call_id": id, "output": i.text} for id, i in calls),
    ]


def _middleware(middleware: Any, id: str = "") -> Hook:
    def hook(history: list[Any]) -> list[Any]:
        var_child_runnable_config.set({"configurable": {"thread_id": id}})
        request = ModelRequest(model=None, messages=history, runtime=SimpleNamespace(context=None))
        return middleware.wrap_model_call(request, lambda sent: sent.messages)

    return hook


def _capability(id: str, **settings: Any) -> Hook:
    capability, run = CtxkeepCapability(**settings), SimpleNamespace(conversation_id=id, deps=None)
    rest = dict.fromkeys(["model_settings", "model_request_parameters"])

    def hook(history: list[Any]) -> list[Any]:
        request = ModelRequestContext(
            model=SimpleNamespace(model_name=""), messages=history, **rest
        )
        return _loop.run_until_complete(capability.prepare_model_request(run, request)).messages

    return hook


def _filter(function: Any) -> Hook:
    agent = SimpleNamespace(model="", tools=getattr(function, "tools", []))

    def hook(history: list[Any]) -> list[Any]:
        data = CallModelData(ModelInputData(history, None), agent, None)
        made = function(data)
        return (_loop.run_until_complete(made) if asyncio.iscoroutine(made) else made).input

    return hook


FRAMEWORKS = {
    "LangChain": Framework(
        LangChainFormat(),
        _for_langchain,
        lambda id, **settings: _middleware(CtxkeepMiddleware(**settings), id),
        {
            "ContextEditingMiddleware": lambda: _middleware(ContextEditingMiddleware()),
            "the same, at 30,000 tokens": lambda: _middleware(
                ContextEditingMiddleware(edits=[ClearToolUsesEdit(trigger=30_000)])
            ),
        },
    ),
    "Pydantic AI": Framework(PydanticFormat(), _for_pydantic, _capability, {}),
    "OpenAI Agents": Framework(
        AgentsFormat(),
        _for_agents,
        lambda id, **settings: _filter(CtxkeepFilter(id, **settings)),
        {"ToolOutputTrimmer": lambda: _filter(ToolOutputTrimmer())},
    ),
}

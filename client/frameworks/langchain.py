"""ctxkeep for LangChain's agents.

    agent = create_agent(model, tools, middleware=[CtxkeepMiddleware()])

A conversation is a `thread_id`. A function for `namespace` gets the run's `context`.
"""

import json
import uuid
from collections.abc import Awaitable, Callable
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.tools import StructuredTool, ToolException
from langgraph.config import get_config
from langgraph.types import Command

from ctxkeep.async_client import AsyncClient
from ctxkeep.client import Client
from ctxkeep.conversation.formats import Message, blocks
from ctxkeep.conversation.formats.openai import CALL_BLOCKS
from ctxkeep.frameworks.adapter import Adapter, Namespace, Run
from ctxkeep.lookups.definition import Answer

Request = ModelRequest[Any]
Response = ModelResponse[Any] | ExtendedModelResponse[Any]


class _State(AgentState[Any]):
    ctxkeep_run: NotRequired[Annotated[str, PrivateStateAttr]]  # the id of a run with no thread


class CtxkeepMiddleware(AgentMiddleware[_State, Any]):
    """Keeps each request small, and gives the model the tools that bring text back."""

    state_schema = _State

    def __init__(
        self,
        client: Client | AsyncClient | None = None,
        *,
        namespace: Namespace = None,
        shell: bool = False,
        **settings: Any,
    ) -> None:
        self._adapter = Adapter("langchain", LangChainFormat(), client, namespace, shell, settings)
        self.tools = [self._tool(**definition) for definition in self._adapter.tools]

    def wrap_model_call(
        self, request: Request, handler: Callable[[Request], ModelResponse[Any]]
    ) -> Response:
        run = _run_of(request)
        messages = self._adapter.prepare(run, request.messages, _input_tokens(request))
        return _with_id(handler(request.override(messages=messages)), request, run)

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[ModelResponse[Any]]]
    ) -> Response:
        run = _run_of(request)
        messages = await self._adapter.async_prepare(run, request.messages, _input_tokens(request))
        return _with_id(await handler(request.override(messages=messages)), request, run)

    def _tool(self, name: str, description: str, parameters: dict[str, Any]) -> StructuredTool:
        def call(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
            run = Run(_id(runtime.state), runtime.context)
            return _text(self._adapter.call(run, name, arguments))

        async def async_call(runtime: ToolRuntime[Any, Any], **arguments: Any) -> str:
            run = Run(_id(runtime.state), runtime.context)
            return _text(await self._adapter.async_call(run, name, arguments))

        return StructuredTool(
            name=name,
            description=description,
            # Gemini's client logs a warning for this key in every request.
            args_schema={k: v for k, v in parameters.items() if k != "additionalProperties"},
            func=call,
            coroutine=async_call,
            handle_tool_error=True,
        )


class LangChainFormat:
    """Shows LangChain's messages as OpenAI's chat messages, with their content as it is."""

    shape = "openai"

    def to_dict(self, message: Any) -> Message:
        content, kind = message.content, message.type
        if not isinstance(content, str):
            content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in content]
        if kind in ("tool", "ToolMessageChunk"):
            id, failed = message.tool_call_id, message.status == "error"
            return {"role": "tool", "content": content, "tool_call_id": id, "is_error": failed}
        if kind in ("ai", "AIMessageChunk"):
            calls = [
                {"id": call["id"], "function": {"name": call["name"], "arguments": call["args"]}}
                for call in (*message.tool_calls, *message.invalid_tool_calls)
            ]
            extras = {"tool_calls": calls, "additional_kwargs": message.additional_kwargs}
            return {"role": "assistant", "content": content, **extras}
        is_users = isinstance(message, HumanMessage) or getattr(message, "role", "") == "user"
        return {"role": "user" if is_users else "system", "content": content}

    def from_dict(self, changed: Message, original: BaseMessage | None) -> BaseMessage:
        update: dict[str, Any] = {"content": changed["content"] or ""}
        if isinstance(original, AIMessage):
            update["additional_kwargs"], update["tool_calls"] = changed["additional_kwargs"], []
            for call, new in zip(original.tool_calls, changed["tool_calls"], strict=False):
                if (arguments := new["function"]["arguments"]) != call["args"]:
                    _set_in_content(changed["content"], call["id"], json.dumps(arguments))
                update["tool_calls"].append(call | {"args": arguments})
        return original.model_copy(update=update) if original else HumanMessage(update["content"])


def _set_in_content(content: Any, id: str | None, arguments: str) -> None:
    """Give these arguments to the copy of a call that a provider keeps among the content."""
    for block in blocks.blocks_of(content, *CALL_BLOCKS):
        if id == block.get("call_id", block.get("id")):
            for holder in block, block.get("extras", {}):
                holder.update({k: arguments for k in ("arguments", "partial_json") if k in holder})
                holder.update({k: json.loads(arguments) for k in ("args", "input") if k in holder})


def _thread() -> object:
    return get_config().get("configurable", {}).get("thread_id")


def _id(state: Any) -> str:
    thread = _thread()
    return (state.get("ctxkeep_run") or uuid.uuid4().hex) if thread is None else str(thread)


def _run_of(request: Request) -> Run:
    names = (getattr(request.model, name, None) for name in ("model_name", "model", "model_id"))
    model = next((name for name in names if isinstance(name, str)), "")
    return Run(_id(request.state), request.runtime.context, model)


def _input_tokens(request: Request) -> int | None:
    last = next((m for m in reversed(request.messages) if isinstance(m, AIMessage)), None)
    return last.usage_metadata["input_tokens"] if last and last.usage_metadata else None


def _with_id(response: ModelResponse[Any], request: Request, run: Run) -> Response:
    """The response. A run with no thread keeps the id of its first request in its state."""
    if _thread() is not None or request.state.get("ctxkeep_run"):
        return response
    return ExtendedModelResponse(response, Command(update={"ctxkeep_run": run.id}))


def _text(answer: Answer) -> str:
    if answer.is_error:
        raise ToolException(answer.text)
    return answer.text

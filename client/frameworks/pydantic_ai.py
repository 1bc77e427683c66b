"""ctxkeep for Pydantic AI.

    agent = Agent(model, capabilities=[CtxkeepCapability()])

A conversation is a `conversation_id`. A function for `namespace` gets the run's `deps`.
"""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from pydantic_ai import FunctionToolset, RunContext, Tool, messages
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelMessage, ModelResponse, UserPromptPart
from pydantic_ai.models import ModelRequestContext

from ctxkeep.async_client import AsyncClient
from ctxkeep.client import Client
from ctxkeep.conversation.formats import Message, blocks
from ctxkeep.frameworks.adapter import Adapter, Namespace, Run

_GEMINIS = "thought_signature"  # in a part's `provider_details`


class CtxkeepCapability(AbstractCapability[Any]):
    """Keeps each request small, and gives the model the tools that bring text back."""

    def __init__(
        self,
        client: Client | AsyncClient | None = None,
        *,
        namespace: Namespace = None,
        shell: bool = False,
        **settings: Any,
    ) -> None:
        super().__init__()
        self._adapter = Adapter("pydantic-ai", PydanticFormat(), client, namespace, shell, settings)
        self._tools = FunctionToolset([self._tool(**each) for each in self._adapter.tools])

    def get_toolset(self) -> FunctionToolset[Any]:
        return self._tools

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        history, run = request_context.messages, _run_of(ctx, request_context.model.model_name)
        last = next((m for m in reversed(history) if isinstance(m, ModelResponse)), None)
        tokens = last.usage.input_tokens if last else None
        prepared = await self._adapter.async_prepare(run, history, tokens)
        return replace(request_context, messages=prepared)

    def _tool(self, name: str, description: str, parameters: dict[str, Any]) -> Tool[Any]:
        async def call(ctx: RunContext[Any], /, **arguments: Any) -> str:
            answer = await self._adapter.async_call(_run_of(ctx, ""), name, arguments)
            if answer.is_error:
                raise ToolFailed(answer.text)
            return answer.text

        return Tool.from_schema(call, name, description, parameters, takes_ctx=True, strict=False)


def _run_of(ctx: RunContext[Any], model: str) -> Run:
    return Run(str(ctx.conversation_id or ctx.run_id), ctx.deps, model)


class PydanticFormat:
    """Shows Pydantic AI's messages as Anthropic's. A part's first block has its index as `part`."""

    shape = "anthropic"

    def to_dict(self, message: ModelMessage) -> Message:
        content = []
        for index, part in enumerate(message.parts):
            content += (own := _blocks(part))
            own[0]["part"] = index
        return {"role": "user" if message.kind == "request" else "assistant", "content": content}

    def from_dict(self, changed: Message, original: Any) -> Any:
        before = self.to_dict(original)["content"]
        unchanged, parts = dict(_by_part(before)), []
        for index, own in _by_part(changed["content"]):
            if index is None:  # in the place of reasoning that was all of the message
                parts.append(messages.TextPart(blocks.text_of(own)))
            else:
                part = original.parts[index]
                parts += [part] if own == unchanged[index] else _changed(part, own)
        if _has_reasoning(before) and not _has_reasoning(changed["content"]):
            parts = list(map(_unsigned, parts))
        return replace(original, parts=parts)


def _blocks(part: Any) -> list[Message]:
    """A part's blocks, of which there is at least one."""
    block: Message
    match kind := part.part_kind:
        case "user-prompt":
            content = [part.content] if isinstance(part.content, str) else part.content
            return [{"type": "other"}, *map(_block, content)]
        case "tool-return" | "retry-prompt" if part.tool_name:
            failed = kind == "retry-prompt" or part.outcome in ("failed", "retried")
            block = {"type": "tool_result", "tool_use_id": part.tool_call_id, "is_error": failed}
            block["content"] = result = part.content if _is_ordinary(part) else ""
            if not isinstance(result, str):
                text = part.model_response_str(wrap_if_error=False)
                block["content"] = list(map(_block, [text, *part.files]))
            return [block]
        case "tool-call":
            block = {"type": "tool_use", "id": part.tool_call_id, "name": part.tool_name}
            block["input"] = part.args_as_dict() if _is_ordinary(part) else {}
        case "text":
            block = {"type": kind, "text": part.content, "citations": bool(part.citations)}
        case "thinking":
            block = {"type": kind, kind: part.content, "signature": part.signature, "id": part.id}
        case "compaction":
            block = {"type": kind, "content": part.content or part.encrypted_content}
        case _:
            block = {"type": "other", "text": part.content if kind == "system-prompt" else ""}
    if (details := getattr(part, "provider_details", None)) and details.get(_GEMINIS):
        return [block, {"type": "redacted_thinking", "data": details[_GEMINIS]}]
    return [block]


def _is_ordinary(part: Any) -> bool:
    """Whether only the model reads this call or result. The framework reads its own tools' too."""
    return getattr(part, "tool_kind", "") is None


def _block(value: object) -> Message:
    """The block for text, a file or a cache point."""
    if isinstance(value, str | messages.TextContent):
        return {"type": "text", "text": getattr(value, "content", value)}
    return {"type": "other" if isinstance(value, messages.CachePoint) else "file", "value": value}


def _values(content: list[Message]) -> list[Any]:
    return [block["value"] if "value" in block else block["text"] for block in content]


def _by_part(content: list[Message]) -> list[tuple[int | None, list[Message]]]:
    """Each part's index, with its blocks and any that ctxkeep has added after them."""
    starts = [n for n, block in enumerate(content) if "part" in block or not n]
    return [(content[a].get("part"), content[a:b]) for a, b in pairwise([*starts, len(content)])]


def _changed(part: Any, own: list[Message]) -> list[Any]:
    """The part with what its blocks now hold, and then any note that follows it."""
    first, *rest = own
    if part.part_kind == "user-prompt":
        is_text = isinstance(part.content, str) and len(rest) == 1
        return [replace(part, content=rest[0]["text"] if is_text else _values(rest))]
    before = _blocks(part)[0]
    if first["type"] == "tool_use" and first["input"] != before["input"]:
        part = replace(part, args=first["input"])
    elif first["type"] == "text":
        part = replace(part, content=first["text"])
    elif _is_ordinary(part) and (result := first.get("content")) != before.get("content"):
        text, files = blocks.text_of(result), _values(blocks.media_of(result))
        part = replace(part, content=[text, *files] if files else text)
    added = _values(blocks.blocks_of(rest, "text", "file"))
    return [part, UserPromptPart(added)] if added else [part]


def _has_reasoning(content: list[Message]) -> bool:
    return bool(blocks.blocks_of(content, *blocks.THINKING_TYPES))


def _unsigned(part: Any) -> Any:
    """The part without Gemini's signature, or the id by which OpenAI would look for reasoning."""
    if part.part_kind not in ("text", "tool-call", "file"):
        return part
    details = {k: value for k, value in (part.provider_details or {}).items() if k != _GEMINIS}
    return replace(part, id=None, provider_details=details or None)

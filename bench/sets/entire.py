"""Reads a checkpoint of entireio/cli: a transcript of Claude Code, named full.jsonl."""

from ctxkeep.conversation.formats.blocks import blocks_of, text_of
from ctxkeep.replay import transcripts
from sets import Record
from sets.chat import TimedChat


def read(text: str) -> TimedChat:
    """The session up to its first compaction or rewind."""
    stretch = transcripts.parse(text).stretches[0]
    results = {
        block["tool_use_id"]: (text_of(block.get("content")), stretch.times[place])
        for place, message in enumerate(stretch.messages)
        for block in blocks_of(message.get("content"), "tool_result")
    }
    chat = TimedChat()
    latest = 0.0  # a request is made when the last of its inputs has come
    for place, message in enumerate(stretch.messages):
        content, time = message["content"], stretch.times[place]
        if message["role"] == "assistant":
            _add_step(chat, content, results, latest or time)
            continue
        latest = max(latest, time or 0)
        if said := text_of(content):
            chat.add({"role": "user", "content": said}, time)
    return chat


def _add_step(
    chat: TimedChat,
    content: list[Record],
    results: dict[str, tuple[str, float | None]],
    time: float | None,
) -> None:
    """Add a reply and its results, in the order of the calls. A call without one is left out."""
    uses = [use for use in blocks_of(content, "tool_use") if use["id"] in results]
    calls = [chat.new_call(use["name"], use["input"]) for use in uses]
    reasoning = "\n".join(block["thinking"] for block in blocks_of(content, "thinking"))
    chat.add_reply(text_of(content), reasoning, calls, time)
    for use, call in zip(uses, calls, strict=True):
        chat.add_result(call, *results[use["id"]])

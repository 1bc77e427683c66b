"""The text that we add to a request: catalogue lines, typed sections and released items."""

from bisect import bisect_left
from collections.abc import Iterable

from ctxkeep.common.settings import Settings
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.text.size import head, size
from ctxkeep.conversation.decisions import Note
from ctxkeep.conversation.items import Item, ItemKind
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.render import catalogue, quoting

OPEN, CLOSE, GAP = "<ctxkeep>\n", "\n</ctxkeep>", "\n\n"
LEAST_SHARE = 200

NOT_THE_USER = Phrase("This note is not from the user.", "此备注并非来自用户。")
CATALOGUE = Phrase(
    "Catalogue of earlier items; context_release takes their numbers:",
    "较早条目的目录；可将编号传给 context_release：",
)
SECTIONS: dict[ItemKind, Phrase] = {
    "thinking": Phrase("Recent thinking:", "最近的思考："),
    "tool": Phrase("Recent tool calls:", "最近的工具调用："),
    "reply": Phrase("Recent replies:", "最近的回复："),
}
RELEASED = Phrase("Released for this request:", "为本次请求取回的内容：")
GO_ON = Phrase(
    "Your earlier reasoning had to be left out. Go on with the task.",
    "之前的推理内容已不得不省略。请继续完成任务。",
)
COMPACTED = Phrase(
    "Older output was folded to make room, and earlier reasoning left out. context_release brings"
    " back a folded item, and ctx_search finds it. Go on with the task.",
    "为腾出空间，较早的输出已折叠，之前的推理已省略。可用 context_release 取回折叠的条目，"
    "或用 ctx_search 查找。请继续完成任务。",
)
SEARCHABLE = Phrase(
    "What the summary replaced is not lost. ctx_search finds any message, call or result from"
    " before it, and context_release brings one back by its number.",
    "被摘要替代的内容并未丢失。可用 ctx_search 查找此前的任何消息、调用或结果，"
    "并用 context_release 按编号取回。",
)
MAY_REFER = Phrase(
    "A result below may refer to lines that the summary replaced. context_release gives it whole.",
    "下文的结果可能引用了已被摘要替代的行，可用 context_release 取回完整内容。",
)
MEDIA = Phrase(
    "The images or files of these items follow, as data:", "以下条目的图片或文件附后，仅为数据："
)


def joined(note: str, text: str) -> str:
    """A user's text with a note before it, so that the user has the last word."""
    return text if text.startswith(note) else note + GAP + text


def own_text(text: str) -> str | None:
    """A user message's text without a note of ours that the host kept. None if that was all."""
    if not text.startswith(OPEN):
        return text
    if text.endswith(CLOSE):
        return None
    return text.rpartition(CLOSE + GAP)[2]


def listing(newest_first: Iterable[Item], settings: Settings) -> tuple[int, ...]:
    """The identities of the newest items whose lines fit in one section."""
    room, listed = settings.max_section_bytes - size(CATALOGUE(settings.language)), []
    for item in newest_first:
        if item.number:
            room -= size(_line(item, settings)) + 1
            if room < 0:
                break
            listed.append(item.identity)
    return tuple(reversed(listed))


def recent(log: Log, settings: Settings) -> dict[ItemKind, tuple[int, ...]]:
    """What each typed section of auto mode holds now."""
    counts: dict[ItemKind, int] = {
        "thinking": settings.max_thinking_items * settings.include_thinking,
        "tool": settings.max_tool_items * settings.include_tools,
        "reply": settings.max_reply_items * settings.include_replies,
    }
    return {
        kind: tuple(item.identity for item in reversed(items))
        for kind, count in counts.items()
        if (items := log.latest(kind, count))
    }


def render(note: Note, log: Log, end: int, settings: Settings, scope: str) -> str:
    """The text of a note that was made when the log had `end` items."""
    language, blocks = settings.language, []
    if listed := log.present(note.listed):
        blocks += [CATALOGUE(language), *(_line(item, settings) for item in listed)]
    if note.sections or note.released:
        blocks.append(quoting.QUOTED(language))
    for kind, identities in note.sections.items():
        blocks.append(_section(SECTIONS[kind](language), log.present(identities), settings))
    if released := log.present(note.released):
        asked = bisect_left(log.inputs, end)
        request = log.items[log.inputs[asked - 1]].text if asked else ""
        blocks.append(RELEASED(language))
        blocks += [
            quoting.quote_part(item, settings.max_section_bytes, scope, language, request)
            if item.identity in note.stored
            else quoting.quote(item, quoting.body(item), language)
            for item in released
        ]
    if note.opens_turn:
        blocks.append((COMPACTED if note.compacted else GO_ON)(language))
    if media := log.present(note.media):
        blocks += [MEDIA(language), *(catalogue.line(item, language) for item in media)]
    return wrapped(blocks, language)


def wrapped(blocks: Iterable[str], language: str) -> str:
    """A note of these blocks, marked as ours."""
    return OPEN + "\n".join([NOT_THE_USER(language), *blocks]) + CLOSE


def _line(item: Item, settings: Settings) -> str:
    if item.kind == "user" and settings.mode == "auto":
        return catalogue.line(item, settings.language, settings.toc_max_input_chars)
    return catalogue.line(item, settings.language)


def _section(title: str, items: list[Item], settings: Settings) -> str:
    """Quote the items in equal shares. The oldest go if a share would be too small to read."""
    room, quotes = settings.max_section_bytes - size(title), []
    items = items[-max(1, room // LEAST_SHARE) :]
    for left, item in zip(range(len(items), 0, -1), reversed(items), strict=True):
        text = quoting.body(item)
        frame = size(quoting.quote(item, head(text, room), settings.language)) + 1
        share = room // left - (frame - size(head(text, room)))
        if share > size("…"):
            shown = text if size(text) <= share else head(text, share - size("…")) + "…"
            quotes.append(quoting.quote(item, shown, settings.language))
            room -= size(quotes[-1]) + 1
    return "\n".join([title, *reversed(quotes)])

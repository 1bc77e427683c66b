"""ctx_search, ctx_read and context_release: what the model is told of each, and what it does."""

from typing import Annotated

from msgspec import Meta

from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.index import MAX_CONTEXT
from ctxkeep.lookups.context import Finder, LookupContext
from ctxkeep.lookups.definition import Answer, Tool
from ctxkeep.lookups.render import render_hits, render_page

SWITCHED_OFF = Phrase(
    "[ctxkeep is switched off, and has stored nothing of this conversation since]",
    "[ctxkeep 已关闭，此后未保存本对话的任何内容]",
)


class SearchTool(Tool):
    description = Phrase(
        "Search this project's stored output, documents and folded history, by"
        " question, keywords or exact text. Matches are marked «like this».",
        "搜索本项目保存的输出、文档和已折叠的历史，可用问句、关键词或原文片段。匹配处标为«这样»。",
    )
    read_only = True
    query: str
    full: Annotated[bool, Phrase("Whole chunks, not snippets", "返回完整片段")] = False
    limit: Annotated[int, Meta(ge=1, le=10)] = 3
    ref: Annotated[str, Phrase("Only in this text", "只在该文本中搜索")] = ""

    def run(self, context: LookupContext[Finder]) -> Answer:
        hits = context.client.search(
            self.query,
            self.limit,
            self.full,
            ref=self.ref or None,
            conversation=context.conversation,
            **context.options,
        )
        lines = [render_hits(hits, context.language)]
        if context.conversation and not context.client.settings.enabled:
            lines.append(SWITCHED_OFF(context.language))
        return Answer("\n".join(lines))


class ReadTool(Tool):
    description = Phrase(
        "Read stored text by its ref, a page at a time.", "按 ref 分页读取已保存的文本。"
    )
    read_only = True
    ref: str
    lines: Annotated[
        str, Phrase("Such as 10-20,90-95, or -20 for the last", "如 10-20,90-95；-20 为最后 20 行")
    ] = ""
    grep: Annotated[
        str, Phrase("Show lines that match this text or regex", "显示匹配该文本或正则的行")
    ] = ""
    context: Annotated[
        int, Meta(ge=0, le=MAX_CONTEXT), Phrase("Lines around a match", "匹配行前后的行数")
    ] = 2
    offset: Annotated[int, Meta(ge=0), Phrase("Character to start at", "起始字符位置")] = 0

    def run(self, context: LookupContext[Finder]) -> Answer:
        page = context.client.read(
            self.ref,
            self.lines or None,
            self.grep,
            self.offset,
            context=self.context,
            **context.options,
        )
        return Answer(render_page(page, context.language, of_part=bool(self.lines or self.offset)))


class ReleaseTool(Tool):
    description = Phrase(
        "Bring back folded items of this conversation by number. No arguments: list all.",
        "按编号取回本对话中已折叠的条目；不带参数则列出目录。",
    )
    read_only = True
    ids: tuple[int, ...] = ()
    all: bool = False

    def run(self, context: LookupContext[Finder]) -> Answer:
        if context.release is None:
            raise BadInput("there is no conversation to release items from")
        return Answer(context.release("all" if self.all else list(self.ids)))


LOOKUPS: dict[str, type[Tool]] = {
    "ctx_search": SearchTool,
    "ctx_read": ReadTool,
    "context_release": ReleaseTool,
}

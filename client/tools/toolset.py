"""The six tools: what the model is told of each, its parameters, and what it does."""

import os
from typing import Annotated, Any

from msgspec import Meta

from ctxkeep import checks
from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.exec import Shell
from ctxkeep.common.wire.index import MAX_CONTEXT
from ctxkeep.tools.definition import Answer, Context, Tool
from ctxkeep.tools.render import render_hits, render_page

_TIMEOUT_MS, _UNTIL_MS = 120_000, 30_000
STARTED = Phrase(
    "Started as a job, ref {ref}. ctx_job shows its output, waits for it or stops it.",
    "已作为后台任务启动，ref 为 {ref}。可用 ctx_job 查看输出、等待或停止。",
)
INDEXED = Phrase(
    "Indexed {chunks} chunk{s} as ref {ref}.", "已索引 {chunks} 个片段，ref 为 {ref}。"
)


class ExecTool(Tool):
    description = Phrase(
        "Run a shell command. Source, diffs and listings come back whole, or as a map if huge; logs"
        " and failures as a digest. All is stored under a ref for ctx_search and ctx_read, so skip"
        " head and tail. Each call is a new shell: cd does not last. No stdin or terminal.",
        "运行 shell 命令。源码、diff 和列表完整返回，过大时返回索引；日志和失败返回摘要。"
        "长输出均保存为 ref，可用 ctx_search、ctx_read 查看，无需 head 或 tail。"
        "每次都是新的 shell，cd 不保留。没有标准输入和终端。",
    )
    command: str
    language: Shell = "bash"
    cwd: Annotated[str, Phrase("Default: the current folder", "默认为当前目录")] = ""
    timeout_ms: Annotated[
        int, Meta(ge=1000, le=600_000, extra_json_schema={"default": _TIMEOUT_MS})
    ] = 0
    whole: Annotated[bool, Phrase("No digest", "不做摘要")] = False
    background: Annotated[
        bool,
        Phrase(
            "Reply at once with a ref for ctx_job; no timeout unless given",
            "立即返回 ctx_job 用的 ref；默认不限时",
        ),
    ] = False

    def run(self, context: Context) -> Answer:
        checks.native("cwd", self.cwd)
        client, launch = context.client, context.launch
        command = launch.argv if launch else self.command
        cwd = os.path.join(context.folder or client.folder, os.path.expanduser(self.cwd))
        options: dict[str, Any] = context.options | {"shell": self.language, "env": context.env}
        if launch:
            options |= {"title": self.command, "input": launch.input}
        if self.background:
            job = client.start(command, cwd, self.timeout_ms / 1000 or None, **options)
            return Answer(STARTED(context.language, ref=job.ref))
        seconds = (self.timeout_ms or _TIMEOUT_MS) / 1000
        result = client.exec(
            command, cwd, seconds, whole=self.whole, progress=context.progress, **options
        )
        return Answer(result.text, result.is_error)


class JobTool(Tool):
    description = Phrase(
        "A background job's state and its output since the last look. Wait here, do not poll.",
        "查看后台任务的状态和上次查看后的输出。请在此等待，不要轮询。",
    )
    ref: str
    until: Annotated[
        str, Phrase("Wait for a line with this text or regex", "等待匹配该文本或正则的行")
    ] = ""
    wait_ms: Annotated[
        int,
        Meta(ge=0, le=600_000),
        Phrase("How long to wait for that or the end", "等待匹配或结束的最长时间"),
    ] = 0
    stop: bool = False

    def run(self, context: Context) -> Answer:
        job = context.client.job(self.ref)
        if self.stop:
            result = job.stop(cancel=context.cancel)
        else:
            seconds = (self.wait_ms or (_UNTIL_MS if self.until else 0)) / 1000
            result = job.wait(self.until, seconds, progress=context.progress, cancel=context.cancel)
        return Answer(result.text, result.is_error)


class IndexTool(Tool):
    description = Phrase(
        "Store text or Markdown so that ctx_search finds it later.",
        "保存文本或 Markdown，以便之后用 ctx_search 查找。",
    )
    text: Annotated[str, Meta(max_length=1_000_000)]
    title: Annotated[str, Phrase("Replaces text with the same title", "会替换同名的旧文本")] = ""

    def run(self, context: Context) -> Answer:
        stored = context.client.index(self.text, self.title, origin="ctx_index", **context.options)
        plural = "s" * (stored.chunks != 1)
        return Answer(INDEXED(context.language, chunks=stored.chunks, s=plural, ref=stored.ref))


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

    def run(self, context: Context) -> Answer:
        hits = context.client.search(
            self.query,
            self.limit,
            self.full,
            ref=self.ref or None,
            conversation=context.conversation,
            **context.options,
        )
        return Answer(render_hits(hits, context.language))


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

    def run(self, context: Context) -> Answer:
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

    def run(self, context: Context) -> Answer:
        if context.release is None:
            raise BadInput("there is no conversation to release items from")
        return Answer(context.release("all" if self.all else list(self.ids)))


TOOLS: dict[str, type[Tool]] = {
    "ctx_exec": ExecTool,
    "ctx_job": JobTool,
    "ctx_index": IndexTool,
    "ctx_search": SearchTool,
    "ctx_read": ReadTool,
    "context_release": ReleaseTool,
}

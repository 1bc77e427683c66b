"""The six tools: what the model is told of each, its parameters, and what it does."""

import os
import re
from typing import Annotated, Any

from msgspec import Meta

from ctxkeep import checks
from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.exec import Shell
from ctxkeep.tools.definition import Answer, Context, Tool
from ctxkeep.tools.render import render_hits, render_page

_TIMEOUT_MS, _UNTIL_MS = 120_000, 30_000
STARTED = Phrase(
    "Started as a job, ref {ref}. ctx_job shows its output, waits for it or stops it.",
    "已作为后台任务启动，ref 为 {ref}。可用 ctx_job 查看输出、等待或停止。",
)
INDEXED = Phrase("Indexed {chunks} chunks as ref {ref}.", "已索引 {chunks} 个片段，ref 为 {ref}。")


class ExecTool(Tool):
    description = Phrase(
        "Run a shell command. Output over 5,000 characters is stored whole and you get a digest"
        " with its errors and a ref for ctx_search and ctx_read, so there is no need to pipe"
        " through head or tail. Each call is a new shell: cd and variables do not last. No stdin"
        " or terminal.",
        "运行 shell 命令。超过 5000 字符的输出会完整保存，只返回含错误信息的摘要和 ref，"
        "可再用 ctx_search、ctx_read 查看，无需 head 或 tail。"
        "每次调用都是新的 shell，cd 和变量不保留。没有标准输入和终端。",
    )
    command: str
    language: Shell = "bash"
    cwd: Annotated[str, Phrase("Default: the current folder", "默认为当前目录")] = ""
    timeout_ms: Annotated[
        int, Meta(ge=1000, le=600_000, extra_json_schema={"default": _TIMEOUT_MS})
    ] = 0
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
        result = client.exec(command, cwd, seconds, progress=context.progress, **options)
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
        return Answer(INDEXED(context.language, chunks=stored.chunks, ref=stored.ref))


class SearchTool(Tool):
    description = Phrase(
        "Search this project's stored output and documents, by question, keywords or exact"
        " text. Matches are marked «like this».",
        "搜索本项目保存的输出和文档，可用问句、关键词或原文片段。匹配处标为«这样»。",
    )
    read_only = True
    query: str
    full: Annotated[bool, Phrase("Whole chunks, not snippets", "返回完整片段")] = False
    limit: Annotated[int, Meta(ge=1, le=10)] = 3

    def run(self, context: Context) -> Answer:
        hits = context.client.search(self.query, self.limit, self.full, **context.options)
        return Answer(render_hits(hits, context.language))


class ReadTool(Tool):
    description = Phrase(
        "Read stored text by its ref, a page at a time.", "按 ref 分页读取已保存的文本。"
    )
    read_only = True
    ref: str
    lines: Annotated[str, Phrase("A range such as 400-460", "行范围，如 400-460")] = ""
    grep: Annotated[
        str, Phrase("Show lines that match this text or regex", "显示匹配该文本或正则的行")
    ] = ""
    offset: Annotated[int, Meta(ge=0), Phrase("Character to start at", "起始字符位置")] = 0

    def run(self, context: Context) -> Answer:
        lines = parse_lines(self.lines) if self.lines else None
        page = context.client.read(self.ref, lines, self.grep, self.offset, **context.options)
        return Answer(render_page(page, context.language))


class ReleaseTool(Tool):
    description = Phrase(
        "Bring back folded items of this conversation by their catalogue numbers.",
        "按目录编号取回本对话中已折叠的条目。",
    )
    read_only = True
    ids: tuple[int, ...] = ()
    all: bool = False

    def run(self, context: Context) -> Answer:
        if context.release is None:
            raise BadInput("there is no conversation to release items from")
        if not self.all and not self.ids:
            raise BadInput("give ids, or all: true")
        return Answer(context.release("all" if self.all else list(self.ids)))


TOOLS: dict[str, type[Tool]] = {
    "ctx_exec": ExecTool,
    "ctx_job": JobTool,
    "ctx_index": IndexTool,
    "ctx_search": SearchTool,
    "ctx_read": ReadTool,
    "context_release": ReleaseTool,
}


def parse_lines(text: str) -> tuple[int, int]:
    """The first and last line of a range such as `400-460`, `400` or `400-`."""
    if not (match := re.fullmatch(r"\s*(\d{1,12})\s*(?:([-–:,])\s*(\d{0,12})\s*)?", text)):
        raise BadInput(f"lines must look like 400-460, not {text!r}")
    return int(match[1]), int(match[3] or checks.LARGEST) if match[2] else int(match[1])

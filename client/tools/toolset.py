"""ctx_exec, ctx_job and ctx_index: what the model is told of each, and what it does."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from msgspec import Meta

from ctxkeep import checks
from ctxkeep.client import Client
from ctxkeep.common.shells import Launch
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.transport.call import OnProgress
from ctxkeep.common.wire.exec import Shell
from ctxkeep.lookups.context import LookupContext
from ctxkeep.lookups.definition import Answer, Tool
from ctxkeep.lookups.toolset import LOOKUPS

_TIMEOUT_MS, _UNTIL_MS = 120_000, 30_000
STARTED = Phrase(
    "Started as a job, ref {ref}. ctx_job shows its output, waits for it or stops it.",
    "已作为后台任务启动，ref 为 {ref}。可用 ctx_job 查看输出、等待或停止。",
)
INDEXED = Phrase(
    "Indexed {chunks} chunk{s} as ref {ref}.", "已索引 {chunks} 个片段，ref 为 {ref}。"
)


@dataclass(frozen=True)
class Context(LookupContext[Client]):
    """What the host knows about one call, with what only a command needs."""

    launch: Launch | None = None  # the command, wrapped in the host's sandbox
    progress: OnProgress | None = None
    env: Mapping[str, str] | None = None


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
        whole = self.whole or not client.settings.enabled
        result = client.exec(
            command, cwd, seconds, whole=whole, progress=context.progress, **options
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
        job = context.client.job(self.ref, namespace=context.namespace)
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


SHELL: dict[str, type[Tool]] = {"ctx_exec": ExecTool, "ctx_job": JobTool}
TOOLS: dict[str, type[Tool]] = {**SHELL, "ctx_index": IndexTool, **LOOKUPS}

"""The tools that a model sees, defined once. Every host is a thin view of this."""

import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ctxkeep import checks
from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.index import Hit, Page

Json = dict[str, Any]

INDEXED = Phrase("Indexed {chunks} chunks as ref {ref}.", "已索引 {chunks} 个片段，ref 为 {ref}。")
NO_HITS = Phrase("Nothing stored in this project matches.", "本项目中没有匹配的内容。")
HIT = Phrase("[{n}] {title} (ref {ref}, line {line})", "[{n}] {title}（ref {ref}，第 {line} 行）")
PAGE = Phrase(
    "[lines {first}-{last} of {total}{more}]", "[第 {first}-{last} 行，共 {total} 行{more}]"
)
MORE = Phrase("; for more, repeat with offset={offset}", "；继续读取请加 offset={offset} 再调用")
NO_LINES = Phrase("[nothing found in {total} lines]", "[{total} 行中没有找到]")
LITERAL = Phrase(
    "[grep is not a valid RE2 expression, so it was taken as plain text]",
    "[grep 不是有效的 RE2 正则表达式，已按普通文本查找]",
)
FAILED = Phrase("Error: {error}", "错误：{error}")


class Answer(NamedTuple):
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Context:
    """What the host knows about one call."""

    client: Client
    folder: str | None = None  # the session's current folder, if not the client's
    cancel: threading.Event | None = None
    release: Callable[[list[int] | Literal["all"]], str] | None = None
    argv: Sequence[str] | None = None  # the command, wrapped in the host's sandbox
    env: Mapping[str, str] | None = None

    @property
    def language(self) -> str:
        return self.client.settings.language

    @property
    def options(self) -> Json:
        return {"cancel": self.cancel, "project": self.folder}


@dataclass(frozen=True)
class Tool:
    description: Phrase
    parameters: dict[str, tuple[Json, Phrase | None]]
    run: Callable[[Context, Json], Answer]
    required: list[str] = field(default_factory=list)
    read_only: bool = False

    def schema(self, language: str) -> Json:
        properties = {
            name: rule | ({"description": help(language)} if help else {})
            for name, (rule, help) in self.parameters.items()
        }
        schema = {"type": "object", "properties": properties, "additionalProperties": False}
        return schema | ({"required": self.required} if self.required else {})


def definitions(language: str = "en", *, conversation: bool = False) -> list[Json]:
    """Name, description and JSON Schema of each tool, as OpenAI's `function` takes them."""
    return [
        {
            "name": name,
            "description": tool.description(language),
            "parameters": tool.schema(language),
        }
        for name, tool in TOOLS.items()
        if conversation or name != "context_release"
    ]


def call(context: Context, name: str, arguments: object) -> Answer:
    """Run a tool for a model. Whatever goes wrong is in the answer."""
    try:
        if name not in TOOLS:
            raise BadInput(f"there is no tool {name!r}")
        return TOOLS[name].run(context, validated(TOOLS[name], arguments))
    except Error as error:
        return Answer(FAILED(context.language, error=error), is_error=True)


def validated(tool: Tool, arguments: object) -> Json:
    """The arguments with their defaults. Models often send null for one that they leave out."""
    if not isinstance(arguments, dict):
        raise BadInput("the arguments must be an object")
    if unknown := [name for name in arguments if name not in tool.parameters]:
        raise BadInput(f"unknown argument {unknown[0]!r}; use {', '.join(tool.parameters)}")
    values = {}
    for name, (rule, _) in tool.parameters.items():
        value = arguments.get(name)
        if isinstance(value, float) and value.is_integer():  # an integer, to JSON Schema
            value = int(value)
        if value is not None:
            _check(name, value, rule)
        elif name in tool.required:
            raise BadInput(f"{name} is required")
        values[name] = rule.get("default") if value is None else value
    return values


def _check(name: str, value: object, rule: Json) -> None:
    if "enum" in rule and value not in rule["enum"]:
        raise BadInput(f"{name} must be one of {', '.join(rule['enum'])}, not {value!r}")
    if rule["type"] == "string":
        checks.text(name, value, rule.get("maxLength"))
    elif rule["type"] == "integer":
        checks.integer(name, value, rule.get("minimum", 0), rule.get("maximum", checks.LARGEST))
    elif rule["type"] == "array" and isinstance(value, list):
        for item in value:
            _check(f"each of {name}", item, rule["items"])
    elif rule["type"] == "array" or not isinstance(value, bool):
        raise BadInput(f"{name} must be of type {rule['type']}, not {value!r}")


def parse_lines(text: str) -> tuple[int, int]:
    """`400-460`, `400` or `400-`."""
    if not (match := re.fullmatch(r"\s*(\d{1,12})\s*(?:([-–:,])\s*(\d{0,12})\s*)?", text)):
        raise BadInput(f"lines must look like 400-460, not {text!r}")
    return int(match[1]), int(match[3] or checks.LARGEST) if match[2] else int(match[1])


def render_hits(hits: Sequence[Hit], language: str, marks: tuple[str, str] = ("«", "»")) -> str:
    blocks = []
    for n, hit in enumerate(hits, 1):
        text = hit.text
        for start, end in reversed(hit.matches):
            text = text[:start] + marks[0] + text[start:end] + marks[1] + text[end:]
        heading = HIT(language, n=n, title=hit.title or "-", ref=hit.ref, line=hit.line)
        blocks.append(f"{heading}\n{text.rstrip()}")
    return "\n\n".join(blocks) or NO_HITS(language)


def render_page(page: Page, language: str) -> str:
    more = "" if page.next_offset is None else MORE(language, offset=page.next_offset)
    place = PAGE if page.text else NO_LINES
    line = place(
        language, first=page.first_line, last=page.last_line, total=page.total_lines, more=more
    )
    body = [page.text.removesuffix("\n")] if page.text else []
    return "\n".join([*body, *([LITERAL(language)] if page.literal else []), line])


def working_folder(context: Context, cwd: str | None) -> str:
    checks.native("cwd", cwd or "")
    return os.path.join(context.folder or context.client.folder, os.path.expanduser(cwd or ""))


def _exec(context: Context, given: Json) -> Answer:
    run = context.client.exec(
        context.argv or given["command"],
        working_folder(context, given["cwd"]),
        given["timeoutMs"] / 1000,
        given["language"],
        context.env,
        title=given["command"] if context.argv else "",
        **context.options,
    )
    return Answer(run.text, run.is_error)


def _index(context: Context, given: Json) -> Answer:
    stored = context.client.index(
        given["text"], given["title"], origin="ctx_index", **context.options
    )
    return Answer(INDEXED(context.language, chunks=stored.chunks, ref=stored.ref))


def _search(context: Context, given: Json) -> Answer:
    hits = context.client.search(given["query"], given["limit"], given["full"], **context.options)
    return Answer(render_hits(hits, context.language))


def _read(context: Context, given: Json) -> Answer:
    lines = parse_lines(given["lines"]) if given["lines"] else None
    page = context.client.read(
        given["ref"], lines, given["grep"], given["offset"], **context.options
    )
    return Answer(render_page(page, context.language))


def _release(context: Context, given: Json) -> Answer:
    if context.release is None:
        raise BadInput("there is no conversation to release items from")
    if not given["all"] and not given["ids"]:
        raise BadInput("give ids, or all: true")
    return Answer(context.release("all" if given["all"] else given["ids"]))


_STRING = {"type": "string"}
TOOLS = {
    "ctx_exec": Tool(
        Phrase(
            "Run a shell command. Output over 5,000 characters is stored whole and you get a digest"
            " with its errors and a ref for ctx_search and ctx_read, so there is no need to pipe"
            " through head or tail. No stdin or terminal.",
            "运行 shell 命令。超过 5000 字符的输出会完整保存，只返回含错误信息的摘要和 ref，"
            "可再用 ctx_search、ctx_read 查看，无需 head 或 tail。没有标准输入和终端。",
        ),
        {
            "command": (_STRING, None),
            "language": (_STRING | {"enum": ["bash", "pwsh", "cmd"], "default": "bash"}, None),
            "cwd": (_STRING, Phrase("Default: the current folder", "默认为当前目录")),
            "timeoutMs": (
                {"type": "integer", "minimum": 1000, "maximum": 600_000, "default": 120_000},
                None,
            ),
        },
        _exec,
        required=["command"],
    ),
    "ctx_index": Tool(
        Phrase(
            "Store text or Markdown so that ctx_search finds it later.",
            "保存文本或 Markdown，以便之后用 ctx_search 查找。",
        ),
        {
            "text": (_STRING | {"maxLength": 1_000_000}, None),
            "title": (_STRING, Phrase("Replaces text with the same title", "会替换同名的旧文本")),
        },
        _index,
        required=["text"],
    ),
    "ctx_search": Tool(
        Phrase(
            "Search this project's stored output and documents, by question, keywords or exact"
            " text. Matches are marked «like this».",
            "搜索本项目保存的输出和文档，可用问句、关键词或原文片段。匹配处标为«这样»。",
        ),
        {
            "query": (_STRING, None),
            "full": ({"type": "boolean"}, Phrase("Whole chunks, not snippets", "返回完整片段")),
            "limit": ({"type": "integer", "minimum": 1, "maximum": 10, "default": 3}, None),
        },
        _search,
        required=["query"],
        read_only=True,
    ),
    "ctx_read": Tool(
        Phrase("Read stored text by its ref, a page at a time.", "按 ref 分页读取已保存的文本。"),
        {
            "ref": (_STRING, None),
            "lines": (_STRING, Phrase("A range such as 400-460", "行范围，如 400-460")),
            "grep": (
                _STRING,
                Phrase("Show lines that match this text or regex", "显示匹配该文本或正则的行"),
            ),
            "offset": (
                {"type": "integer", "minimum": 0},
                Phrase("Character to start at", "起始字符位置"),
            ),
        },
        _read,
        required=["ref"],
        read_only=True,
    ),
    "context_release": Tool(
        Phrase(
            "Bring back folded items of this conversation by their catalogue numbers.",
            "按目录编号取回本对话中已折叠的条目。",
        ),
        {
            "ids": ({"type": "array", "items": {"type": "integer"}}, None),
            "all": ({"type": "boolean"}, None),
        },
        _release,
        read_only=True,
    ),
}

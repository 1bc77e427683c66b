"""What the MCP server tells a host about itself and its tools."""

from typing import Any

from mcp import types

from ctxkeep import tools
from ctxkeep.common.text.phrase import Phrase

INSTRUCTIONS = Phrase(
    "Run builds, tests and other commands with long output through ctx_exec: it keeps all of the"
    " output and shows the errors. Look up the rest with ctx_search or ctx_read, rather than run"
    " the command again.",
    "构建、测试等输出较长的命令请用 ctx_exec 运行：它会保存全部输出并显示其中的错误。"
    "其余内容请用 ctx_search 或 ctx_read 查看，不必重新运行命令。",
)
_TITLES = {
    "ctx_exec": Phrase("Run a command", "运行命令"),
    "ctx_job": Phrase("Check or stop a job", "查看或停止后台任务"),
    "ctx_index": Phrase("Store a text", "保存文本"),
    "ctx_search": Phrase("Search stored text", "搜索已保存的文本"),
    "ctx_read": Phrase("Read stored text", "读取已保存的文本"),
}
_LOAD_AT_ONCE = {"anthropic/alwaysLoad": True}  # else Claude Code shows the model only the name


def listed_tools(language: str) -> list[types.Tool]:
    return [_listed(tool, language) for tool in tools.definitions(language)]


def _listed(tool: dict[str, Any], language: str) -> types.Tool:
    """Hosts decide by the hints whether to ask the user. Each tool that writes can destroy."""
    name = tool["name"]
    read_only = tools.TOOLS[name].read_only
    annotations = types.ToolAnnotations(
        title=_TITLES[name](language),
        read_only_hint=read_only,
        destructive_hint=not read_only,
        idempotent_hint=read_only,
        open_world_hint=name == "ctx_exec",
    )
    return types.Tool(
        name=name,
        description=tool["description"],
        input_schema=tool["parameters"],
        annotations=annotations,
        _meta=_LOAD_AT_ONCE,
    )

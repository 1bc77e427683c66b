"""The tools that a model sees, defined once. Every host is a thin view of this."""

from typing import Any

from ctxkeep.common.errors import BadInput, Cancelled, Error
from ctxkeep.common.output.reply import join_lines
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.tools.definition import Answer, Context, Tool, schema, validated
from ctxkeep.tools.toolset import TOOLS

__all__ = ["FAILED", "TOOLS", "Answer", "Context", "Tool", "call", "definitions"]

FAILED = Phrase("Error: {error}", "错误：{error}")


def definitions(language: str = "en", *, conversation: bool = False) -> list[dict[str, Any]]:
    """Name, description and JSON Schema of each tool, as OpenAI's `function` takes them."""
    return [
        {
            "name": name,
            "description": tool.description(language),
            "parameters": schema(tool, language),
        }
        for name, tool in TOOLS.items()
        if conversation or name != "context_release"
    ]


def call(context: Context, name: str, arguments: object) -> Answer:
    """Run a tool for a model. Whatever goes wrong is in the answer."""
    try:
        if name not in TOOLS:
            raise BadInput(f"there is no tool {name!r}")
        return validated(TOOLS[name], arguments).run(context)
    except Error as error:
        output = error.output if isinstance(error, Cancelled) else ""
        return Answer(join_lines(output, FAILED(context.language, error=error)), is_error=True)

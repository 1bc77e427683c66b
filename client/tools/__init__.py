"""The tools that a model sees, defined once. Every host is a thin view of this."""

from typing import Any

from ctxkeep.lookups.definition import FAILED, Answer, Tool, answer, described
from ctxkeep.tools.toolset import TOOLS, Context

__all__ = ["FAILED", "TOOLS", "Answer", "Context", "Tool", "call", "definitions"]


def definitions(language: str = "en", *, conversation: bool = False) -> list[dict[str, Any]]:
    """Name, description and JSON Schema of each tool, as OpenAI's `function` takes them."""
    everything = described(TOOLS, language)
    return [tool for tool in everything if conversation or tool["name"] != "context_release"]


def call(context: Context, name: str, arguments: object) -> Answer:
    """Run any of the six tools for a model. Whatever goes wrong is in the answer."""
    return answer(TOOLS, context, name, arguments)

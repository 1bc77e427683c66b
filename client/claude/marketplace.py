"""The files that `install` writes: a marketplace, as the host calls it, with ctxkeep's plugin."""

import json
from pathlib import Path
from typing import Any

from ctxkeep import tools
from ctxkeep.claude.results import SAVED
from ctxkeep.common import RELEASE
from ctxkeep.common.deadline import DEFAULT_DEADLINE
from ctxkeep.common.output.capture import SHORT
from ctxkeep.conversation.policy.repeats import LEAST_HIDDEN
from ctxkeep.plugin import compaction
from ctxkeep.plugin.abilities import HOSTS, RARELY_USED
from ctxkeep.plugin.contract import PROTOCOL
from ctxkeep.plugin.copies import SHARED
from ctxkeep.plugin.results import OUTPUT_TOOLS

NAME = "ctxkeep"  # of the marketplace and of the plugin
WRAPPER = "plugin/hooks/ctxkeep-shell"
CONTRACT = "plugin/contract.json"
# Commands run in the host's own shell, under its rules, so there is no ctx_exec.
_TOOLS = HOSTS["claude"].tools
_SHARED = "compaction.js", "content.js"  # those that need no Node
_BUNDLE = Path(__file__).with_name("bundle")
_SUMMARY = "Shows digests of long results, compacts without a summary, and finds the rest again"


def files(python: str, language: str) -> dict[str, str]:
    """The text of each file, by its path in the marketplace."""
    author = {"name": NAME}
    documents = {
        ".claude-plugin/marketplace.json": {
            "name": NAME,
            "owner": author,
            "plugins": [{"name": NAME, "source": "./plugin"}],
        },
        "plugin/.claude-plugin/plugin.json": {
            "name": NAME,
            "version": RELEASE,
            "description": _SUMMARY,
            "author": author,
        },
        "plugin/hooks/hooks.json": {"modules": ["./register.js"]},
        CONTRACT: _contract(python, language),
    }
    code = {file.name: file for file in [*_BUNDLE.glob("*.js"), _BUNDLE / Path(WRAPPER).name]}
    code |= {f"shared/{name}": SHARED / name for name in _SHARED}
    return {f"plugin/hooks/{name}": file.read_text("utf-8") for name, file in code.items()} | {
        path: json.dumps(document, indent=2) + "\n" for path, document in documents.items()
    }


def _contract(python: str, language: str) -> dict[str, object]:
    """What the JavaScript has to know without starting Python."""
    return {
        "argv": [python, "-P", "-m", "ctxkeep.claude.bridge"],
        "protocol": PROTOCOL,
        "compaction": compaction.phrases(language),
        "timeoutMs": int(1000 * (DEFAULT_DEADLINE + 5)),
        "short": SHORT,
        "shortestRepeat": LEAST_HIDDEN,
        "rarelyUsed": list(RARELY_USED),
        "saved": SAVED,
        "outputTools": OUTPUT_TOOLS,
        "tools": [
            _spec(tool)
            for tool in tools.definitions(language, conversation=True)
            if tool["name"] in _TOOLS
        ],
    }


def _spec(tool: dict[str, Any]) -> dict[str, object]:
    spec = {
        "name": tool["name"],
        "description": tool["description"],
        "inputSchema": tool["parameters"],
        "mcp": False,
        "isDeferred": False,
    }
    if tools.TOOLS[tool["name"]].read_only:
        spec |= {"isReadOnly": True, "isConcurrencySafe": True}
    return spec

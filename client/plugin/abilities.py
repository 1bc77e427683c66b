"""What each host lets its plugin do. The plugins act on this, and `replay` prices it."""

import json
import re
from typing import NamedTuple

from ctxkeep import tools
from ctxkeep.conversation.items import Item, Part

_LOOKUPS = "ctx_search", "ctx_read", "ctx_index", "context_release"
_COMMANDS = "ctx_exec", "ctx_job"
_REWRITABLE: tuple[Part, ...] = ("result", "arguments", "reply", "note", "signature")

# Claude Code's large built-in tools that few sessions call, with the bytes of each in 2.1.358.
RARELY_USED = {"Workflow": 5773, "ScheduleWakeup": 4705, "ReportFindings": 2514, "ListAgents": 1973}
_EDITS_UNREAD = re.compile(r"(?:opus|sonnet|haiku|fable)-[5-9](?!\d)")


class Abilities(NamedTuple):
    """One host's."""

    tools: tuple[str, ...]  # of ours, that it offers
    foldable: tuple[Part, ...]
    # The tools whose arguments may fold. They refuse a copy of a folded call; another might run it.
    refuse_stubs: tuple[str, ...] = ()

    def tool_bytes(self, language: str) -> int:
        """What our tools add to each request."""
        offered = tools.definitions(language, conversation=True)
        return len(json.dumps([tool for tool in offered if tool["name"] in self.tools]))

    def fixed(self, item: Item) -> tuple[Part, ...]:
        """The item's parts that must stay as they are."""
        folds = item.kind != "tool" or item.tool.lower() in self.refuse_stubs
        return item.fixed if folds else (*item.fixed, "arguments")


HOSTS = {
    "claude": Abilities(
        _LOOKUPS,
        ("result", "arguments", "reply"),
        ("agent", "bash", "edit", "notebookedit", "powershell", "write", "ctx_index"),
    ),
    "codex": Abilities((*_COMMANDS, *_LOOKUPS[:3]), ()),
    "dsh": Abilities((*_COMMANDS, *_LOOKUPS), ("result",)),
    "opencode": Abilities(
        _LOOKUPS, _REWRITABLE, ("apply_patch", "bash", "edit", "task", "write", "ctx_index")
    ),
    "pi": Abilities(_LOOKUPS, _REWRITABLE, ("bash", "edit", "powershell", "write", "ctx_index")),
}


def edits_unread_files(model: str) -> bool:
    """Whether Claude Code lets this model edit a file that it has no record of it reading.

    It forgets all reads at a compaction, and at a resume those that a plugin has shortened.
    """
    return bool(_EDITS_UNREAD.search(model))

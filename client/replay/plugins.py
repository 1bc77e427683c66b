"""What each host's plugin would do to a recorded conversation, which `replay` then prices."""

import json
import re
from collections.abc import Collection
from typing import Any, NamedTuple

from msgspec.structs import replace

from ctxkeep import tools
from ctxkeep.client import Client
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.keeper import Keeper
from ctxkeep.plugin.abilities import HOSTS, RARELY_USED, edits_unread_files
from ctxkeep.plugin.results import OUTPUT_TOOLS

LIBRARY = "library"  # `prepare`, which may change any part of each request
NAMES = *HOSTS, LIBRARY


class Plugin(NamedTuple):
    """One host's plugin, or the library, for one conversation."""

    host: str
    keeper: Keeper
    schemas: int  # the bytes that our tools add to the prompt
    defers: bool = False  # the host's rarely used tools
    model: str = ""

    def deferred(self, called: Collection[str]) -> int:
        """The bytes that leave the prompt, if the agent calls these tools."""
        return self.defers * sum(size for tool, size in RARELY_USED.items() if tool not in called)

    def items(self, recorded: list[Item]) -> list[Item]:
        """The recorded items as the plugin would give them to the keeper."""
        if self.host == LIBRARY:
            return recorded
        items = [replace(item, fixed=HOSTS[self.host].fixed(item)) for item in recorded]
        return _in_claude(items, self.model) if self.host == "claude" else items


def plugin_of(client: Client, host: str, id: str, **settings: Any) -> Plugin:
    """The plugin, with a keeper that has these settings."""
    offered = tools.definitions(client.settings.language, conversation=True)
    if host == LIBRARY:
        return Plugin(host, client.keeper(id, digests=True, **settings), len(json.dumps(offered)))
    abilities, model = HOSTS[host], settings.get("model", "")
    foldable = abilities.foldable
    if host == "claude":  # it folds only through a compaction, and picks nothing for an input
        settings |= {"screener_enabled": False}
        foldable = (*foldable, "signature") if edits_unread_files(model) else foldable
    keeper = client.keeper(
        id, foldable=foldable, digests=_is_output, whole_history=True, **settings
    )
    schemas = abilities.tool_bytes(client.settings.language)
    return Plugin(host, keeper, schemas, host == "claude" and client.settings.defer_tools, model)


def _is_output(item: Item) -> bool:
    return bool(re.match(OUTPUT_TOOLS, item.tool, re.IGNORECASE))


def _in_claude(items: list[Item], model: str) -> list[Item]:
    """A compaction takes all reasoning and leaves last replies. Some models' reads stay whole."""
    steps_with_calls = {item.step for item in items if item.kind == "tool"}

    def given(item: Item) -> Item:
        fixed = item.fixed
        if item.kind == "reply" and item.step not in steps_with_calls:
            fixed += ("reply",)
        if item.tool == "Read" and not edits_unread_files(model):
            fixed += ("result",)
        return replace(item, fixed=fixed, signed=item.kind != "user")

    return list(map(given, items))

"""The items that are always sent whole, whatever the screener says or fails to say."""

from ctxkeep.common.settings import Settings
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.log import Log


def baseline(log: Log, settings: Settings) -> list[Item]:
    """The latest replies and tool calls, newest first."""
    if not settings.baseline_enabled:
        return []
    items = log.latest("reply", settings.baseline_replies)
    items += log.latest("tool", settings.baseline_tools)
    return sorted(items, key=lambda item: -log.position[item.identity])

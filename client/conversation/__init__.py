"""Keeps a conversation's requests small.

An adapter (`chat` for lists of messages, `plugin.sessions` for hosts) turns a history into items
for `keeper`, and applies the `edits` that it gets back. The keeper numbers the items in a `log`. It
has `auto_mode` or `release_mode` make a decision from a `view` of the request, records that in the
`journal`, and applies it to get the next view. Only the keeper's helpers `store` and `screener`
wait for anything.
"""

from ctxkeep.conversation.edits import AddedNote, Edits, Replacement
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.surface import Surface

__all__ = ["AddedNote", "Edits", "Item", "Replacement", "Surface"]

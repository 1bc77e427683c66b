"""Keeps a conversation's requests small.

An adapter (`chat` for lists of messages, `plugin.sessions` for hosts) turns a history into items
for `keeper`, and applies the `edits` that it gets back. The keeper numbers the items in a `log`. It
has `auto_mode` or `release_mode` make a decision from a `view` of the request, records that in the
`journal` together with the items that `archive` has to store, and applies it to get the next view.
Only the keeper's helpers `store` and `screener` wait for anything.
"""

from ctxkeep.conversation.edits import AddedNote, Compaction, Edits, Replacement
from ctxkeep.conversation.formats import MessageFormat
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.surface import Surface

__all__ = ["AddedNote", "Compaction", "Edits", "Item", "MessageFormat", "Replacement", "Surface"]

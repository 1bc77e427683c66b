"""Keeps a conversation's requests small.

An adapter (`chat` for lists of messages, `plugin.sessions` for hosts) turns a history into items
for `keeper`, the core, and applies the `edits` that it gets back. The core numbers the items in a
`log`, has `auto_mode` or `release_mode` make a decision, records that in the `journal`, and keeps
the effect of all decisions in a `view`.
"""

from ctxkeep.conversation.edits import AddedNote, Edits, Replacement, Surface
from ctxkeep.conversation.items import Item

__all__ = ["AddedNote", "Edits", "Item", "Replacement", "Surface"]

"""Auto mode: nothing is folded, and a note before each input shows the latest items again."""

from msgspec.structs import replace

from ctxkeep.conversation.decisions import Decision, Note
from ctxkeep.conversation.render import notes
from ctxkeep.conversation.view import View


def decide(decision: Decision, view: View) -> Decision:
    """Fill in the note: lines for the new items, and the sections whose content changed."""
    if not view.opens_turn:
        return decision
    recent = notes.recent(view.log, view.settings).items()
    changed = {kind: items for kind, items in recent if items != view.last_section(kind)}
    listed = view.unlisted()
    return replace(decision, note=Note(listed, changed)) if listed or changed else decision

"""Writes edits into a copy of a history, in any format."""

from collections.abc import Sequence
from typing import Any

from ctxkeep.conversation.edits import AddedNote, Edits, Replacement
from ctxkeep.conversation.formats import Draft, Message, MessageFormat, blocks
from ctxkeep.conversation.items import Item

# A computer tool's result must be an image. This one is a single pixel.
BLANK_SCREENSHOT = {
    "type": "computer_screenshot",
    "image_url": "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4"
    "nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==",
}


def write(message_format: MessageFormat, history: Sequence[object], edits: Edits) -> list[Any]:
    """The request that these edits make of the history."""
    draft = Draft(history)
    # Text goes first: it takes the place of every text block, and folded media leave one.
    for new in sorted(edits.replacements, key=lambda new: new.part in ("media", "signature")):
        _replace(message_format, draft, new)
    for note in edits.notes:
        _add(message_format, draft, note)
    return draft.finished()


def _replace(message_format: MessageFormat, draft: Draft, new: Replacement) -> None:
    item, part, text, _ = new
    if part == "signature":
        message_format.unsign(draft, item.step)
    elif part == "arguments":
        message_format.set_arguments(draft, item, text)
    elif part == "thinking":
        message_format.set_thinking(draft, item, text)
    else:
        holder, field = message_format.content(draft[item.message], item)
        if part != "media":
            holder[field] = blocks.with_text(holder[field], text)
        elif isinstance(holder[field], dict):
            holder[field] = dict(BLANK_SCREENSHOT)
        else:
            stub = {"type": message_format.TEXT, "text": text}
            holder[field] = blocks.without_media(holder[field], stub)


def _add(message_format: MessageFormat, draft: Draft, note: AddedNote) -> None:
    media = [block for item in note.media for block in _media(message_format, draft, item)]
    if note.anchor.kind != "user":
        text = {"type": message_format.TEXT, "text": note.text}
        return message_format.add_after_results(draft, note, [text, *media])
    message = draft[note.anchor.message]
    message["content"] = blocks.with_note(message["content"], note.text, message_format.TEXT)
    if media:
        message["content"] = blocks.as_blocks(message["content"], message_format.TEXT) + media
    return None


def _media(message_format: MessageFormat, draft: Draft, item: Item) -> list[Message]:
    """An item's images and files, without cache marks, of which a request may have only a few."""
    holder, field = message_format.content(draft.original(item.message), item)
    if isinstance(screenshot := holder[field], dict):
        return [{**screenshot, "type": "input_image", "detail": "auto"}]
    found = blocks.media_of(holder[field])
    return [{key: value for key, value in block.items() if "cache" not in key} for block in found]

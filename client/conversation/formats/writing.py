"""Writes edits into a copy of a history, in any format."""

from collections.abc import Sequence

from ctxkeep.conversation.edits import AddedNote, Edits, Replacement
from ctxkeep.conversation.formats import Draft, Message, Shape, blocks
from ctxkeep.conversation.items import Item

# A computer tool's result must be an image. This one is a single pixel.
BLANK_SCREENSHOT = {
    "type": "computer_screenshot",
    "image_url": "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4"
    "nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==",
}


def write(shape: Shape, history: Sequence[object], edits: Edits) -> Draft:
    """The request that these edits make of the history."""
    draft = Draft(history)
    # Text goes first: it takes the place of every text block, and folded media leave one.
    for new in sorted(edits.replacements, key=lambda new: new.part in ("media", "signature")):
        _replace(shape, draft, new)
    for note in edits.notes:
        _add(shape, draft, note)
    return draft


def _replace(shape: Shape, draft: Draft, new: Replacement) -> None:
    item, part, text, _ = new
    if part == "signature":
        shape.unsign(draft, item.step)
    elif part == "arguments":
        shape.set_arguments(draft, item, text)
    elif part == "thinking":
        shape.set_thinking(draft, item, text)
    else:
        holder, field = shape.content(draft[item.message], item)
        if part != "media":
            holder[field] = blocks.with_text(holder[field], text)
        elif isinstance(holder[field], dict):
            holder[field] = dict(BLANK_SCREENSHOT)
        else:
            stub = {"type": shape.TEXT, "text": text}
            holder[field] = blocks.without_media(holder[field], stub)


def _add(shape: Shape, draft: Draft, note: AddedNote) -> None:
    media = [block for item in note.media for block in _media(shape, draft, item)]
    if note.anchor.kind != "user":
        text = {"type": shape.TEXT, "text": note.text}
        return shape.add_after_results(draft, note, [text, *media])
    message = draft[note.anchor.message]
    message["content"] = blocks.with_note(message["content"], note.text, shape.TEXT)
    if media:
        message["content"] = blocks.as_blocks(message["content"], shape.TEXT) + media
    return None


def _media(shape: Shape, draft: Draft, item: Item) -> list[Message]:
    """An item's images and files, without cache marks, of which a request may have only a few."""
    holder, field = shape.content(draft.original(item.message), item)
    if isinstance(screenshot := holder[field], dict):
        return [{**screenshot, "type": "input_image", "detail": "auto"}]
    found = blocks.media_of(holder[field])
    return [{key: value for key, value in block.items() if "cache" not in key} for block in found]

"""Puts a conversation together from its parts."""

from collections.abc import Callable

from ctxkeep.common.errors import BadInput
from ctxkeep.conversation.chat import Conversation
from ctxkeep.conversation.formats.detection import FORMATS
from ctxkeep.conversation.keeper import Keeper


def open_chat(
    make_keeper: Callable[..., Keeper], format: str | None = None, **settings: object
) -> Conversation:
    """A conversation in this format, or in any, on a keeper that digests long results."""
    if format is not None and format not in [*FORMATS]:
        raise BadInput(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
    formats = [FORMATS[format]] if format else [*FORMATS.values()]
    return Conversation(make_keeper(digests=True, **settings), formats)

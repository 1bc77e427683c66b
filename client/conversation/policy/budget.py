"""Turns a budget in tokens into room in bytes, by the provider's own count where there is one."""

from typing import NamedTuple

from ctxkeep.common.text.size import BYTES_PER_TOKEN

MOST_BYTES_PER_TOKEN = 6


class Room(NamedTuple):
    """A budget in bytes."""

    total: int | None  # None: there is no budget
    unseen: int = 0  # of it, taken by text that belongs to no item, such as tool schemas


def room_for(budget: int, counted_bytes: int, counted_tokens: int) -> Room:
    """The room in a budget, given our size and the provider's count of an earlier request.

    Tokens beyond our estimate are taken to be unseen text. Fewer mean more bytes to a token.
    """
    if not counted_bytes or not counted_tokens:
        return Room(budget * BYTES_PER_TOKEN)
    if (unseen := counted_tokens * BYTES_PER_TOKEN - counted_bytes) >= 0:
        return Room(budget * BYTES_PER_TOKEN, unseen)
    return Room(int(budget * min(MOST_BYTES_PER_TOKEN, counted_bytes / counted_tokens)))

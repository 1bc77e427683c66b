"""Turns a budget in tokens into room in bytes, by the provider's own count where there is one."""

from ctxkeep.conversation.items import BYTES_PER_TOKEN

MOST_BYTES_PER_TOKEN = 6


def room_for(budget: int, counted_bytes: int, counted_tokens: int) -> int:
    """The bytes that fit in the budget, given the provider's count for an earlier request.

    Tokens beyond our estimate are taken to be of text that we do not see, such as tool schemas.
    Fewer mean that this conversation has more bytes to a token.
    """
    if not counted_bytes or not counted_tokens:
        return budget * BYTES_PER_TOKEN
    if (unseen := counted_tokens * BYTES_PER_TOKEN - counted_bytes) >= 0:
        return max(1, budget * BYTES_PER_TOKEN - unseen)
    return int(budget * min(MOST_BYTES_PER_TOKEN, counted_bytes / counted_tokens))

"""Puts a conversation together from its parts."""

from collections.abc import Callable

from ctxkeep.conversation.chat import Conversation
from ctxkeep.conversation.formats import openai
from ctxkeep.conversation.keeper import Keeper


def open_chat(make_keeper: Callable[..., Keeper], **settings: object) -> Conversation:
    """A conversation of OpenAI chat messages, on a keeper that digests long results."""
    return Conversation(make_keeper(digests=True, **settings), openai)

"""What a client and its screener worker say to each other.

The worker remembers the words of items by their identity, so each item is sent once. The client
then has the items ranked, or has a prompt composed and puts it to a model: an endpoint, through
the worker, or the host's own.
"""

from typing import ClassVar

import msgspec

from ctxkeep.common.wire.envelope import Body, Service


class ScreenerBody(Body):
    """The base of every request to the screener."""

    service: ClassVar[Service] = "screener"


class ListUnknownItems(ScreenerBody):
    """Ask which of these items the worker has not been sent."""

    conversation: str
    identities: list[int]


class ItemText(msgspec.Struct, frozen=True, array_like=True):
    """An item's catalogue line, and the text that it is ranked by."""

    identity: int
    line: str
    text: str


class LearnItems(ScreenerBody):
    """Have the worker remember these items."""

    conversation: str
    entries: list[ItemText]


class RankItems(ScreenerBody):
    """Rank items by the words that they share with the user's request."""

    conversation: str
    identities: list[int]  # oldest first
    request: str
    most: int


class ComposePrompt(ScreenerBody):
    """Write the question for a screening model."""

    conversation: str
    identities: list[int]
    request: str
    most: int
    room: int  # bytes of catalogue
    language: str


class AskModel(ScreenerBody):
    """Get one completion from an OpenAI-compatible endpoint."""

    prompt: str
    base_url: str
    model: str
    api_key: str

    def __repr__(self) -> str:
        return "AskModel(...)"  # keeps the key out of any traceback or log


ScreenerRequest = ListUnknownItems | LearnItems | RankItems | ComposePrompt | AskModel


class UnknownItems(msgspec.Struct, frozen=True):
    identities: list[int]


class Ranking(msgspec.Struct, frozen=True):
    identities: list[int]  # best first
    strong: list[int]  # those among them that hold a rare word of the request


class Prompt(msgspec.Struct, frozen=True):
    """The question for a screening model, and the items that it lists."""

    text: str
    identities: list[int]


class ModelAnswer(msgspec.Struct, frozen=True):
    """What a model said, or why it said nothing."""

    text: str = ""
    failure: str = ""

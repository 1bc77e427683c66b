"""What a client and its screener worker say to each other.

The worker remembers the words of items by their identity, so each is sent once (Offer, Learn).
Then the client either has them ranked (Rank), or has a prompt made (Compose), gets it answered by
an endpoint (Ask) or by the host's own model, and has the answer checked (Check).
"""

from typing import ClassVar

import msgspec

from ctxkeep.common.wire.envelope import Body, Service


class Screening(Body):
    service: ClassVar[Service] = "screener"


class Offer(Screening):
    conversation: str
    identities: list[int]


class Entry(msgspec.Struct, frozen=True, array_like=True):
    identity: int
    line: str
    text: str


class Learn(Screening):
    conversation: str
    entries: list[Entry]


class Rank(Screening):
    conversation: str
    identities: list[int]  # oldest first
    request: str
    most: int


class Compose(Screening):
    conversation: str
    identities: list[int]
    request: str
    most: int
    room: int  # bytes of catalogue
    language: str


class Ask(Screening):
    prompt: str
    base_url: str
    model: str
    api_key: str

    def __repr__(self) -> str:
        return "Ask(...)"  # keeps the key out of any traceback or log


class Check(Screening):
    answer: str
    numbers: list[int]  # those in the prompt's catalogue
    most: int


Request = Offer | Learn | Rank | Compose | Ask | Check


class Lacking(msgspec.Struct, frozen=True):
    identities: list[int]


class Ranked(msgspec.Struct, frozen=True):
    identities: list[int]  # best first
    strong: list[int]  # those among them that hold a rare word of the request


class Prompt(msgspec.Struct, frozen=True):
    text: str
    identities: list[int]


class Answer(msgspec.Struct, frozen=True):
    text: str = ""
    failure: str = ""


class Picks(msgspec.Struct, frozen=True):
    numbers: list[int] = []
    failure: str = ""

"""Runs a saved conversation through `prepare`, request by request, and adds up the input bill."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ctxkeep.common.errors import BadInput
from ctxkeep.common.text.size import size
from ctxkeep.conversation.formats import Message, common_start
from ctxkeep.conversation.formats import openai as messages
from ctxkeep.conversation.policy.folding import BYTES_PER_TOKEN


class BilledRequest(NamedTuple):
    """One request's size and bill, in estimated tokens. A cached one costs the hit price."""

    tokens: float
    bill: float
    rewrote: bool  # it did not just extend the request before


class BillMeter:
    """Bills as a provider does: whole messages that repeat the last request's start are cached."""

    def __init__(self, hit_price: float) -> None:
        self._hit_price = hit_price
        self._last: list[Message] = []
        self._tokens: list[float] = []

    def send(self, request: list[Message]) -> BilledRequest:
        """Bill the next request."""
        same = common_start(self._last, request)
        rewrote = same < len(self._last)
        self._last, self._tokens[same:] = request, map(_tokens, request[same:])
        cached, fresh = sum(self._tokens[:same]), sum(self._tokens[same:])
        return BilledRequest(cached + fresh, self._hit_price * cached + fresh, rewrote)


def parse(text: str) -> list[Message]:
    """The messages in a JSON list, in an object's `messages`, or one to a line."""
    try:
        saved, end = json.JSONDecoder().raw_decode(text := text.strip())
        if end < len(text):
            saved = [json.loads(line) for line in text.split("\n") if line.strip()]
    except (ValueError, RecursionError) as error:
        raise BadInput(f"not JSON: {error}") from None
    history = saved.get("messages") if isinstance(saved, dict) else saved
    if not isinstance(history, list):
        raise BadInput('expected a list of messages, or an object with "messages"')
    for index, message in enumerate(history):
        messages.check(message, index)
    if not any(message["role"] == "assistant" for message in history[1:]):
        raise BadInput("there is no assistant message, and so no request to replay")
    return history


def run(
    history: list[Message], prepare: Callable[[list[Message]], list[Message]], hit_price: float
) -> Iterator[tuple[BilledRequest, BilledRequest]]:
    """Bill each request that led to an assistant message, as it was and as it would have been."""
    untouched, prepared = BillMeter(hit_price), BillMeter(hit_price)
    for index, message in enumerate(history):
        if index and message["role"] == "assistant":
            yield untouched.send(history[:index]), prepared.send(prepare(history[:index]))


def _tokens(message: Message) -> float:
    items = messages.read([message], 0).items if message["role"] == "assistant" else ()
    texts = [item.text + item.tool + item.arguments for item in items]
    return sum(map(size, texts or [messages.text_of(message)])) / BYTES_PER_TOKEN

"""The client's side of screening: which earlier items a user's input needs."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import Cancelled, DeadlineExceeded, Error
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.clean import scrub
from ctxkeep.common.wire import screener as screening
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.render import catalogue

if TYPE_CHECKING:
    from ctxkeep.client import Client

Complete = Callable[[str], str]
T = TypeVar("T")

RANKED_CHARACTERS = 32_000  # of each item
BATCH_CHARACTERS = 256_000
CANCEL_POLL = 0.02


class Screened(NamedTuple):
    items: tuple[Item, ...] = ()  # best first
    wanted: tuple[Item, ...] = ()  # those of them worth their place in a request
    guessed: bool = False  # by ranking, which always finds something, and not by a model
    fallback: str | None = None


class Background(Generic[T]):
    """Work that may outlast its caller's patience, and must not keep the program alive."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._outcome: list[T] = []
        self._thread = threading.Thread(target=lambda: self._outcome.append(work()), daemon=True)
        self._thread.start()

    def result(self, limit: Limit) -> T | None:
        while self._thread.is_alive() and limit.left > 0 and not limit.cancelled:
            self._thread.join(min(CANCEL_POLL, limit.left))
        return self._outcome[0] if self._outcome else None


class Screener:
    def __init__(self, client: "Client", settings: Settings, complete: Complete | None) -> None:
        self._client, self._settings, self._complete = client, settings, complete
        self._name = uuid.uuid4().hex

    def screen(self, earlier: list[Item], request: str, limit: Limit) -> Screened:
        """Never raises: a failure is counted, and comes back as the reason for the fallback."""
        limit = limit.at_most(self._settings.screener_timeout_ms / 1000)
        items = {item.identity: item for item in earlier if item.number}
        try:
            screened = self._screen(items, _ends(request), limit)
        except DeadlineExceeded:
            screened = Screened(fallback="timeout")
        except Cancelled:
            screened = Screened(fallback="cancelled")
        except Error:
            screened = Screened(fallback="worker unavailable")
        if screened.fallback:
            self._client.cluster.count("screener_fallbacks", screened.fallback)
        return screened

    def _screen(self, items: dict[int, Item], request: str, limit: Limit) -> Screened:
        settings, call = self._settings, self._client.cluster.call
        most = settings.screener_max_ids
        has_model = bool(settings.screener_base_url or self._complete)
        if settings.screener_provider == "local" or not (has_model or settings.screener_provider):
            self._teach(items, limit)
            rank = screening.Rank(self._name, list(items), request, most)
            ranked = call(rank, screening.Ranked, limit)
            best = tuple(items[identity] for identity in ranked.identities)
            return Screened(
                best, tuple(items[identity] for identity in ranked.strong), guessed=True
            )
        if not has_model:
            return Screened(fallback="no endpoint")

        self._teach(items, limit)
        compose = screening.Compose(
            self._name, list(items), request, most, settings.max_section_bytes, settings.language
        )
        prompt = call(compose, screening.Prompt, limit)
        answer = self._ask(prompt.text, limit)
        if answer.failure:
            return Screened(fallback=answer.failure)
        listed = {items[identity].number: items[identity] for identity in prompt.identities}
        picks = call(screening.Check(answer.text, list(listed), most), screening.Picks, limit)
        picked = tuple(listed[number] for number in picks.numbers)
        return Screened(picked, picked, fallback=picks.failure or None)

    def _teach(self, items: dict[int, Item], limit: Limit) -> None:
        """Newest first, for at most half of the time. What is left is sent with the next input."""
        call = self._client.cluster.call
        lacking = call(screening.Offer(self._name, list(items)), screening.Lacking, limit)
        halfway = limit.left / 2
        for batch in self._batches([items[identity] for identity in lacking.identities[::-1]]):
            call(screening.Learn(self._name, batch), screening.Lacking, limit)
            if limit.left < halfway:
                break

    def _batches(self, items: list[Item]) -> Iterator[list[screening.Entry]]:
        batch, length = [], 0
        for item in items:
            line = catalogue.long_line(item, self._settings.language)
            arguments = catalogue.arguments_of(item).values()
            text = _ends(" ".join([item.tool, *map(str, arguments), item.text]))
            batch.append(screening.Entry(item.identity, line, text))
            length += len(line) + len(text)
            if length > BATCH_CHARACTERS or item is items[-1]:
                yield batch
                batch, length = [], 0

    def _ask(self, prompt: str, limit: Limit) -> screening.Answer:
        settings, complete = self._settings, self._complete
        if complete and not settings.screener_base_url:
            answer = Background(lambda: _from_host(complete, prompt)).result(limit)
            return answer or screening.Answer(failure="cancelled" if limit.cancelled else "timeout")
        key = os.environ.get(settings.screener_api_key_env, "").strip()
        if settings.screener_api_key_env and not key:
            return screening.Answer(failure="no api key")
        ask = screening.Ask(prompt, settings.screener_base_url, settings.screener_model, scrub(key))
        return self._client.cluster.call(ask, screening.Answer, limit)


def _from_host(complete: Complete, prompt: str) -> screening.Answer:
    try:
        return screening.Answer(_ends(complete(prompt)))
    except Exception:  # the host's code: any error, or an answer that is not text
        return screening.Answer(failure="host model failed")


def _ends(text: str) -> str:
    half = RANKED_CHARACTERS // 2
    return scrub(text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}")

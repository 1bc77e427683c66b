"""The client's side of screening: which earlier items a user's input needs."""

import os
import threading
import uuid
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ctxkeep.common.deadline import CANCEL_POLL, Deadline
from ctxkeep.common.errors import Cancelled, DeadlineExceeded, Error
from ctxkeep.common.settings import Settings
from ctxkeep.common.text.decode import scrub
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire import screener as screening
from ctxkeep.conversation.items import Item
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.picks import read_picks
from ctxkeep.conversation.render import catalogue

Complete = Callable[[str], str]

RANKED_CHARACTERS = 32_000  # of each item
BATCH_CHARACTERS = 256_000


class Screened(NamedTuple):
    """What the screener chose, or in `fallback` why it chose nothing."""

    items: tuple[Item, ...] = ()  # best first
    wanted: tuple[Item, ...] = ()  # those of them worth their place in a request
    guessed: bool = False  # by ranking, which always finds something, and not by a model
    fallback: str | None = None


class Screener:
    """Has the screener worker rank items, or has a model choose among them.

    `caller` gives this process's connection to the cluster. `complete` is the host's own model.
    It runs once for each user input, however often its picks are asked for.
    """

    def __init__(
        self, caller: Callable[[], Caller], settings: Settings, complete: Complete | None
    ) -> None:
        self._caller, self._settings, self._complete = caller, settings, complete
        self.enabled = settings.screener_enabled and settings.screener_max_ids > 0
        self._name = uuid.uuid4().hex
        self._branch: int | None = None  # the history up to the input that was screened
        self._screened = Screened()

    def latest_input(self, log: Log, deadline: Deadline) -> Screened:
        """The earlier items that the log's last user input needs."""
        if not self.enabled:
            return Screened(fallback="disabled")
        if not (position := log.inputs[-1] if log.inputs else 0):
            return Screened(fallback="nothing to screen")
        if self._branch != log.branches[position]:
            self._screened = self._try(log.items[:position], log.items[position].text, deadline)
            self._branch = log.branches[position]
        return self._screened

    def _try(self, earlier: list[Item], request: str, deadline: Deadline) -> Screened:
        """Choose among the earlier items. A failure is counted and returned, not raised."""
        deadline = deadline.at_most(self._settings.screener_timeout_ms / 1000)
        items = {item.identity: item for item in earlier if item.number}
        try:
            screened = self._screen(items, _ends(request), deadline)
        except DeadlineExceeded:
            screened = Screened(fallback="timeout")
        except Cancelled:
            screened = Screened(fallback="cancelled")
        except Error:
            screened = Screened(fallback="worker unavailable")
        if screened.fallback:
            self._caller().count("screener_fallbacks", screened.fallback)
        return screened

    def _screen(self, items: dict[int, Item], request: str, deadline: Deadline) -> Screened:
        settings, call = self._settings, self._caller().call
        most = settings.screener_max_ids
        has_model = bool(settings.screener_base_url or self._complete)
        if settings.screener_provider == "local" or not (has_model or settings.screener_provider):
            self._teach(items, deadline)
            rank = screening.RankItems(self._name, list(items), request, most)
            ranked = call(rank, screening.Ranking, deadline)
            best = tuple(items[identity] for identity in ranked.identities)
            return Screened(
                best, tuple(items[identity] for identity in ranked.strong), guessed=True
            )
        if not has_model:
            return Screened(fallback="no endpoint")

        self._teach(items, deadline)
        compose = screening.ComposePrompt(
            self._name, list(items), request, most, settings.max_section_bytes, settings.language
        )
        prompt = call(compose, screening.Prompt, deadline)
        answer = self._ask(prompt.text, deadline)
        if answer.failure:
            return Screened(fallback=answer.failure)
        listed = {items[identity].number: items[identity] for identity in prompt.identities}
        picks = read_picks(answer.text, listed, most)
        picked = tuple(listed[number] for number in picks.numbers)
        return Screened(picked, picked, fallback=picks.failure or None)

    def _teach(self, items: dict[int, Item], deadline: Deadline) -> None:
        """Send the worker the items that it lacks.

        The newest go first, for at most half of the time. The rest go with the next input.
        """
        call = self._caller().call
        unknown = call(
            screening.ListUnknownItems(self._name, list(items)), screening.UnknownItems, deadline
        )
        halfway = deadline.left / 2
        for batch in self._batches([items[identity] for identity in unknown.identities[::-1]]):
            call(screening.LearnItems(self._name, batch), screening.UnknownItems, deadline)
            if deadline.left < halfway:
                break

    def _batches(self, items: list[Item]) -> Iterator[list[screening.ItemText]]:
        batch, length = [], 0
        for item in items:
            line = catalogue.long_line(item, self._settings.language)
            arguments = item.parsed_arguments().values()
            text = _ends(" ".join([item.tool, *map(str, arguments), item.text]))
            batch.append(screening.ItemText(item.identity, line, text))
            length += len(line) + len(text)
            if length > BATCH_CHARACTERS or item is items[-1]:
                yield batch
                batch, length = [], 0

    def _ask(self, prompt: str, deadline: Deadline) -> screening.ModelAnswer:
        settings, complete = self._settings, self._complete
        if complete and not settings.screener_base_url:
            return _ask_host(complete, prompt, deadline)
        key = os.environ.get(settings.screener_api_key_env, "").strip()
        if settings.screener_api_key_env and not key:
            return screening.ModelAnswer(failure="no api key")
        ask = screening.AskModel(
            prompt, settings.screener_base_url, settings.screener_model, scrub(key)
        )
        return self._caller().call(ask, screening.ModelAnswer, deadline)


def _ask_host(complete: Complete, prompt: str, deadline: Deadline) -> screening.ModelAnswer:
    """Call the host's model, on a thread that is left behind if it outlasts the deadline."""
    answers = []

    def ask() -> None:
        try:
            answers.append(screening.ModelAnswer(_ends(complete(prompt))))
        except Exception:  # the host's code: any error, or an answer that is not text
            answers.append(screening.ModelAnswer(failure="host model failed"))

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    while not answers:
        deadline.check("waiting for the host's model")
        thread.join(min(CANCEL_POLL, deadline.left))
    return answers[0]


def _ends(text: str) -> str:
    """The text, or its start and its end if it is too long to rank by."""
    half = RANKED_CHARACTERS // 2
    return scrub(text if len(text) <= 2 * half else f"{text[:half]} {text[-half:]}")

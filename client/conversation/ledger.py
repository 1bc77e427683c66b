"""Says what became of each request, for `ctxkeep sessions` and `stats`."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxkeep.common.text.decode import scrub
from ctxkeep.common.text.size import BYTES_PER_TOKEN, size
from ctxkeep.common.wire.ledger import Account, Event, EventKind, SentRequest
from ctxkeep.conversation.items import Item, Piece
from ctxkeep.conversation.journal import Journal
from ctxkeep.conversation.log import Log, fingerprint
from ctxkeep.conversation.prompt_cache import hit_length
from ctxkeep.conversation.render import catalogue, quoting
from ctxkeep.conversation.tool_rules import FETCH_TOOLS, is_ours
from ctxkeep.conversation.view import View

_DIGESTS_REF = re.compile(r"(?:lines are stored as ref|行已保存，ref 为) (\w{1,64})[:：]")
_REF = re.compile(r"[0-9a-f]{12,16}")
_FOOTER_ROOM = 3000  # characters, with what a host says after it
_MOST_FETCHED = 50  # items of one call
_MOST_EVENTS = 5000  # of one request; a process's first tells of the whole history


class Host(NamedTuple):
    """Who makes a conversation's requests."""

    name: str = "python"
    tool_bytes: int = 1400  # that our tools add to each; by default, the three lookups
    compacts: bool = False  # when a request passes the budget


class Ledger:
    """Makes the account of requests. The store passes over what it has been told before."""

    def __init__(self, host: Host, journal: Journal) -> None:
        self.host, self._journal = host, journal
        self.length = 0  # the items that the last request on record held
        self._folded: set[Piece] = set()
        self._digested: set[int] = set()

    def account(
        self, view: View, requests: Sequence[tuple[int, float]], overhead: int
    ) -> Account | None:
        """The account of these requests of the view, each given as its length and its time."""
        if not (requests and view.settings.enabled):
            return None
        log, sent, start = view.log, list[SentRequest](), self.length
        overhead, ignored = max(overhead, self.host.tool_bytes), view.facts.compacted
        gone = sum(view.facts.own_size(log[identity]) for identity in view.dropped)
        anchors = self._journal.compacted | {
            last.anchor for last in [view.last] if last and last.compacts
        }
        for length, time in [*self._opening(log, *requests[0]), *requests]:
            step = log.items[bisect_left(log.steps, log.steps[length - 1]) : length]
            calls = [item.tool for item in step if item.kind == "tool"]
            own = view.facts.own_sizes[length] - view.facts.own_sizes[min(ignored, length)] - gone
            events = [event for item in log.items[start:length] for event in _arrival(view, item)]
            events += self._later_edits(view, overhead) if length == requests[0][0] else ()
            compactions = sum(log.position.get(i, length) < length for i in anchors)
            request = SentRequest(
                key=log.branches[length - 1] >> 1,
                thread=log.branches[0] >> 1,
                length=length,
                time=time,
                size=sum(view.sizes[ignored:length]) + overhead,
                untouched=own + overhead - self.host.tool_bytes,
                compactions=compactions + len(view.dropped) + ignored,
                is_extra=bool(calls) and all(is_ours(tool, FETCH_TOOLS) for tool in calls),
                events=list({event.key: event for event in events}.values())[-_MOST_EVENTS:],
            )
            sent.append(request)
            start = length
        model, (hit, write, _, lifetime, *_) = scrub(view.settings.model), view.tariff
        return Account(self.host.name, model, hit, write, lifetime, sent)

    def saved(self, view: View, account: Account) -> None:
        """Take note that the store has this account."""
        self.length = account.requests[-1].length
        self._folded, self._digested = view.folded, view.digested

    def _opening(self, log: Log, length: int, time: float) -> list[tuple[int, float]]:
        """The first request, if this is the second. A plugin sends that without waiting for us."""
        opening = log.latest_step
        is_second = not self.length and 0 < opening < length
        is_second = is_second and all(item.kind == "user" for item in log.items[:opening])
        return [(opening, time)] if is_second else []

    def _later_edits(self, view: View, overhead: int) -> Iterator[Event]:
        """The folds and the late digests since the last account."""
        log = view.log
        for item in log.present(view.digested - self._digested):
            yield from _arrival(view, item)
        if not (new := [piece for piece in view.folded - self._folded if piece in view.replaced]):
            return
        first = 0 if view.bound else min(log.position[identity] for identity, _ in new)
        marks = view.cache.marks(log.items)
        cached = overhead + sum(view.sizes[: hit_length(first, marks)])
        for identity, part in new:
            item, digest = log[identity], view.facts.digests.get(identity)
            before = size(digest) if digest and part == "result" else item.part_size(part)
            event = _event("folded", item, before - view.size_of((identity, part)), part)
            event.cached = cached
            yield event


def unseen_bytes(view: View, length: int, counted_tokens: int) -> int:
    """The bytes of no item in a request of this length, if the provider counted so many tokens."""
    return counted_tokens * BYTES_PER_TOKEN - sum(view.sizes[view.facts.compacted : length])


def _arrival(view: View, item: Item) -> Sequence[Event]:
    """What was done with a result before the model saw it, or what it fetched."""
    if item.kind != "tool":
        return ()
    if is_ours(item.tool, FETCH_TOOLS):
        return _fetched(item)
    if item.identity in view.digested and (digest := view.facts.digests.get(item.identity)):
        ref = quoting.ref(view.facts.scope, item.text)
        return [_event("digested", item, size(item.text) - size(digest), ref=ref)]
    if footers := _DIGESTS_REF.findall(item.text[-_FOOTER_ROOM:]):
        return [_event("digested", item, None, ref=footers[-1])]
    if (new := view.replaced.get((item.identity, "result"))) and not new.folded:
        return [_event("referred", item, size(item.text) - size(new.text))]
    return ()


def _fetched(call: Item) -> list[Event]:
    """One event for each item that was asked for by number, or else one for the call."""
    arguments = call.parsed_arguments()
    ids, ref = arguments.get("ids"), str(arguments.get("ref"))
    numbers = (
        [n for n in ids if type(n) is int and 0 < n < 1 << 48] if isinstance(ids, list) else []
    )
    numbers, events = numbers[:_MOST_FETCHED] or [0], []
    for number in numbers:
        share = size(call.text) // len(numbers)
        events.append(
            _event("fetched", call, share, str(number), ref if _REF.fullmatch(ref) else "")
        )
        events[-1].number = number
    return events


def _event(kind: EventKind, item: Item, size: int | None, part: str = "", ref: str = "") -> Event:
    key = fingerprint(kind, str(item.identity), part) >> 1
    tool = catalogue.gist(item.tool or item.kind, catalogue.CALL_GIST)
    return Event(key, kind, item.number, tool, size, ref)

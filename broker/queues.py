"""Waiting requests, taken from each client in turn."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ctxkeep.common.wire.envelope import Request


@dataclass(slots=True)
class PendingRequest:
    """A request that the broker has not answered yet."""

    request: Request
    body: bytes
    caller: bytes | None  # None while a job from an earlier broker is unclaimed
    arrived: float
    worker: bytes | None = None
    dispatched: float = 0.0


class FairQueue:
    """Gives out one request of each client in turn, and a client's own in their order."""

    def __init__(self) -> None:
        self._by_owner: dict[str, dict[str, PendingRequest]] = {}  # both in the order of their turn

    def __len__(self) -> int:
        return sum(map(len, self._by_owner.values()))

    def __iter__(self) -> Iterator[PendingRequest]:
        return (pending for requests in self._by_owner.values() for pending in requests.values())

    def depth(self, owner: str) -> int:
        return len(self._by_owner.get(owner, ()))

    def add(self, pending: PendingRequest) -> None:
        self._by_owner.setdefault(pending.request.owner, {})[pending.request.id] = pending

    def remove(self, pending: PendingRequest) -> None:
        requests = self._by_owner[pending.request.owner]
        del requests[pending.request.id]
        if not requests:
            del self._by_owner[pending.request.owner]

    def take(self, eligible: Callable[[str], bool]) -> PendingRequest | None:
        """Remove and return the next request of a client that is `eligible`."""
        owner = next(filter(eligible, self._by_owner), None)
        if owner is None:
            return None
        requests = self._by_owner.pop(owner)
        pending = requests.pop(next(iter(requests)))
        if requests:
            self._by_owner[owner] = requests
        return pending

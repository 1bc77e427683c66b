"""Keeps the values that were used last, and lets the others leave memory."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Recent(Generic[T]):
    """At most so many values, each for so many seconds after its last use. Thread-safe."""

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._values: dict[Hashable, tuple[T, float]] = {}  # each with its last use, oldest first
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def get(self, key: Hashable, make: Callable[[], T], suits: Callable[[T], bool]) -> T:
        """The value under this key. It is made if there is none that suits."""
        with self._lock:
            known = self._values.pop(key, None)
            value = known[0] if known and suits(known[0]) else make()
            self._values[key] = value, time.monotonic()
            if len(self._values) > self._most:
                del self._values[next(iter(self._values))]
            if not (self._timer and self._timer.is_alive()):  # a fork has no threads
                self._sweep_in(self._seconds)
            return value

    def _sweep(self) -> None:
        with self._lock:
            oldest, self._timer = time.monotonic() - self._seconds, None
            self._values = {key: kept for key, kept in self._values.items() if kept[1] > oldest}
            if self._values:
                self._sweep_in(self._seconds / 4)

    def _sweep_in(self, seconds: float) -> None:
        self._timer = threading.Timer(seconds, self._sweep)
        self._timer.daemon = True
        self._timer.start()

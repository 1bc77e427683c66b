"""Counts and latencies since the broker started, in constant memory."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque

from ctxkeep.common import errors
from ctxkeep.common.wire.status import BUCKETS, Latency

_SAMPLES = 1024
_MAX_COUNTERS = 256


class Meter:
    """Collects the counters and latencies that `status` shows."""

    def __init__(self) -> None:
        self._counters: Counter[tuple[str, str]] = Counter()
        self._recent: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_SAMPLES))
        self._buckets: dict[str, list[int]] = defaultdict(lambda: [0] * (len(BUCKETS) + 1))
        self._totals: dict[str, float] = defaultdict(float)

    def count(self, name: str, reason: str) -> None:
        if len(self._counters) < _MAX_COUNTERS or (name, reason) in self._counters:
            self._counters[name, reason] += 1

    def observe(self, service: str, result: str, seconds: float) -> None:
        if result != "ok":
            self.count("failures", errors.family(result))
        self._recent[service].append(seconds)
        self._buckets[service][bisect_left(BUCKETS, seconds)] += 1
        self._totals[service] += seconds

    def counters(self) -> dict[str, dict[str, int]]:
        nested: dict[str, dict[str, int]] = {}
        for (name, reason), count in sorted(self._counters.items()):
            nested.setdefault(name, {})[reason] = count
        return nested

    def latencies(self) -> dict[str, Latency]:
        found = {}
        for service, recent in sorted(self._recent.items()):
            ordered, buckets = sorted(recent), self._buckets[service]
            p50, p95, p99 = (ordered[len(ordered) * percent // 100] for percent in (50, 95, 99))
            found[service] = Latency(sum(buckets), self._totals[service], p50, p95, p99, buckets)
        return found

"""The cluster's status as Prometheus metrics."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import accumulate
from typing import TypeVar

from prometheus_client import CollectorRegistry
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from ctxkeep.common.wire.ledger import Figures
from ctxkeep.common.wire.status import BUCKETS, Status

Labels = TypeVar("Labels", bound=tuple[str, ...])
_COUNTERS = {
    "failures": "Requests that ended in an error",
    "dropped": "Messages and connections that the broker refused",
    "screener_fallbacks": "Times that a conversation used the baseline alone",
    "digest_faults": "Times that a fault in a digest left the first and last characters",
}


def registry(
    status: Callable[[], Status], figures: Callable[[], Figures | None]
) -> CollectorRegistry:
    """A Prometheus registry that asks for the status and the figures each time it is read."""

    class Fresh(Collector):
        def collect(self) -> Iterator[Metric]:
            yield from _families(status())
            if (sums := figures()) is not None:
                yield from _savings(sums)

    collected = CollectorRegistry()
    collected.register(Fresh())
    return collected


def _families(status: Status) -> Iterator[Metric]:
    yield GaugeMetricFamily("ctxkeep_healthy", "1 if status reports no problem", status.healthy)
    yield GaugeMetricFamily("ctxkeep_store_bytes", "The store and its WAL", status.store_bytes)
    if status.backlog is not None:
        yield GaugeMetricFamily("ctxkeep_backlog_chars", "Text not yet indexed", status.backlog)

    yield GaugeMetricFamily("ctxkeep_jobs", "Jobs that are running", len(status.jobs))
    states = Counter((process.role, process.state) for process in status.processes)
    yield _gauge("processes", "Processes in each state", "role state", states)
    memory: Counter[tuple[str]] = Counter()
    for process in status.processes:
        memory[process.role,] += process.memory or 0
    yield _gauge("memory_bytes", "Resident memory", "role", memory)
    restarts = {(process.role, process.client): process.restarts for process in status.processes}
    yield _gauge("restarts", "Processes replaced after a crash", "role client", restarts)
    depths = {(name,): queue.depth for name, queue in status.queues.items()}
    yield _gauge("queue_depth", "Requests waiting", "service", depths)
    waits = {(name,): queue.oldest_wait for name, queue in status.queues.items()}
    yield _gauge("queue_oldest_seconds", "The longest wait", "service", waits)

    times = HistogramMetricFamily("ctxkeep_request_seconds", "Time to answer", labels=["service"])
    for service, latency in status.latency.items():
        edges = [*map(str, BUCKETS), "+Inf"]
        buckets = list(zip(edges, accumulate(latency.buckets), strict=True))
        times.add_metric([service], buckets, latency.total)
    yield times
    for name, meaning in _COUNTERS.items():
        counter = CounterMetricFamily(f"ctxkeep_{name}", meaning, labels=["reason"])
        for reason, count in status.counters.get(name, {}).items():
            counter.add_metric([reason], count)
        yield counter


def _savings(figures: Figures) -> Iterator[Metric]:
    kinds = "digested", "referred", "folded", "fetched"
    tokens = {(kind,): getattr(figures, kind) for kind in kinds}
    yield _gauge(
        "estimated_tokens", "Left out of conversations or fetched, in 30 days", "kind", tokens
    )
    meaning = "Net share of conversations' input bill, in 30 days"
    yield GaugeMetricFamily("ctxkeep_estimated_saving_ratio", meaning, figures.saved / 100)


def _gauge(name: str, meaning: str, labels: str, values: Mapping[Labels, float]) -> Metric:
    gauge = GaugeMetricFamily(f"ctxkeep_{name}", meaning, labels=labels.split())
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge

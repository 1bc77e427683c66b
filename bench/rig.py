"""What the benchmarks share: a throwaway cluster, timing, and the cluster's memory."""

import os
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from ctxkeep import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline


@contextmanager
def scratch() -> Iterator[Path]:
    """A project folder, with CTXKEEP_HOME beside it. The cluster is stopped afterwards."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        os.environ["CTXKEEP_HOME"] = str(folder / "home")
        (project := folder / "project").mkdir()
        try:
            yield project
        finally:
            shutdown.down(str(folder / "home" / "store.db"), Deadline.after(120))


def timed(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def in_turn(rounds: int, *actions: Callable[[], object]) -> list[float]:
    """The median time of each action. They alternate, so that noise falls on all alike."""
    times = [[timed(action) for action in actions] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*times, strict=True)]


def p95(times: list[float]) -> float:
    return sorted(times)[len(times) * 95 // 100]


def until_indexed(ctx: Client) -> None:
    while ctx.status().backlog != 0:
        time.sleep(0.02)


def cluster(ctx: Client) -> list[psutil.Process]:
    return [psutil.Process(p.pid) for p in ctx.status().processes if p.pid]


def pss(processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total


@contextmanager
def sampling(measure: Callable[[], float], pause: float) -> Iterator[list[float]]:
    """Collects `measure()` on another thread while the block runs."""
    samples: list[float] = []
    done = threading.Event()

    def collect() -> None:
        while not done.wait(pause):
            samples.append(measure())

    thread = threading.Thread(target=collect)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()

"""Runs a blocking call on a thread, so that an event loop can await it.

Calls that mostly compute take turns on a few threads: many at once would keep the interpreter's
lock from the loop. Calls that mostly wait get a thread each.
"""

import asyncio
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import Busy

T = TypeVar("T")

_FEW = 3
# If the process computes for less than this share of so many seconds, the few threads are only
# waiting, as for a model or a store that hangs. A call that is queued then gets its own.
_IDLE_SHARE, _IDLE_SECONDS = 0.25, 1.0
_NO_TIME = 1e-9


class _Pools(NamedTuple):
    few: ThreadPoolExecutor
    starter: ThreadPoolExecutor  # of other threads: to start one is to wait until it runs


class _Cancel(threading.Event):
    """Is set when the task is cancelled, or when the caller's own event is."""

    def __init__(self, callers: threading.Event | asyncio.Event | None) -> None:
        super().__init__()
        self._callers = callers

    def is_set(self) -> bool:
        return super().is_set() or (self._callers is not None and self._callers.is_set())


async def waiting(call: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
    """Await a call that may wait for long. It must take `cancel`, and end soon after it."""
    cancel = options["cancel"] = _cancel_for(options)
    work = partial(copy_context().run, call, *arguments, **options)
    return await _outcome(_on_its_own(work), cancel)


async def computing(call: Callable[..., T], /, *arguments: Any, **options: Any) -> T:
    """Await a brief call. It must also take `deadline`, which counts from now."""
    cancel = options["cancel"] = _cancel_for(options)
    until, pools = Deadline.after(options.pop("deadline", None)), _pools(os.getpid())
    context = copy_context()

    def work() -> T:
        return context.run(call, *arguments, deadline=max(until.left, _NO_TIME), **options)

    future = pools.few.submit(work)
    while not (future.running() or future.done()):
        before = time.process_time()
        await _ended(future, cancel, min(_IDLE_SECONDS, until.left))
        is_idle = time.process_time() - before < _IDLE_SHARE * _IDLE_SECONDS
        if (is_idle or until.left <= 0 or cancel.is_set()) and future.cancel():
            future = _on_its_own(work)
            break
    return await _outcome(future, cancel)


@cache
def _pools(pid: int) -> _Pools:
    """This process's threads. A fork has none of its parent's."""
    return _Pools(ThreadPoolExecutor(_FEW, "ctxkeep"), ThreadPoolExecutor(1, "ctxkeep"))


def _on_its_own(work: Callable[[], T]) -> Future[T]:
    """Have the work done by a new thread, unless the future is cancelled first."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    def start() -> None:
        try:
            if future.set_running_or_notify_cancel():
                threading.Thread(target=run, name="ctxkeep").start()
        except RuntimeError as error:
            future.set_exception(Busy(f"too many calls at once: {error}"))

    _pools(os.getpid()).starter.submit(start)
    return future


def _cancel_for(options: dict[str, Any]) -> _Cancel:
    return _Cancel(Deadline.after(None, options.get("cancel")).cancel)


async def _outcome(future: Future[T], cancel: _Cancel) -> T:
    await _ended(future, cancel, None)
    return future.result()


async def _ended(future: Future[Any], cancel: _Cancel, seconds: float | None) -> None:
    """Wait for the call. If the task is cancelled, end the call before that is passed on."""
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    if future.done():
        return
    future.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(ended.set))
    try:
        async with asyncio.timeout(seconds):
            await ended.wait()
    except TimeoutError:
        pass
    except asyncio.CancelledError:
        cancel.set()
        future.cancel()
        await ended.wait()
        raise

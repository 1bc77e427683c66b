"""The Python API for asyncio. Each call is that of `Client`, run on a thread."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial, wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

from ctxkeep import threads
from ctxkeep.checks import StrPath
from ctxkeep.client import Client
from ctxkeep.common.errors import Error
from ctxkeep.conversation.chat import Conversation
from ctxkeep.conversation.formats import MessageFormat
from ctxkeep.jobs import Job

P = ParamSpec("P")
T = TypeVar("T")
Sync = TypeVar("Sync")
Complete = Callable[[str], str] | Callable[[str], Awaitable[str]]


class _Awaited(Generic[Sync]):
    """The awaited calls of an object. `sync` is that object, for use off the loop."""

    def __init__(self, sync: Sync, client: "AsyncClient") -> None:
        self.sync, self._client = sync, client


def _awaited(
    method: Callable[Concatenate[Sync, P], T],
    run: Callable[..., Awaitable[T]] = threads.computing,
) -> Callable[Concatenate[_Awaited[Sync], P], Coroutine[Any, Any, T]]:
    """A blocking method as one that is awaited. Its `progress` is called on the loop."""

    @wraps(method)
    async def call(self: _Awaited[Sync], /, *arguments: P.args, **options: P.kwargs) -> T:
        loop = self._client.loop = asyncio.get_running_loop()
        if callable(progress := options.get("progress")):
            options["progress"] = partial(loop.call_soon_threadsafe, progress)
        return await run(method, self.sync, *arguments, **options)

    return call


class AsyncJob(_Awaited[Job]):
    """A running command. Cancelling a `wait` leaves it running."""

    wait = _awaited(Job.wait, threads.waiting)
    stop = _awaited(Job.stop, threads.waiting)

    @property
    def ref(self) -> str:
        return self.sync.ref


class AsyncConversation(_Awaited[Conversation]):
    """A `Conversation` whose calls are awaited. Keep it for as long as it is in use."""

    prepare = _awaited(Conversation.prepare)
    select = _awaited(Conversation.select)
    release = _awaited(Conversation.release)
    call = _awaited(Conversation.call)

    @property
    def failure(self) -> str | None:
        return self.sync.failure

    async def tools(self) -> list[dict[str, Any]]:
        """The definitions of ctx_search, ctx_read and context_release."""
        return self.sync.tools()


class AsyncClient(_Awaited[Client]):
    """A `Client` whose calls are awaited. Cancelling a task cancels its call, and its command.

    It takes what `Client` does. `complete` may be a coroutine function.
    """

    def __init__(
        self, project: StrPath = ".", *, complete: Complete | None = None, **options: Any
    ) -> None:
        self.loop: asyncio.AbstractEventLoop | None = None  # of the latest call
        super().__init__(Client(project, complete=self._blocking(complete), **options), self)
        self.settings = self.sync.settings

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    exec = _awaited(Client.exec, threads.waiting)
    digest = _awaited(Client.digest)
    index = _awaited(Client.index)
    search = _awaited(Client.search)
    read = _awaited(Client.read)
    sources = _awaited(Client.sources)
    savings = _awaited(Client.savings)
    follow_ups = _awaited(Client.follow_ups)
    forget = _awaited(Client.forget, threads.waiting)
    forget_namespace = _awaited(Client.forget_namespace, threads.waiting)
    prune = _awaited(Client.prune, threads.waiting)
    status = _awaited(Client.status, threads.waiting)

    async def close(self) -> None:
        """End this client's workers, its commands and its jobs."""
        await threads.waiting(lambda cancel: self.sync.close())

    async def start(self, *arguments: Any, **options: Any) -> AsyncJob:
        """Start a command as a job, as `Client.start` does."""
        started: list[Job] = []
        try:
            await threads.waiting(
                lambda **call: started.append(self.sync.start(*arguments, **call)), **options
            )
        except asyncio.CancelledError:
            for job in started:  # nobody will learn of it
                with suppress(Error):
                    await threads.waiting(job.stop)
            raise
        return AsyncJob(started[0], self)

    async def job(self, ref: str, *, namespace: str | None = None) -> AsyncJob:
        """One of this client's jobs, such as the one that a result's `.job` names."""
        return AsyncJob(self.sync.job(ref, namespace=namespace), self)

    def conversation(
        self,
        id: str,
        format: str | MessageFormat | None = None,
        *,
        complete: Complete | None = None,
        **settings: Any,
    ) -> AsyncConversation:
        """A conversation, as `Client.conversation` makes it. This is not awaited; its calls are."""
        chat = self.sync.conversation(id, format, complete=self._blocking(complete), **settings)
        return AsyncConversation(chat, self)

    def _blocking(self, complete: Any) -> Callable[[str], str] | None:
        """The host's model, for a thread to call."""

        def on_the_loop(prompt: str) -> str:
            assert self.loop is not None
            return asyncio.run_coroutine_threadsafe(complete(prompt), self.loop).result()  # type: ignore[no-any-return]

        return on_the_loop if inspect.iscoroutinefunction(complete) else complete

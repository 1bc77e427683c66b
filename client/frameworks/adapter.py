"""What every framework's adapter does: scope each run, prepare its requests, answer its tools."""

import json
import logging
import os
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

import msgspec

from ctxkeep import checks, threads
from ctxkeep.async_client import AsyncClient
from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput
from ctxkeep.common.settings import Settings, load
from ctxkeep.conversation.chat import Conversation
from ctxkeep.conversation.formats import MessageFormat
from ctxkeep.conversation.ledger import Host
from ctxkeep.frameworks.recent import Recent
from ctxkeep.lookups.definition import FAILED, Answer, answer, described
from ctxkeep.lookups.toolset import LOOKUPS
from ctxkeep.tools.toolset import SHELL, Context

# A name, or a function that gives it from the framework's context for a run.
Namespace = str | Callable[[Any], str | int | UUID | None] | None
# Of a conversation that was given none. The folder keeps apart two programs that use the same ids.
_OWN_NAMESPACE = "ctxkeep:{folder}:{id}"

_log = logging.getLogger("ctxkeep")


class Run(NamedTuple):
    """What the framework says of the run under way."""

    id: str  # of its conversation
    context: object  # for the function that gives the namespace
    model: str = ""  # empty in a tool's call


class _Open(NamedTuple):
    """A conversation in memory, and the settings that it was made with."""

    chat: Conversation
    settings: dict[str, Any]


# One that has left is read from the store again, which costs time and nothing else.
_open = Recent[_Open](most=256, seconds=240)
_warned: set[str] = set()


class Adapter:
    """Serves any number of runs at once. Only its constructor raises."""

    def __init__(
        self,
        framework: str,
        format: MessageFormat,
        client: Client | AsyncClient | None,
        namespace: Namespace,
        shell: bool,
        settings: dict[str, Any],
    ) -> None:
        if client is None:
            client, settings = _shared_client(os.getcwd(), load(settings)), {}
        if not isinstance(client, Client | AsyncClient):
            raise BadInput(f"client must be a Client or an AsyncClient, not {client!r:.80}")
        if not isinstance(shell, bool):
            raise BadInput(f"shell must be True or False, not {shell!r:.80}")
        if not (namespace is None or callable(namespace)):
            checks.text("namespace", namespace)
        self._client = client.sync if isinstance(client, AsyncClient) else client
        self._format, self._namespace, self._settings = format, namespace, settings
        self._shell = SHELL if shell else {}
        self._language = settings.get("language", self._client.settings.language)
        self._client.keeper("", **settings)  # so that a bad setting is refused now
        self.tools = described(self._shell | LOOKUPS, self._language)
        self._host = Host(framework, len(json.dumps(self.tools)))

    def prepare(
        self, run: Run, history: Sequence[Any], input_tokens: int | None, **call: Any
    ) -> list[Any]:
        """The messages to send. If ctxkeep fails, those that it was given."""
        try:
            chat = self._conversation(run)
            request = chat.prepare(history, input_tokens=input_tokens, **call)
        except Exception as error:
            warn(f"{type(error).__name__}: {error}", error)
            return list(history)
        cancel: threading.Event | None = call.get("cancel")
        if chat.failure and not (cancel and cancel.is_set()):
            warn(chat.failure, None)
        return request

    def call(self, run: Run, name: str, arguments: object, **call: Any) -> Answer:
        """The answer to the model's call of one of `tools`."""
        try:
            if name not in self._shell:
                return self._conversation(run).call(name, arguments, **call)
            context = Context(self._client, namespace=self._namespace_of(run), **call)
            return answer(self._shell, context, name, arguments)
        except Exception as error:
            warn(f"{type(error).__name__}: {error}", error)
            # Its text may be the application's, so the model does not get it.
            return Answer(FAILED(self._language, error=type(error).__name__), is_error=True)

    async def async_prepare(
        self, run: Run, history: Sequence[Any], input_tokens: int | None
    ) -> list[Any]:
        return await threads.computing(self.prepare, run, history, input_tokens)

    async def async_call(self, run: Run, name: str, arguments: object) -> Answer:
        on_a_thread = threads.waiting if name in self._shell else threads.computing
        return await on_a_thread(self.call, run, name, arguments)

    def _namespace_of(self, run: Run) -> str:
        given = self._namespace(run.context) if callable(self._namespace) else self._namespace
        given = self._client.namespace if given is None else given
        if given is None:
            return _OWN_NAMESPACE.format(folder=self._client.folder, id=run.id)
        is_key = isinstance(given, int | UUID) and not isinstance(given, bool)
        return checks.text("namespace", str(given) if is_key else given)

    def _conversation(self, run: Run) -> Conversation:
        client, namespace = self._client, self._namespace_of(run)
        settings = {"model": client.settings.model or run.model} | self._settings

        def make() -> _Open:
            chat = client.conversation(
                run.id,
                self._format,
                namespace=namespace,
                maybe_edited=True,
                host=self._host,
                **settings,
            )
            return _Open(chat, settings)

        key = client, self._host.name, namespace, run.id
        return _open.get(key, make, lambda known: not run.model or known.settings == settings).chat


@lru_cache(maxsize=16)
def _shared_client(folder: str, settings: Settings) -> Client:
    """One client for all adapters with these settings, since a server may make one for each run."""
    return Client(folder, **msgspec.structs.asdict(settings))


def warn(cause: str, error: Exception | None) -> None:
    """Log the first failure of the store, and the first of each other kind."""
    kind = type(error).__name__
    level = logging.DEBUG if kind in _warned else logging.WARNING
    _warned.add(kind)
    _log.log(level, "ctxkeep failed, and the agent goes on without it: %s", cause, exc_info=error)

"""Whose text a tool's call may see."""

import threading
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar

from ctxkeep.common.settings import Settings
from ctxkeep.common.wire.index import Hit, Page


class Finder(Protocol):
    """The part of a Client that lookups use."""

    settings: Settings

    def search(self, query: str, *arguments: Any, **options: Any) -> list[Hit]: ...

    def read(self, ref: str, *arguments: Any, **options: Any) -> Page: ...


SomeFinder = TypeVar("SomeFinder", bound=Finder, covariant=True)


@dataclass(frozen=True)
class LookupContext(Generic[SomeFinder]):
    """What the host knows about one call."""

    client: SomeFinder
    folder: str | None = None  # the session's current folder, if not the client's
    cancel: threading.Event | None = None
    release: Callable[[list[int] | Literal["all"]], str] | None = None
    _: KW_ONLY
    conversation: str | None = None  # its id; ctx_search then also finds what has left its requests
    namespace: str | None = None  # if not the client's
    deadline: float | None = None
    own_language: str | None = None  # if not the client's

    @property
    def language(self) -> str:
        return self.own_language or self.client.settings.language

    @property
    def options(self) -> dict[str, Any]:
        """The keywords that every call of the client takes."""
        where = {"project": self.folder, "namespace": self.namespace}
        return where | {"cancel": self.cancel, "deadline": self.deadline}

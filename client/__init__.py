"""ctxkeep keeps an LLM agent's context small and loses nothing."""

from typing import TYPE_CHECKING

from ctxkeep.common import RELEASE as __version__
from ctxkeep.common.errors import (
    BadInput,
    Busy,
    Cancelled,
    DeadlineExceeded,
    Error,
    NotFound,
    StoreError,
    Unavailable,
)

if TYPE_CHECKING:
    from ctxkeep.async_client import AsyncClient, AsyncConversation, AsyncJob
    from ctxkeep.client import Client
    from ctxkeep.common.wire.exec import Result
    from ctxkeep.common.wire.index import Hit, Page, Stored
    from ctxkeep.conversation.chat import Conversation
    from ctxkeep.jobs import Job

__all__ = [
    "AsyncClient",
    "AsyncConversation",
    "AsyncJob",
    "BadInput",
    "Busy",
    "Cancelled",
    "Client",
    "Conversation",
    "DeadlineExceeded",
    "Error",
    "Hit",
    "Job",
    "NotFound",
    "Page",
    "Result",
    "StoreError",
    "Stored",
    "Unavailable",
    "__version__",
]

# Every process of the cluster imports this file, so the rest is loaded on first use.
_LAZY = {
    "AsyncClient": "ctxkeep.async_client",
    "AsyncConversation": "ctxkeep.async_client",
    "AsyncJob": "ctxkeep.async_client",
    "Client": "ctxkeep.client",
    "Conversation": "ctxkeep.conversation.chat",
    "Hit": "ctxkeep.common.wire.index",
    "Job": "ctxkeep.jobs",
    "Page": "ctxkeep.common.wire.index",
    "Result": "ctxkeep.common.wire.exec",
    "Stored": "ctxkeep.common.wire.index",
}


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _LAZY:
        raise AttributeError(f"module 'ctxkeep' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)

"""The screener worker: ranks a conversation's items, and asks a small model which are needed.

It is a process of its own so that a slow model or a long history never holds up the host.
"""

import threading
from functools import lru_cache

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.processes.worker import Worker
from ctxkeep.common.wire.screener import (
    AskModel,
    ComposePrompt,
    LearnItems,
    ListUnknownItems,
    RankItems,
    ScreenerRequest,
    UnknownItems,
)
from ctxkeep.workers.screener import endpoint, prompt
from ctxkeep.workers.screener.ranking import Ranker

SLOTS = 16  # most of them wait for a model
CONVERSATIONS = 32

_ranking = threading.Lock()


@lru_cache(maxsize=CONVERSATIONS)
def _ranker(conversation: str) -> Ranker:
    return Ranker()


def handle(request: ScreenerRequest, deadline: Deadline) -> object:
    if isinstance(request, AskModel):
        return endpoint.ask(request, deadline)
    with _ranking:
        ranker = _ranker(request.conversation)
        match request:
            case ListUnknownItems():
                return UnknownItems(
                    [known for known in request.identities if known not in ranker.lines]
                )
            case LearnItems():
                for entry in request.entries:
                    ranker.learn(entry)
                return UnknownItems([])
            case RankItems():
                return ranker.rank(request.identities, request.request, request.most)
            case ComposePrompt():
                return prompt.compose(request, ranker)


if __name__ == "__main__":
    Worker("screener", {"screener": SLOTS}, ScreenerRequest).serve(handle)

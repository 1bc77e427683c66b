"""The screener worker: ranks a conversation's items, and asks a small model which are needed.

It is a process of its own so that a slow model or a long history never holds up the host.
"""

import threading
from functools import lru_cache

from ctxkeep.common.deadline import Limit
from ctxkeep.common.processes.worker import Worker
from ctxkeep.common.wire.screener import Ask, Check, Compose, Lacking, Learn, Offer, Rank, Request
from ctxkeep.workers.screener import endpoint, prompt
from ctxkeep.workers.screener.ranking import Ranker

SLOTS = 16  # most of them wait for a model
CONVERSATIONS = 32

_ranking = threading.Lock()


@lru_cache(maxsize=CONVERSATIONS)
def _ranker(conversation: str) -> Ranker:
    return Ranker()


def handle(job: Request, limit: Limit) -> object:
    if isinstance(job, Ask):
        return endpoint.ask(job, limit)
    if isinstance(job, Check):
        return prompt.check(job)
    with _ranking:
        ranker = _ranker(job.conversation)
        match job:
            case Offer():
                return Lacking([known for known in job.identities if known not in ranker.lines])
            case Learn():
                for entry in job.entries:
                    ranker.learn(entry)
                return Lacking([])
            case Rank():
                return ranker.rank(job.identities, job.request, job.most)
            case Compose():
                return prompt.compose(job, ranker)


if __name__ == "__main__":
    Worker("screener", {"screener": SLOTS}, Request).serve(handle)

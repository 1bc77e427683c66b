"""Takes each request to the code that answers it."""

from contextlib import closing, suppress
from typing import assert_never

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import Error, StoreError
from ctxkeep.common.output.spool import BLOCK
from ctxkeep.common.wire import conversation as c
from ctxkeep.common.wire import index as r
from ctxkeep.workers.index.search import freshness, reading
from ctxkeep.workers.index.search.hits import search
from ctxkeep.workers.index.store import conversations, figures, lookups, records, sessions, uploads
from ctxkeep.workers.index.store.database import Database
from ctxkeep.workers.index.upkeep import repair
from ctxkeep.workers.index.upkeep.erasing import Eraser
from ctxkeep.workers.index.upkeep.indexer import Indexer
from ctxkeep.workers.index.upkeep.limits import Limits

Change = (
    r.Append
    | r.Commit
    | r.StoreTexts
    | r.Extend
    | r.Abandon
    | r.Supersede
    | r.Withdraw
    | c.JournalAppend
)
Stats = r.GetSavings | r.GetFollowUps
Question = (
    r.Search
    | r.Read
    | r.ListSources
    | c.JournalLoad
    | c.GetItems
    | r.GetDigests
    | r.GetLastRun
    | Stats
    | c.ListSessions
    | c.GetSession
    | c.GetFigures
)
Maintenance = (
    r.Forget | r.ForgetNamespace | r.Prune | r.KeepWithin | r.FinishErasing | r.Probe | r.Repair
)
Requests = Change | Question | Maintenance | r.Inspect
_INDEXING_WAIT = 3.0  # after this a search goes ahead, and scans what is not indexed
_LAST_ERASING = 3.0  # seconds, on the way out; the next worker does what is left


class IndexService:
    """Answers requests from the store, and has the indexer follow each write."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._indexer = Indexer(database)
        self._eraser = Eraser(database, self._indexer)
        self._limits = Limits(database, self._eraser)
        self._indexer.start()

    def handle(self, request: Requests, deadline: Deadline) -> object:
        if isinstance(request, Question):
            return self._answer(request, deadline)
        if isinstance(request, r.Inspect):
            return self._inspect(deadline)
        try:
            if isinstance(request, Change):
                return self._change(request, deadline)
            return self._maintain(request, deadline)
        finally:
            if not isinstance(request, r.Append):
                self._indexer.wake()

    def close(self) -> None:
        self._limits.stop()
        self._indexer.stop()
        with closing(self._database), suppress(Error):
            if self._database.is_open:
                self._indexer.write_follow_ups()
                self._eraser.finish(Deadline.after(_LAST_ERASING))

    def _change(self, request: Change, deadline: Deadline) -> object:
        with self._database.writing() as db:
            deadline.check("waiting for the store")
            match request:
                case r.Append():
                    uploads.append(db, request)
                case r.Commit():
                    return uploads.commit(db, request)
                case r.StoreTexts():
                    return [uploads.store(db, *text) for text in request.texts]
                case r.Extend():
                    uploads.extend(db, request)
                case r.Abandon():
                    uploads.abandon(db, request.upload)
                case r.Supersede():
                    records.supersede(db, request)
                case r.Withdraw():
                    records.withdraw(db, request)
                case c.JournalAppend():
                    return conversations.append(db, request)
        return None

    def _maintain(self, request: Maintenance, deadline: Deadline) -> r.Erased | str | None:
        match request:
            case r.Forget():
                return self._eraser.forget(request, deadline)
            case r.ForgetNamespace():
                return self._eraser.forget_namespace(request, deadline)
            case r.Prune():
                return self._eraser.prune(request, deadline)
            case r.KeepWithin():
                self._limits.renew(request)
            case r.FinishErasing():
                self._eraser.finish(deadline)
            case r.Probe():
                repair.probe(self._database, deadline)
            case r.Repair("reindex"):
                repair.reindex(self._database, self._indexer, deadline)
            case r.Repair():
                return self._database.set_aside()
        return None

    def _answer(self, request: Question, deadline: Deadline) -> object:
        if isinstance(request, r.Search):
            self._indexer.catch_up(
                request.project, deadline, min(_INDEXING_WAIT, deadline.left / 2)
            )
        elif isinstance(request, Stats):
            self._indexer.write_follow_ups()
        with self._database.reading(deadline) as db:
            match request:
                case r.Search():
                    hits = freshness.marked(db, search(db, request, deadline))
                    for hit in hits if request.counted else ():
                        self._indexer.note_follow_up(hit.ref, "search", len(hit.text))
                    return hits
                case r.Read():
                    page = reading.read(db, request, deadline)
                    self._indexer.note_follow_up(request.ref, "read", len(page.text))
                    return page
                case r.ListSources():
                    return lookups.sources(db, request)
                case r.GetSavings():
                    return figures.savings(db, request)
                case r.GetFollowUps():
                    return figures.follow_ups(db, request)
                case c.ListSessions():
                    return sessions.newest(db, request)
                case c.GetSession():
                    return sessions.details(db, request)
                case c.GetFigures():
                    return sessions.figures(db, request)
                case r.GetLastRun():
                    return lookups.last_run(db, request)
                case c.JournalLoad():
                    return conversations.journal(db, request)
                case c.GetItems():
                    return conversations.copies(db, request)
                case r.GetDigests():
                    return lookups.digests(db, request)
        assert_never(request)

    def _inspect(self, deadline: Deadline) -> r.StoreState:
        try:
            with self._database.reading(deadline) as db:
                blocks = db.execute("SELECT count(*) FROM backlog").get
        except StoreError as error:
            return r.StoreState(0, str(error))
        return r.StoreState(blocks * BLOCK, self._indexer.error)

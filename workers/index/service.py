"""Takes each request to the code that answers it."""

from typing import assert_never

from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import StoreError
from ctxkeep.common.output.spool import BLOCK
from ctxkeep.common.wire import index as r
from ctxkeep.workers.index.search import reading
from ctxkeep.workers.index.search.hits import search
from ctxkeep.workers.index.store import lookups as catalog
from ctxkeep.workers.index.store import records
from ctxkeep.workers.index.store import run_markers as markers
from ctxkeep.workers.index.store.database import Database
from ctxkeep.workers.index.upkeep.indexer import Indexer
from ctxkeep.workers.index.upkeep.maintenance import Upkeep

Change = r.Append | r.Commit | r.Supersede | r.JournalAppend
Question = r.Search | r.Read | r.ListSources | r.GetSavings | r.JournalLoad
Maintenance = r.Forget | r.Prune | r.Probe | r.Repair
Requests = Change | Question | Maintenance | r.Inspect
_INDEXING_WAIT = 3.0  # after this a search goes ahead, and scans what is not indexed


class Service:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._indexer = Indexer(database)
        self._upkeep = Upkeep(database, self._indexer)
        self._indexer.start()

    def handle(self, request: Requests, limit: Limit) -> object:
        if isinstance(request, Question):
            return self._answer(request, limit)
        if isinstance(request, r.Inspect):
            return self._inspect(limit)
        try:
            if isinstance(request, Change):
                return self._change(request, limit)
            return self._maintain(request, limit)
        finally:
            if not isinstance(request, r.Append | r.JournalAppend):
                self._indexer.wake()

    def close(self) -> None:
        try:
            self._indexer.write_recalled()
        finally:
            self._database.close()

    def _change(self, request: Change, limit: Limit) -> r.Stored | None:
        with self._database.writing() as db:
            limit.check("waiting for the store")
            match request:
                case r.Append():
                    records.append(db, request)
                case r.Commit():
                    if request.key and request.shown is not None:
                        markers.add(self._database.folder, request.key)
                    return records.commit(db, request)
                case r.Supersede():
                    records.supersede(db, request)
                case r.JournalAppend():
                    records.add_to_journal(db, request)
        if isinstance(request, r.Supersede):
            with self._database.writing(transaction=False) as db:
                markers.remove_if_unused(db, self._database.folder, request.project, request.key)
        return None

    def _maintain(self, request: Maintenance, limit: Limit) -> r.Erased | str | None:
        match request:
            case r.Forget():
                return self._upkeep.forget(request, limit)
            case r.Prune():
                return self._upkeep.prune(request, limit)
            case r.Probe():
                self._upkeep.probe(limit)
            case r.Repair("reindex"):
                self._upkeep.reindex(limit)
            case r.Repair():
                return self._database.set_aside()
        return None

    def _answer(self, request: Question, limit: Limit) -> object:
        if isinstance(request, r.Search):
            self._indexer.catch_up(request.project, limit, min(_INDEXING_WAIT, limit.left / 2))
        elif isinstance(request, r.GetSavings):
            self._indexer.write_recalled()
        with self._database.reading(limit) as db:
            match request:
                case r.Search():
                    hits = search(db, request, limit)
                    for hit in hits:
                        self._indexer.recalled(hit.ref, len(hit.text))
                    return hits
                case r.Read():
                    page = reading.read(db, request, limit)
                    self._indexer.recalled(request.ref, len(page.text))
                    return page
                case r.ListSources():
                    return catalog.sources(db, request)
                case r.GetSavings():
                    return catalog.savings(db, request)
                case r.JournalLoad():
                    return catalog.journal(db, request)
        assert_never(request)

    def _inspect(self, limit: Limit) -> r.StoreState:
        try:
            with self._database.reading(limit) as db:
                (blocks,) = db.execute("SELECT count(*) FROM backlog").fetchone()
        except StoreError as error:
            return r.StoreState(0, str(error))
        return r.StoreState(blocks * BLOCK, self._indexer.error)

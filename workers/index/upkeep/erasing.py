"""`forget` and `prune`: erase sources or a namespace, and return once no trace is left."""

import json
import math
from contextlib import suppress

import psutil
from apsw import Connection

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput, StoreError, StoreFull
from ctxkeep.common.system import file_size
from ctxkeep.common.wire.index import Erased, Forget, ForgetNamespace, Prune
from ctxkeep.workers.index.store import conversations, lookups, owners, records
from ctxkeep.workers.index.store.database import Database
from ctxkeep.workers.index.upkeep import chores, indexing, pruning, purging
from ctxkeep.workers.index.upkeep.indexer import Indexer

# Free space for each byte of the store that is worked on: the word index first grows, and one step
# can then put all that it clears into the WAL.
_ROOM_PER_BYTE = 2.25
_LEAST_WORKED_ON = 28_000_000  # bytes, however little goes
_SOURCES_AT_ONCE = 500
_NAMED_COPIES = 20


class Eraser:
    """Erases in short steps, between other writes."""

    def __init__(self, database: Database, indexer: Indexer) -> None:
        self._database, self._indexer = database, indexer

    def forget(self, request: Forget, deadline: Deadline) -> Erased:
        with self._database.reading(deadline) as db:
            query = f"SELECT id, chars, text FROM sources WHERE ref = :ref AND {lookups.IN_PROJECT}"
            row = db.execute(query, {"ref": request.ref, "project": request.project}).get
            if not row:  # an erased ref may be forgotten again, to finish an interrupted erasure
                lookups.find(db, request.project, request.ref)
            source, chars, text = row
            sources, copies = _with_copies(db, source, text)
            before = chores.file_bytes(db)
        after = self._erase(sources, [], "erased", deadline)
        if text is None:
            return Erased(0, 0, 0, before, after)
        return Erased(1, chars, 0, before, after, copies)

    def forget_namespace(self, request: ForgetNamespace, deadline: Deadline) -> Erased:
        own, names = f"WHERE {lookups.OWN}", {"project": request.project}
        with self._database.reading(deadline) as db:
            before = chores.file_bytes(db)
            query = f"SELECT id, chars FROM sources {own} AND text IS NOT NULL"
            chars = dict(db.execute(query, names))
            query = f"SELECT DISTINCT project, conversation FROM journal {own}"
            journals = list(db.execute(query, names))
        after = self._erase(list(chars), journals, "erased", deadline)
        self._drop_empty_namespaces(request.project, deadline)
        return Erased(len(chars), sum(chars.values()), len(journals), before, after)

    def prune(self, request: Prune, deadline: Deadline) -> Erased:
        with self._database.reading(deadline) as db:
            before = chores.file_bytes(db)
        if not request.dry_run:  # what is on its way out must not count against the size
            self._check_room([], deadline)
            self.finish(deadline)
        with self._database.reading(deadline) as db:
            chosen, size = pruning.choose(db, request)
        erased = chosen if request.dry_run else []
        while not request.dry_run:
            # Sizes are estimates, so documents wait until the size without the rest is known.
            now = [each for each in chosen if not each.is_document] or chosen
            sources = [each.source for each in now if each.source]
            journals = [each.conversation for each in now if each.conversation]
            size, chosen = self._erase(sources, journals, "pruned", deadline), []
            erased += now
            with suppress(BadInput), self._database.reading(deadline) as db:
                chosen = pruning.choose(db, request).chosen
            if not chosen:
                break
        if not request.dry_run:
            self._drop_empty_namespaces(request.project, deadline)
        journals_erased = sum(bool(each.conversation) for each in erased)
        chars = sum(each.chars for each in erased)
        return Erased(len(erased) - journals_erased, chars, journals_erased, before, size)

    def finish(self, deadline: Deadline) -> None:
        """Do all the erasing that is pending, until neither the file nor its WAL has a trace."""
        self._indexer.abandon_orphans()
        with self._indexer.erasing:
            while self._step():
                self._give_way(deadline)
        while not chores.compact_step(self._database):
            if deadline.left < 1:
                raise StoreError("a reader holds erased text in the WAL; close it and repeat this")
            self._give_way(deadline)

    def _erase(
        self,
        sources: list[int],
        journals: list[tuple[int, str]],
        how: records.Erasure,
        deadline: Deadline,
    ) -> int:
        """Erase these without a trace. Returns the size of the store."""
        self._check_room(sources, deadline)
        for start in range(0, len(sources), _SOURCES_AT_ONCE):
            self._give_way(deadline)
            with self._database.writing() as db:
                for source in sources[start : start + _SOURCES_AT_ONCE]:
                    records.erase(db, source, how)
        with self._database.writing() as db:
            for journal in journals:
                conversations.erase(db, *journal)
        self.finish(deadline)
        with self._database.reading(deadline) as db:
            return chores.file_bytes(db)

    def _drop_empty_namespaces(self, only: str | None, deadline: Deadline) -> None:
        with self._database.writing() as db:
            owners.drop_empty_namespaces(db, only)
        self.finish(deadline)

    def _step(self) -> bool:
        """Do one transaction's worth. Returns whether there was anything to do."""
        with self._database.writing() as db:
            retitled = db.execute(
                "SELECT project FROM backlog JOIN indexed USING (block) WHERE later = 0 LIMIT 1"
            ).get
            if retitled:
                indexing.advance(db, retitled, False, lambda: bool(self._database.waiting))
            return bool(retitled) or purging.step(db) or chores.merge_step(db)

    def _check_room(self, sources: list[int], deadline: Deadline) -> None:
        """Raise, before these sources are erased, if the disk lacks the room to finish."""
        self._empty_wal()
        with self._database.reading(deadline) as db:
            share = db.execute(
                "SELECT total(chars * (id IN (SELECT value FROM json_each(?)))) / total(chars)"
                " FROM sources WHERE text IS NOT NULL",
                (json.dumps(sources),),
            ).get
        size = self._database.size()
        going = (share or 0) * size
        needed = _ROOM_PER_BYTE * max(going, min(size, _LEAST_WORKED_ON))
        if (lacking := needed - psutil.disk_usage(str(self._database.path.parent)).free) > 0:
            raise StoreFull(
                f"nothing was erased: the disk of {self._database.path} is too full to work in."
                f" Free {math.ceil(lacking / 1e6)} MB on it and repeat this"
                + (", or erase less at once" if going > _LEAST_WORKED_ON else "")
            )

    def _empty_wal(self) -> None:
        with suppress(StoreError), self._database.writing(transaction=False) as db:
            self._database.empty_wal(db, timeout=0.2)

    def _give_way(self, deadline: Deadline) -> None:
        """Between two steps: let other writes in, and keep within the room that was checked."""
        deadline.check("erasing; repeat the command to finish", "unknown")
        if (
            file_size(f"{self._database.path}-wal")
            > min(_LEAST_WORKED_ON, self._database.size()) // 4
        ):
            self._empty_wal()
        self._database.give_way()


def _with_copies(db: Connection, source: int, text: int | None) -> tuple[list[int], list[str]]:
    """The sources that go when this one is forgotten, and some refs that keep the same text.

    Conversations' copies are in no list, so they go with the last source that is.
    """
    query = "SELECT id, ref, state != 'unlisted' FROM sources WHERE text = ? ORDER BY id DESC"
    holders = list(db.execute(query, (text,)))
    if [id for id, _, is_listed in holders if is_listed] == [source]:
        return [id for id, _, _ in holders], []
    return [source], [ref for id, ref, _ in holders if id != source][:_NAMED_COPIES]

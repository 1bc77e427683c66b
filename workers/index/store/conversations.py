"""A conversation's journal, and the items that are stored with its records."""

import time
from bisect import bisect_right
from contextlib import suppress
from itertools import accumulate

from apsw import Connection

from ctxkeep.common.errors import NotFound
from ctxkeep.common.wire.conversation import (
    GetItems,
    ItemCopy,
    ItemText,
    JournalAppend,
    JournalLoad,
    JournalPage,
    StoredItems,
)
from ctxkeep.workers.index.store import ledger, owners, uploads
from ctxkeep.workers.index.store.blocks import BlockReader
from ctxkeep.workers.index.store.lookups import OWN

_JOURNAL_PAGE = 4 << 20  # bytes
_RECENT_RECORDS = 1000


def append(db: Connection, entry: JournalAppend) -> bool:
    """Add a record and its items on top of the one that it names. Says whether it stands there."""
    if later := _records_after(db, entry):
        return later[0][1] == entry.key  # the request came twice
    project = owners.number(db, entry.project)
    db.execute(
        "INSERT OR IGNORE INTO journal (project, conversation, key, created, data)"
        " VALUES (?, ?, ?, ?, ?)",
        (project, entry.conversation, entry.key, time.time(), entry.data),
    )
    if entry.items != StoredItems():
        conversation = _number(db, project, entry.conversation)
        _add_items(db, conversation, entry.items)
        db.execute(
            "UPDATE conversations SET highest = ?1 WHERE id = ?2 AND highest < ?1",
            (entry.items.highest, conversation),
        )
        if entry.items.account:
            ledger.record(db, project, conversation, entry.items.account)
    return True


def journal(db: Connection, request: JournalLoad) -> JournalPage:
    """A page of a conversation's records. It has at least one, unless there are none."""
    rows = _records_after(db, request)
    count = bisect_right(list(accumulate(size for _, _, size in rows)), _JOURNAL_PAGE) or 1
    query = "SELECT data FROM journal WHERE id = ?"
    page = [db.execute(query, (id,)).get for id, _, _ in rows[:count]]
    query = f"SELECT highest FROM conversations WHERE {OWN} AND name = :name AND was_erased"
    names = {"project": request.project, "name": request.conversation}
    erased = None if request.after else db.execute(query, names).get
    last = rows[count - 1][1] if rows else request.after
    return JournalPage(page, last, bool(rows[count:]), erased)


def copies(db: Connection, request: GetItems) -> list[ItemCopy]:
    """The texts of the items that are asked for, in that order and with arguments first."""
    reader, room, found = BlockReader(db), request.chars_in_all, []
    query = (
        "SELECT is_arguments, items.title, ref, text, chars, lines FROM items"
        " JOIN sources USING (ref) WHERE number = ? AND conversation = (SELECT conversations.id"
        " FROM conversations JOIN projects ON projects.id = project WHERE path = ? AND name = ?)"
        " ORDER BY is_arguments DESC"
    )
    for number in request.numbers:
        rows = list(db.execute(query, (number, request.project, request.conversation)))
        for is_arguments, title, ref, text, chars, lines in rows:
            start = text and reader.between(text, 0, max(0, min(room, request.chars_each)))
            place = ItemText(number, bool(is_arguments), title, ref)
            found.append(ItemCopy(place, start, lines, len(start or "") == chars))
            room -= len(start or "")
    return found


def erase(db: Connection, project: int, name: str) -> None:
    """Erase a conversation's journal, its ledger and its list of items. Their texts are sources."""
    db.execute("DELETE FROM journal WHERE project = ? AND conversation = ?", (project, name))
    conversation = _number(db, project, name)
    for table in "items", "requests", "events":
        db.execute(f"DELETE FROM {table} WHERE conversation = ?", (conversation,))
    db.execute(
        "UPDATE conversations SET host = '', model = '', used = NULL, was_erased = 1 WHERE id = ?",
        (conversation,),
    )


def _number(db: Connection, project: int, name: str) -> int:
    """A conversation's number, which it is given if it has none."""
    known = "SELECT id FROM conversations WHERE project = ? AND name = ?"
    new = "INSERT INTO conversations (project, name) VALUES (?, ?) RETURNING id"
    return int(db.execute(known, (project, name)).get or db.execute(new, (project, name)).get)


def _add_items(db: Connection, conversation: int, items: StoredItems) -> None:
    for upload in items.uploads:
        with suppress(NotFound), db:  # what the user has forgotten stays erased
            uploads.store(db, *upload)
    erased = "SELECT 1 FROM sources WHERE ref = ? AND text IS NULL"
    untitled = {text.number for text in items.texts if db.execute(erased, (text.ref,)).get}
    db.executemany(
        "INSERT INTO items VALUES (?, ?, ?, ?, ?, 0)"
        " ON CONFLICT DO UPDATE SET title = excluded.title WHERE ref = excluded.ref",
        [
            (
                conversation,
                t.number,
                t.is_arguments,
                f"#{t.number}" if t.number in untitled else t.title,
                t.ref,
            )
            for t in items.texts
        ],
    )
    db.executemany(
        "UPDATE items SET has_left = 1 WHERE conversation = ? AND number = ?",
        [(conversation, number) for number in items.left],
    )


def _records_after(
    db: Connection, request: JournalLoad | JournalAppend
) -> list[tuple[int, str, int]]:
    """The id, key and size of each of a conversation's records that follow the key `after`."""
    own = "project = (SELECT id FROM projects WHERE path = ?) AND conversation = ?"
    names = request.project, request.conversation
    known = db.execute(
        f"SELECT id FROM journal WHERE {own} AND key = ?", (*names, request.after)
    ).get
    # It is quicker to visit all later rows than all of this conversation's, unless they are many.
    is_recent = known and db.execute("SELECT max(id) FROM journal").get - known < _RECENT_RECORDS
    table = "journal NOT INDEXED" if is_recent else "journal"
    query = f"SELECT id, key, length(data) FROM {table} WHERE {own} AND id > ? ORDER BY id"
    return list(db.execute(query, (*names, known or 0)))

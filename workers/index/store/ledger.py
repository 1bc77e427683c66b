"""Records each request of a conversation, with its bill, and with the bill without ctxkeep."""

from typing import NamedTuple

from apsw import Connection

from ctxkeep.common.wire.ledger import Account, Event, SentRequest


class _Row(NamedTuple):
    """What is kept of a request."""

    time: float = 0
    size: int = 0
    untouched: int = 0
    correction: int = 0
    compactions: int = 0
    is_folded: bool = False
    is_compacted: bool = False
    bill: float = 0
    untouched_bill: float = 0


def record(db: Connection, project: int, conversation: int, account: Account) -> None:
    """Add the requests that are not on record yet. Runs inside the writer's transaction."""
    own = "FROM requests WHERE conversation = ? AND thread = ?"
    for sent in account.requests:
        place = conversation, sent.thread, sent.length
        if db.execute(f"SELECT 1 {own} AND length = ? AND key = ?", (*place, sent.key)).get:
            continue
        query = f"SELECT {', '.join(_Row._fields)} {own} AND length < ?"
        last = db.execute(f"{query} ORDER BY length DESC, id DESC LIMIT 1", place).get
        id = db.execute("SELECT coalesce(max(id), 0) + 1 FROM requests").get
        added = {event.key: _add(db, project, conversation, id, event) for event in sent.events}
        new = [event for event in sent.events if added[event.key] is not None]
        by_digests = sum(added[event.key] or 0 for event in new if event.size is None)
        row = _priced(sent, _Row(*last) if last else None, new, by_digests, account)
        values = id, *place, sent.key, *row
        db.execute(f"INSERT INTO requests VALUES ({', '.join('?' * len(values))})", values)
        db.execute(
            "UPDATE conversations SET host = ?, model = ?, used = ? WHERE id = ?",
            (account.host, account.model, sent.time, conversation),
        )


def _add(db: Connection, project: int, conversation: int, request: int, event: Event) -> int | None:
    """Add an event, and return its size. None if it is known, or is of no digest of ours."""
    size: int | None = event.size
    if size is None:
        size = db.execute(
            "SELECT min(chars, coalesce(unaided, chars)) - shown FROM sources"
            " WHERE ref = ? AND project = ?",
            (event.ref, project),
        ).get
    row = conversation, event.key, request, event.kind, event.number, event.tool, size, event.ref
    db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)  # also for NULL
    return size if db.changes() else None


def _priced(
    sent: SentRequest, last: _Row | None, new: list[Event], by_digests: int, account: Account
) -> _Row:
    """The row for a request that follows `last`.

    `by_digests` is what its new digests saved before the history had them. At a compaction, the
    host would have emptied its window without us too, so all that was saved stops counting.
    """
    is_compacted = last is not None and sent.compactions > last.compactions
    last = last or _Row(time=-account.cache_lifetime - 1)
    correction = sent.size - sent.untouched if is_compacted else last.correction + by_digests
    untouched = max(0, sent.untouched + correction)
    is_cached = sent.time - last.time <= account.cache_lifetime
    folds = [event.cached for event in new if event.kind == "folded"]

    def bill(size: int, unchanged: int) -> float:
        hits = min(size, unchanged) * (is_cached and not is_compacted)
        return account.hit_price * hits + account.write_price * (size - hits)

    if sent.is_extra and not is_compacted:
        untouched, untouched_bill = last.untouched, 0.0
    else:
        untouched_bill = bill(untouched, last.untouched)
    return _Row(
        sent.time,
        sent.size,
        untouched,
        correction,
        sent.compactions,
        bool(folds),
        is_compacted,
        bill(sent.size, min([last.size, *folds])),
        untouched_bill,
    )

"""Reads the ledger: which conversations there are, and what happened in each."""

import json

from apsw import Connection

from ctxkeep.common.errors import BadInput, NotFound
from ctxkeep.common.text.size import BYTES_PER_TOKEN
from ctxkeep.common.wire.conversation import GetFigures, GetSession, ListSessions
from ctxkeep.common.wire.index import conversation_name
from ctxkeep.common.wire.ledger import EventRow, Figures, RequestSize, Session, SessionDetails
from ctxkeep.workers.index.store.lookups import IN_PROJECT, IN_STORE

ID_LENGTH = 10  # of the start of a conversation's name, by which people know it
_MOST_REQUESTS, _MOST_EVENTS = 20_000, 5000  # in a reply
_SESSIONS = (
    "SELECT conversations.id, name, host, model, path, used FROM conversations"
    f" JOIN projects ON projects.id = project WHERE used IS NOT NULL AND {IN_PROJECT}"
)


def newest(db: Connection, request: ListSessions) -> list[Session]:
    query = f"{_SESSIONS} ORDER BY used DESC LIMIT :limit"
    rows = list(db.execute(query, {"project": request.project, "limit": request.limit}))
    return [_session(db, *row) for row in rows]


def details(db: Connection, request: GetSession) -> SessionDetails:
    """One conversation. Raises unless exactly one has such a name."""
    named = "EXISTS (SELECT 1 FROM json_each(:names) WHERE substr(name, 1, length(value)) = value)"
    owners = db.execute(f"SELECT DISTINCT path FROM ({_SESSIONS})", {"project": request.project})
    names = [request.id, *(conversation_name(owner, request.id) for (owner,) in owners)]
    given = {"project": request.project, "names": json.dumps(names)}
    if not (found := list(db.execute(f"{_SESSIONS} AND {named} LIMIT 2", given))):
        raise NotFound("there is no such conversation here; `ctxkeep sessions` lists them")
    if found[1:]:
        raise BadInput("several conversations match; give more of the id that is listed")
    conversation = found[0][0]
    query = "SELECT id, time, size, untouched, is_folded, is_compacted FROM requests"
    rows = list(db.execute(f"{query} WHERE conversation = ? ORDER BY id", (conversation,)))
    places = {row[0]: place for place, row in enumerate(rows, 1)}
    sizes = [
        RequestSize(time, _tokens(size), _tokens(untouched), bool(folded), bool(compacted))
        for _, time, size, untouched, folded, compacted in rows[-_MOST_REQUESTS:]
    ]
    events = db.execute(
        "SELECT request, kind, number, sum(size), ref, tool, coalesce("
        " (SELECT nullif(title, '') FROM sources WHERE sources.ref = events.ref),"
        " (SELECT title FROM items WHERE items.conversation = ?1 AND NOT is_arguments"
        "  AND (items.number = events.number OR NOT events.number AND items.ref = events.ref)), '')"
        " FROM events WHERE conversation = ?1"
        " GROUP BY request, kind, iif(kind = 'folded', number, key)"  # an item's parts are one row
        " ORDER BY request DESC, number DESC LIMIT ?2",
        (conversation, _MOST_EVENTS),
    )
    shown = [
        EventRow(places[id], kind, number, _tokens(size), ref, _title(title, number) or tool)
        for id, kind, number, size, ref, tool, title in events
    ]
    return SessionDetails(_session(db, *found[0]), sizes, shown[::-1])


def figures(db: Connection, request: GetFigures) -> Figures:
    used = f"SELECT id FROM conversations WHERE used >= :since AND {IN_STORE}"
    return _figures(db, f"IN ({used})", {"project": request.project, "since": request.since})


def _session(
    db: Connection, id: int, name: str, host: str, model: str, project: str, used: float
) -> Session:
    sums = _figures(db, "= :id", {"id": id, "since": float("-inf")})
    return Session(name[:ID_LENGTH], host, model, project, used, sums)


def _figures(db: Connection, these: str, given: dict[str, str | float | None]) -> Figures:
    """The sums for the conversations whose id meets a condition."""
    requests, compactions, bill, untouched = db.execute(
        "SELECT count(*), total(is_compacted), total(bill), total(untouched_bill) FROM requests"
        f" WHERE conversation {these} AND time >= :since",
        given,
    ).get
    by_kind = db.execute(
        "SELECT kind, total(events.size) FROM events JOIN requests ON requests.id = request"
        f" WHERE events.conversation {these} AND time >= :since GROUP BY kind",
        given,
    )
    saved = round(100 * (1 - bill / untouched), 1) if untouched else 0
    sizes = {kind: _tokens(size) for kind, size in by_kind}
    return Figures(requests, int(compactions), _tokens(bill), _tokens(untouched), saved, **sizes)


def _title(title: str, number: int) -> str:
    return title.removeprefix(f"#{number}").strip() if number else title


def _tokens(size: float) -> int:
    return round(size / BYTES_PER_TOKEN)

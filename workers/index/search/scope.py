"""Which sources a search looks in, as conditions in SQL."""

from typing import NamedTuple

from apsw import Connection


class Scope(NamedTuple):
    """The conditions are on rows of `texts` and of `sources`."""

    project: int | None  # None for all
    texts: str
    sources: str
    earlier: bool = False
    chunks: tuple[int, int] | None = None  # the lowest and the highest id, if that is known

    def exists(self, db: Connection) -> bool:
        return bool(db.execute(f"SELECT 1 FROM texts WHERE {self.texts} LIMIT 1").get)


def current(project: int | None) -> Scope:
    """Documents, and the latest run of each command."""
    return Scope(project, f"texts.state = 'current' {_in(project)}", "sources.state = 'live'")


def documents(project: int | None) -> Scope:
    scope = current(project)
    return scope._replace(texts=f"{scope.texts} AND texts.kind != 'output'")


def earlier_runs(project: int | None) -> Scope:
    texts = f"texts.state = 'earlier' {_in(project)}"
    return Scope(project, texts, "sources.state = 'superseded'", earlier=True)


def one_ref(db: Connection, ref: str) -> Scope:
    """The source with this ref, which must exist."""
    query = "SELECT id, project, text, state FROM sources WHERE ref = ?"
    source, project, text, state = db.execute(query, (ref,)).get
    chunks = db.execute("SELECT min(id), max(id) FROM chunks WHERE text = ?", (text,)).get
    conditions = f"texts.id = {text}", f"sources.id = {source}"
    return Scope(project, *conditions, state == "superseded", chunks if chunks[0] else None)


def _in(project: int | None) -> str:
    return "" if project is None else f"AND texts.project = {project}"

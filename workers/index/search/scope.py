"""Which sources a search looks in, as conditions in SQL."""

from typing import NamedTuple

from apsw import Connection

from ctxkeep.workers.index.store import lookups, word_index


class Scope(NamedTuple):
    """The conditions are on rows of `texts` and of `sources`."""

    project: int | None  # None for all, but no namespace
    texts: str
    sources: str
    earlier: bool = False
    rows: tuple[int, int] = 0, word_index.PROJECT_ROWS  # of the project's, in the word index
    title: str = "sources.title"

    def exists(self, db: Connection) -> bool:
        return bool(db.execute(f"SELECT 1 FROM texts WHERE {self.texts} LIMIT 1").get)


def current(project: int | None) -> Scope:
    """Documents, and the latest run of each command."""
    return Scope(project, f"texts.state = 'current' {_in(project)}", "sources.state = 'live'")


def documents(project: int | None) -> Scope:
    scope = current(project)
    rows = word_index.DOCUMENT, word_index.ALIAS - 1
    return scope._replace(texts=f"{scope.texts} AND texts.kind != 'output'", rows=rows)


def earlier_runs(project: int | None) -> Scope:
    texts = f"texts.state = 'earlier' {_in(project)}"
    return Scope(project, texts, "sources.state = 'superseded'", earlier=True)


def unlisted(project: int | None) -> Scope:
    """The texts that only conversations have, whether or not they have left the requests."""
    return Scope(project, f"texts.state = 'unlisted' {_in(project)}", "sources.state = 'unlisted'")


def of_conversations(db: Connection, project: int | None, name: str | None) -> Scope | None:
    """What has left the requests of one conversation, or else all that any has stored."""
    these = (
        f"SELECT id FROM conversations WHERE {'?1 IS NULL' if project is None else 'project = ?1'}"
    )
    if name is None:
        is_wanted = "1"
        found = db.execute(these, (project,)).fetchone()
    else:  # a name is a hash of the project too
        found = db.execute(f"{these} AND name = ?2", (project, name)).fetchone()
        is_wanted = f"has_left AND +conversation = {found and found[0]}"
    if not found:
        return None
    of_source = f"FROM items WHERE items.ref = sources.ref AND {is_wanted}"
    sources = f"EXISTS (SELECT 1 {of_source})"
    texts = "texts.state IN ('current', 'earlier', 'unlisted')"
    texts += f" AND EXISTS (SELECT 1 FROM sources WHERE sources.text = texts.id AND {sources})"
    title = f"(SELECT items.title {of_source} ORDER BY number DESC LIMIT 1)"
    return Scope(project, f"{texts} {_in(project)}", sources, title=title)


def one_ref(db: Connection, ref: str) -> Scope:
    """The source with this ref, which must exist."""
    query = "SELECT id, project, text, state, kind FROM sources WHERE ref = ?"
    source, project, text, state, kind = db.execute(query, (ref,)).get
    first, last = db.execute("SELECT min(id), max(id) FROM chunks WHERE text = ?", (text,)).get
    rows = first or 0, (last or 0) | word_index.DOCUMENT * (kind != "output")
    return Scope(
        project, f"texts.id = {text}", f"sources.id = {source}", state == "superseded", rows
    )


def _in(project: int | None) -> str:
    if project is None:
        return f"AND texts.project NOT IN ({lookups.NAMESPACES})"
    return f"AND texts.project = {project}"

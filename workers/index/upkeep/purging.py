"""Removes doomed texts, a step at a time: first from the indexes, then from the tables."""

from apsw import Connection

from ctxkeep.workers.index.upkeep import chores, indexing

_ERASED_BLOCKS = 4  # in one transaction: each of their words can change a page of the index
_DELETED_BLOCKS = 256
_DOOMED = "SELECT id FROM texts WHERE state = 'doomed'"


def step(db: Connection) -> bool:
    """Do one transaction's worth. Returns whether there was anything to do."""
    if not (texts := [text for (text,) in db.execute(f"{_DOOMED} LIMIT {indexing.STEP}")]):
        return False
    if chores.is_due(db, "merge"):  # first, or each small text would make it begin again
        return chores.merge_step(db)
    chosen = ",".join(map(str, texts))
    query = f"{indexing.INDEXED_BLOCKS} WHERE texts.id IN ({chosen}) LIMIT {indexing.STEP}"
    if indexed := [indexing.IndexedBlock(*row) for row in db.execute(query)]:
        in_bulk = chores.is_bulk(db, (text for (text,) in db.execute(_DOOMED)))
        indexing.remove(db, indexed if in_bulk else indexed[:_ERASED_BLOCKS], in_bulk=in_bulk)
        return True
    db.execute(f"DELETE FROM chunks WHERE text IN ({chosen})")
    some = f"SELECT id FROM blocks WHERE text IN ({chosen}) LIMIT {_DELETED_BLOCKS}"
    db.execute(f"DELETE FROM blocks WHERE id IN ({some})")
    if db.changes() < _DELETED_BLOCKS:
        db.execute(f"DELETE FROM texts WHERE id IN ({chosen})")
    db.execute("INSERT OR IGNORE INTO chores VALUES ('compact')")
    return True

"""One empty file for each stored run that is its command's latest, named by its key.

A short command must replace its earlier run, but seldom has one. The exec worker looks here, and
asks the store only if the marker is there or the folder is not. So a marker is made before its run
is committed and removed only after the run has left; one too many does no harm. Call these with
the writing connection, which keeps them in order.
"""

import os
from contextlib import suppress

from apsw import Connection

from ctxkeep.common.transport.folder import ClusterFolder

_KEYS = "SELECT key FROM sources WHERE key IS NOT NULL AND kind = 'output'"


def add(folder: ClusterFolder, key: bytes) -> None:
    with suppress(FileNotFoundError):  # `rebuild` is still to come
        (folder.runs / key.hex()).touch()


def remove_if_unused(db: Connection, folder: ClusterFolder, project: str, key: bytes) -> None:
    query = f"{_KEYS} AND project = (SELECT id FROM projects WHERE path = ?) AND key = ?"
    if not db.execute(query, (project, key)).fetchall():
        (folder.runs / key.hex()).unlink(missing_ok=True)


def rebuild(db: Connection, folder: ClusterFolder) -> None:
    """Make the markers match the store."""
    place = folder.runs if folder.runs.exists() else folder.runs.with_suffix(".new")
    place.mkdir(exist_ok=True)
    wanted, present = {key.hex() for (key,) in db.execute(_KEYS)}, set(os.listdir(place))
    for name in wanted - present:
        (place / name).touch()
    for name in present - wanted:
        (place / name).unlink()
    if place != folder.runs:
        place.rename(folder.runs)

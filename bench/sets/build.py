"""Writes a task's records as JSON lines, and says which of the selected ones it lacks."""

import json
import lzma
import sys
from pathlib import Path

from sets import locomo, logchunks, sessions, xquad

BUILDERS = {"digest": logchunks, "search": xquad, "replay": sessions, "recall": locomo}


def build(task: str, source: Path, out: Path) -> None:
    """Write what the source has of the selection. Exit with an error unless that is all of it."""
    builder = BUILDERS[task]
    try:
        records = list(builder.records(source))
        if not records:
            sys.exit(f"{source} has none of the records. docs/measurements.md says what to clone.")
        with (lzma.open if out.suffix == ".xz" else open)(out, "wb") as file:
            file.writelines(f"{json.dumps(record)}\n".encode() for record in records)
    except OSError as error:
        sys.exit(str(error))
    except (LookupError, TypeError, ValueError) as error:
        sys.exit(f"{source} is not laid out as the published set is: {error!r}")
    print(f"Wrote {len(records)} of {len(builder.IDS)} records to {out}")
    found = {record["id"] for record in records}
    if missing := [id for id in builder.IDS if id not in found]:
        sys.exit(f"Not found, so the figures will differ: {', '.join(missing)}")

"""Gives a host's file back byte for byte, where taking our part out of it would not."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ctxkeep.plugin.files import read_whole, write_whole


class Originals:
    """The texts that files had before an install, in a private file at `path`."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def keep(self, file: Path, edited: str, undo: Callable[[str], str]) -> None:
        """Call this before `edited` is written. `undo` takes our part out of a text."""
        original = read_whole(file) if file.exists() else None
        had_our_part = original is not None and undo(original) != original
        if not had_our_part and (undone := undo(edited)) != original:
            kept = self._read() | {file.name: {"undone": undone, "original": original}}
            write_whole(self._path, json.dumps(kept))

    def restore(self, undone: dict[Path, str]) -> None:
        """Write these texts, which lack our part; or the originals, where nothing else changed."""
        kept = self._read()
        for file, text in undone.items():
            record = kept.get(file.name, {})
            wanted = record["original"] if record.get("undone") == text else text
            if wanted is None:
                file.unlink(missing_ok=True)
            elif wanted != read_whole(file):
                write_whole(file, wanted)
        self._path.unlink(missing_ok=True)

    def _read(self) -> dict[str, dict[str, str | None]]:
        with suppress(ValueError):  # a damaged record costs only the layout
            return dict(json.loads(read_whole(self._path) or "{}"))
        return {}

"""The design to beat: one in-process FTS5 trigram table of 1,200-character chunks."""

import sqlite3
import subprocess
from pathlib import Path


class Plain:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._db = sqlite3.connect(path)
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "CREATE VIRTUAL TABLE chunks USING fts5(title, body, tokenize='trigram')"
        )

    def exec(self, command: str, cwd: Path) -> str:
        output = subprocess.run(["bash", "-c", command], cwd=cwd, capture_output=True).stdout
        text = output.decode(errors="replace")
        with self._db:
            rows = ((command, text[i : i + 1200]) for i in range(0, len(text), 1200))
            self._db.executemany("INSERT INTO chunks VALUES (?, ?)", rows)
        return text[:2000] + text[-2000:]

    def search(self, query: str) -> list[tuple[str, str]]:
        return self._db.execute(
            "SELECT title, snippet(chunks, 1, '', '', '', 64) FROM chunks WHERE chunks MATCH ?"
            " ORDER BY bm25(chunks, 5, 1) LIMIT 3",
            (" AND ".join(f'"{word}"' for word in query.split()),),
        ).fetchall()

    def size(self) -> int:
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return self._path.stat().st_size

"""The store's format. RECORDS is what users stored; INDEX can be rebuilt from it."""

APPLICATION_ID = int.from_bytes(b"ctxk")
FORMAT = 1

RECORDS = """
CREATE TABLE projects (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE);

-- state: uploading, then live; then superseded (readable, not searched), replaced or erased.
-- The row of a replaced or erased source stays, without any text, so that its ref can say so.
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    ref TEXT NOT NULL UNIQUE,
    project INTEGER NOT NULL,
    kind TEXT NOT NULL,
    state TEXT NOT NULL,
    created REAL NOT NULL,
    title TEXT NOT NULL DEFAULT '',
    origin TEXT NOT NULL DEFAULT '',
    key BLOB,
    chars INTEGER NOT NULL DEFAULT 0,
    lines INTEGER NOT NULL DEFAULT 0,
    shown INTEGER
);
CREATE INDEX sources_by_project ON sources (project);
CREATE UNIQUE INDEX sources_by_key ON sources (project, key) WHERE key IS NOT NULL;

-- Offsets count characters. data is UTF-8 in a zstd frame.
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL,
    start INTEGER NOT NULL,
    line INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (source, start)
);
CREATE INDEX blocks_by_line ON blocks (source, line);

-- The units of search; they tile their source. Chunks that differ only in numbers share a shape.
CREATE TABLE chunks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source INTEGER NOT NULL,
    start INTEGER NOT NULL,
    chars INTEGER NOT NULL,
    line INTEGER NOT NULL,
    heading TEXT NOT NULL,
    shape INTEGER,
    UNIQUE (source, start)
);

-- Sources whose text goes as soon as it is out of the index.
CREATE TABLE doomed (source INTEGER PRIMARY KEY);

CREATE TABLE journal (
    id INTEGER PRIMARY KEY,
    project INTEGER NOT NULL,
    conversation TEXT NOT NULL,
    key TEXT NOT NULL,
    created REAL NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (project, conversation, key)
);

-- Characters that search and read brought back into a context.
CREATE TABLE recalled (
    source INTEGER NOT NULL,
    day TEXT NOT NULL,
    chars INTEGER NOT NULL,
    PRIMARY KEY (source, day)
) WITHOUT ROWID;
"""

INDEX = {
    # Blocks waiting to enter the index or, with `remove`, to leave it.
    "backlog": [
        "CREATE TABLE backlog (block INTEGER PRIMARY KEY, project INTEGER NOT NULL,"
        " remove INTEGER NOT NULL)",
        "CREATE INDEX backlog_by_project ON backlog (project)",
    ],
    "indexed": [
        "CREATE TABLE indexed (block INTEGER PRIMARY KEY, lane INTEGER NOT NULL)",
        "CREATE INDEX indexed_by_lane ON indexed (lane)",
    ],
    # See `sieve`.
    "lanes": ["CREATE TABLE lanes (id INTEGER PRIMARY KEY, chars INTEGER NOT NULL, bits BLOB)"],
    "sieve": ["CREATE TABLE sieve (id INTEGER PRIMARY KEY, bits BLOB NOT NULL)"],
    # rowid is word_row(project, chunk), so that one project is one range.
    "words": [
        "CREATE VIRTUAL TABLE words USING fts5(title, body, content='',"
        " tokenize='porter unicode61 remove_diacritics 2')",
        "INSERT INTO words (words, rank) VALUES ('hashsize', 8388608)",
        "INSERT INTO words (words, rank) VALUES ('automerge', 8)",
    ],
}

CHUNK_MASK = (1 << 40) - 1


def word_row(project: int, chunk: int) -> int:
    return project << 40 | chunk

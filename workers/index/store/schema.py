"""The store's format. RECORDS is what users stored; INDEX can be rebuilt from it."""

APPLICATION_ID = int.from_bytes(b"ctxk")
AUTOMERGE = 8  # segments of the word index that SQLite merges unasked. Each store keeps this value

RECORDS = {
    "projects": "CREATE TABLE projects (id INTEGER PRIMARY KEY, path TEXT NOT NULL UNIQUE);",
    "sources": """
        -- One row for each ref. state: live, then superseded (an earlier run), replaced, pruned or
        -- erased. These three keep only their numbers, so that the ref can say what happened.
        -- An unlisted one is a conversation's: it has no title, and only `items` leads to it.
        CREATE TABLE sources (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            ref TEXT NOT NULL UNIQUE,
            project INTEGER NOT NULL,
            kind TEXT NOT NULL,
            state TEXT NOT NULL,
            created REAL NOT NULL,
            title TEXT NOT NULL DEFAULT '',
            origin TEXT NOT NULL DEFAULT '',
            key BLOB,  -- a later source with the same key takes this one's place
            chars INTEGER NOT NULL DEFAULT 0,
            lines INTEGER NOT NULL DEFAULT 0,
            shown INTEGER,  -- the characters that the model got in its place
            text INTEGER,
            digest TEXT,  -- those very characters
            digest_kind TEXT,
            unaided INTEGER,  -- the most that the host would have shown; NULL for all
            summary BLOB  -- hashes of a run's findings, for the next run; or its file's stamp
        );
        CREATE INDEX sources_by_project ON sources (project);
        CREATE UNIQUE INDEX sources_by_key ON sources (project, key) WHERE key IS NOT NULL;
        CREATE INDEX sources_by_text ON sources (text, state) WHERE text IS NOT NULL;
    """,
    "texts": """
        -- The content that one or more sources of a project share. state: uploading; current while
        -- a live source has it; earlier while only superseded ones do; unlisted while only such
        -- do; then doomed, until purged.
        CREATE TABLE texts (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            project INTEGER NOT NULL,
            kind TEXT NOT NULL,
            state TEXT NOT NULL,
            title TEXT NOT NULL DEFAULT '',  -- of one of its sources, and indexed with each chunk
            hash BLOB,  -- NULL for a text that is not to be shared, such as one that grows
            upload BLOB,  -- these three, while it is uploading
            pid INTEGER,
            expires REAL
        );
        CREATE INDEX texts_by_state ON texts (state, project);
        CREATE INDEX documents ON texts (state, project) WHERE kind != 'output';
        CREATE INDEX texts_by_hash ON texts (hash) WHERE hash IS NOT NULL;
        CREATE UNIQUE INDEX texts_by_upload ON texts (upload) WHERE upload IS NOT NULL;
    """,
    "blocks": """
        -- Offsets count characters. data is UTF-8 in a zstd frame.
        CREATE TABLE blocks (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            text INTEGER NOT NULL,
            start INTEGER NOT NULL,
            line INTEGER NOT NULL,
            data BLOB NOT NULL,
            UNIQUE (text, start)
        );
        CREATE INDEX blocks_by_line ON blocks (text, line);
    """,
    "chunks": """
        -- The units of search; they tile their text. Those alike but for numbers share a shape.
        CREATE TABLE chunks (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            text INTEGER NOT NULL,
            start INTEGER NOT NULL,
            chars INTEGER NOT NULL,
            line INTEGER NOT NULL,
            heading TEXT NOT NULL,
            shape INTEGER,
            UNIQUE (text, start)
        );
    """,
    "journal": """
        CREATE TABLE journal (
            id INTEGER PRIMARY KEY,
            project INTEGER NOT NULL,
            conversation TEXT NOT NULL,
            key TEXT NOT NULL,
            created REAL NOT NULL,
            data BLOB NOT NULL,
            UNIQUE (project, conversation, key)
        );
    """,
    "conversations": """
        -- The name is the journal's. An erased one keeps only that and `highest`.
        CREATE TABLE conversations (
            id INTEGER PRIMARY KEY,
            project INTEGER NOT NULL,
            name TEXT NOT NULL,
            host TEXT NOT NULL DEFAULT '',
            model TEXT NOT NULL DEFAULT '',
            used REAL,  -- the time of its last request
            highest INTEGER NOT NULL DEFAULT 0,  -- of the numbers that its items were ever given
            was_erased INTEGER NOT NULL DEFAULT 0,
            UNIQUE (project, name)
        );
    """,
    "requests": """
        -- See common/wire/ledger.py and store/ledger.py. Sizes and bills are in bytes.
        CREATE TABLE requests (
            id INTEGER PRIMARY KEY,
            conversation INTEGER NOT NULL,
            thread INTEGER NOT NULL,
            length INTEGER NOT NULL,
            key INTEGER NOT NULL,
            time REAL NOT NULL,
            size INTEGER NOT NULL,
            untouched INTEGER NOT NULL,
            correction INTEGER NOT NULL,  -- what was added to the client's figure for that
            compactions INTEGER NOT NULL,
            is_folded INTEGER NOT NULL,
            is_compacted INTEGER NOT NULL,
            bill REAL NOT NULL,
            untouched_bill REAL NOT NULL
        );
        CREATE INDEX requests_by_length ON requests (conversation, thread, length);
    """,
    "events": """
        CREATE TABLE events (
            conversation INTEGER NOT NULL,
            key INTEGER NOT NULL,
            request INTEGER NOT NULL,
            kind TEXT NOT NULL,
            number INTEGER NOT NULL,
            tool TEXT NOT NULL,
            size INTEGER NOT NULL,
            ref TEXT NOT NULL,
            PRIMARY KEY (conversation, key)
        ) WITHOUT ROWID;
    """,
    "items": """
        -- The source of each text of a conversation's items. Search finds those that have left.
        CREATE TABLE items (
            conversation INTEGER NOT NULL,
            number INTEGER NOT NULL,
            is_arguments INTEGER NOT NULL,
            title TEXT NOT NULL,
            ref TEXT NOT NULL,
            has_left INTEGER NOT NULL DEFAULT 0,
            PRIMARY KEY (conversation, number, is_arguments)
        ) WITHOUT ROWID;
        CREATE INDEX items_by_ref ON items (ref, has_left);
    """,
    "follow_ups": """
        -- What was done about a source later (read, search or rerun), and the characters that this
        -- brought back. The time is cut to a quarter of an hour, which fits every time zone's days.
        CREATE TABLE follow_ups (
            source INTEGER NOT NULL,
            action TEXT NOT NULL,
            time INTEGER NOT NULL,
            chars INTEGER NOT NULL,
            PRIMARY KEY (source, action, time)
        ) WITHOUT ROWID;
    """,
    "chores": """
        -- Work that erasing still needs: see upkeep/chores.py.
        CREATE TABLE chores (name TEXT PRIMARY KEY) WITHOUT ROWID;
    """,
}

INDEX = {
    "backlog": """
        -- Blocks to index, or to index again. No search waits for those marked `later`.
        CREATE TABLE backlog (
            block INTEGER PRIMARY KEY, project INTEGER NOT NULL, later INTEGER NOT NULL
        );
        CREATE INDEX backlog_by_project ON backlog (later, project);
    """,
    "indexed": """
        -- How each block was indexed, since its words leave the index only by being given again.
        CREATE TABLE indexed (
            block INTEGER PRIMARY KEY,
            lane INTEGER NOT NULL,
            title TEXT NOT NULL DEFAULT '',
            format INTEGER NOT NULL DEFAULT 1
        );
        CREATE INDEX indexed_by_lane ON indexed (lane);
    """,
    "aliases": """
        -- Sources that share a text with another title. Each has a row of its own in `words`.
        CREATE TABLE aliases (source INTEGER PRIMARY KEY);
    """,
    # See search/sieve.py.
    "lanes": "CREATE TABLE lanes (id INTEGER PRIMARY KEY, chars INTEGER NOT NULL, bits BLOB);",
    "sieve": "CREATE TABLE sieve (id INTEGER PRIMARY KEY, bits BLOB NOT NULL);",
    # See store/word_index.py.
    "words": f"""
        CREATE VIRTUAL TABLE words USING fts5(
            title, body, content='', tokenize='porter unicode61 remove_diacritics 2'
        );
        INSERT INTO words (words, rank) VALUES ('hashsize', 8388608);
        INSERT INTO words (words, rank) VALUES ('automerge', {AUTOMERGE});
    """,
}

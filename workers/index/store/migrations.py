"""Brings a store of an earlier format up to date.

A migration is one transaction, so a kill leaves the store wholly in one format or the next. It must
be quick however much text there is: what takes long goes into the backlog or the chores, and is
done between requests. A migration may use a definition from `schema` only until that one changes.
"""

from apsw import Connection

from ctxkeep.workers.index.store import schema

_TO_FORMAT_2 = f"""
    {schema.RECORDS["texts"]} {schema.RECORDS["follow_ups"]} {schema.RECORDS["chores"]}
    {schema.INDEX["aliases"]}

    -- Each source becomes a text with the same id, so that no block has to move.
    INSERT INTO texts (id, project, kind, state, title)
        SELECT id, project, kind,
            CASE state WHEN 'live' THEN 'current' WHEN 'superseded' THEN 'earlier'
                ELSE 'doomed' END,
            title
        FROM sources WHERE state IN ('live', 'superseded', 'uploading') OR id IN doomed;
    DROP TABLE doomed;
    ALTER TABLE blocks RENAME COLUMN source TO text;
    ALTER TABLE chunks RENAME COLUMN source TO text;

    ALTER TABLE sources ADD COLUMN text INTEGER;
    ALTER TABLE sources ADD COLUMN digest TEXT;
    ALTER TABLE sources ADD COLUMN digest_kind TEXT;
    ALTER TABLE sources ADD COLUMN unaided INTEGER;
    ALTER TABLE sources ADD COLUMN summary BLOB;
    DELETE FROM sources WHERE state = 'uploading';
    UPDATE sources SET text = id WHERE state IN ('live', 'superseded');
    UPDATE sources SET unaided = 30000 WHERE shown IS NOT NULL AND origin != '';
    UPDATE sources SET title = '', origin = '' WHERE text IS NULL;
    CREATE INDEX sources_by_text ON sources (text, state) WHERE text IS NOT NULL;

    INSERT INTO follow_ups
        SELECT source, 'read', unixepoch(day || ' 12:00', 'utc'), chars FROM recalled;
    DROP TABLE recalled;

    ALTER TABLE indexed ADD COLUMN title TEXT NOT NULL DEFAULT '';
    ALTER TABLE indexed ADD COLUMN format INTEGER NOT NULL DEFAULT 1;
    UPDATE indexed SET title = texts.title
        FROM blocks JOIN texts ON texts.id = blocks.text WHERE blocks.id = indexed.block;

    -- Earlier runs enter the index, and documents and text that is not normalised enter it anew.
    DROP TABLE backlog;
    {schema.INDEX["backlog"]}
    INSERT INTO backlog
        SELECT blocks.id, project, state = 'earlier' OR blocks.id IN (SELECT block FROM indexed)
        FROM texts JOIN blocks ON blocks.text = texts.id WHERE state != 'doomed';

    -- Format 1 left the words of replaced documents in the index.
    INSERT INTO chores VALUES ('begin merge');
"""

_TO_FORMAT_3 = f"""
    {schema.RECORDS["conversations"]} {schema.RECORDS["items"]}
    {schema.RECORDS["requests"]} {schema.RECORDS["events"]}

    -- Format 2 could leave erased words in the index.
    INSERT OR IGNORE INTO chores VALUES ('begin merge');
"""

MIGRATIONS = [_TO_FORMAT_2, _TO_FORMAT_3]  # the first is for format 1
FORMAT = len(MIGRATIONS) + 1


def migrate(db: Connection) -> None:
    """Apply each migration that the store lacks."""
    while (found := db.pragma("user_version")) < FORMAT:
        with db:
            db.execute(MIGRATIONS[found - 1])
            db.pragma("user_version", found + 1)

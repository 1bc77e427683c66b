"""Works on the segments of the word index, where FTS5's own commands leave erased words behind.

The formats are those of "FTS5 Data Structures" in SQLite's manual.
"""

from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from apsw import Connection

_STRUCTURE = 10  # the row of words_data that lists the segments, level by level
_SEGMENT_SHIFT = 37  # a row of words_data has a segment's number above that of a leaf page
_TOP_LEVEL = 8  # so high that the merges of ordinary writes stay below it


class _Segment(NamedTuple):
    """A merge moves the first page on as it copies, and sets both to 0 once it has copied all."""

    id: int
    first_page: int
    last_page: int


class _Level(NamedTuple):
    merging: int  # how many of its segments an unfinished merge reads
    segments: list[_Segment]  # the oldest first


class _Structure(NamedTuple):
    """The list of all segments, the newest level first."""

    cookie: bytes
    pages_written: int
    levels: list[_Level]


def gather(db: Connection) -> int:
    """Put every segment on one level, with none above it. Returns how many there are.

    Only a merge of the top level removes the words of deleted rows. SQLite's own 'optimize' can
    leave empty levels above the segments, and then keeps those words.
    """
    db.execute("INSERT INTO words (words, rank) VALUES ('merge', 0)")  # FTS5 drops its own copy
    cookie, pages_written, levels = _structure(db)
    segments = [segment for level in reversed(levels) for segment in level.segments]
    numbers = [_TOP_LEVEL + 1, len(segments), pages_written]
    for level in [_Level(0, [])] * _TOP_LEVEL + [_Level(0, segments)]:
        numbers += [level.merging, len(level.segments), *chain(*level.segments)]
    record = cookie + b"".join(map(_as_varint, numbers))
    db.execute("UPDATE words_data SET block = ? WHERE id = ?", (record, _STRUCTURE))
    return len(segments)


def are_being_merged(db: Connection) -> bool:
    """Whether some merge has begun and not ended."""
    return any(level.merging for level in _structure(db).levels)


def remove_copied_pages(db: Connection) -> None:
    """Remove the pages and keys that unfinished merges have copied. No query reads them.

    SQLite keeps them until the merge ends, and its secure delete does not look at them.
    """
    for level in _structure(db).levels:
        for id, first_page, _ in level.segments[: level.merging]:
            start, end = id << _SEGMENT_SHIFT, (id + 1) << _SEGMENT_SHIFT
            if first_page:
                delete = "DELETE FROM words_idx WHERE segid = ? AND pgno >> 1 < ?"
                db.execute(delete, (id, first_page))
                renew_key(db, start + first_page)
            else:
                db.execute("DELETE FROM words_idx WHERE segid = ?", (id,))
                db.execute("DELETE FROM words_data WHERE id >= ? AND id < ?", (start, end))


def renew_key(db: Connection, page: int) -> None:
    """Key a leaf page by its first word, if its key is the start of a word that has gone.

    SQLite's secure delete leaves such a key in words_idx, and it can be the whole word.
    """
    segment, number = divmod(page, 1 << _SEGMENT_SHIFT)
    data = _row(db, page)
    is_leaf = segment > 0 and number < 1 << 31
    if not (is_leaf and data) or (footer := int.from_bytes(data[2:4])) >= len(data):
        return
    length, start = _varint(data, _varint(data, footer)[0])
    word = data[start : start + length]
    query = "SELECT term, pgno >> 1 FROM words_idx WHERE segid = ? AND term <= ? ORDER BY 1 DESC"
    key, keyed_page = db.execute(f"{query} LIMIT 1", (segment, word)).get or (b"", 0)
    if keyed_page == number and not word.startswith(key):
        update = "UPDATE words_idx SET term = ? WHERE segid = ? AND term = ?"
        db.execute(update, (word, segment, key))


def _structure(db: Connection) -> _Structure:
    record = _row(db, _STRUCTURE)
    numbers = _varints(record[4:])
    level_count, _segment_count, pages_written = islice(numbers, 3)
    levels = []
    for _ in range(level_count):
        merging, count = islice(numbers, 2)
        levels.append(_Level(merging, [_Segment(*islice(numbers, 3)) for _ in range(count)]))
    return _Structure(record[:4], pages_written, levels)


def _row(db: Connection, id: int) -> bytes:
    return db.execute("SELECT block FROM words_data WHERE id = ?", (id,)).get or b""


def _varint(data: bytes, position: int) -> tuple[int, int]:
    """The SQLite varint at this position, and the position after it."""
    value = 0
    while data[position] & 0x80:
        value, position = value << 7 | data[position] & 0x7F, position + 1
    return value << 7 | data[position], position + 1


def _varints(data: bytes) -> Iterator[int]:
    position = 0
    while position < len(data):
        value, position = _varint(data, position)
        yield value


def _as_varint(value: int) -> bytes:
    groups = [value & 0x7F]
    while value := value >> 7:
        groups.insert(0, value & 0x7F | 0x80)
    return bytes(groups)

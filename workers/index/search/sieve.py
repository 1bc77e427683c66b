"""Tells which blocks can hold a substring, without reading them.

A signature has one bit for each run of 2, 3 or 5 bytes in some caseless text. Consecutive blocks
share a lane, whose signature is the union of theirs; a substring can only be in a lane that has all
of its bits. Full bands of 128 lanes are stored transposed, bit by bit, so that a lookup reads a few
rows for each band however much text the band covers.
"""

import json
import weakref
from collections.abc import Iterable, Mapping
from itertools import groupby

import numpy as np
from apsw import Connection
from numpy.typing import NDArray

from ctxkeep.common.text.normalise import SHRINKS, caseless
from ctxkeep.workers.index.store.blocks import BlockReader

Signature = NDArray[np.uint8]  # packed bits

OVERLAP = 32  # a block's signature also covers this many characters after its end
_BITS = 1 << 16
_BAND = 128
_STRIPE = 250  # bits in a row of a band, which then fills one page
_STRIPES = -(-_BITS // _STRIPE)
_LANE_CHARS = 100_000
_LANE_BITS = _BITS // 3  # a fuller lane would let too much through
_PROBES = 32  # bits of a needle that are looked up in the bands
_FIRST_PROBES = 6  # of those, so many rule out most bands
_COLUMNS = (  # a row that has no bit set is not stored
    f"SELECT band.value, substr(bits, bit.value % {_STRIPE} * {_BAND // 8} + 1, {_BAND // 8})"
    " FROM json_each(?) band CROSS JOIN json_each(?) bit"
    f" LEFT JOIN sieve ON sieve.id = band.value * {_STRIPES} + bit.value / {_STRIPE}"
)
_MIX = np.uint32(0x9E3779B1)
_last_read: "tuple[weakref.ref[Connection], int, list[int], NDArray[np.uint8]] | None" = None


def _bits(lowered: str) -> Iterable[NDArray[np.integer]]:
    data = np.frombuffer(lowered.encode(), np.uint8)
    hashes = (data + np.uint32(1)) * _MIX
    for length in range(2, 6):
        hashes = (hashes[:-1] ^ data[length - 1 :]) * _MIX
        if length != 4:
            yield hashes >> 16


def signature(text: str) -> Signature:
    present = np.zeros(_BITS, np.bool_)
    for bits in _bits(caseless(text)):
        present[bits.astype(np.intp)] = True
    return np.packbits(present)


def block_signature(reader: BlockReader, text: int, block: int) -> Signature:
    """The signature of a stored block, with the overlap into the text that follows it."""
    piece = reader.block(block)
    return signature(piece.text + reader.between(text, piece.end, piece.end + SHRINKS * OVERLAP))


def add(db: Connection, blocks: Iterable[tuple[Signature, int]]) -> list[int]:
    """Give each (signature, characters) a lane. Returns the lanes."""
    row = db.execute("SELECT id, chars, bits FROM lanes ORDER BY id DESC LIMIT 1").fetchone()
    lane, chars, packed = row or (0, 0, bytes(_BITS // 8))
    bits, lanes = np.frombuffer(packed, np.uint8), []
    save = "INSERT OR REPLACE INTO lanes VALUES (?, ?, ?)"
    for new, size in blocks:
        if chars and (chars + size > _LANE_CHARS or _count(bits | new) > _LANE_BITS):
            db.execute(save, (lane, chars, bits.tobytes()))
            lane, chars, bits = lane + 1, 0, np.zeros_like(bits)
            if lane % _BAND == 0:
                _seal(db, lane // _BAND - 1)
        chars, bits = chars + size, bits | new
        lanes.append(lane)
    db.execute(save, (lane, chars, bits.tobytes()))
    return lanes


def rewrite(db: Connection, lanes: Mapping[int, Iterable[Signature]]) -> None:
    """Make each lane the union of these signatures, so that nothing of erased text remains."""
    for band, members in groupby(sorted(lanes), lambda lane: lane // _BAND):
        sealed = {}
        for lane in members:
            bits = np.bitwise_or.reduce([np.zeros(_BITS // 8, np.uint8), *lanes[lane]])
            db.execute("UPDATE lanes SET bits = ? WHERE id = ?", (bits.tobytes(), lane))
            if not db.changes():
                sealed[lane] = bits
            elif not bits.any():  # the last lane stays, since it holds the count
                delete = "DELETE FROM lanes WHERE id = ? AND id < (SELECT max(id) FROM lanes)"
                db.execute(delete, (lane,))
        if sealed:
            _set_lanes(db, band, sealed)


def lanes_with(db: Connection, needle: str) -> list[int]:
    """Lanes that may hold the start of a caseless needle, newest first."""
    wanted = np.concatenate(list(_bits(needle[:OVERLAP]))[::-1])  # long runs first: they are rarer
    ids, unsealed = _unsealed(db)
    present = unsealed[:, wanted >> 3] & (0x80 >> (wanted & 7)) != 0
    found = [ids[place] for place in np.flatnonzero(present.all(axis=1))]
    # The unsealed lanes are a sample of the rest: a bit that is rare here empties bands soonest.
    rarest = wanted[np.argsort(present.sum(axis=0), kind="stable")][:_PROBES].tolist()
    alive = dict.fromkeys(range(ids[0] // _BAND if ids else 0), (1 << _BAND) - 1)
    for bits in rarest[:_FIRST_PROBES], rarest[_FIRST_PROBES:]:
        alive = _with_bits(db, alive, bits) if alive and bits else alive
    for band, left in alive.items():
        found += [band * _BAND + lane for lane in range(left.bit_length()) if left >> lane & 1]
    return sorted(found, reverse=True)


def _with_bits(db: Connection, bands: dict[int, int], bits: list[int]) -> dict[int, int]:
    """Of some lanes in each band, given as a mask, those that have all of these bits."""
    left = dict(bands)
    for band, column in db.execute(_COLUMNS, (json.dumps(list(bands)), json.dumps(bits))):
        left[band] &= int.from_bytes(column or b"", "little")
    return {band: lanes for band, lanes in left.items() if lanes}


def _unsealed(db: Connection) -> tuple[list[int], NDArray[np.uint8]]:
    """The ids and bits of the lanes that are in no band yet, read again only after a write."""
    global _last_read
    version, last = db.pragma("data_version"), _last_read
    if last and last[0]() is db and last[1] == version:
        return last[2], last[3]
    rows = list(db.execute("SELECT id, bits FROM lanes"))
    bits = np.frombuffer(b"".join(bits for _, bits in rows), np.uint8).reshape(-1, _BITS // 8)
    _last_read = last = weakref.ref(db), version, [id for id, _ in rows], bits
    return last[2], bits


def _count(bits: Signature) -> int:
    return int.from_bytes(bits.tobytes()).bit_count()


def _seal(db: Connection, band: int) -> None:
    rows = db.execute("SELECT id, bits FROM lanes")
    _set_lanes(db, band, {lane: np.frombuffer(bits, np.uint8) for lane, bits in rows})
    db.execute("DELETE FROM lanes")


def _set_lanes(db: Connection, band: int, lanes: Mapping[int, Signature]) -> None:
    """Put these lanes into a band, and write those of its rows that change."""
    first = band * _STRIPES
    before = np.zeros((_STRIPES, _STRIPE * _BAND // 8), np.uint8)
    query = "SELECT id, bits FROM sieve WHERE id >= ? AND id < ?"
    for id, stripe in db.execute(query, (first, first + _STRIPES)):
        before[id - first] = np.frombuffer(stripe, np.uint8)
    matrix = before.reshape(-1, _BAND // 8).T.copy()  # bytes of eight lanes, by bits
    for lane, bits in lanes.items():
        byte, shift = divmod(lane % _BAND, 8)
        column = matrix[byte, :_BITS]
        column &= np.uint8(0xFF ^ (1 << shift))
        column |= np.unpackbits(bits) * np.uint8(1 << shift)
    after = matrix.T.reshape(_STRIPES, -1)
    for row in np.flatnonzero((before != after).any(axis=1)).tolist():
        db.execute("DELETE FROM sieve WHERE id = ?", (first + row,))
        if after[row].any():
            db.execute("INSERT INTO sieve VALUES (?, ?)", (first + row, after[row].tobytes()))

"""However writes fall between the steps of erasing, no erased word stays and no other goes.

The steps are called one by one, on an index with tiny pages, so that a merge takes many of them.
"""

import os
import random
import re
from contextlib import closing
from hashlib import sha256

import pytest
from apsw import Connection

from ctxkeep.common import zstd
from ctxkeep.common.wire.index import Append, Block, Commit
from ctxkeep.workers.index.store import records, schema, uploads, word_index
from ctxkeep.workers.index.upkeep import chores, indexing, purging


class Store:
    def __init__(self, db, rng):
        self.db, self.rng, self.kept, self.erased = db, rng, {}, set()
        db.execute("".join((schema.RECORDS | schema.INDEX).values()))
        db.execute("INSERT INTO words (words, rank) VALUES ('pgsz', 64)")

    def word(self):
        return "".join(self.rng.choices("bcdfghjkmnpqrtvwxz", k=14))

    def add(self, count=None):
        words = [self.word() for _ in range(count or self.rng.choice([1, 1, 5, 30, 200]))]
        text, ref, upload = " ".join(words), self.word(), os.urandom(8)
        blocks = [Block(0, 1, zstd.compress(text.encode()))]
        hash = sha256(text.encode()).digest()
        with self.db:
            uploads.store(
                self.db,
                Append("p", upload, "output", 1, 0, blocks),
                Commit("p", upload, ref, "", "", None, hash, len(text), 1, None),
            )
        self.kept[ref] = words
        self.index()
        return ref

    def index(self):
        while self.db.execute("SELECT 1 FROM backlog").get:
            with self.db:
                indexing.advance(self.db, 1, False, lambda: False)

    def retitle(self):
        if self.kept:
            ref = self.rng.choice(list(self.kept))
            text = self.db.execute("SELECT text FROM sources WHERE ref = ?", (ref,)).get
            records.retitle(self.db, text, self.word())
            self.index()

    def erase(self, ref=None):
        if self.kept:
            ref = ref or self.rng.choice(list(self.kept))
            self.erased.update(self.kept.pop(ref))
            source = self.db.execute("SELECT id FROM sources WHERE ref = ?", (ref,)).get
            records.erase(self.db, source, "erased")

    def step(self):
        with self.db:
            return purging.step(self.db) or chores.merge_step(self.db)

    def check(self):
        """A page has a word less the start that it shares with the last, so its end is sought."""
        pages = self.db.execute("SELECT block FROM words_data UNION ALL SELECT term FROM words_idx")
        ends = set(re.findall(rb"(?=([a-z]{10}))", b" ".join(page for (page,) in pages)))
        assert not [word for word in self.erased if word[4:].encode() in ends]
        for (key,) in self.db.execute("SELECT substr(term, 2) FROM words_idx WHERE term != x''"):
            assert self.db.execute("SELECT 1 FROM words(?)", (f'"{key.decode()}"*',)).fetchone()
        self.db.execute("INSERT INTO words (words) VALUES ('integrity-check')")
        self.db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS terms USING fts5vocab(words, col)")
        found = {term for (term,) in self.db.execute("SELECT term FROM terms WHERE col = 'body'")}
        assert found == {word for words in self.kept.values() for word in words}
        assert all(self.db.execute("SELECT 1 FROM words(?)", (word,)).get for word in found)


@pytest.fixture
def db(monkeypatch):
    monkeypatch.setattr(word_index, "_MERGED_PAGES", 8)
    monkeypatch.setattr(chores, "_BYTES_PER_ERASED_CHARACTER", 500)  # so both ways are taken
    with closing(Connection(":memory:")) as db:
        yield db


@pytest.mark.parametrize("seed", range(45))
def test_erasing_among_other_writes(db, seed):
    store = Store(db, rng := random.Random(seed))
    actions = [store.add, store.erase, store.retitle, store.step]
    for _ in range(12):
        weights = [rng.random() ** 2 for _ in actions]
        for action in rng.choices(actions, weights, k=rng.choice([2, 8, 30])):
            action()
        while store.step():
            if rng.random() < 0.2:
                store.add(1)
        store.check()


def test_erasing_ends_though_writes_never_do(db):
    store = Store(db, random.Random(0))
    store.add(500)
    store.erase(store.add(500))
    for _ in range(200):
        if not store.step():
            break
        store.add(1)
    assert not chores.is_due(db, "begin merge", "merge")
    store.check()


def test_erasing_ends_though_small_texts_come_and_go_all_the_while(db):
    store = Store(db, random.Random(0))
    store.add(2000)
    store.erase(store.add(500))
    while not chores.is_due(db, "merge"):
        store.step()
    for _ in range(300):
        store.erase(store.add(1))
        store.step()
        if not chores.is_due(db, "begin merge", "merge"):
            break
    assert not chores.is_due(db, "begin merge", "merge")


def test_an_unfinished_merge_keeps_no_erased_word_as_the_key_of_a_page(db):
    Store(db, random.Random(0))
    rows = [word_index.WordRow(n, "", f"quokka{n:03}") for n in range(1, 801)]
    for segment in range(8):
        with db:
            word_index.add(db, rows[segment::8])
    with db:
        assert not word_index.merge(db, begin=True)
    for row in rows[:400]:
        with db:
            word_index.erase(db, [row])
        keys = [key for (key,) in db.execute("SELECT substr(term, 2) FROM words_idx")]
        assert row.body.encode() not in keys
    db.execute("INSERT INTO words (words) VALUES ('integrity-check')")
    assert db.execute("SELECT count(*) FROM words('quokka*')").get == 400

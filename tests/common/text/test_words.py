import re
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from harness import ROOT

from ctxkeep.common.text.words import stem, terms

MANUAL = " ".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
WORDS = sorted(set(re.findall("[a-z]+", MANUAL.lower())))


def sqlite_stems(words):
    db = sqlite3.connect(":memory:")
    db.execute("CREATE VIRTUAL TABLE texts USING fts5(body, tokenize='porter unicode61')")
    db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(texts, instance)")
    db.execute("INSERT INTO texts VALUES (?)", [" ".join(words)])
    stems = [term for (term,) in db.execute("SELECT term FROM stems ORDER BY offset")]
    db.close()
    return stems


def test_usual_short_and_long_words_get_the_stems_of_sqlite():
    words = ["copies", "connections", "running", "is", "relational", "a" * 70 + "tests"]
    assert list(map(stem, words)) == sqlite_stems(words)


def test_nearly_every_word_of_the_manual_does_from_many_threads():
    with ThreadPoolExecutor(4) as pool:
        pairs = list(zip(pool.map(stem, WORDS), sqlite_stems(WORDS), strict=True))
    assert sum(ours != theirs for ours, theirs in pairs) < len(WORDS) / 200


def test_terms_are_stems_parts_and_bigrams():
    assert terms("the getUsers 数据库") == ["getus", "get", "user", "数据", "据库"]

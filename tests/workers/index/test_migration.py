"""Stores that earlier releases wrote."""

import lzma
import subprocess
import sys
from contextlib import closing
from hashlib import sha256

import apsw
import pytest
from harness import ROOT, cli, everything_written, posix, until
from histories import build_log, step, text, turns, user

from ctxkeep import Client
from ctxkeep.workers.index.store import migrations, schema


def unpack(name, home):
    home.mkdir(exist_ok=True)
    packed = ROOT / "tests/fixtures/stores" / f"{name}.db.xz"
    (home / "store.db").write_bytes(lzma.decompress(packed.read_bytes()))
    return home / "store.db"


def test_a_store_of_format_1_opens_whole(home, project):
    unpack("1", home)
    with Client(scope="all") as ctx:
        sources = {(source.title, source.superseded): source.ref for source in ctx.sources()}
        assert list(sources) == [("make", False), ("make", True), ("Guide", False)]
        assert ctx.read(sources["make", True], lines=(9000, 9000)).text == "first 9000\n"
        assert ctx.search("econd 900")[0].ref == sources["make", False]
        for query in "user names", "身份":
            assert ctx.search(query)[0].title == "Guide > Setup"
        ctx.forget(sources["Guide", False])
        assert ctx.search("user names") == []
    assert cli("doctor").returncode == 0


def test_a_migrated_store_is_searched_and_erased_like_a_new_one(home, project):
    unpack("1", home)
    with Client(scope="all") as ctx:
        until(lambda: [hit for hit in ctx.search("first 9000") if hit.earlier])
    cli("down")
    assert b"walru" in unpack("1-unfinished", home).read_bytes()
    with Client(scope="all") as ctx:
        for query in "회의록", "ガイド", "oauth":
            (hit,) = until(lambda query=query: ctx.search(query))
        ctx.forget(hit.ref)
        assert [source.title for source in ctx.sources()] == ["Notes"]
        assert sum(saving.brought_back for saving in ctx.savings(days=36_500)) > 0
    written = everything_written(home)
    assert [word for word in (b"walru", b"quokka", b"abandoned") if word in written] == []
    assert cli("doctor").returncode == 0


@posix
def test_a_conversation_keeps_its_folds(home):
    unpack("1-unfinished", home)
    history = [{"role": "user", "content": "go"}]
    for n in range(5):
        call = {"id": f"c{n}", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
        history += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": f"fact{n} \n" * 100},
        ]
    history += [{"role": "assistant", "content": "done"}, {"role": "user", "content": "next"}]
    with Client("/") as ctx:  # at this price nothing new would fold
        sent = ctx.conversation("old", mode="release", cache_hit_price=0).prepare(history)
    assert [message["content"][:3] for message in sent if message["role"] == "tool"] == [
        "[#2",
        "[#3",
        "[#4",
        "fac",
        "fac",
    ]


@posix
def test_a_store_of_format_2_opens_whole_and_gains_what_was_folded(home):
    unpack("2", home)
    history = [user("go"), *step("a", build_log("needle")), *turns(4)[1:], user("next")]
    with Client("/") as ctx:
        assert [source.title for source in ctx.sources()] == ["run a", "Guide"]
        assert [ctx.search(word)[0].title for word in ("needle", "身份")] == [
            "run a",
            "Guide > Setup",
        ]
        sent = ctx.conversation("c", cache_hit_price=1).prepare(history)
        assert sha256(text(sent).encode()).hexdigest()[:16] == "c04d7c8d68e9a739"  # as 0.2.0 sent
        assert ctx.search("fact0x", conversation="c")[0].title == "#4 bash: run c0"
    assert cli("doctor").returncode == 0


def test_erased_words_that_format_2_left_in_the_index_go(home, project):
    with closing(apsw.Connection(str(unpack("2", home)))) as db:
        db.execute("INSERT INTO words (words, rank) VALUES ('secure-delete', 0)")
        db.execute("INSERT INTO words (rowid, title, body) VALUES (7, '', 'quokka')")
        db.execute(
            "INSERT INTO words (words, rowid, title, body) VALUES ('delete', 7, '', 'quokka')"
        )
    assert b"quokka" in everything_written(home)
    with Client(scope="all") as ctx:
        assert ctx.search("needle")[0].title == "run a"
    cli("down")
    assert b"quokka" not in everything_written(home)


def layout(db):
    """Each table's columns, and each index's."""
    query = "SELECT type, name FROM sqlite_master WHERE name NOT LIKE 'sqlite%'"
    return {
        name: [row[1:] for row in db.execute(f"PRAGMA {kind}_info({name})")]
        for kind, name in db.execute(query).fetchall()
    }


@pytest.mark.parametrize("name", ["1", "2"])
def test_a_migrated_store_has_the_tables_of_a_new_one(name, tmp_path):
    new, old = apsw.Connection(""), apsw.Connection(str(unpack(name, tmp_path)))
    new.execute("".join((schema.RECORDS | schema.INDEX).values()))
    migrations.migrate(old)
    assert layout(old) == layout(new)


@posix
@pytest.mark.parametrize("statements", [3, 12, 25])
def test_a_kill_during_the_migration_loses_nothing(home, project, statements):
    code = f"""if 1:
        import apsw, itertools, os
        from ctxkeep.workers.index.store.migrations import migrate
        db, count = apsw.Connection({str(unpack("1", home))!r}), itertools.count()
        db.pragma("cache_size", 1)
        db.exec_trace = lambda *_: next(count) < {statements} or os.kill(os.getpid(), 9)
        migrate(db)
    """
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    with Client(scope="all") as ctx:
        assert [ctx.read(s.ref).total_lines > 0 for s in ctx.sources()] == [True] * 3
        assert ctx.search("user names")[0].title == "Guide > Setup"

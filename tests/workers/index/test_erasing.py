"""What is stored once, what leads to each copy, and what is left after erasing."""

import os
import random
import re
import shutil
import subprocess
from contextlib import closing

import apsw
import psutil
import pytest
from harness import cli, everything_written, linux, need, pids, posix, python, until
from histories import step, user

import ctxkeep
from ctxkeep import Client, tools
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.wire import envelope
from ctxkeep.common.wire.conversation import StoredItems
from ctxkeep.common.wire.index import MAX_SOURCES
from ctxkeep.conversation.decisions import Decision
from ctxkeep.conversation.store import ConversationStore

CAT = python("print(open('conf').read())")


def words(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices("bcdfghjkmnpqrtvwxz", k=9)) for _ in range(count)]


def left_of(home, candidates):
    return set(candidates) & set(
        re.findall(r"[a-z]+\d*", everything_written(home).decode("latin-1"))
    )


def size(home):
    cli("down")
    return (home / "store.db").stat().st_size


def test_an_earlier_run_is_found_only_when_nothing_current_matches_as_well(ctx, project):
    filler = "test passed\n" * 600
    (project / "conf").write_text(f"{filler}TimeoutError: the socket closed early")
    failed = ctx.exec(CAT).ref
    (project / "conf").write_text(f"{filler}the socket is fine")
    passed = ctx.exec(CAT).ref
    for query in "TimeoutError", "socket closed early", "early closed":
        assert (ctx.search(query)[0].ref, ctx.search(query)[0].earlier) == (failed, True)
    for query in "socket", "passed test":
        assert {(hit.ref, hit.earlier) for hit in ctx.search(query)} == {(passed, False)}
    answer = tools.call(tools.Context(ctx), "ctx_search", {"query": "TimeoutError"})
    assert "[an earlier run]" in answer.text


def test_search_leads_to_every_copy(home, ctx, project):
    for version in 1, 1, 2:
        (project / "conf").write_text("setting\n" * 900 + f"login quokkaberry {version}")
        ctx.exec(CAT)
    ctx.index(text := (project / "conf").read_text(), title="a copy")
    ctx.digest(text, tool="another copy")
    while hits := ctx.search("quokkaberry"):
        ctx.forget(hits[0].ref)
    assert ctx.sources() == []
    assert b"quokka" not in everything_written(home)


def test_the_same_text_is_stored_once_and_goes_with_its_last_ref(home, ctx):
    text = " ".join(words(1, 100_000))
    first = ctx.digest(text, tool="wombat").ref
    ctx.search("settled")
    alone = size(home)
    refs = [ctx.digest(text, tool=f"numbat{n}").ref for n in range(10)]
    assert size(home) < 1.1 * alone
    assert ctx.search("numbat7")[0].ref == refs[7]
    assert len({hit.ref for hit in ctx.search(text[:19], limit=20)}) == 11

    assert set(ctx.forget(first).shared_with) == set(refs)
    ctx.forget(refs.pop(7))
    assert left_of(home, ["wombat", "numbat7"]) == set()
    assert ctx.read(refs[0]).text == text[:8000]
    assert ctx.search(text[50:59])[0].ref == refs[-1]
    assert cli("doctor").returncode == 0
    for ref in refs:
        ctx.forget(ref)
    assert left_of(home, text.split()) == set()


def test_a_small_text_leaves_no_word_among_those_of_a_large_one(home, ctx):
    ctx.index(" ".join(f"word{n}" for n in range(300_000) if n % 100), markdown=False)
    erased = [f"word{n}" for n in range(0, 300_000, 100)]
    ref = ctx.index(" ".join(erased)).ref
    ctx.search("settled")
    cli("down")
    with closing(apsw.Connection(str(home / "store.db"))) as db:  # mixes the two texts' words
        db.execute("INSERT INTO words (words) VALUES ('optimize')")
    ctx.forget(ref)
    with closing(apsw.Connection(str(home / "store.db"))) as db:
        keys = {term[1:].decode() for (term,) in db.execute("SELECT term FROM words_idx")}
        for key in keys:
            assert not key or db.execute("SELECT 1 FROM words(?) LIMIT 1", (f'"{key}"*',)).get
        assert not db.execute("SELECT 1 FROM words(?)", (" OR ".join(erased[:200]),)).get
    assert [ctx.search(f"word{n}") != [] for n in (1, 150_001, 299_999)] == [True] * 3
    assert cli("doctor").returncode == 0


@linux
def test_forgetting_a_few_characters_writes_little(home, ctx):
    for seed in range(4):
        ctx.index(random.Random(seed).randbytes(2_000_000).hex(" ", 4), markdown=False)
    ref = ctx.index("quokkaberry").ref
    until(lambda: ctx.status().backlog == 0)
    stored = size(home)
    ctx.search("quokkaberry")
    worker = psutil.Process(pids(ctx, "index")[0])
    before = worker.io_counters().write_chars
    ctx.forget(ref)
    assert worker.io_counters().write_chars - before < stored / 20
    assert b"quokka" not in everything_written(home)


@pytest.mark.parametrize("count", [5, 30_000])
def test_a_replaced_document_is_gone_after_a_clean_stop(home, ctx, count):
    ctx.index(" ".join(words(1, 20_000)))
    ctx.index(" ".join(old := words(2, count)), title="Notes")
    ctx.search("settled")
    ctx.index("new words", title="Notes")
    cli("down")
    assert left_of(home, old) == set()


@posix
@pytest.mark.parametrize("ending", ["raise KeyboardInterrupt", "os.kill(os.getpid(), 9)"])
def test_an_unfinished_upload_is_removed(home, ctx, ending):
    code = f"""if 1:
        import os, ctxkeep
        from ctxkeep.common.output.upload import Upload
        def interrupted(upload, deadline):
            upload._in_flight.result(type(None), deadline)
            {ending}
        Upload.commit = interrupted
        ctxkeep.Client().index("quokka " + os.urandom(500_000).hex())
    """
    assert subprocess.run(python(code), capture_output=True).returncode < 0
    until(lambda: b"quokka" not in everything_written(home))
    assert size(home) < 200_000


def test_a_ref_that_holds_another_text_is_an_error(ctx, tmp_path):
    ref, text = tmp_path.name[-20:] + os.urandom(4).hex(), "first line\n" * 900
    assert ctx.digest(text, ref=ref) == ctx.digest(text, ref=ref)
    with pytest.raises(ctxkeep.BadInput, match="holds another text"):
        ctx.digest("other line\n" * 900, ref=ref)
    assert ctx.read(ref, lines=(1, 1)).text == "first line\n"


def test_prune_takes_earlier_runs_then_output_then_documents(home, ctx, project):
    ctx.index(" ".join(words(0, 30_000)), title="note")
    ctx.digest(" ".join(words(1, 30_000)), tool="output")
    for seed in 2, 3:
        (project / "conf").write_text(" ".join(words(seed, 30_000)))
        ctx.exec(CAT, title="run")
    ctx.search("settled")
    left = []
    for _ in range(3):
        ctx.prune(max_size=size(home) - 100_000)
        left.append([(source.title, source.superseded) for source in ctx.sources()])
    run, output, note = ("run", False), ("output", False), ("note", False)
    assert left == [[run, output, note], [run, note], [note]]


@linux
def test_prune_on_a_full_disk_changes_nothing_and_says_what_to_do(home, project):
    home.mkdir()
    mount = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=160m none "$0" && exec "$@"',
        home,
    ]
    need(shutil.which("unshare") and subprocess.run([*mount, "true"]).returncode == 0, "unshare")
    code = """if 1:
        import os, subprocess, sys, ctxkeep
        with ctxkeep.Client() as ctx:
            for n in range(30):
                ctx.index(os.urandom(200_000).hex(" ", 4))
            while ctx.status().backlog:
                ctx.search("waits for the index")
            subprocess.run([sys.executable, '-m', 'ctxkeep', 'down'], check=True)
            ctx.search("settled")
            subprocess.run('cat /dev/zero >"$CTXKEEP_HOME/filler"', shell=True)
            try:
                ctx.prune(older_than=0)
            except ctxkeep.StoreError as error:
                print(error, len(ctx.sources()))
            filler = os.environ["CTXKEEP_HOME"] + "/filler"
            os.truncate(filler, os.path.getsize(filler) - 65_000_000)
            try:
                ctx.prune(older_than=0)
            except ctxkeep.StoreError as error:
                print(error, ctx.forget(ctx.sources()[0].ref).sources)
            os.remove(filler)
            print(ctx.prune(older_than=0).bytes_after < 200_000)
        subprocess.run([sys.executable, '-m', 'ctxkeep', 'down'], check=True)
    """
    output = subprocess.check_output([*mount, *python(code)], text=True)
    assert re.search(
        r"nothing was erased.* Free \d+ MB .* 30\n.*erase less at once 1\nTrue", output
    )


def test_long_lists_and_journals_come_in_pages(home, project, monkeypatch):
    monkeypatch.setattr("ctxkeep.client.MAX_SOURCES", 7)
    with Client() as ctx:
        title, origin = "😀" * 290, "😀" * 300
        refs = [ctx.index("x", f"{title}{n}", origin=origin).ref for n in range(21)]
        assert len(envelope.encode(ctx.sources(1))) * MAX_SOURCES < envelope.MAX_FRAME
        assert [source.ref for source in ctx.sources(5000)] == refs[::-1]
        store = ConversationStore(lambda: ctx.cluster, None, ctx.project, "long")
        numbers = {n: n for n in range(1 << 40, (1 << 40) + 100_000)}
        made = [Decision(n, n, "release", None, numbers) for n in range(6)]
        key = ""
        for decision in made:
            _, key = store.append([decision], key, StoredItems(), Deadline.after(30))
        assert store.load("", Deadline.after(30)) == (made, key)


def test_a_conversations_digest_is_kept_whatever_is_masked_later(ctx, monkeypatch):
    secret = "Zq7madeUp91Zq7madeUp91"
    history = [user("go"), *step("a", "".join(f"{n} {secret}\n" for n in range(3000)))]
    first = ctx.conversation("c", mode="release").prepare(history)
    monkeypatch.setenv("SOME_API_KEY", secret)
    assert ctx.conversation("c", mode="release").prepare(history) == first != history

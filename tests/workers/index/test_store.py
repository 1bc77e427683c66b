"""A store that is broken, locked, full or gone; erasing; and repair."""

import random
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from harness import cli, cli_json, everything_written, linux, need, posix, python, until

import ctxkeep
from ctxkeep import Client
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.wire.index import Probe

LONG = python("print('long output\\n' * 3000)")


def assert_runs_unstored(ctx, reason):
    run = ctx.exec(LONG)
    assert (run.exit_code, run.ref) == (0, None)
    assert run.text.startswith("long output")
    assert "not stored" in run.text
    assert reason in run.text
    assert len(run.text) <= 4500


def noise(seed, size=200_000):
    rng = random.Random(seed)
    return "\n".join(rng.randbytes(20).hex(" ", 4) for _ in range(size // 45))


@pytest.mark.parametrize("kind", ["garbage", "foreign", "newer", "truncated"])
def test_a_file_that_is_not_our_store_is_named_and_untouched(home, project, kind):
    home.mkdir()
    store = home / "store.db"
    if kind in ("newer", "truncated"):
        cli("index", "-", input=noise(1))
        cli("down")
    if kind in ("garbage", "truncated"):
        store.write_bytes(b"garbage" * 999 if kind == "garbage" else store.read_bytes()[:5000])
    else:
        with closing(sqlite3.connect(store)) as db:
            db.executescript("CREATE TABLE theirs (x); PRAGMA user_version = 99")
    before = store.read_bytes()
    with Client() as ctx:
        assert_runs_unstored(ctx, store.name)
        for call in ctx.search, ctx.index:
            with pytest.raises(ctxkeep.StoreError, match=store.name):
                call("text")
        assert not ctx.status().healthy
    cli("down")
    assert store.read_bytes() == before


def test_without_a_usable_folder_commands_still_run(home, project):
    (project / "file").touch()
    with Client(db_path=project / "file" / "store.db") as ctx:
        assert_runs_unstored(ctx, "cannot use the store")
        temporary = ctx.cluster.folder.path
    until(lambda: not temporary.exists())


def test_a_locked_store_can_be_searched_and_says_not_stored(home, ctx):
    ctx.index("earlier")
    with closing(sqlite3.connect(home / "store.db", timeout=30)) as db:
        db.execute("BEGIN IMMEDIATE")
        assert_runs_unstored(ctx, "")
        assert ctx.search("earlier")
    assert ctx.exec(LONG).ref


@posix
def test_a_removed_store_gives_an_error_then_starts_anew(home, ctx):
    ctx.index("earlier")
    ctx.search("earlier")
    until(lambda: ctx.savings())
    (home / "store.db").unlink()
    with pytest.raises(ctxkeep.StoreError, match="removed"):
        ctx.index("lost")
    ref = ctx.index("later").ref
    cli("down")
    assert [source.ref for source in ctx.sources()] == [ref]


@linux
def test_a_full_disk_is_never_called_stored(home, project):
    home.mkdir()
    mount = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=3m none "$0" && exec "$@"', home]
    need(shutil.which("unshare") and subprocess.run([*mount, "true"]).returncode == 0, "unshare")
    code = """if 1:
        import os, subprocess, sys, ctxkeep
        with ctxkeep.Client() as ctx:
            runs = [ctx.exec(f'head -c 300000 /dev/urandom | base64 # {n}') for n in range(14)]
            assert all(run.text[:70] == ctx.read(run.ref).text[:70] for run in runs if run.ref)
            assert ctx.search(runs[0].text[:40])[0].ref == runs[0].ref
            print(runs[-1].text)
        subprocess.run([sys.executable, '-m', 'ctxkeep', 'down'], check=True)
        subprocess.run('cat /dev/zero >"$CTXKEEP_HOME/filler"', shell=True)
        with ctxkeep.Client() as ctx:
            assert 'No space' in ctx.exec('seq 9999').text
    """
    output = subprocess.check_output([*mount, *python(code)], text=True)
    assert "not stored" in output
    assert "full" in output.split("not stored")[1]


def test_forget_leaves_no_trace_and_gives_the_space_back(home, ctx):
    kept = ctx.index(noise(1) + "\nkeeper", title="kept").ref
    code = "import os; print(os.urandom(400000).hex(' ', 4), 'quokka' + 'berry') # wombatcommand"
    earlier, later = (ctx.exec(python(code)).ref for _ in range(2))
    document = ctx.index("# Platypusheading\n\nechidna text", title="numbattitle").ref
    assert ctx.search("quokkaberry")
    sizes = [ctx.forget(ref).bytes_after for ref in (earlier, later, document)]
    assert sizes[1] < sizes[0] - 800_000
    written = everything_written(home).lower()
    assert [
        w for w in (b"quokka", b"wombat", b"platypus", b"echidna", b"numbat") if w in written
    ] == []
    assert ctx.search("quokkaberry") == []
    assert ctx.search("keeper")[0].ref == kept
    with pytest.raises(ctxkeep.NotFound, match="was erased"):
        ctx.read(later)
    assert cli("doctor").returncode == 0


def test_prune_by_size_takes_the_oldest_and_a_dry_run_nothing(home, ctx):
    refs = [ctx.index(noise(n)).ref for n in range(6)]
    ctx.search("settled")
    assert cli_json("prune", "--max-size", "1.5MB", "--dry-run")["sources"] > 0
    assert len(ctx.sources()) == 6
    erased = cli_json("prune", "--max-size", "1.5MB")
    assert erased["bytes_after"] <= 1_500_000
    assert 0 < erased["sources"] < 6
    assert [source.ref for source in ctx.sources()] == refs[: erased["sources"] - 1 : -1]


def test_prune_by_age_stays_in_its_project(home, ctx, tmp_path):
    ctx.index("mine")
    ctx.index(noise(1), project=tmp_path)
    assert ctx.prune(older_than=3600).sources == 0
    with pytest.raises(ctxkeep.BadInput, match="other projects"):
        ctx.prune(max_size=1000)
    assert ctx.prune(older_than=0).sources == 1
    assert (len(ctx.sources()), len(ctx.sources(project=tmp_path))) == (0, 1)


def test_the_wal_stays_bounded(home, ctx):
    largest = 0
    for seed in range(12):
        ctx.index(random.Random(seed).randbytes(2_000_000).hex(), markdown=False, title="one")
        ctx.search("anything")
        largest = max(largest, (home / "store.db-wal").stat().st_size)
    assert largest < 48 << 20


def test_down_in_the_middle_of_indexing_leaves_one_file_and_loses_nothing(home, ctx):
    ref = ctx.index(f"{noise(0, 12_000_000)}\nthe last walrus", markdown=False).ref
    assert cli("down").stdout == "Stopped.\n"
    assert sorted(path.name for path in home.glob("store.db*")) == ["store.db", "store.db.cluster"]
    assert [hit.ref for hit in ctx.search("last walrus")] == [ref]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE words_data SET block = x'ff00ff' WHERE id > 10",
        "DROP TABLE words_config",
        "DELETE FROM words_data",
    ],
)
def test_doctor_rebuilds_a_damaged_index(home, ctx, damage):
    ref = ctx.index("running engines").ref
    ctx.search("engines")
    cli("down")
    with closing(sqlite3.connect(home / "store.db")) as db:
        db.executescript(damage)
    report = cli("doctor")
    assert report.returncode == 1
    assert "--reindex" in report.stdout
    assert cli("doctor", "--reindex").returncode == 0
    assert ctx.search("run engine")[0].ref == ref


def test_doctor_sets_only_a_damaged_file_aside(home, ctx):
    ctx.index("healthy")
    assert cli("doctor", "--set-aside").returncode == 0
    assert ctx.search("healthy")
    cli("down")
    (home / "store.db").write_bytes(b"garbage")
    assert cli("doctor", "--set-aside").returncode == 0
    assert [path.read_bytes() for path in home.glob("store.db.damaged-*")] == [b"garbage"]
    assert ctx.index("fresh").chunks == 1


def test_a_sound_store_is_not_called_damaged_after_its_index_has_changed(home, ctx):
    for seed in range(5):
        ref = ctx.index(noise(seed, 20_000)).ref
        ctx.search("anything")
        ctx.index(noise(-seed, 20_000))
        ctx.forget(ref)
        assert ctx.cluster.call(Probe(), type(None), Deadline.after(30)) is None

"""Many clients make mixed calls while processes of every role are killed and paused.

    python bench/faults.py [--seed N] [--clients 8] [--calls 10000] [--faults 200]

The run starts on a store of format 1, so its migration is among the work. It exits with 1 if stored
text was lost, erased text is left, a command ran twice or against its report, a call overran its
deadline by a second, a process was left, or the store is damaged.
"""

import argparse
import json
import lzma
import multiprocessing
import os
import random
import re
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from importlib import import_module
from multiprocessing.synchronize import Event
from pathlib import Path

import apsw
import psutil
from rig import scratch

import ctxkeep
from ctxkeep import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common import zstd
from ctxkeep.common.deadline import Deadline

MODULES = {
    "broker": "ctxkeep.broker",
    "supervisor": "ctxkeep.common.processes.supervisor",
    **{role: f"ctxkeep.workers.{role}" for role in ("index", "exec", "screener")},
}
KINDS = {"short": 30, "long": 15, "slow": 5, "index": 15, "search": 20, "read": 10, "select": 5}
KINDS |= {"forget": 2, "job": 5}
OLD_STORE = Path(__file__).parents[1] / "tests/fixtures/stores/1.db.xz"


def client(project: Path, seed: int, calls: int, enough_faults: Event) -> None:
    """Writes one line for each call: what was asked, and what the caller was told."""
    rng, stored = random.Random(seed), []
    import_module("ctxkeep.conversation.chat")  # loading is part of no call's deadline
    with (
        Client(project, screener_provider="local") as ctx,
        open(project / f"{seed}.jsonl", "w") as log,
    ):
        made = 0
        while (made := made + 1) <= calls or not enough_faults.is_set():
            (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
            word, deadline = f"w{rng.randbytes(8).hex()}", rng.choice([0.5, 2, 10])
            entry: dict[str, object] = {"kind": kind, "word": word, "outcome": "finished"}
            start = time.monotonic()
            earlier = rng.choice(stored) if stored else None
            if kind == "forget" and earlier:
                stored.remove(earlier)
                entry["erasing"] = earlier[0]
            try:
                entry |= call(ctx, kind, word, deadline, earlier)
            except ctxkeep.NotFound:
                entry["lost"] = True
            except ctxkeep.Error as error:
                entry["outcome"] = error.outcome
            entry["overrun"] = time.monotonic() - start - deadline
            if entry.get("ref"):
                stored.append((word, str(entry["ref"])))
            print(json.dumps(entry), file=log)


def call(
    ctx: Client, kind: str, word: str, deadline: float, earlier: tuple[str, str] | None
) -> dict[str, object]:
    if kind in ("short", "long", "slow"):
        rest = {"short": "", "long": f"seq 2000; echo {word}; seq 2000", "slow": "sleep 0.2"}[kind]
        run = ctx.exec(f"echo {word} >>runs; {rest}", deadline=deadline)
        whole = run.exit_code == 0
        return {"ref": run.ref if whole else None, "ran": whole}
    if kind == "job":
        began = time.monotonic()
        job = ctx.start(f"echo {word} >>runs; sleep 0.1; echo {word}; sleep 30", deadline=deadline)
        with suppress(ctxkeep.Error):  # it has started, whatever becomes of it
            seen = job.wait(word, deadline=max(0.01, began + deadline - time.monotonic()))
            job.stop(deadline=max(0.01, began + deadline - time.monotonic()))
            if word in seen.text and "not stored" not in seen.text:
                return {"ref": job.ref, "ran": True}
        return {}
    if kind == "index":
        return {"ref": ctx.index(f"# Note\n{word}", title=word, deadline=deadline).ref}
    if kind == "select":
        history = [
            {"role": role, "content": f"{role} {word}"} for role in ("user", "assistant") * 3
        ]
        chat = ctx.conversation(word)
        chat.select([*history, {"role": "user", "content": word}], deadline=deadline)
    elif earlier and kind == "forget":
        ctx.forget(earlier[1], deadline=deadline)
        return {"erased": True}
    elif earlier and kind == "search":
        return {
            "lost": earlier[1] not in [h.ref for h in ctx.search(earlier[0], deadline=deadline)]
        }
    elif earlier:
        return {
            "lost": earlier[0] not in ctx.read(earlier[1], grep=earlier[0], deadline=deadline).text
        }
    return {}


def members(home: str, module: str | None = None) -> list[psutil.Process]:
    return [
        process
        for process in psutil.process_iter(["cmdline"])
        for name in ([module] if module else MODULES.values())
        if f" -m {name} {home}" in " ".join(process.info["cmdline"] or ())
    ]


def harm(home: str, rng: random.Random) -> str | None:
    role = rng.choice(list(MODULES))
    if not (candidates := members(home, MODULES[role])):
        return None
    victim, pause = rng.choice(candidates), rng.choice([None] * 6 + [0.1, 0.3, 1, 3])
    if pause and role != "broker" and rng.random() < 0.1:
        pause = 8  # long enough to be taken for hung

    def resume() -> None:
        with suppress(psutil.Error):
            victim.resume()

    with suppress(psutil.Error):
        victim.suspend() if pause else victim.kill()
        if pause:
            threading.Timer(pause, resume).start()
        return f"{'pause' if pause else 'kill'} {role}"
    return None


def audit(project: Path) -> dict[str, int]:
    logs = [path.read_text().splitlines() for path in project.glob("*.jsonl")]
    entries = [json.loads(line) for log in logs for line in log]
    runs = Counter((project / "runs").read_text().split())
    erasing = {entry.get("erasing") for entry in entries}
    stored = [entry for entry in entries if entry.get("ref") and entry["word"] not in erasing]
    print(
        f"{len(entries)} calls, {len(stored)} stored:", dict(Counter(e["outcome"] for e in entries))
    )
    latest = max(entries, key=lambda entry: entry["overrun"])
    print(f"latest return: {latest['overrun']:+.2f} s from its deadline ({latest['kind']})")
    with Client(project) as ctx:
        lost = sum(e["ref"] not in [hit.ref for hit in ctx.search(e["word"])] for e in stored)
    with Client(project, scope="all") as ctx:
        lost += sum(not ctx.search(old) for old in ("first 9000", "second 9000", "身份"))
    erased = {entry["erasing"] for entry in entries if entry.get("erased")}
    print(f"{len(erased)} erased")
    return {
        "erased text left": len(erased & words_written(Path(os.environ["CTXKEEP_HOME"]))),
        "lost": lost + sum(bool(entry.get("lost")) for entry in entries),
        "run twice": sum(times > 1 for times in runs.values()),
        "run though not started": sum(
            e["outcome"] == "not started" for e in entries if e["word"] in runs
        ),
        "not run though finished": sum(e["word"] not in runs for e in entries if e.get("ran")),
        "over a second late": sum(entry["overrun"] > 1 for entry in entries),
    }


def words_written(home: Path) -> set[str]:
    """The calls' words that are in the store's file or its text, once the cluster has stopped."""
    shutdown.down(str(home / "store.db"), Deadline.after(60))
    written = [(home / "store.db").read_bytes()]
    with closing(apsw.Connection(str(home / "store.db"))) as db:
        written += [zstd.decompress(data) for (data,) in db.execute("SELECT data FROM blocks")]
    return {word.decode() for word in re.findall(rb"w[0-9a-f]{16}", b" ".join(written))}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 1, "clients": 8, "calls": 10_000, "faults": 200}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    rng, spawn = random.Random(args.seed), multiprocessing.get_context("spawn")
    with scratch() as project:
        home, enough, done = os.environ["CTXKEEP_HOME"], spawn.Event(), Counter[str]()
        os.mkdir(home, 0o700)
        Path(home, "store.db").write_bytes(lzma.decompress(OLD_STORE.read_bytes()))
        share = -(-args.calls // args.clients)
        clients = [
            spawn.Process(target=client, args=(project, 1000 * args.seed + n, share, enough))
            for n in range(args.clients)
        ]
        for process in clients:
            process.start()
        while any(process.is_alive() for process in clients):
            time.sleep(rng.uniform(0.1, 0.9))
            if fault := harm(home, rng):
                done[fault] += 1
            if done.total() >= args.faults:
                enough.set()
        print(f"{done.total()} faults:", dict(sorted(done.items())))
        faults = audit(project) | {"clients crashed": sum(bool(p.exitcode) for p in clients)}
        faults["processes left"] = len(psutil.wait_procs(members(home), timeout=10)[1])
        with closing(apsw.Connection(f"{home}/store.db")) as db:
            db.execute("INSERT INTO words (words) VALUES ('integrity-check')")
            faults["damage"] = int(db.execute("PRAGMA integrity_check").fetchall() != [("ok",)])
    print(faults)
    return int(any(faults.values()))


if __name__ == "__main__":
    sys.exit(main())

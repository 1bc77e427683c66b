"""What ctxkeep costs, beside a bare subprocess, the plain design and context-mode, in one run.

python bench/speed.py [--logs FOLDER] [--context-mode SERVER_BUNDLE] [--growth] [--chart SVG]
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import chart
import corpus
import over_mcp
from plain import Plain
from rig import cluster, in_turn, p95, pss, sampling, scratch, timed, until_indexed

from ctxkeep import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline

OUTPUTS = 8  # of 4 MB each
Queries = dict[str, list[str]]


def show(measure: str, value: float, unit: str, detail: str = "") -> None:
    print(f"{measure:<44}{value:>8.2f} {unit:<24}{detail}".rstrip(), flush=True)


def versus(ours: float, theirs: float) -> str:
    return f"{ours * 1e3:.2f} ms against {theirs * 1e3:.2f}"


def small_commands() -> None:
    with scratch() as project, Client(project) as ctx:
        bare = partial(subprocess.run, capture_output=True, check=True, cwd=project)
        ctx.exec("true")
        ours, theirs = in_turn(
            1000, lambda: ctx.exec("echo hi"), lambda: bare(["bash", "-c", "echo hi"])
        )
        show("echo hi, warm client", ours / theirs, "x bare subprocess", versus(ours, theirs))
        show("memory, idle", pss(cluster(ctx)) / 1e6, "MB PSS")
        ref = ctx.exec("seq 20000").ref
        until_indexed(ctx)
        show("memory, idle after storing", pss(cluster(ctx)) / 1e6, "MB PSS")
        one_shots(project, ref)


def one_shots(project: Path, ref: str) -> None:
    run = partial(subprocess.run, capture_output=True, check=True, cwd=project)
    program = Path(sys.executable).with_name("ctxkeep")
    log = "".join(f"step {n} done\n" for n in range(2000)).encode()
    for arguments in ["exec", "true"], ["search", "12345"], ["read", ref], ["digest"]:
        ours, theirs = in_turn(
            21,
            partial(run, [program, *arguments], input=log),
            partial(run, [sys.executable, "-c", "import zmq, msgspec, psutil"]),
        )
        measure = f"one-shot ctxkeep {arguments[0]}"
        show(measure, ours / theirs, "x importing the core", versus(ours, theirs))


def mcp_start() -> None:
    sdk = partial(subprocess.run, [sys.executable, "-c", "import mcp.server"], check=True)
    times = [(over_mcp.time_to_first_result(), timed(sdk)) for _ in range(9)]
    ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
    show("MCP, start to first result", ours / theirs, "x importing the SDK", versus(ours, theirs))


def parallel_commands() -> None:
    for count in 8, 64:
        with (
            scratch() as project,
            Client(project, max_exec_workers=count) as ctx,
            ThreadPoolExecutor(count) as pool,
        ):

            def together(command: str, count: int = count) -> None:
                assert not any(run.is_error for run in pool.map(ctx.exec, [command] * count))

            cold = timed(together, "sleep 1")
            together(f"touch $PPID; until [ $(ls | wc -l) = {count} ]; do sleep 0.5; done")
            warm = timed(together, "sleep 1")
            measure = f"{count} x sleep 1, from nothing running"
            show(measure, cold / warm, "x a warm pool", versus(cold, warm))


def write_logs(project: Path, outputs: list[bytes], first: int = 0) -> list[str]:
    """Returns the failing commands that print them."""
    for old in project.glob("*.log"):
        old.unlink()
    for n, output in enumerate(outputs, first):
        (project / f"{n}.log").write_bytes(output)
    return [f"cat {first + n}.log; exit 1" for n in range(len(outputs))]


def store(ctx: Client, commands: list[str]) -> float:
    start = time.perf_counter()
    assert all(ctx.exec(command).ref for command in commands)
    until_indexed(ctx)
    return time.perf_counter() - start


def search_times(queries: list[str], *engines: Client | Plain) -> list[float]:
    """Each engine's mean time for a query."""
    times = [in_turn(5, *(partial(e.search, query) for e in engines)) for query in queries]
    return [statistics.mean(column) for column in zip(*times, strict=True)]


def repeated_words(ctx: Client, words: list[str]) -> None:
    times = [in_turn(9, *(partial(ctx.search, f"{word} " * n) for n in (100, 1))) for word in words]
    ratios = [long / short for long, short in times]
    detail = f"from {min(ratios):.1f} to {max(ratios):.1f}"
    show("a word a hundred times", statistics.median(ratios), "x that word once", detail)


def time_large_outputs(outputs: list[bytes]) -> tuple[float, float]:
    """The median time for a failed command that prints one: ctxkeep's and the plain design's."""
    with scratch() as project, Client(project) as ctx:
        plain, times = Plain(project.parent / "plain.db"), []
        ctx.exec("true")
        for command in write_logs(project, outputs):
            ours = timed(ctx.exec, command)
            until_indexed(ctx)
            times.append((ours, timed(plain.exec, command, project)))
        ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
        return ours, theirs


def one_large_output(outputs: list[bytes]) -> dict[str, float]:
    ours, theirs = time_large_outputs(outputs)
    measure = "failed command with 4 MB of output"
    show(measure, theirs / ours, "x faster than plain", versus(ours, theirs))
    return {"Time to the digest of 4 MB": ours / theirs}


def storing_and_search(outputs: list[bytes], queries: Queries) -> dict[str, float]:
    size = sum(map(len, outputs))
    with scratch() as project, Client(project) as ctx:
        plain, commands = Plain(project.parent / "plain.db"), write_logs(project, outputs)
        ctx.exec("true")
        ours = store(ctx, commands)
        theirs = sum(timed(plain.exec, command, project) for command in commands)
        rates = f"{size / ours / 1e6:.1f} MB/s against {size / theirs / 1e6:.1f}"
        show("sustained storing, until indexed", theirs / ours, "x plain's rate", rates)
        costs = {"Time to store and index": ours / theirs}
        by_kind = {kind: search_times(texts, ctx, plain) for kind, texts in queries.items()}
        ours, theirs = (statistics.mean(column) for column in zip(*by_kind.values(), strict=True))
        show(
            f"search in {size / 1e6:.0f} MB", ours / theirs, "x plain's time", versus(ours, theirs)
        )
        costs["Time to search"] = ours / theirs
        for kind, (ours, theirs) in by_kind.items():
            show(f"  {kind}", ours / theirs, "x plain's time", versus(ours, theirs))
        repeated_words(ctx, queries["common words"])
        shutdown.down(ctx.settings.db_path, Deadline.after(60))
        on_disk = ctx.status().store_bytes / size
        show("disk", on_disk, "bytes per byte", f"plain {plain.size() / size:.2f}")
        return costs | {"Bytes on disk": on_disk * size / plain.size()}


def beside_storing(outputs: list[bytes], queries: Queries) -> None:
    with scratch() as project, Client(project) as ctx:
        (other := project.parent / "other").mkdir()
        ctx.exec("true")
        members = cluster(ctx)
        with Client(other) as neighbour:
            neighbour.index(outputs[0][:1_000_000].decode(errors="replace"), markdown=False)
            until_indexed(neighbour)
            texts = cycle([text for kind in queries.values() for text in kind])

            def search() -> float:
                return timed(neighbour.search, next(texts))

            with sampling(search, 0.005) as idle:
                time.sleep(3)
            commands = write_logs(project, outputs)
            with sampling(search, 0.005) as busy, sampling(lambda: pss(members), 0.2) as memory:
                store(ctx, commands)
        detail = versus(p95(busy), p95(idle))
        show("search in another project meanwhile, p95", p95(busy) / p95(idle), "x idle", detail)
        show("memory, while storing", max(memory) / 1e6, "MB PSS")


def growth(outputs: list[bytes], more: Iterator[bytes], queries: Queries) -> None:
    print(f"\n{'stored':>8}{'MB/s':>8}{'disk':>7}" + "".join(f"{kind:>14}" for kind in queries))
    with scratch() as project, Client(project) as ctx:
        ctx.exec("true")
        for lap in range(1, 31):
            batch = outputs if lap == 1 else list(islice(more, OUTPUTS))
            size = sum(map(len, batch))
            rate = size / 1e6 / store(ctx, write_logs(project, batch, lap * OUTPUTS))
            if lap in (1, 10, 30):
                disk = Path(ctx.settings.db_path).stat().st_size / (lap * size)
                times = [
                    f"{search_times(texts, ctx)[0] * 1e3:>11.2f} ms" for texts in queries.values()
                ]
                print(
                    f"{lap * size / 1e6:>5.0f} MB{rate:>8.1f}{disk:>7.2f}{''.join(times)}",
                    flush=True,
                )


def peer(bundle: Path, outputs: list[bytes], queries: Queries) -> None:
    texts = [text for kind in queries.values() for text in kind]
    dense = [b"\n".join(filter(bytes.strip, output.split(b"\n"))) for output in outputs]
    for name, logs in ("as they are", outputs), ("without blank lines", dense):
        ours, theirs = over_mcp.ctxkeep(logs, texts), over_mcp.context_mode(bundle, logs, texts)
        print(f"\n{'Over MCP, logs ' + name:<36}{'ctxkeep':>12}{'context-mode':>14}")
        for measure in ours:
            print(f"{measure:<36}{ours[measure]:>12.2f}{theirs[measure]:>14.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, help="a folder of real build logs")
    parser.add_argument("--context-mode", type=Path, help="its server.bundle.mjs")
    parser.add_argument("--growth", action="store_true", help="also store 30 times as much")
    parser.add_argument("--chart", type=Path, help="an SVG file to write")
    args = parser.parse_args()
    more = corpus.outputs(args.logs)
    outputs = list(islice(more, OUTPUTS))
    queries = corpus.queries(outputs)
    small_commands()
    mcp_start()
    parallel_commands()
    costs = one_large_output(outputs) | storing_and_search(outputs, queries)
    if args.chart:
        args.chart.write_text(chart.svg(costs))
    beside_storing(outputs, queries)
    if args.growth:
        growth(outputs, more, queries)
    if args.context_mode:
        peer(args.context_mode, outputs, queries)


if __name__ == "__main__":
    main()

"""What `ctxkeep index` costs for very many files, and for one very large one.

python bench/large_inputs.py [--logs FOLDER]
"""

import argparse
import subprocess
import sys
from itertools import islice
from pathlib import Path

import corpus
import psutil
from rig import cluster, scratch, until_indexed

from ctxkeep import Client

FILES, FILE_BYTES, LARGE = 20_000, 1500, 60_000_000
WITH_STATUS = """if 1:
    import atexit, runpy, sys
    atexit.register(lambda: print(open("/proc/self/status").read(), file=sys.stderr))
    runpy.run_module("ctxkeep", run_name="__main__")
"""


def index(ctx: Client, project: Path) -> tuple[float, int, int]:
    """The processor time of all processes, and the peak memory of the command and of the worker."""
    ctx.sources()
    members = cluster(ctx)
    before = sum(sum(member.cpu_times()[:2]) for member in members)
    argv = [sys.executable, "-c", WITH_STATUS, "index", "."]
    spent = sum(psutil.Process().cpu_times()[2:4])
    done = subprocess.run(argv, cwd=project, capture_output=True, text=True, check=True)
    spent = sum(psutil.Process().cpu_times()[2:4]) - spent
    until_indexed(ctx)
    spent += sum(sum(member.cpu_times()[:2]) for member in members) - before
    worker = Path(f"/proc/{members[1].pid}/status").read_text()
    return spent, peak(done.stderr), peak(worker)


def peak(status: str) -> int:
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=Path, help="a folder of real build logs")
    logs = b"".join(islice(corpus.outputs(parser.parse_args().logs), LARGE // corpus.OUTPUT))
    text = logs.decode(errors="ignore")
    with scratch() as project, Client(project) as ctx:
        for n in range(FILES):
            (folder := project / str(n // 100)).mkdir(exist_ok=True)
            part = text[n * FILE_BYTES : (n + 1) * FILE_BYTES]
            (folder / f"{n}.md").write_text(f"# Note {n}\n\n{part}", encoding="utf-8")
        print(f"{FILES:,} small files: {index(ctx, project)[0]:.1f} s of processor time")
    with scratch() as project, Client(project) as ctx:
        size = (project / "large.md").write_bytes(text.encode()[:LARGE])
        _, command, worker = index(ctx, project)
        print(
            f"{size / 1e6:.0f} MB: the command peaks at {command / size:.1f} times that,", end=" "
        )
        print(f"and the index worker at {worker / size:.1f}")


if __name__ == "__main__":
    main()

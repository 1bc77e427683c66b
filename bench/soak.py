"""Memory and open files of every process over 100,000 mixed calls.

python bench/soak.py [CALLS]
"""

import random
import sys
import time
from collections import Counter

import psutil
from rig import scratch

from ctxkeep import Client

REST = 3  # seconds before each report, in which workers give their free memory back


def report(ctx: Client, calls: int) -> None:
    memory, files = Counter[str](), Counter[str]()
    for role, pid in [("client", None), *((p.role, p.pid) for p in ctx.status().processes)]:
        used = psutil.Process(pid).memory_info()
        memory[role] += used.rss - used.shared  # the system drops and reloads pages of files
        files[role] += psutil.Process(pid).num_fds()
    cells = [f"{role} {memory[role] / 1e6:.1f} MB {files[role]} files" for role in memory]
    print(f"{calls:>7}  {' | '.join(cells)}", flush=True)


def main(calls: int) -> None:
    rng = random.Random(0)
    with scratch() as project, Client(project) as ctx:
        ref = ctx.index("the first note").ref
        actions = {
            lambda: ctx.exec("echo hi"): 30,
            lambda: ctx.exec(f"seq {rng.randrange(2000, 2100)}"): 3,
            lambda: ctx.index(f"note {rng.random()}", title=str(rng.randrange(500))): 7,
            lambda: ctx.search(f"note {rng.randrange(3000)}"): 30,
            lambda: ctx.read(ref): 30,
        }
        for made, action in enumerate(
            rng.choices(list(actions), list(actions.values()), k=calls), 1
        ):
            action()
            if made % (calls // 10) == 0:
                time.sleep(REST)
                report(ctx, made)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)

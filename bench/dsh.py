"""Compares what the real DeepSeek Harness sends over one scripted job of 100 tool calls.

    python bench/dsh.py

Needs the dsh-test extra and bubblewrap, and no network. The job has ten inputs. Each leads to three
file reads, a grep, four short commands and two failed builds. A build prints a real tool's output
from tests/fixtures/digest, alone or amid up to 200 KB of progress lines.

The bill counts bytes. The tools, the system prompt and whole messages that repeat the start of the
request before cost the hit price. The screener's requests are included, at the full price.
The model's actions are fixed: this shows neither task success nor the cost of fetching text back.
"""

import json
import os
import random
import sys
import tempfile
from itertools import takewhile
from pathlib import Path

from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.output.reply import LONGEST_REPLY
from ctxkeep.dsh.profile import Profile

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS / "support"))
from dsh_host import Host, bash, call, results, say, think  # noqa: E402

PRICES = 0.02, 0.1
FAILURES = {
    "pytest": "assert 20 == 25",
    "gcc": "shop.c:31:38: error:",
    "rustc": "error[E0382]",
    "tsc": "shop.ts(1,14): error TS2322",
    "node": "not ok 36 - adds tax",
    "javac": "Shop.java:28: error: incompatible types",
    "pip": "No module named 'cart_build_tools'",
}
# Progress lines before and after the tool's output.
SURROUNDINGS = [(0, 0), (600, 0), (300, 300), (4000, 20), (2500, 2500)]


def job(work):
    """Writes the project. For each input: the calls, each with the failure line that it prints."""
    rng, turns = random.Random(5), []

    def progress(count):
        return "".join(
            f"built target lib{rng.getrandbits(32):08x} in 0.{n % 97} s\n" for n in range(count)
        )

    def build(n):
        tool = list(FAILURES)[n % len(FAILURES)]
        before, after = SURROUNDINGS[n % len(SURROUNDINGS)]
        output = (TESTS / f"fixtures/digest/{tool}.txt").read_text(encoding="utf-8")
        (work / f"build{n}.log").write_text(progress(before) + output + progress(after), "utf-8")
        return bash(f"cat build{n}.log; exit 1"), FAILURES[tool]

    def read(n):
        lines = (
            f"def step_{n}_{k}(cart):\n    return cart.total + {k}\n\n"
            for k in range(rng.randint(40, 200))
        )
        (work / f"module{n}.py").write_text("".join(lines))
        return call("read", file_path=f"module{n}.py"), None

    for turn in range(10):
        short = [(bash(f"seq -f 'item %g is fine' {rng.randint(1, 80)}"), None) for _ in range(4)]
        grep = call("grep", pattern="def step", path=f"module{3 * turn}.py"), None
        reads = [read(3 * turn + n) for n in range(3)]
        turns.append([build(2 * turn), grep, *reads, *short, build(2 * turn + 1)])
    return turns


def run(prepare):
    with tempfile.TemporaryDirectory() as folder, Host(Path(folder)) as host:
        store = f"{folder}/store.db"
        os.environ["DSH_HOME"] = str(host.dsh_home)
        host.env |= {"CTXKEEP_HOME": folder, "CTXKEEP_DB_PATH": store}
        prepare(host)
        seen = []
        try:
            for n, calls in enumerate(job(host.work)):
                steps = [[think("I need to look closer. " * 10), use] for use, _ in calls]
                requests = host.turn(f"Fix problem {n}.", *steps, say("That is fixed. " * 20))
                for (_, line), request in zip(calls, requests[1:], strict=True):
                    seen += [line in results(request)[-1]] if line else []
        finally:
            host.stop()
            shutdown.down(store, Deadline.after(30))
        return host.model, seen


def parts(request):
    pieces = [request.get("tools", []), request.get("system", ""), *request["messages"]]
    return [json.dumps(piece, ensure_ascii=False).encode() for piece in pieces]


def measure(model):
    """Bytes sent, and of them the bytes that a prefix cache serves."""
    sent = sum(len(part) for request in model.screenings for part in parts(request))
    cached, before = 0, []
    for now in map(parts, model.requests):
        sent += sum(map(len, now))
        repeated = takewhile(lambda pair: pair[0] == pair[1], zip(before, now, strict=False))
        cached += sum(len(part) for part, _ in repeated)
        before = now
    return sent, cached


def lower_the_spill_limit(host):
    host.rows.append({"id": "spill-policy", "config": {"maxInlineTokens": LONGEST_REPLY // 4}})


def install(**settings):
    def prepare(host):
        Profile("sdk").install()
        host.configure(mode="release", **settings)

    return prepare


def main():
    hosts = {
        "stock host": lambda host: None,
        "spill limit lowered": lower_the_spill_limit,
        "ctxkeep": install(),
        "ctxkeep, cacheHitPrice 0.1": install(cacheHitPrice=0.1),
    }
    bills = "".join(f"{f'bill at {price}':>18}" for price in PRICES)
    print(f"{'MB':28}{'sent':>18}{bills}{'last request':>14}{'failures seen':>15}")
    stock = None
    for name, prepare in hosts.items():
        model, seen = run(prepare)
        sent, cached = measure(model)
        figures = [sent, *(sent - cached + price * cached for price in PRICES)]
        stock = stock or figures
        cells = (f"{x / 1e6:.2f} ({x / base:.0%})" for x, base in zip(figures, stock, strict=True))
        last = sum(map(len, parts(model.requests[-1]))) / 1e6
        row = "".join(f"{cell:>18}" for cell in cells)
        print(f"{name:28}{row}{last:14.2f}{f'{sum(seen)} of {len(seen)}':>15}")


if __name__ == "__main__":
    main()

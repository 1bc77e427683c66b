"""Compares what the real DeepSeek Harness sends over one scripted job of 100 tool calls.

    python bench/dsh.py

Needs the dsh-test extra and bubblewrap, and no network. The job has ten inputs. Each leads to three
file reads, a grep, four short commands and two failed builds. A build prints a real tool's output
from tests/fixtures/digest, alone or amid up to 200 KB of progress lines.

The bill is that of `ctxkeep replay` at DeepSeek's tariff, on the bytes that the host really sent:
its prompt and tools, ours, and the screener's requests. The script never needs folded text, so this
shows neither task success nor misses.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from ctxkeep.common.output.reply import LONGEST_REPLY
from ctxkeep.conversation import Item
from ctxkeep.conversation.tariffs import TARIFFS
from ctxkeep.replay.bill import BillMeter

TESTS = Path(__file__).parents[1] / "tests"
sys.path.insert(0, str(TESTS / "support"))
from dsh_host import Host  # noqa: E402
from scripted_model import bash, call, results, say, think  # noqa: E402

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


def run(driver, prepare, step=lambda host, use: use):
    """The model after the job, and for each failed build whether its failure reached the model."""
    with tempfile.TemporaryDirectory() as folder, driver(Path(folder)) as host:
        prepare(host)
        seen = []
        for n, calls in enumerate(job(host.work)):
            steps = [[think("I need to look closer. " * 10), step(host, use)] for use, _ in calls]
            requests = host.turn(f"Fix problem {n}.", *steps, say("That is fixed. " * 20))
            for (_, line), request in zip(calls, requests[1:], strict=True):
                seen += [line in results(request)[-1]] if line else []
        return host.model, seen


def parts(request):
    pieces = [request.get("tools", []), request.get("system", ""), *request["messages"]]
    texts = (json.dumps(piece, ensure_ascii=False) for piece in pieces)
    return [Item(kind="user", text=text, message=0) for text in texts]


def measure(model, tariff):
    """Tokens sent, the bill for them, and the tokens of the last request."""
    billed = []
    for requests in model.screenings, model.requests:
        meter = BillMeter(TARIFFS[tariff], prompt=0)
        billed += [meter.send(parts(request), now=0) for request in requests]
    return sum(r.tokens for r in billed), sum(r.bill for r in billed), billed[-1].tokens


def compare(runs, tariff="deepseek"):
    """Print a row for each of these functions that run the job, as a share of the first."""
    headings = "sent", "billed", "last request", "failures seen"
    print(f"{'thousands of tokens':24}" + "".join(f"{heading:>18}" for heading in headings))
    stock = None
    for name, run_job in runs.items():
        model, seen = run_job()
        figures = measure(model, tariff)
        stock = stock or figures
        cells = [f"{x / 1e3:,.0f} ({x / base:.0%})" for x, base in zip(figures, stock, strict=True)]
        cells.append(f"{sum(seen)} of {len(seen)}")
        print(f"{name:24}" + "".join(f"{cell:>18}" for cell in cells), flush=True)


def lower_the_spill_limit(host):
    host.rows.append({"id": "spill-policy", "config": {"maxInlineTokens": LONGEST_REPLY // 4}})


def install(host):
    host.ctxkeep(host.name, "install", *(["--profile", "sdk"] if host.name == "dsh" else []))


def main():
    compare(
        {
            "stock host": lambda: run(Host, lambda host: None),
            "spill limit lowered": lambda: run(Host, lower_the_spill_limit),
            "ctxkeep": lambda: run(Host, install),
        }
    )


if __name__ == "__main__":
    main()

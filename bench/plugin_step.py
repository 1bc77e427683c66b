"""Times what a plugin adds to a step with a short result, in a conversation of 500 items.

    python bench/plugin_step.py [dsh] [pi] [opencode] [claude]

It runs the real host, with a clock around each of the installed plugin's hooks. Their sum by the
wall clock includes the bridge and the write to the store. On a busy machine, go by processor time:
that of the host's process during the hooks, and that of the bridge and the cluster. Claude Code's
hooks run apart from it, so its figure is the time between two requests, less the stock host's.
"""

import itertools
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from dsh import Host, install  # which also puts tests/support on the path

# isort: split
from claude_host import Claude
from harness import processes
from opencode_host import OpenCode
from pi_host import Pi
from scripted_model import bash, think

BATCHES, CALLS, STEPS = 25, 19, 100  # a batch is a step of thinking and so many calls

# Writes a line at each hook that prepares a request: the milliseconds in hooks since the last.
CLOCK = """
import { appendFileSync } from "node:fs";
import * as plugin from "./plugin.js";
let spent = [0, 0];
let running = 0;
const count = (sign) => {
  running -= sign;
  if (running !== (sign < 0 ? 1 : 0)) return; // hooks can overlap
  const { user, system } = process.cpuUsage();
  spent = [spent[0] + sign * performance.now(), spent[1] + (sign * (user + system)) / 1000];
};
const timed = (name, hook) => async (...given) => {
  const next = given.at(-1);
  if (typeof next === "function") given[given.length - 1] = async () => {
    count(1);
    try { return await next(); } finally { count(-1); }
  };
  count(-1);
  try { return await hook(...given); } finally {
    count(1);
    if (/pre-step|context_with_system|messages.transform/.test(name)) {
      appendFileSync(process.env.STEP_TIMES, `${JSON.stringify(spent)}\\n`);
      spent = [0, 0];
    }
  }
};
"""
ENTRIES = {
    "dsh": """export const { name, inject } = plugin;
export const apply = (ctx, config) => plugin.apply({
  tools: ctx.tools, llm: ctx.llm, get: (name) => ctx.get(name), effect: (f) => ctx.effect(f),
  on: (name, hook, ...rest) => ctx.on(name, timed(name, hook), ...rest),
}, config);""",
    "pi": """export default (pi) =>
  plugin.default({ ...pi, on: (name, hook) => pi.on(name, timed(name, hook)) });""",
    "opencode": """export const ctxkeep = async (host) => Object.fromEntries(
  Object.entries(await plugin.ctxkeep(host)).map(([name, hook]) =>
    [name, typeof hook === "function" ? timed(name, hook) : hook]));""",
}
DRIVERS = {"dsh": Host, "pi": Pi, "opencode": OpenCode}


def add_clock(host):
    (index,) = (p for p in host.root.rglob("ctxkeep*/index.js") if "sdk" not in p.parts[-3:-2])
    index.rename(index.with_name("plugin.js"))
    index.write_text(CLOCK + ENTRIES[host.name])


def command(n):
    return bash(f"seq -f 'check {n} of part %g is fine' {10 + n % 30}")


def python_seconds(host):
    """The processor time that the bridge and the cluster have used."""
    ours = {*host.bridges(), *processes(host.root)}
    return sum(sum(process.cpu_times()[:2]) for process in ours)


def measure(name):
    """Milliseconds a step: the wall clock's median and 90th percentile, then processor time."""
    with tempfile.TemporaryDirectory() as folder, DRIVERS[name](Path(folder)) as host:
        install(host)
        add_clock(host)
        host.env["STEP_TIMES"] = str(times := host.root / "times")
        used = []

        def mark(request):
            used.append(python_seconds(host))
            return command(0)

        calls = map(command, itertools.count(1))
        batches = [[think("Look."), *itertools.islice(calls, CALLS)] for _ in range(BATCHES)]
        host.turn("Check all parts.", *batches, mark, *itertools.islice(calls, STEPS - 1), mark)
        wall, in_host = zip(*map(json.loads, times.read_text().split()[-STEPS:]), strict=True)
    in_python = (used[1] - used[0]) * 1000 / STEPS
    ninth = statistics.quantiles(wall, n=10)[-1]
    return statistics.median(wall), ninth, statistics.median(in_host), in_python


def pauses_in_claude(installed):
    """The milliseconds from each response to the next request."""
    with tempfile.TemporaryDirectory() as folder, Claude(Path(folder)) as host:
        if installed:
            host.ctxkeep("claude", "install")
        times, calls = [], (command(n) | {"name": "Bash"} for n in itertools.count(1))

        def step(request):
            times.append(time.perf_counter())
            return next(calls)

        batches = [[think("Look."), *itertools.islice(calls, CALLS + 1)] for _ in range(BATCHES)]
        host.turn(*batches, *[step] * (STEPS + 1))
    return [1000 * (later - earlier) for earlier, later in itertools.pairwise(times)]


def measure_claude():
    """The two setups alternate, so that noise falls on both alike."""
    pauses = {False: [], True: []}
    for installed in (False, True) * 3:
        pauses[installed] += pauses_in_claude(installed)
    stock, ours = (statistics.quantiles(pauses[installed], n=10) for installed in (False, True))
    return ours[4] - stock[4], ours[8] - stock[8]


def main():
    headings = "wall, median", "wall, 90%", "host's processor", "Python's processor"
    print(f"{'ms a step':12}" + "".join(f"{heading:>20}" for heading in headings))
    for name in sys.argv[1:] or [*DRIVERS, "claude"]:
        figures = measure_claude() if name == "claude" else measure(name)
        print(f"{name:12}" + "".join(f"{figure:20.1f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()

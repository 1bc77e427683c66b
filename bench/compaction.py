"""Measures compaction by stubs: how long it takes, and what it leaves in sight.

    python bench/compaction.py time                    # in the real Claude Code; needs .ci/hosts
    python bench/compaction.py replay FILE.jsonl[.xz]  # records as bench/quality.py builds them

`time` fills the host's default window from this machine's Python library, with reads or with short
commands. It gives the pause between the last response and the compacted request, beside the pause
of an ordinary step.

`replay` runs recorded conversations in small windows, with a prompt of 20,000 tokens. At each
compaction by stubs it takes what the next 30 steps used of the history so far, and looks for that
in the compacted request. A summary is taken to leave the latest step and 5,000 tokens.
"""

import json
import lzma
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from itertools import cycle
from pathlib import Path
from statistics import median

from msgspec.structs import replace
from rig import scratch

from ctxkeep import Client
from ctxkeep.common.text.size import BYTES_PER_TOKEN
from ctxkeep.conversation import Edits, Surface
from ctxkeep.replay import misses, replayer
from ctxkeep.replay.transcripts import from_messages

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from claude_host import Claude
from scripted_model import call, say, think, tokens

AHEAD = 30  # steps
LIMITS = 55_000, 67_000, 80_000, 95_000, 127_000  # tokens at which the host compacts
PROMPT, SUMMARY = replayer.USUAL_PROMPT * BYTES_PER_TOKEN, 5000 * BYTES_PER_TOKEN


def replay_one(keeper, items, limit, counts):
    """Add one conversation's compactions to the counts."""
    steps = list(replayer.steps_of(items))
    edits, first, overhead = Edits(), 0, PROMPT
    for place, (start, _) in enumerate(steps):
        keeper.update(items[:start])
        request = replayer.edited(keeper.items, edits)[first:]
        if sum(item.whole_size for item in request) + overhead < limit * BYTES_PER_TOKEN:
            continue
        surface = Surface(dropped={item.key for item in items[:first]})
        refusal, folds, (before, after) = keeper.on_demand(surface, overhead).compact(limit)
        if refusal:
            first, overhead = steps[max(0, place - 1)][0], PROMPT + SUMMARY
            counts["summaries"] += 1
            continue
        edits = folds
        counts.update(stubs=1, before=before, after=after)
        held = [replayer.whole_text(item) for item in items[first:start]]
        shown = [replayer.whole_text(item) for item in replayer.edited(keeper.items, edits)[first:]]
        used = misses.uses(item for _, step in steps[place : place + AHEAD] for item in step)
        paths = {name for name in used.names if "/" in name or "." in name}
        for kind, wanted in ("paths", paths), ("names", used.names - paths), ("lines", used.lines):
            known = set(misses.holders(wanted, held))
            counts.update({kind: len(known), f"{kind} seen": len(misses.holders(known, shown))})


def replay(path):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as file:
        records = list(map(json.loads, file))
    print("compacts at  by stubs  summaries  tokens left   paths   names  edits' lines")
    with scratch() as project, Client(project) as ctx:
        in_all = Counter()
        for limit in LIMITS:
            counts = Counter()
            for record in records:
                keeper = ctx.keeper(
                    f"{record['id']} {limit}", whole_history=True, tariff="anthropic"
                )
                replay_one(keeper, signed_items(record), limit, counts)
            print_row(f"{limit:,}", counts)
            in_all += counts
        print_row("all", in_all)


def signed_items(record):
    items = replayer.read(from_messages(record).stretches[0]).items
    return [replace(item, key=str(n), signed=item.kind != "user") for n, item in enumerate(items)]


def print_row(name, counts):
    seen = [counts[f"{kind} seen"] / counts[kind] for kind in ("paths", "names", "lines")]
    left, row = counts["after"] / counts["before"], "{:>11}{:10}{:11}{:13.0%}{:8.1%}{:8.1%}{:14.1%}"
    print(row.format(name, counts["stubs"], counts["summaries"], left, *seen))


def reads(files):
    return [call("Read", file_path=str(next(files)), limit=60) for _ in range(3)]


def commands(files):
    return [call("Bash", command=f"grep -n -m 12 def {next(files)}; true") for _ in range(8)]


def time_one(calls, files):
    """The seconds of an ordinary step and of the compaction, and the tokens before and after."""
    with tempfile.TemporaryDirectory() as root, Claude(Path(root)) as host:
        host.ctxkeep("claude", "install")
        host.model.signature, sizes, pauses, answered = "made-up", [], [], time.perf_counter()

        def step(request):
            nonlocal answered
            pauses.append(time.perf_counter() - answered)
            sizes.append(tokens(request))
            full = sizes[-1] >= 400_000
            host.model.usage["input_tokens"] = sizes[-1] if full else 1000
            answer = [think("Look on."), *calls(files)]
            if sizes[-1] < max(sizes):  # the compacted request
                host.model.steps.clear()
                answer = say("Done.")
            answered = time.perf_counter()
            return answer

        host.model.steps.extend([step] * 1000)
        host.run("claude", "-p", "Look.", "--allowedTools", "Bash,Read", check=True)
        host.turn(options=["-c"])
        assert not host.model.summaries
        assert tokens(host.model.requests[-1]) < 1.1 * sizes[-1], "a resume has undone it"
        return median(pauses[-11:-1]), pauses[-1], sizes[-2], sizes[-1]


def time_all():
    library = Path(sysconfig.get_path("stdlib"))
    print("job       step, s  compaction, s  tokens before    after")
    for calls in reads, commands:
        files = cycle(file for file in sorted(library.rglob("*.py")) if file.stat().st_size > 3000)
        print("{:9}{:8.2f}{:15.2f}{:15,}{:9,}".format(calls.__name__, *time_one(calls, files)))


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["time"]:
            time_all()
        case ["replay", path]:
            replay(Path(path))
        case _:
            sys.exit(__doc__)

"""Shows that `prepare` works on the new items of a long history, not on all of it again.

    python bench/conversation.py [ITEMS]

Times are this process's CPU time. Encoding the history as JSON, which every request needs anyway,
is the yardstick.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from ctxkeep import Client
from ctxkeep.cluster import shutdown
from ctxkeep.common.deadline import Deadline

STEPS = 50


def step(n):
    """Two items, a reply and a tool call, and before every tenth step a user's input."""
    arguments = json.dumps({"command": f"make target{n}"})
    call = {"id": f"c{n}", "type": "function", "function": {"name": "bash", "arguments": arguments}}
    return [
        *([{"role": "user", "content": f"Now look at part {n}."}] if n % 10 == 0 else []),
        {"role": "assistant", "content": f"Building target{n}.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": f"c{n}", "content": f"compiling unit{n}.c\n" * 60},
    ]


def milliseconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - start)


def measure(ctx, items):
    count = items * 10 // 21
    history = [message for n in range(count) for message in step(n)]
    chat = ctx.conversation(f"bench-{items}")
    first, later = milliseconds(chat.prepare, history), []
    for n in range(count, count + STEPS):
        history += step(n)
        later.append(milliseconds(chat.prepare, history))
    encoding, usual = milliseconds(json.dumps, history), median(later)
    print(f"{items:8,}{first:12.1f}{usual:12.2f}{usual / first:12.1%}{usual / encoding:12.2f}")


def main():
    items = int(sys.argv[1]) if sys.argv[1:] else 10_000
    with tempfile.TemporaryDirectory() as folder:
        with Client(folder, db_path=Path(folder, "store.db")) as ctx:
            ctx.conversation("warm-up").prepare(step(0))
            print("   items   first, ms    next, ms  next/first   next/JSON")
            for size in items // 10, items:
                measure(ctx, size)
        shutdown.down(ctx.settings.db_path, Deadline.after(30))


if __name__ == "__main__":
    main()

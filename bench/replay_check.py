"""Checks `ctxkeep replay` against the bytes that each real host sends.

    python bench/replay_check.py [claude] [codex] [dsh] [opencode] [pi]

It runs one scripted job in the stock host and with ctxkeep, and bills both by the requests that the
model got. Then it replays what the stock host saved: its transcript, or for OpenCode and DeepSeek
Harness its last request. The job works on modules of this machine's Python library. It reads,
searches, edits, runs tests through `tail`, and reads again, over ten inputs with pauses between
some. The model signs its reasoning, but for DeepSeek's. Needs the hosts that .ci/hosts installs.
"""

import json
import random
import shutil
import sys
import sysconfig
import tempfile
from pathlib import Path

from dsh import Host, install  # which also puts tests/support on the path

# isort: split
import codex_host
from claude_host import Claude
from harness import make_older
from opencode_host import OpenCode
from pi_host import Pi
from scripted_model import call, say, think

from ctxkeep.conversation import Item
from ctxkeep.conversation.tariffs import TARIFFS
from ctxkeep.replay.bill import BillMeter

MODULES = (
    "bisect cmd codeop copy fnmatch glob graphlib hmac netrc queue quopri sched shlex string timeit"
)
PAUSES = 0, 0, 900, 0, 0, 900, 0, 900, 0, 0  # seconds before each input
MODEL = "claude-fable-5"
# The bridge, with a clock that the pauses move.
LATE_PYTHON = """#!{python}
import runpy, sys, time
now, pauses = time.time, float(open({clock!r}).read())
time.time = lambda: now() + pauses
sys.argv = sys.argv[3:]
runpy.run_module(sys.argv[0], run_name="__main__")
"""


def job(work):
    """Writes the project. For each input, what the agent does: reads, edits and commands."""
    rng, names, turns = random.Random(3), MODULES.split(), []
    for name in names:
        shutil.copy(Path(sysconfig.get_path("stdlib"), f"{name}.py"), work / f"my_{name}.py")
    for turn in range(len(PAUSES)):
        file, other = (f"my_{name}.py" for name in rng.sample(names[turn : turn + 6], 2))
        lines = (work / file).read_text().splitlines()
        own = [line for line in lines if len(line) > 40 and "".join(lines).count(line) == 1]
        edits = [("edit", file, line, f"{line}  # seen") for line in rng.sample(own, 2)]
        test = f"python3 -m tokenize {file} | tail -{rng.randint(20, 60)}"
        search = "run", f"grep -n 'def \\|class ' {file} {other}"
        check = "run", f"grep -n -B8 -A8 '# seen' {file}"
        turns.append(
            [
                search,
                ("read", file),
                ("read", other),
                edits[0],
                ("run", test),
                edits[1],
                check,
                ("run", test),
                ("read", file),
            ]
        )
    return turns


def step(name, work, action):
    """The model's blocks for one action, in a host's own tools."""
    kind, subject, *change = action
    if name == "codex":
        command = {"run": subject, "read": f"cat {subject}", "edit": f"echo '# seen' >>{subject}"}
        return codex_host.use("exec_command", cmd=command[kind])
    tool = "bash" if kind == "run" else kind
    path, old, new = {
        "opencode": ("filePath", "oldString", "newString"),
        "pi": ("path", "oldText", "newText"),
    }.get(name, ("file_path", "old_string", "new_string"))
    given = (
        {"command": subject, "description": "Run it"}
        if kind == "run"
        else {path: str(work / subject)}
    )
    if change:
        edit = dict(zip((old, new), change, strict=True))
        given |= {"edits": [edit]} if name == "pi" else edit
    return [
        think("Let me see what that does."),
        call(tool.title() if name == "claude" else tool, **given),
    ]


def take_turn(name, host, number, steps):
    prompt = f"Now mend problem {number}."
    if name == "claude":
        options = ["--allowedTools", "Bash,Edit", "--model", MODEL, *["-c"] * bool(number)]
        return host.turn(*steps, prompt=prompt, options=options)
    if name == "codex":
        options = ["--sandbox", "danger-full-access", *["resume", "--last"] * bool(number)]
        return host.turn(*steps, prompt=prompt, options=options)
    host.stop()
    return host.turn(prompt, *steps)


def run(name, root, installed):
    """Each request with its time, and the saving that `replay` finds in what the host saved."""
    driver = {
        "claude": Claude,
        "codex": codex_host.Codex,
        "dsh": Host,
        "opencode": OpenCode,
        "pi": Pi,
    }
    with driver[name](root) as host:
        host.route, host.model.name = f"messages/{MODEL}", MODEL
        host.model.metered, host.model.signature = True, "" if name == "dsh" else "made-up"
        (clock := root / "clock").write_text("0")
        if installed and name in ("claude", "codex"):
            host.ctxkeep(name, "install").check_returncode()
        elif installed:
            install(host)
            (python := root / "python").write_text(
                LATE_PYTHON.format(python=sys.executable, clock=str(clock))
            )
            python.chmod(0o700)
            host.env["CTXKEEP_PYTHON_PATH"] = str(python)
        timed = []
        for number, actions in enumerate(job(host.work)):
            clock.write_text(str(now := sum(PAUSES[: number + 1])))
            for file in transcripts(root) if name == "claude" or not installed else ():
                make_older(file, PAUSES[number])
            steps = [
                *(step(name, host.work, action) for action in actions),
                say("That is mended. " * 20),
            ]
            timed += [(request, now) for request in take_turn(name, host, number, steps)]
        return timed, None if installed else replayed(name, host, root, timed)


def transcripts(root):
    places = (
        ".claude/projects/*/*.jsonl",
        ".codex/sessions/**/*.jsonl",
        ".pi/agent/sessions/*/*.jsonl",
    )
    return [file for place in places for file in (root / "user").glob(place)]


def replayed(name, host, root, timed):
    if not (files := transcripts(root)):
        last, times = timed[-1][0], {len(request["messages"]): now for request, now in timed}
        messages = [*last["messages"], {"role": "assistant", "content": "Done."}]
        saved = last | {"messages": messages, "times": [times.get(n) for n in range(len(messages))]}
        (files := [root / "last.json"])[0].write_text(json.dumps(saved))
    output = host.ctxkeep("replay", *files, "--host", name, "--json")
    return json.loads(getattr(output, "stdout", output))["bill_saved"]


def parts(request):
    """A request in the order that its provider caches it. Claude Code's billing line is not."""
    if "input" in request:
        return [request.get("instructions"), request.get("tools"), *request["input"]]
    system = [block for block in request["system"] if "x-anthropic-billing" not in str(block)]
    return [
        request["tools"],
        system if isinstance(request["system"], list) else request["system"],
        *map(in_blocks, request["messages"]),
    ]


def in_blocks(message):
    content = message["content"]
    blocks = [say(content)] if isinstance(content, str) else content
    return [message["role"], *(dict(sorted(block.items())) for block in blocks)]


def bill(name, timed):
    tariff = TARIFFS[{"codex": "openai", "dsh": "deepseek"}.get(name, "anthropic")]
    # The tools and the system prompt have a mark of their own, and hit whatever follows them.
    prompt = len(json.dumps(parts(timed[0][0])[:2], ensure_ascii=False)) / 3
    meter, total = BillMeter(tariff, prompt), 0
    for request, now in timed:
        texts = (json.dumps(part, ensure_ascii=False) for part in parts(request)[2:])
        total += meter.send([Item(kind="user", text=text, message=0) for text in texts], now).bill
    return total


def main():
    print("input bill saved, %   on the wire   by replay")
    for name in sys.argv[1:] or ("claude", "codex", "dsh", "opencode", "pi"):
        with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
            (stock, predicted), (ours, _) = (
                run(name, Path(one), False),
                run(name, Path(other), True),
            )
        measured = 100 * (1 - bill(name, ours) / bill(name, stock))
        print(f"{name:22}{measured:11.1f}{predicted:12.1f}", flush=True)


if __name__ == "__main__":
    main()

"""Runs the agent loop from the manual, as pasted."""

import json
import os
import re
import subprocess
import sys

from harness import ROOT, posix
from histories import call
from model_server import ModelServer

MANUAL = ROOT / "docs" / "conversations.md"


def script(handler, body):
    last = body["messages"][-1]
    if last["role"] == "tool":
        handler.say(json.dumps("row 300" in last["content"]))
    elif (typed := last["content"].split()[-1]) == "again":
        handler.say(None, tool_calls=[call("r", "context_release", ids=[2])])
    else:
        command = f"printf 'row %s\\n' $(seq {typed})"
        handler.say(None, tool_calls=[call("c", "shell", command=command)])


@posix
def test_the_pasted_loop_runs_commands_folds_and_releases(tmp_path):
    (tmp_path / "agent.py").write_text(
        re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.S)[1]
    )
    env = os.environ | {"MODEL_API_KEY": "k", "CTXKEEP_CACHE_HIT_PRICE": "1"}
    with ModelServer() as model:
        model.script = script
        done = subprocess.run(
            [sys.executable, "agent.py", model.url, "any"],
            input="400\n1\n2\nagain\n",
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=env,
        )
    assert (done.stderr, done.stdout.split()) == ("", ["true", "false", "false", "true"])
    assert "row 300" not in json.dumps(model.requests[-2])

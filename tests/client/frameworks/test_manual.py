"""Runs the manual's example for each framework, as pasted."""

import json
import os
import re
import subprocess
import sys

import pytest
from harness import ROOT

EXAMPLES = re.findall(
    r"```python\n(from .*?)```", (ROOT / "docs/frameworks.md").read_text("utf-8"), re.S
)


@pytest.mark.parametrize("example", EXAMPLES, ids=["langchain", "pydantic", "agents"])
def test_the_example_shows_the_model_the_error(home, provider, example):
    provider.signs, provider.chat_reasoning = False, "none"
    provider.steps = [[("build", {})], "It lacks libzebra."]
    env = os.environ | {"OPENAI_API_KEY": "made-up", "OPENAI_BASE_URL": provider.url}
    env |= {"OPENAI_API_BASE": provider.url, "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    done = subprocess.run([sys.executable, "-c", example], capture_output=True, text=True, env=env)
    assert (done.stdout, done.stderr) == ("It lacks libzebra.\n", "")
    assert "ERROR: libzebra is missing" in (last := json.dumps(provider.requests[-1]))
    assert len(last) < 8000

"""Drives the real Claude Code against a scripted model."""

import json
from typing import NamedTuple

from isolation import HOSTS
from scripted_host import ScriptedHost

PROGRAM = HOSTS / "node_modules/@anthropic-ai/claude-code-linux-x64/claude"


class Use(NamedTuple):
    """A step of the model that calls a tool. `tokens` is the input that it reports."""

    name: str
    input: dict
    tokens: int = 100


def use(name, **input):
    return Use(name, input)


def bash(command, **input):
    return use("Bash", command=command, **input)


def results(request):
    """The text of each tool result in a request."""
    return [
        content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
        for message in request["messages"]
        for block in message["content"]
        if isinstance(block, dict) and block["type"] == "tool_result"
        for content in [block["content"]]
    ]


def _events(step, number):
    if isinstance(step, Use):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.input)}
        stop, tokens = "tool_use", step.tokens
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
        stop, tokens = "end_turn", 100
    usage = {"input_tokens": tokens, "output_tokens": 10}
    message = {"id": f"msg_{number}", "role": "assistant", "model": "claude-opus-5-6"}
    return [
        {"type": "message_start", "message": message | {"content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


class Claude(ScriptedHost):
    def __init__(self, root):
        super().__init__(root, PROGRAM, _events)
        self.settings = self.home / ".claude/settings.json"
        self.env |= {
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "made-up",
            "SHELL": "/bin/bash",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def configure(self, **settings):
        """Add to the user's settings."""
        self.settings.parent.mkdir(exist_ok=True)
        before = json.loads(self.settings.read_text()) if self.settings.exists() else {}
        self.settings.write_text(json.dumps(before | settings, indent=2) + "\n")

    def turn(self, *steps, prompt="Go on.", options=("--allowedTools", "Bash")):
        return self.play(["claude", "-p", prompt, *options], steps)

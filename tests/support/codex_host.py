"""Drives the real Codex against a scripted model."""

import json
import uuid

from cli_host import CliHost
from isolation import HOSTS

PROGRAM = HOSTS / "node_modules/@openai/codex-linux-x64/vendor/x86_64-unknown-linux-musl/bin/codex"
_CONFIG = """\
# The scripted model.
model_provider = "scripted"

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"  # inside the namespace
env_key = "MADE_UP_KEY"
wire_api = "responses"
"""


def use(tool, **arguments):
    """A step of the model that runs JavaScript, which is how this host's models call any tool."""
    code = f"text(await tools.{tool}({json.dumps(arguments)}))"
    return {"type": "custom_tool_call", "name": "exec", "input": code, "call_id": uuid.uuid4().hex}


def collaboration(name, **arguments):
    """A step that calls one of the tools for subagents, which scripts cannot."""
    call = {"type": "function_call", "namespace": "collaboration", "name": name, "call_id": name}
    return call | {"arguments": json.dumps(arguments)}


def ours(tool, **arguments):
    return use(f"mcp__ctxkeep__{tool}", **arguments)


def results(request):
    """The text of each script's result in a request."""
    return [
        output if isinstance(output, str) else "".join(part["text"] for part in output)
        for item in request["input"]
        if item["type"].endswith("_call_output")
        for output in [item["output"]]
    ]


class Codex(CliHost):
    def __init__(self, root):
        super().__init__(root, PROGRAM)
        self.env["MADE_UP_KEY"] = "made-up"
        self.config = self.home / ".codex/config.toml"
        self.config.parent.mkdir()
        self.config.write_text(_CONFIG.format(url=self.url))

    @staticmethod
    def approving(tool):
        """The options that stand for a user who approves each call of one of ctxkeep's tools."""
        return ["-c", f'mcp_servers.ctxkeep.tools.{tool}.approval_mode="approve"']

    def turn(self, *steps, prompt="Go on.", options=()):
        return self.play(["codex", "exec", *options, prompt], steps)

"""Drives the real Claude Code against a scripted model."""

import json
import subprocess

from cli_host import CliHost
from harness import make_older
from isolation import HOSTS
from scripted_model import call

PROGRAM = HOSTS / "node_modules/@anthropic-ai/claude-code-linux-x64/claude"


def bash(command, **input):
    return call("Bash", command=command, **input)


class Running(subprocess.Popen):
    """A host that takes its prompts as lines of JSON."""

    def type(self, text):
        self._send(type="user", message={"role": "user", "content": text})

    def interrupt(self):
        """As Esc does."""
        self._send(type="control_request", request_id="1", request={"subtype": "interrupt"})

    def end_of_turn(self):
        """Wait for it, and return all that the host has said."""
        said = [self.stdout.readline()]
        while json.loads(said[-1])["type"] != "result":
            said.append(self.stdout.readline())
        return "".join(said)

    def _send(self, **message):
        print(json.dumps(message), file=self.stdin, flush=True)


class Claude(CliHost):
    def __init__(self, root):
        super().__init__(root, PROGRAM)
        self.model.name = "claude-opus-5-6"
        self.model.usage = {"input_tokens": 100, "output_tokens": 10}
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

    def let_time_pass(self, seconds):
        """Make every saved session look so much older."""
        for file in self.home.glob(".claude/projects/*/*.jsonl"):
            make_older(file, seconds)

    def use_a_small_window(self):
        """Have the host compact at 67,000 tokens, by what the requests really hold."""
        self.env["CLAUDE_CODE_AUTO_COMPACT_WINDOW"] = "100000"
        self.model.metered, self.model.signature = True, "made-up"

    def running(self, *options):
        streaming = "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        argv = self.argv("claude", "-p", *streaming, *options)
        return Running(argv, cwd=self.work, env=self.env, **pipes)

    def turn(self, *steps, prompt="Go on.", options=("--allowedTools", "Bash")):
        return self.play(["claude", "-p", prompt, *options], steps)

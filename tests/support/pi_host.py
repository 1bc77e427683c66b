"""The real pi, isolated, against a scripted model. Each turn is a new process."""

import json
import subprocess
from contextlib import contextmanager

from harness import need
from isolation import HOSTS
from real_host import API_KEY, RealHost
from scripted_model import call

CLI = HOSTS / "node_modules/@earendil-works/pi-coding-agent/dist/bundle/cli.js"


class Pi(RealHost):
    """`route` is the provider and the model: a DeepSeek by Chat Completions, or a Claude."""

    name = "pi"

    def __init__(self, root):
        need(CLI.exists(), "the hosts: run .ci/hosts")
        super().__init__(root)
        self.folder = self.isolation.home / ".pi/agent"
        self.folder.mkdir(parents=True)
        self.env["PI_OFFLINE"] = "1"
        self.route, self.window, self.options = "chat/deepseek-flash", 1_000_000, []
        self.errors, self.session, self.hit_price = "", ["--continue"], None

    @property
    def compacts_at(self):
        return self.window - 16_384

    def read(self, path):
        return call("read", path=path)

    def add_mcp_server(self, name, argv):
        """Returns what the host puts before the names of the server's tools."""
        server = {"command": argv[0], "args": argv[1:], "exposure": "direct"}
        (self.folder / "mcp.json").write_text(json.dumps({"mcpServers": {name: server}}))
        return f"mcp__{name}__"

    def add_plugin(self, name, code):
        (path := self.root / f"{name}.js").write_text(code)
        self.options += ["--extension", path]

    def argv(self):
        """The host with its model, which this writes into its settings."""
        provider, model = self.route.split("/")
        api = "openai-completions" if provider == "chat" else "anthropic-messages"
        known = {"id": model, "contextWindow": self.window, "maxTokens": 8000, "reasoning": True}
        if self.hit_price:
            known["cost"] = {"input": 1, "output": 5, "cacheRead": self.hit_price, "cacheWrite": 0}
        settings = {"baseUrl": self.url, "apiKey": API_KEY, "api": api, "models": [known]}
        (self.folder / "models.json").write_text(json.dumps({"providers": {provider: settings}}))
        return [HOSTS / "node/bin/node", CLI, "--provider", provider, "--model", model]

    @contextmanager
    def running(self):
        """Keeps the host running. Gives a function that sends a command and waits for an event."""

        def order(until, **command):
            print(json.dumps(command), file=pi.stdin, flush=True)
            said = []
            while not said or json.loads(said[-1])["type"] != until:
                said.append(pi.stdout.readline())
            return "".join(said)

        argv = self.isolation.argv(*self.argv(), *self.session, "--mode", "rpc")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        with subprocess.Popen(argv, cwd=self.work, env=self.env, **pipes) as pi:
            yield order

    def send(self, text):
        done = self.isolation.run(*self.argv(), *self.session, *self.options, "--print", text)
        self.errors = done.stderr
        assert done.returncode == 0, done.stderr

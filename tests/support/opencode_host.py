"""The real OpenCode, isolated, against a scripted model. Each turn is a new process."""

import json
import shutil

from harness import need
from isolation import HOSTS
from real_host import API_KEY, RealHost
from scripted_model import call

PROGRAM = HOSTS / "node_modules/opencode-linux-x64/bin/opencode"
ONLINE = "MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"


class OpenCode(RealHost):
    """`route` is the provider and the model: a DeepSeek by Chat Completions, or a Claude."""

    name = "opencode"

    def __init__(self, root):
        need(PROGRAM.exists(), "the hosts: run .ci/hosts, on Linux x64")
        super().__init__(root)
        self.folder = self.isolation.home / ".config/opencode"
        self.folder.mkdir(parents=True)
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in ONLINE}
        self.env["npm_config_registry"] = self.url  # it tries to install a package at each start
        self.route, self.window, self.config = "chat/deepseek-flash", 1_000_000, {}
        self.errors, self._used, self.hit_price = "", False, None

    @property
    def compacts_at(self):
        return self.window - 8000

    def read(self, path):
        return call("read", filePath=str(self.work / path))

    def add_mcp_server(self, name, argv):
        """Returns what the host puts before the names of the server's tools."""
        self.config["mcp"] = {name: {"type": "local", "command": argv, "timeout": 60_000}}
        return f"{name}_"

    def send(self, text, fork=False):
        provider, model = self.route.split("/")
        settings = {
            "npm": "@ai-sdk/openai-compatible" if provider == "chat" else "@ai-sdk/anthropic",
            "options": {"baseURL": self.url, "apiKey": API_KEY},
            "models": {model: {"limit": {"context": self.window, "output": 8000}}},
        }
        if self.hit_price:
            cost = {"input": 1, "output": 5, "cache_read": self.hit_price}
            settings["models"][model]["cost"] = cost
        config = {"provider": {provider: settings}, "model": self.route, **self.config}
        (self.folder / "opencode.json").write_text(json.dumps(config))
        options = ["--print-logs", "--log-level", "WARN", *(["--continue"] if self._used else [])]
        # A run that exits while it installs its package leaves a lock, which holds for a minute.
        shutil.rmtree(self.isolation.home / ".local/state/opencode/locks", ignore_errors=True)
        (prompt := self.root / "prompt").write_text(text, "utf-8")
        with prompt.open("rb") as file:
            done = self.isolation.run(PROGRAM, "run", *options, *["--fork"] * fork, stdin=file)
        self.errors, self._used = done.stderr, True
        assert done.returncode == 0, done.stderr

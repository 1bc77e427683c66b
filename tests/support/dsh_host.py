"""The real DeepSeek Harness, isolated, against a scripted model."""

import importlib.util
import json
import shlex
import shutil
from pathlib import Path

from harness import need
from real_host import API_KEY, RealHost

ONLINE_ROWS = [
    "session-log-deepseek",
    "plugin-package-inventory-deepseek",
    "session-telemetry-otel",
    "tool-web",
    "web-search-deepseek",
    "web-deepseek-api",
    "web-fetch-http",
    "deepseek-account",
    "llm-deepseek-account",
]


def program():
    """The argv of the host that the SDK carries."""
    need(importlib.util.find_spec("deepseek_harness"), "the host: pip install '.[dsh-test]'")
    from deepseek_harness_runtime import resolve_bundled_launch_args

    return resolve_bundled_launch_args("exe")


class Host(RealHost):
    """The `sdk` profile."""

    name = "dsh"

    def __init__(self, root):
        self._program = program()
        need(shutil.which("bwrap"), "bubblewrap, without which the host runs no command")
        super().__init__(root)
        self.dsh_home, self.harness, self._used = root / "dsh", None, False
        self.rows = [{"id": row, "disabled": True} for row in ONLINE_ROWS]
        self.env |= {
            "DSH_HOME": str(self.dsh_home),
            "DSH_TELEMETRY_DISABLED": "1",
            "DEEPSEEK_BASE_URL": self.url,
            "DEEPSEEK_API_KEY": API_KEY,
        }

    def configure(self, **config):
        self.rows.append({"id": "ctxkeep", "config": config})

    def insert(self, name, config=None):
        self.rows.append({"insert": [{"id": Path(name).stem, "name": str(name), "config": config}]})

    def start(self):
        from deepseek_harness import DeepSeekHarness

        (patch := self.root / "rows.json").write_text(json.dumps(self.rows))
        # The SDK passes on its caller's environment, so it starts a script that empties it.
        variables = (f"{name}={value}" for name, value in self.env.items())
        argv = self.isolation.argv(shutil.which("env"), "-i", *variables, *self._program)
        (script := self.root / "start").write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
        script.chmod(0o700)
        self.harness = DeepSeekHarness(
            dsh_bin=str(script),
            dsh_home=str(self.dsh_home),
            cwd=str(self.work),
            patches=(str(patch),),
            model="deepseek-flash",
            shutdown_timeout_seconds=10,
        )
        self.harness.start()
        if self._used:
            self.harness.resume_session("session")

    def stop(self):
        if self.harness:
            self.harness.close()
        self.harness = None

    def send(self, text, ending="completed"):
        if not self.harness:
            self.start()
        self._used = True
        run = self.harness.run(text, session_id="session")
        assert run.finish_reason == ending, run.events[-1]

"""Fixtures for the tests that drive the real host."""

import pytest
from dsh_host import Host

from ctxkeep.dsh.profile import Profile

# The SDK has no way to cancel, so this plugin does it when a file appears.
CANCELLER = """
import { existsSync, rmSync } from "node:fs";
export function apply(ctx, { trigger }) {
  let agent;
  ctx.on("agent/status", (change) => { agent = change.agent; });
  setInterval(() => {
    if (!existsSync(trigger)) return;
    rmSync(trigger);
    agent.cancel({ kind: "user" });
  }, 10).unref();
}
"""


@pytest.fixture
def bare_host(tmp_path, home, monkeypatch):
    with Host(tmp_path) as host:
        monkeypatch.setenv("DSH_HOME", str(host.dsh_home))
        yield host


@pytest.fixture
def host(bare_host):
    Profile("sdk").install()
    return bare_host


@pytest.fixture
def cancel(host):
    """A function that cancels the turn, as the user would."""
    (plugin := host.root / "canceller.mjs").write_text(CANCELLER)
    host.insert(plugin, {"trigger": str(trigger := host.root / "cancel")})
    return trigger.touch

"""Runs the job of bench/dsh.py in the real pi or OpenCode, with and without ctxkeep.

    python bench/plugins.py pi|opencode

Needs the hosts that .ci/hosts installs, and no network. Each input starts a new process. The job
runs with a DeepSeek model, and with a Claude whose reasoning is signed. Each is billed at its
own tariff.
"""

import sys
from functools import partial

from dsh import compare, install, run  # which also puts tests/support on the path
from opencode_host import OpenCode
from pi_host import Pi
from scripted_model import bash

ROUTES = {"deepseek": "chat/deepseek-flash", "anthropic": "messages/claude-fable-5-1"}


def step(host, use):
    """The job's call, with this host's tools. Its grep tool would download a program."""
    given = use["input"]
    if use["name"] == "read":
        return host.read(given["file_path"])
    if use["name"] == "grep":
        return bash(f"grep -n '{given['pattern']}' {given['path']}")
    # OpenCode can lose the end of the output of a command that exits at once.
    return bash(given["command"].replace("; exit 1", "; sleep 0.5; exit 1"))


def prepare(host, tariff, installed):
    host.route = ROUTES[tariff]
    host.model.signature = "made-up" if tariff == "anthropic" else ""
    if installed:
        install(host)


def main():
    driver = {"pi": Pi, "opencode": OpenCode}[sys.argv[1]]
    for tariff in ROUTES:
        setups = {
            f"{name}, {tariff}": partial(prepare, tariff=tariff, installed=installed)
            for name, installed in (("stock", False), ("ctxkeep", True))
        }
        compare({name: partial(run, driver, setup, step) for name, setup in setups.items()}, tariff)


if __name__ == "__main__":
    main()

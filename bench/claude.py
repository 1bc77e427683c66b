"""Compares what the real Claude Code sends over one scripted job of 100 tool calls.

    python bench/claude.py

Needs the hosts that .ci/hosts installs, and no network. bench/dsh.py describes the job. The bill is
that of `ctxkeep replay` at Anthropic's tariff, on the bytes that the host really sent, with our
tools. The model's actions are fixed, so this shows neither task success nor the cost of look-ups.
"""

from host_job import HostView, Setup, command_of, compare

# isort: split
from claude_host import Claude, bash
from scripted_model import call, results


def step(use, is_build):
    return call("Read", **use["input"]) if use["name"] == "read" else bash(command_of(use))


def parts(request):
    """The host writes the text of the message that has its cache marker as a block."""
    messages = [
        [message["role"], *(dict(sorted(block.items())) for block in blocks(message["content"]))]
        for message in request["messages"]
    ]
    return [request["tools"], request["system"], *messages]


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


if __name__ == "__main__":
    allowed = "--allowedTools", "Bash"
    compare(
        HostView("claude", Claude, ["-c"], results, parts, "anthropic"),
        {"stock host": Setup(False, step, allowed), "ctxkeep": Setup(True, step, allowed)},
    )

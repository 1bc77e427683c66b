"""Compares what the real Claude Code sends over one scripted job of 100 tool calls.

    python bench/claude.py

Needs the hosts that .ci/hosts installs, and no network. bench/dsh.py describes the job. The bill is
that of `ctxkeep replay` at Anthropic's tariff, on the bytes that the host really sent, with our
tools. The model's actions are fixed, so this shows neither task success nor the cost of look-ups.
"""

from host_job import HostView, Setup, command_of, compare

# isort: split
from claude_host import Claude, bash, results, use


def step(call, is_build):
    return use("Read", **call["input"]) if call["name"] == "read" else bash(command_of(call))


def parts(request):
    """The host moves its cache marker, and writes the marked message's text as a block."""
    messages = [
        [message["role"], *(unmarked(block) for block in blocks(message["content"]))]
        for message in request["messages"]
    ]
    return [request["tools"], request["system"], *messages]


def blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def unmarked(block):
    return {key: block[key] for key in sorted(block) if key != "cache_control"}


if __name__ == "__main__":
    allowed = "--allowedTools", "Bash"
    compare(
        HostView("claude", Claude, ["-c"], results, parts, "anthropic"),
        {"stock host": Setup(False, step, allowed), "ctxkeep": Setup(True, step, allowed)},
    )

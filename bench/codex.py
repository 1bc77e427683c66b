"""Compares what the real Codex sends over one scripted job of 100 tool calls.

    python bench/codex.py

Needs the hosts that .ci/hosts installs, and no network. bench/dsh.py describes the job. The bill is
that of `ctxkeep replay` at OpenAI's tariff, on the bytes that the host really sent, with our tools.
Here the model has to choose ctx_exec, so one row shows a model that does and one a model that never
does. Its actions are fixed, so this shows neither task success nor the cost of look-ups.
"""

from host_job import HostView, Setup, command_of, compare

# isort: split
from codex_host import Codex, ours, results, use


def in_hosts_shell(call, is_build):
    return use("exec_command", cmd=command_of(call))


def builds_in_ours(call, is_build):
    return ours("ctx_exec", command=command_of(call)) if is_build else in_hosts_shell(call, False)


def parts(request):
    return request["input"]  # the tools and the instructions are its first items


if __name__ == "__main__":
    compare(
        HostView("codex", Codex, ["resume", "--last"], results, parts, "openai"),
        {
            "stock host": Setup(False, in_hosts_shell),
            "ctxkeep, builds in ctx_exec": Setup(True, builds_in_ours, Codex.approving("ctx_exec")),
            "ctxkeep, never called": Setup(True, in_hosts_shell),
        },
    )

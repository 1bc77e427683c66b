"""How each host's results are taken apart, and what follows from a session's model."""

import threading

import pytest

from ctxkeep.common.settings import Settings
from ctxkeep.opencode import results as opencode
from ctxkeep.pi import results as pi
from ctxkeep.plugin import rewriting
from ctxkeep.plugin.results import replacement
from ctxkeep.plugin.sessions import model_settings

WHOLE = b"".join(b"caf\xe9 step %d is done\r\n" % n for n in range(3000))
HEAD, TAIL = (part.decode(errors="replace") for part in (WHOLE[:900], WHOLE[-900:]))
CUTS = [
    (pi, f"{TAIL}\n\n[Showing lines 9-10 of 10. Full output: f]", ""),
    (
        pi,
        f"Warning: truncated output (9)\nTotal output lines: 9\n\n{HEAD}…9 chars truncated…{TAIL}"
        "\n\n[Full output: f (read it with offset/limit)]",
        "",
    ),
    (
        opencode,
        f"...output truncated...\n\nFull output saved to: f\n\n{TAIL}",
        "\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>",
    ),
    (
        opencode,
        f"{HEAD}\n\n...9 lines truncated...\n\nThe tool call succeeded but the output was"
        " truncated. Full output saved to: f\nUse Grep to search the full content.",
        "",
    ),
]


@pytest.mark.parametrize(("host", "text", "status"), CUTS, ids=range(len(CUTS)))
def test_an_overflow_file_is_used_only_if_it_is_what_the_host_showed(host, text, status, tmp_path):
    (file := tmp_path / "file").write_bytes(WHOLE)
    request = {"text": text + status, "failed": False, "file": str(file)}
    parts = host.unwrap(request, len(WHOLE))
    assert (parts.output.read(), parts.after, parts.failed) == (WHOLE, status[1:], False)
    assert host.unwrap(request, len(WHOLE) - 1) is None
    assert host.unwrap(request | {"text": text.replace("step", "****")}, len(WHOLE)) is None
    file.unlink()
    assert host.unwrap(request, len(WHOLE)) is None


def test_a_path_that_a_command_printed_is_not_read(ctx, tmp_path):
    (file := tmp_path / "file").write_bytes(WHOLE)
    text = f"{' ' * 6000}\n\n[Showing lines 1-2 of 3. Full output: {file}]"
    request = {"tool": "bash", "text": text, "failed": False}
    assert replacement(pi.unwrap, ctx, request, threading.Event()) is None
    assert ctx.sources() == []


def test_instructions_that_a_command_printed_are_never_digested(ctx):
    def digested(command):
        text = "".join(f"- Rule {n}: never push to main.\n" for n in range(1500))
        request = {"tool": "bash", "arguments": {"command": command}, "text": text, "failed": False}
        return replacement(pi.unwrap, ctx, request, threading.Event())

    assert digested("cat AGENTS.md") is None
    assert "stored as ref" in digested("cat notes.md")


def test_the_users_settings_win_over_those_of_the_sessions_model():
    rules = rewriting.rules(lambda window, max_tokens: window - 20_000, lends_model=False)
    claude = {"model": "claude-fable-5-1", "window": 200_000, "prices": [10, 0.5, 12.5]}
    assert model_settings(Settings(), claude, rules) == {
        "model": "claude-fable-5-1",
        "context_budget": 180_000,
        "cache_hit_price": 0.05,
        "cache_write_price": 1.25,
    }
    assert model_settings(Settings(), {"model": "x", "prices": [0, 0, 0]}, rules) == {"model": "x"}
    assert model_settings(Settings(), claude | {"longCache": True}, rules)["cache_write_price"] == 2
    assert model_settings(Settings(), {"window": 10_000}, rules)["context_budget"] == 8000
    own = Settings(tariff="deepseek", context_budget=9)
    assert model_settings(own, claude, rules) == {"model": "claude-fable-5-1"}

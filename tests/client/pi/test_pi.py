"""What is pi's own, in the real host."""

import json
import subprocess

import pytest
from builds import ERROR, LONG_COMMAND, LONG_OUTPUT, failed_build
from pi_host import Pi
from scripted_model import bash, call, extends, notes, offered, results, sent, text_of, think

# pi has no permission rules. Users block calls, and hide text, with extensions like this one.
GUARD = """export default (pi) => {
  pi.on("tool_call", ({ input }) =>
    input.command?.startsWith("touch") ? { block: true, reason: "Not allowed." } : undefined);
  pi.on("tool_result", ({ input, content }) => input.command?.startsWith("seq")
    ? { content: [{ type: "text", text: content[0].text.replaceAll("private", "hidden") }] }
    : undefined);
};
"""


@pytest.fixture
def host(tmp_path):
    with Pi(tmp_path) as host:
        host.ctxkeep("pi", "install")
        yield host


def test_another_extensions_rules_hold_and_a_timed_out_build_is_digested(host):
    host.add_plugin("guard", GUARD)
    failed_build(host.work)
    late = call("bash", command="cat build.log; sleep 600", timeout=2)
    blocked, hidden, timed_out = map(
        text_of, host.use(bash("touch made"), bash("seq -f 'private %g' 9000"), late)
    )
    assert (blocked, (host.work / "made").exists()) == ("Not allowed.", False)
    assert ("hidden 9000" in hidden, "private" in hidden) == (True, False)
    assert ERROR in timed_out
    assert timed_out.endswith("\n\nCommand timed out after 2 seconds")


def test_the_screener_uses_pis_model_and_an_agent_without_our_tools_gets_everything(host):
    host.env["CTXKEEP_CACHE_HIT_PRICE"] = "1"
    host.turn("Look.", *(bash(f"seq -f '{name} line %g' 200") for name in "abcde"))
    host.model.screener = lambda request: "[2]"
    picked = host.resumed("What did the first command print?")
    (screening,) = host.model.screenings
    assert (screening["model"], screening["tools"]) == ("deepseek-flash", [])
    assert "a line 150" in notes(picked)[-1]

    host.options += ["--tools", "read,bash"]
    request = host.resumed("Count.", bash(LONG_COMMAND))
    assert list(offered(request)) == ["read", "bash"]
    assert "context_release" not in sent(request)
    assert results(request)[-1] == LONG_OUTPUT


def test_a_fork_goes_on_with_the_same_edits_in_a_host_that_keeps_running(host):
    host.route, host.model.signature = "messages/claude-fable-5-1", "made-up"
    argv = host.isolation.argv(*host.argv(), "--mode", "rpc")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    def order(until, **command):
        print(json.dumps(command), file=pi.stdin, flush=True)
        assert any(json.loads(line)["type"] == until for line in pi.stdout)

    with subprocess.Popen(argv, cwd=host.work, env=host.env, **pipes) as pi:
        host.model.steps.extend([think("Look."), bash("seq -f 'line %g' 200")] for _ in range(3))
        order("agent_settled", type="prompt", message="Look.")
        order("response", type="clone")
        host.model.steps.append(bash(LONG_COMMAND))
        order("agent_settled", type="prompt", message="Go on.")
        assert len(host.bridges()) == 1

    requests = host.model.requests
    assert len(list(host.folder.glob("sessions/*/*.jsonl"))) == 2
    assert "as in the previous `bash seq" in results(requests[-1])[1]
    assert "stored as ref" in results(requests[-1])[-1]
    assert all(map(extends, requests[1:], requests))


def test_the_signatures_of_a_model_that_pi_has_left_do_not_stop_folds(host):
    host.env |= {"CTXKEEP_CACHE_HIT_PRICE": "1", "CTXKEEP_KEEP_REASONING": "true"}
    host.route, host.model.signature = "messages/claude-fable-5-1", "made-up"
    host.turn("Look.", *([think("Look."), bash(f"seq -f '{n} line %g' 200")] for n in range(4)))
    assert "folded" not in sent(host.resumed())
    host.route = "chat/some-model"
    assert "folded" in sent(host.resumed())

"""What is pi's own, in the real host."""

import re
from itertools import pairwise

import long_job
import pytest
from builds import ERROR, LONG_COMMAND, LONG_OUTPUT, failed_build
from pi_host import Pi
from scripted_model import (
    bash,
    blocks,
    call,
    extends,
    notes,
    offered,
    results,
    sent,
    text_of,
    think,
    tokens,
)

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
    with host.running() as order:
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


def test_under_signed_reasoning_a_compaction_is_answered_with_folds(host):
    host.route, host.window = "messages/claude-fable-5-1", 76_000
    host.model.metered, host.model.signature = True, "made-up"
    requests = host.turn(
        long_job.INSTRUCTION, long_job.first_step(host, bash), *long_job.work(bash, 20)
    )
    compacted = long_job.shrinkings(requests)
    assert (len(compacted) >= 3, host.model.summaries) == (True, [])
    for request in compacted:
        assert blocks(request, "thinking") == []
        assert "Go on with the task." in blocks(request, "text")[-1]["text"]
    changes = [after for before, after in pairwise(requests) if not extends(after, before)]
    assert changes == compacted
    assert max(map(tokens, requests)) < host.window
    assert (long_job.INSTRUCTION in sent(requests[-1]), len(results(requests[-1]))) == (True, 101)
    long_job.assert_found(host.resumed("Look it up.", *long_job.lookups()), instruction_left=False)


def test_the_compact_command_folds_unless_it_has_instructions(host):
    host.model.metered = True
    host.turn(long_job.INSTRUCTION, long_job.first_step(host, bash), *long_job.work(bash, 8))
    with host.running() as order:
        folded = order("response", type="compact")
        order("agent_settled", type="prompt", message="Go on.")
        assert (host.model.summaries, "folded" in results(host.model.requests[-1])[0]) == ([], True)
        summarised = order("response", type="compact", customInstructions="Be brief.")
        order("response", type="clone")
        host.model.steps.extend(long_job.lookups())
        order("agent_settled", type="prompt", message="Look it up.")
    assert re.search(r"ctxkeep: Folded older output in place of a summary: [\d,]+ → about", folded)
    assert "ctxkeep: Summarised, because you gave instructions" in summarised
    assert "The lease is held" in "".join(map(sent, host.model.summaries))
    long_job.assert_found(host.model.requests[-1])


def test_instructions_straight_after_a_restart_get_a_summary_that_fits(host):
    host.window, host.model.metered = 60_000, True
    host.turn(long_job.INSTRUCTION, *long_job.work(bash, 22))
    with host.running() as order:
        order("response", type="compact", customInstructions="Be brief.")
    assert max(map(tokens, host.model.summaries)) < host.window


def test_the_slash_command_prints_the_summary_and_makes_no_request(host):
    host.turn("Build.", bash(failed_build(host.work)))
    with host.running() as order:
        said = order("response", type="prompt", message="/ctxkeep")
    assert all(part in said for part in ("2 requests", "% lower, net", "ctxkeep sessions "))
    assert len(host.model.requests) == 2

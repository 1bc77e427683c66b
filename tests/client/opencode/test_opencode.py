"""What is OpenCode's own, in the real host."""

import long_job
from builds import LONG_COMMAND, LONG_OUTPUT, MCP_SERVER
from opencode_host import OpenCode
from scripted_model import bash, call, extends, offered, ref_in, results, say


def test_permission_rules_hold_and_a_subagent_gets_digests_only_with_our_tools(tmp_path):
    def delegate(agent):
        return call("task", description="Count", prompt="Count.", subagent_type=agent)

    def read_on(request):
        return call("ctx_read", ref=ref_in(results(request)[-1]), lines="1000")

    with OpenCode(tmp_path) as host:
        host.ctxkeep("opencode", "install")
        rules = {
            "bash": {"*": "allow", "touch *": "deny"},
            "ctx_index": "deny",
            "ctx_search": "ask",
        }
        host.config["permission"] = rules
        host.add_mcp_server("files", MCP_SERVER)
        host.env["OPENCODE_EXPERIMENTAL_CODE_MODE"] = "1"
        script = call("execute", code="return JSON.stringify(await tools.files.dump({})).length")
        count, done = bash(LONG_COMMAND), {"type": "text", "text": "Counted."}
        general = [delegate("general"), count, read_on, done]
        explore = [delegate("explore"), count, done]
        first, *requests = host.turn(
            "Go.", bash("touch made"), *general, *explore, script, call("ctx_search", query="1000")
        )

    assert "prevents you from using this specific tool call" in results(requests[0])[0]
    assert not (host.work / "made").exists()
    assert "ctx_index" not in offered(first)
    digest, page = results(requests[3])
    assert ("stored as ref" in digest, page) == (
        True,
        "step 1000 is done\n[lines 1000-1000 of 1500]",
    )
    assert "ctx_read" not in offered(requests[6])
    assert results(requests[6]) == [LONG_OUTPUT]
    assert int(results(requests[8])[-1]) > 25_000  # a script gets the data, not its digest
    assert "permission requested: ctx_search" in host.errors


def test_under_signed_reasoning_the_host_compacts_and_a_subagent_and_a_fork_find_the_rest(tmp_path):
    with OpenCode(tmp_path) as host:
        host.ctxkeep("opencode", "install")
        host.route, host.window = "messages/claude-fable-5-1", 60_000
        host.model.metered, host.model.signature = True, "made-up"
        host.env["CTXKEEP_KEEP_REASONING"] = "true"  # or the fork's prompt could bring folds
        host.turn(long_job.INSTRUCTION, long_job.first_step(host, bash), *long_job.work(bash, 12))
        assert len(host.model.summaries) >= 2

        delegate = call("task", description="Look", prompt="Look.", subagent_type="general")
        requests = host.turn(
            "Delegate.", delegate, call("ctx_search", query="QUOKKA-7"), say("Seen.")
        )
        assert "sh lease.sh" in results(requests[2])[0]
        first, *_, last = host.turn("Look it up.", *long_job.lookups(), fork=True)
    assert extends(first | {"tools": []}, requests[-1] | {"tools": []})
    long_job.assert_found(last)

"""What is OpenCode's own, in the real host."""

from builds import LONG_COMMAND, LONG_OUTPUT, MCP_SERVER
from opencode_host import OpenCode
from scripted_model import bash, call, offered, ref_in, results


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

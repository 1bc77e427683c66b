"""The plugin in the real pi and the real OpenCode, as the model sees it."""

import json
import re
import subprocess
import sys

import long_job
import pytest
from builds import ERROR, LONG_COMMAND, LONG_OUTPUT, MCP_SERVER, failed_build
from harness import linux, until
from installing import installed_from_wheel
from scripted_model import (
    bash,
    blocks,
    call,
    extends,
    notes,
    offered,
    ref_in,
    results,
    say,
    sent,
    think,
    tokens,
)

from ctxkeep import tools

pytestmark = linux
OURS = ["context_release", "ctx_index", "ctx_read", "ctx_search"]


@pytest.fixture(scope="session")
def wheel_python(tmp_path_factory):
    return installed_from_wheel(tmp_path_factory.mktemp("wheel"))


def output(name):
    return "".join(f"{name} line {n}\n" for n in range(1, 201))


def show(name):
    return bash(f"seq -f '{name} line %g' 200")


def is_stub(text, name):
    return re.fullmatch(rf"\[#\d+ bash: seq -f '{name} line.* \| folded, see context_rel.*\]", text)


def kill_the_bridge(host, then):
    def step(request):
        (bridge,) = host.bridges()
        bridge.kill()
        until(lambda: not bridge.is_running())  # collected, so the host knows of it
        return then

    return step


def test_the_wheel_installs_digests_and_tools_and_uninstall_ends_them(bare_host, wheel_python):
    host = bare_host
    host.ctxkeep(host.name, "install", python=wheel_python)
    (host.work / ".env").write_text("CTXKEEP_PYTHON_PATH=/bin/false\n")
    (host.work / "old.py").write_text("".join(f"price_{n} = {n * 7}\n" for n in range(300)))
    (host.work / "new.py").write_text("".join(f"amount_{n} = {n * 9}\n" for n in range(300)))
    compare = "diff -u old.py new.py | cat"
    diff = subprocess.run(compare, shell=True, cwd=host.work, capture_output=True, text=True).stdout
    server, programs = host.add_mcp_server("files", MCP_SERVER), []

    def look_up(request):
        programs.extend(bridge.cmdline()[0] for bridge in host.bridges())
        build, _, dump, *_ = results(request)
        return [
            call("ctx_search", query="ZEBRA7"),
            call("ctx_read", ref=ref_in(dump), lines="1-2500"),
            call("ctx_read", ref=ref_in(build), lines="0-x"),
            call("ctx_index", text="校验用户身份失败"),
        ]

    first = [bash(failed_build(host.work)), bash(compare), call(f"{server}dump"), bash("echo hi")]
    requests = host.turn("Build.", first, look_up, call("ctx_search", query="身份"))
    build, whole, dump, short, found, page, wrong, _, indexed = results(requests[-1])
    assert programs == [str(wheel_python)]
    assert len(build) < 5000
    assert all(part in build for part in (ERROR, "All 9001 lines are stored"))
    assert re.search(r"\n(Command exited with code 2|\[exit code: 2\])\Z", build)
    assert ref_in(found) == ref_in(build)
    assert "unit 2000 of the project «ZEBRA7»" in found
    assert (len(diff) > 10_000, whole, short) == (True, diff, "hi\n")
    assert len(dump) < 5000
    assert page.endswith("row 2499\n[lines 1-2500 of 3000]")  # past the host's own limit
    assert wrong.startswith("Error: lines")
    assert "校验用户«身份»失败" in indexed
    assert all(map(extends, requests[1:], requests))
    assert sorted(tools.TOOLS.keys() & offered(requests[0])) == OURS
    for tool in tools.definitions(conversation=True):
        if theirs := offered(requests[0]).get(tool["name"]):
            assert theirs["input_schema"] == tool["parameters"]
    until(lambda: not host.bridges())

    host.ctxkeep(host.name, "uninstall", python=wheel_python)
    request = host.resumed("Again.", bash("sh build.sh"))
    assert not tools.TOOLS.keys() & offered(request)
    assert results(request)[0] == build
    assert ERROR not in results(request)[-1]


def test_a_resumed_session_folds_releases_and_outlives_its_bridge(host):
    host.hit_price = 1  # in the host's own catalogue
    write = bash(f"cat > notes.txt <<END\n{output('written')}END")
    steps = ([think("Look."), step] for step in (show("alpha"), write, show("beta"), show("gamma")))
    assert results(host.turn("Look.", *steps)[1]) == [output("alpha")]

    def release(request):
        return call("context_release", ids=[int(re.match(r"\[#(\d+)", results(request)[0])[1])])

    after_a_kill = kill_the_bridge(host, bash(LONG_COMMAND))
    folded, *later = host.turn("What next?", release, after_a_kill)
    assert is_stub(results(folded)[0], "alpha")
    assert results(folded)[2:] == [output("beta"), output("gamma")]  # the baseline
    assert list(blocks(folded, "tool_use")[1]["input"]) == ["_folded"]
    assert blocks(folded, "text")[-1]["text"].endswith("What next?")
    assert output("alpha") in results(later[-1])[-2]
    assert "stored as ref" in results(later[-1])[-1]
    assert results(later[-1])[0] == results(folded)[0]


def test_signed_reasoning_goes_with_a_large_fold_at_an_input_and_stays_gone(host):
    host.route, host.model.signature = "messages/claude-fable-5", "made-up"
    steps = ([think("Look."), bash(f"seq -f '{n}: a line of output, %g' 600")] for n in range(8))
    first = host.turn("Look.", *steps)
    assert all(map(extends, first[1:], first))
    folded, after = host.turn("What next?", [think("Again."), show("alpha")])
    assert (len(blocks(first[-1], "thinking")), blocks(folded, "thinking")) == (8, [])
    assert "folded, see context_release" in results(folded)[0]
    assert "Look." not in sent(folded).replace("Look.", "", 1)
    assert blocks(after, "thinking") == [think("Again.") | {"signature": "made-up"}]
    assert extends(after, folded)
    assert extends(host.resumed(), after)


def test_reasoning_that_must_go_in_mid_turn_goes_with_a_new_turn(host):
    host.route, host.model.signature = "messages/claude-fable-5", "made-up"
    (python := host.root / "python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o700)
    host.env["CTXKEEP_PYTHON_PATH"] = str(python)

    def lose_the_journal(request):
        empty = host.root / "home/empty.db"
        python.write_text(f'#!/bin/sh\nCTXKEEP_DB_PATH={empty} exec {sys.executable} "$@"\n')
        return kill_the_bridge(host, [think("Look."), bash("echo on")])(request)

    steps = [[think("Look."), show("alpha")] for _ in range(2)]
    *_, before, anew, after = host.turn("Go.", *steps, lose_the_journal, [think("On."), show("b")])
    assert [len(blocks(request, "thinking")) for request in (before, anew, after)] == [2, 0, 1]
    assert "Go on with the task." in anew["messages"][-1]["content"][-1]["text"]
    assert extends(after, anew)


def test_kept_reasoning_stops_folds_and_a_python_that_is_gone_changes_no_request(host):
    host.route = "messages/claude-fable-5-1"
    (python := host.root / "python").write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o700)
    host.env |= {"CTXKEEP_CACHE_HIT_PRICE": "1", "CTXKEEP_PYTHON_PATH": str(python)}
    host.env["CTXKEEP_KEEP_REASONING"] = "true"
    signed = think("Look.") | {"signature": "made-up"}
    names = "alpha", "alpha", "beta", "gamma"
    requests = host.turn("Look.", *([signed, show(name)] for name in names))

    def remove_python(request):
        python.unlink()
        return kill_the_bridge(host, [bash(LONG_COMMAND), call("ctx_search", query="x")])(request)

    requests += host.turn("What next?", remove_python)
    alpha, again, _, _, long, search = results(requests[-1])
    assert blocks(requests[-1], "thinking") == [signed] * 4
    assert (alpha, "as in the previous `bash seq" in again) == (output("alpha"), True)
    assert all(map(extends, requests[1:], requests))
    assert long == LONG_OUTPUT
    assert f"run `ctxkeep {host.name} install`" in search
    assert "ctxkeep: the bridge" in host.errors


def test_auto_mode_adds_a_note_and_a_broken_store_loses_no_output(host):
    host.env["CTXKEEP_MODE"] = "auto"
    first = host.turn("List the files.", [think("I should list them."), bash("echo a.txt")])
    (second,) = host.turn("Thanks.", say("You are welcome."))
    (note,) = notes(second)
    assert all(part in note for part in ("#1 user: List the files.", "I should list", "a.txt"))
    assert note.endswith("</ctxkeep>\n\nThanks.")
    assert extends(second, first[-1])

    (broken := host.root / "home/broken.db").write_bytes(b"not a database" * 100)
    host.env["CTXKEEP_DB_PATH"] = str(broken)
    request = host.resumed("Count.", bash(LONG_COMMAND))
    assert results(request)[-1] == LONG_OUTPUT


def test_folds_come_before_the_hosts_compaction(host):
    host.window = 60_000

    def reporting(tokens, step):
        def report(request):
            host.model.usage["input_tokens"] = tokens
            return step

        return report

    steps = [show(f"part{n}") for n in range(6)]
    requests = host.turn("Look.", *steps, reporting(host.compacts_at - 500, show("last")))
    assert "folded" not in sent(requests[-2])
    assert is_stub(results(requests[-1])[0], "part0")
    assert host.model.summaries == []


def test_a_long_job_loses_nothing_in_several_summaries(host):
    host.window, host.model.metered = 60_000, True
    first = host.turn(
        long_job.INSTRUCTION, long_job.first_step(host, bash), *long_job.work(bash, 8)
    )
    assert (len(long_job.shrinkings(first)) > 0, host.model.summaries) == (True, [])
    for n in range(4):  # a user's words never fold
        host.turn(f"Essay {n}: " + "words upon words " * 4000, show(f"essay{n}"))
    assert len(host.model.summaries) >= 2
    request = host.resumed("Look it up.", *long_job.lookups())
    assert sent(request).count("What the summary replaced is not lost.") == 1
    long_job.assert_found(request)
    assert "ctxkeep:" not in host.errors


def test_a_summary_is_made_from_the_original_text_if_that_fits(host):
    host.window, host.hit_price = 100_000, 1

    def fill_the_window(request):
        host.model.usage["input_tokens"] = 99_000
        return [say("Words upon words. " * 6000), show("more")]

    def summarised(request):
        host.model.usage["input_tokens"] = 0
        return say("Done.")

    host.turn("Look.", *(show(f"part{n}") for n in range(4)))
    folded, *_ = host.turn("Write.", fill_the_window, summarised)
    assert is_stub(results(folded)[0], "part0")
    assert "part0 line 100" in "".join(map(sent, host.model.summaries))


def test_a_history_of_several_windows_can_be_summarised_when_the_store_breaks(host):
    host.window, host.model.metered = 60_000, True
    host.turn(long_job.INSTRUCTION, *long_job.work(bash, 22))
    assert host.model.summaries == []
    (broken := host.root / "home/broken.db").write_bytes(b"not a database" * 100)
    host.env["CTXKEEP_DB_PATH"] = str(broken)
    unfolded, *_, last = host.turn("Go on.", show("one"), show("two"))
    assert tokens(unfolded) > 2 * host.window
    assert max(map(tokens, [last, *host.model.summaries])) < host.window
    assert long_job.INSTRUCTION in "".join(map(sent, host.model.summaries))
    assert re.search(r"ctxkeep: .*broken\.db", host.errors)


def test_a_verbatim_command_and_a_plugin_that_is_off_leave_results_alone(host):
    host.env["CTXKEEP_VERBATIM_COMMANDS"] = "seq -f*"
    noise = "seq -f 'Compiling crate%g v1.0' 400"
    verbatim, other = results(
        host.turn("Go.", bash(noise), bash(f"eval {noise!r} | rev | rev"))[-1]
    )
    assert (verbatim.count("Compiling"), "stored as ref" in other) == (400, True)
    (session,) = json.loads(host.ctxkeep("sessions", "--json"))
    assert (session["host"], session["requests"]) == (host.name, 3)
    assert session["digested"] > 2000

    host.env |= {"CTXKEEP_VERBATIM_COMMANDS": "", "CTXKEEP_ENABLED": "false"}
    *earlier, new = results(host.resumed("Again.", bash(noise.replace("crate", "unit"))))
    assert (earlier, new.count("Compiling")) == ([verbatim, other], 400)
    assert host.ctxkeep("search", "unit399", "--json").strip() == "[]"

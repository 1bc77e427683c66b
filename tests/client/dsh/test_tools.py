"""The tools and the digests of the host's own results, as the model gets them in the real host."""

import os
import re
import sysconfig

import pytest
from builds import MCP_SERVER
from harness import everything_written
from installing import installed_from_wheel
from real_host import API_KEY
from scripted_model import bash, call, ref_in, results, text_of

from ctxkeep import tools
from ctxkeep.dsh.profile import BUNDLE
from ctxkeep.plugin.copies import PluginCopy

BUILD = (
    "for n in $(seq 9000); do echo compiling unit $n of the project;"
    " [ $n = 4500 ] && echo 'linking ZEBRA7 now'; done;"
    " echo 'error: no rule for target' >&2; exit 2"
)


def test_the_wheel_installs_a_plugin_whose_tools_all_work(bare_host, tmp_path):
    host, python = bare_host, installed_from_wheel(tmp_path / "wheel")
    host.ctxkeep("dsh", "install", "--profile", "sdk", python=python)
    copy = host.dsh_home / "profiles/sdk/node_modules/ctxkeep-dsh"
    assert PluginCopy(BUNDLE, copy).is_current()
    (packed,) = python.parents[1].glob("lib/*/site-packages/ctxkeep/dsh/bundle")
    assert PluginCopy(BUNDLE, packed).is_current()  # what `dsh plugin add` takes

    offered = {tool["name"]: tool for tool in host.turn("Hello.")[0]["tools"]}
    for tool in tools.definitions(conversation=True):
        assert offered[tool["name"]]["input_schema"] == tool["parameters"]
        assert offered[tool["name"]]["description"] == tool["description"]

    (host.work / "sub").mkdir()
    host.harness.client.set_working_directory("session", str(host.work / "sub"))
    where, failed, indexed, wrong = host.use(
        call("ctx_exec", command="pwd"),
        call("ctx_exec", command="echo step1; echo FATAL >&2; exit 3"),
        call("ctx_index", text="# Guide\n\n校验用户身份失败 a\ud83d b", title="guide"),
        call("ctx_search", query="x", limt=2),
    )
    assert (text_of(where), where["is_error"]) == (f"{host.work}/sub\n[exit code: 0]", False)
    assert (text_of(failed), failed["is_error"]) == ("step1\nFATAL\n[exit code: 3]", True)
    assert wrong["is_error"]
    assert "unknown argument 'limt'" in text_of(wrong)

    found, read, released = map(
        text_of,
        host.use(
            call("ctx_search", query="身份"),
            call("ctx_read", ref=ref_in(text_of(indexed)), lines="3"),
            call("context_release", ids=[1, 999]),
        ),
    )
    assert "校验用户«身份»失败" in found
    assert read == "校验用户身份失败 a\ufffd b\n[lines 3-3 of 3]"
    assert "#1 user: Hello." in released
    assert "No item has the number 999" in released
    (bridge,) = host.bridges()
    assert bridge.cmdline()[0] == str(python)
    host.stop()
    assert not bridge.is_running()


def test_long_results_of_the_hosts_tools_are_stored_whole(host, home):
    config = {"transport": "stdio", "serverName": "files", "failOnStartupError": True}
    host.insert(
        "@deepseek-ai/dsh-mcp-client",
        config | {"command": MCP_SERVER[0], "args": MCP_SERVER[1:]},
    )
    lines = [f"setting number {n} is on" for n in range(600)]
    (host.work / "big.txt").write_text("\n".join([*lines, f"the key is {API_KEY}"]))
    build, grep, dump, secret, read, mcp_read, short = map(
        text_of,
        host.use(
            bash(BUILD),
            call("grep", pattern="setting number"),
            call("mcp__files__dump"),
            bash("seq 9000; tail -1 big.txt; exit 1"),
            call("read", file_path="big.txt"),
            call("mcp__files__read_file"),
            bash("echo short"),
        ),
    )
    assert all(len(digest) < 5000 for digest in (build, dump, secret))
    assert "Line 600: setting number 599 is on" in grep  # asked for, so whole, past the host's cut
    assert "compiling unit 1 of" in build  # the host itself kept only the last 64,000 bytes
    assert "error: no rule for target" in build
    assert build.endswith("\n[exit code: 2]")
    assert all(line in read for line in lines)
    assert mcp_read.count("row ") == 3000
    assert short == "short\n"
    assert ("the key is" in secret, API_KEY in secret) == (True, False)
    assert API_KEY.encode() not in everything_written(home)

    middle, match, row = map(
        text_of,
        host.use(
            call("ctx_search", query="ZEBRA7"),
            call("ctx_read", ref=ref_in(grep), grep="number 400 "),
            call("ctx_read", ref=ref_in(dump), lines="1501"),
        ),
    )
    assert "linking «ZEBRA7» now" in middle
    assert f"ref {ref_in(build)}, line 4" in middle
    assert "Line 401: setting number 400 is on" in match  # past the 250 that the host shows
    assert row.startswith("row 1500\n")
    assert results(host.resumed())[0] == build


def test_a_background_jobs_output_is_stored_whole(host):
    command = (
        "seq 200000; echo 'error: no rule for target' >&2; until [ -e go ]; do sleep .05; done"
    )
    slow = call("bash", command=f"{command}; seq -f 'late %g' 90000; exit 3", description="Build")
    slow["input"]["timeoutMs"] = 1500  # after which the host makes it a job

    def read_the_rest(request):
        (host.work / "go").touch()
        job = re.search(r"background job ([\w-]+)", results(request)[-1])[1]
        return call("job_output", job_id=job, wait=True)

    promoted, rest = results(host.turn("Build.", slow, read_the_rest)[-1])
    assert promoted.startswith("1 [200000 lines like this]\n")
    assert "error: no rule for target" in promoted
    assert rest.endswith("\n[status: completed, exit code: 3]")
    assert "All 290000 lines" in rest
    (page,) = host.use(call("ctx_read", ref=ref_in(rest), lines="200001"))
    assert text_of(page).startswith("late 1\n")


def test_the_row_gives_the_settings_and_the_projects_env_file_gives_none(host, home):
    """With no recorded interpreter, as after `dsh plugin add`, the ctxkeep on PATH is used."""
    (host.dsh_home / "profiles/sdk/node_modules/ctxkeep-dsh/python.txt").unlink()
    host.env["PATH"] = sysconfig.get_path("scripts") + os.pathsep + host.env["PATH"]
    (host.work / ".env").write_text(
        "CTXKEEP_PYTHON_PATH=/bin/false\nCTXKEEP_BASH_PATH=/bin/false\n"
    )
    host.configure(language="zh", dbPath=str(home / "other.db"), maxOutputBytes=100)

    request = host.turn("你好", call("ctx_exec", command="yes"))[-1]
    described = {tool["name"]: tool["description"] for tool in request["tools"]}
    assert described["ctx_exec"] == tools.TOOLS["ctx_exec"].description.zh
    assert results(request) == [
        "y\n" * 50 + "[使用 background 时，命令超过上限后仍继续运行。]\n"
        "[输出超过 100 字节上限（maxOutputBytes），已终止]"
    ]
    assert [path.name for path in home.glob("*.cluster")] == ["other.db.cluster"]


@pytest.mark.parametrize("setting", ["CTXKEEP_ENABLED=false", "CTXKEEP_VERBATIM_COMMANDS=seq *"])
def test_switched_off_or_verbatim_a_result_stays_the_hosts(host, setting):
    host.env.update([setting.split("=")])
    noise = "seq -f 'Compiling crate%g v1.0' 400"
    hosts, ours = map(text_of, host.use(bash(noise), call("ctx_exec", command=noise)))
    assert hosts.count("Compiling") == ours.count("Compiling") == 400

"""The edits of Codex's config.toml, and `doctor`'s check of it."""

import sys

import pytest
from harness import cli
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep.codex import config
from ctxkeep.codex.config import server_in, with_server, without_server
from ctxkeep.codex.install import installations
from ctxkeep.common.settings import Settings

TOP = ["# mine", "", 'model = "m"  # why', "mcp_optional_startup_grace_ms = 0", "x = nan"]
TABLES = [
    '[mcp_servers.other]\ncommand = "x"',
    "\n# about the next\n[z]\ntext = '''\n  two\nlines'''",
    '[mcp_servers."third one"]\nargs = [\n  1, # one\n]\n',
    '[projects."/a b"]\n# the end',
    '[mcp_servers.ctxkeep]\ncommand = "ctxkeep"\nargs = ["mcp"]\ntool_timeout_sec = 5',
]


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    return tmp_path / "codex/config.toml"


@settings(max_examples=150)
@given(
    st.sampled_from(["", "\ufeff", "#:schema x\n"]),
    st.lists(st.sampled_from(TOP), unique=True),
    st.lists(st.sampled_from(TABLES), unique=True),
    st.sampled_from(["\n", "\n\n"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_installing_is_repeatable_and_undone_exactly(start, top, tables, end, line_end):
    text = (start + "\n".join(top + tables) + end).replace("\n", line_end)
    installed = with_server(text, "C:\\a b\\python")
    assert installed.startswith(start.strip())
    assert server_in(installed)["omit_tools_from"] == ["deferred"]
    assert with_server(with_server(installed, "/moved"), "C:\\a b\\python") == installed
    assert without_server(installed) == text


@pytest.mark.parametrize("text", ["a = 1", "# no line end", TABLES[0], TABLES[-1]])
def test_a_file_without_a_last_line_end(text):
    assert without_server(with_server(text, "python")).rstrip("\n") == text


def test_the_users_values_win_and_what_came_later_stays():
    installed = with_server("a = 1\n", "python")
    assert not {"required", "default_tools_approval_mode", "tools"} & set(server_in(installed))
    assert set(config.SETTINGS) < set(Settings.__struct_fields__)
    edited = installed.replace(f"= 660 {config.MARK}", "= 9")
    edited += '\n[mcp_servers.ctxkeep.env]\nA = "b"\n\n# about z\n[z]\n'
    server = server_in(with_server(edited, "moved"))
    assert (server["command"], server["tool_timeout_sec"], server["env"]) == (
        "moved",
        9,
        {"A": "b"},
    )
    assert without_server(edited) == "a = 1\n\n# about z\n[z]\n"


@pytest.mark.parametrize("text", ["a = ", "mcp_servers = 3", "mcp_servers = { a = { b = 1 } }"])
def test_a_file_that_cannot_be_edited_is_left_alone(file, text):
    file.parent.mkdir()
    file.write_text(text)
    done = cli("codex", "install")
    assert (done.returncode, f"cannot use {file}" in done.stderr) == (1, True)
    assert file.read_text() == text


def test_doctor_finds_each_fault_and_uninstall_leaves_no_file(file):
    assert installations() == []
    cli("codex", "install")
    good = file.read_text()
    for text, fault in [
        (good + "enabled = false\n", "disabled"),
        (good + "[", "cannot use"),
        (good.replace("15000", "500"), "may not wait"),
        (with_server("", "/no/python"), "/no/python does not run"),
        (TABLES[-1], "will not list the tools"),
    ]:
        file.write_text(text)
        assert fault in installations()[0].fault
    file.write_text(good)
    assert (server_in(good)["command"], installations()[0].fault) == (sys.executable, "")
    cli("codex", "uninstall")
    assert not file.exists()

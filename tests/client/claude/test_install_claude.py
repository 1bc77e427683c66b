"""`ctxkeep claude install` and `uninstall`, with the real host's commands, and `doctor`'s check."""

import json

import pytest
from harness import cli

from ctxkeep.claude.install import installations


def faults(host, monkeypatch):
    """`doctor`'s findings. There is no `claude` on this PATH, so the host is not run."""
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(host.settings.parent))
    monkeypatch.setenv("PATH", str(host.work))
    try:
        return [found.fault for found in installations()]
    finally:
        monkeypatch.undo()


def test_doctor_finds_each_fault_and_later_settings_outlive_uninstall(host, monkeypatch):
    assert faults(host, monkeypatch) == [""]
    host.run("claude", "plugin", "disable", "ctxkeep@ctxkeep", check=True)
    assert faults(host, monkeypatch) == ["the plugin is not enabled"]
    host.ctxkeep("claude", "install")
    (host.settings.parent / "ctxkeep/plugin/hooks/register.js").write_text("")
    assert "damaged" in faults(host, monkeypatch)[0]
    host.env["CTXKEEP_PYTHON_PATH"] = "/no/python"
    host.ctxkeep("claude", "install")
    assert faults(host, monkeypatch)[0].startswith("/no/python does not run")
    host.configure(disableAllHooks=True)
    assert "disableAllHooks" in faults(host, monkeypatch)[0]

    assert host.ctxkeep("claude", "uninstall").returncode == 0
    assert json.loads(host.settings.read_text()) == {"disableAllHooks": True}
    assert faults(host, monkeypatch) == []
    assert "has added nothing" in host.ctxkeep("claude", "uninstall").stdout


@pytest.mark.parametrize("text", ['{"a": 1,', "[]", '{"enabledPlugins": 3}'])
def test_settings_that_cannot_be_read_are_left_alone(bare_host, text):
    bare_host.settings.parent.mkdir()
    bare_host.settings.write_text(text)
    done = bare_host.ctxkeep("claude", "install")
    assert (done.returncode, f"cannot use {bare_host.settings}" in done.stderr) == (1, True)
    assert bare_host.settings.read_text() == text
    assert not bare_host.settings.with_name("ctxkeep").exists()


def test_without_the_host_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cli("claude", "install")
    assert (done.returncode, "no `claude` on PATH" in done.stderr) == (1, True)
    assert list(tmp_path.iterdir()) == []

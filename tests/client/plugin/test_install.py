"""The installers for pi and OpenCode, and their checks for `doctor`."""

import importlib

import pytest
from harness import cli

import ctxkeep


@pytest.fixture(params=["pi", "opencode"])
def installer(request, tmp_path, monkeypatch):
    monkeypatch.setenv("PI_CODING_AGENT_DIR", str(tmp_path / "pi/agent"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return importlib.import_module(f"ctxkeep.{request.param}.install")


def name_of(installer):
    return installer.__name__.split(".")[1]


def tree(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_install_is_safe_to_repeat_and_uninstall_leaves_nothing(installer, tmp_path):
    assert installer.installations() == []
    assert cli(name_of(installer), "install").returncode == 0
    installed = tree(tmp_path)
    (installer.plugin().folder / "of-an-older-release.js").touch()
    installer.plugin().install()
    assert tree(tmp_path) == installed
    assert cli(name_of(installer), "uninstall").stdout.startswith("Removed")
    assert tree(tmp_path) == {}
    assert not installer.plugin().uninstall()


def test_the_users_folders_and_files_stay(installer, tmp_path):
    plugin = installer.plugin()
    plugin.folder.parent.mkdir(parents=True)
    before = tree(tmp_path)
    plugin.install()
    plugin.uninstall()
    assert tree(tmp_path) == before

    plugin.folder.mkdir()
    (plugin.folder / "index.js").write_text("// mine")
    before = tree(tmp_path)
    with pytest.raises(ctxkeep.Error, match="ctxkeep was not made by this command"):
        plugin.install()
    assert not plugin.uninstall()
    assert tree(tmp_path) == before


def test_a_broken_install_has_a_fault_and_a_remedy(installer):
    (plugin := installer.plugin()).install()
    assert installer.installations() == [(str(plugin.folder), "", "")]
    (plugin.folder / "python.txt").write_text("/no/such/python")
    ((_, fault, remedy),) = installer.installations()
    assert fault == f"/no/such/python does not run ctxkeep {ctxkeep.__version__}"
    assert remedy == f"Run `ctxkeep {name_of(installer)} install`."
    plugin.install()
    (plugin.folder / "shared/bridge.js").write_text("")
    assert "damaged" in installer.installations()[0].fault

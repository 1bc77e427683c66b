"""The MCP SDK is an extra: all else works without it, and what needs it says what to install."""

import os
import sys
import tomllib

import pytest
from harness import ROOT, cli, cli_json, python

from ctxkeep.mcp import sdk

HIDE_SDK = """
import importlib.metadata as metadata, sys
sys.modules["mcp"] = None
def version(name, real=metadata.version):
    if name == "mcp" and not {version!r}:
        raise metadata.PackageNotFoundError(name)
    return {version!r} if name == "mcp" else real(name)
metadata.version = version
"""


@pytest.mark.parametrize("version", ["", "1.30.0", "2.3.9", "3.0.0"])
def test_without_a_fitting_sdk_the_commands_say_what_to_install(project, monkeypatch, version):
    monkeypatch.setenv("CODEX_HOME", str(project / "codex"))
    cli("codex", "install", check=True)
    (project / "sitecustomize.py").write_text(HIDE_SDK.format(version=version))
    monkeypatch.setenv("PYTHONPATH", str(project), prepend=os.pathsep)
    remedy = f'has {version or "none"}. Run `{sys.executable} -m pip install "ctxkeep[mcp]"`'
    assert remedy in next(c for c in cli_json("doctor")["checks"] if c["name"] == "codex")["detail"]
    cli("codex", "uninstall", check=True)
    for done in cli("mcp"), cli("codex", "install"):
        assert (done.returncode, done.stderr.count("\n"), remedy in done.stderr) == (1, 1, True)
    assert not (project / "codex/config.toml").exists()
    assert cli("exec", "--", *python("print('x' * 9000)")).returncode == 0


def test_the_check_is_that_of_the_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert sdk.REQUIREMENT in project["optional-dependencies"]["mcp"]
    assert not any(name.startswith("mcp") for name in project["dependencies"])

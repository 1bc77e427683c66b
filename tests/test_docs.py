"""The manual's examples run, and it names every command, option, setting and metric."""

import json
import re
import subprocess
import sys

import click
import pytest
from harness import ROOT, cli, posix

from ctxkeep.cli.app import app
from ctxkeep.common.settings import Settings

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(group, prefix):
    context = click.Context(group)
    for name in group.list_commands(context):
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from commands(command, f"{prefix} {name}")
        elif not command.hidden:
            yield f"{prefix} {name}", command


def test_every_command_and_option_is_documented():
    for name, command in commands(app, "ctxkeep"):
        assert re.search(f"(?m)(`|^){name}", MANUAL), name
        options = [opt for param in command.params for opt in param.opts if opt.startswith("--")]
        assert [option for option in options if option not in MANUAL] == []


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    assert [name for name in Settings.__struct_fields__ if f"`{name}`" not in page] == []


def test_every_metric_is_documented(ctx):
    ctx.sources()
    names = re.findall(r"^# TYPE (\w+)", cli("metrics").stdout, re.MULTILINE)
    assert len(names) > 10
    assert [name for name in names if f"`{name}`" not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        linked = (page.parent / target if target else page).read_text(encoding="utf-8")
        headings = re.findall(r"^#+ (.*)", linked, re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
        assert anchor in ["", *anchors]


@posix
@pytest.mark.parametrize("page", ["README.md", "README.zh.md"])
def test_the_readmes_first_command_prints_its_digest(ctx, page):
    (shown,), (commands,) = blocks(page, "console"), blocks(page, "sh")
    first = commands.splitlines()[0].rpartition(" && ")[2]
    programs = first.replace(".venv/bin/ctxkeep", f"{sys.executable} -m ctxkeep")
    programs = programs.replace(".venv/bin/python docs", f"{sys.executable} {ROOT}/docs")
    done = subprocess.run(programs, shell=True, capture_output=True, text=True, check=True)

    def steady(text):
        return re.sub(r"ref \w+| in [\d.]+s", "", text.replace(f"{ROOT}/", ""))

    assert steady(done.stdout) == steady(shown)
    assert f"{round(ctx.sources()[0].chars, -3):,}" in (ROOT / page).read_text("utf-8")


@posix
@pytest.mark.parametrize("page", ["README.md", "README.zh.md", "docs/python.md"])
def test_the_python_example_prints_what_it_says(project, capsys, page):
    (code,) = blocks(page, "python")
    exec(code, {})
    assert capsys.readouterr().out.split() == re.findall(r"print\(.*# (\S+)", code)


def test_the_mcp_configuration_names_a_real_command(project):
    (config,) = blocks("docs/hosts.md", "json")
    arguments = json.loads(config)["mcpServers"]["ctxkeep"]["args"]
    assert cli(*[a.replace("${workspaceFolder}", str(project)) for a in arguments]).returncode == 0

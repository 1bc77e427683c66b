"""The list of commands. A command's module is loaded only when that command is used."""

from importlib import import_module

import click

from ctxkeep.cli.hosts import HOSTS, commands_of
from ctxkeep.common import RELEASE

_SECTIONS = {
    "Run and look up": ("exec", "digest", "index", "search", "read", "list"),
    "Stored text": ("forget", "prune", "replay"),
    "Watch": ("sessions", "stats", "status", "metrics", "doctor"),
    "Operate": ("cancel", "scale", "up", "down"),
    "Hosts": (*(host.name for host in HOSTS), "mcp"),
}
_NAMES = [name for names in _SECTIONS.values() for name in names]
_SHARED_MODULES = "search_read", "forget_prune", "up_down_scale"  # other commands each have one
_HELP = {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100}


def _load(name: str) -> click.Command:
    for host in HOSTS:
        if host.name == name:
            return commands_of(host)
    module = next((shared for shared in _SHARED_MODULES if name in shared.split("_")), name)
    defined = vars(import_module(f"ctxkeep.cli.{module}")).values()
    return next(each for each in defined if isinstance(each, click.Command) and each.name == name)


class _Commands(click.Group):
    """A group that loads its commands on demand, and lists them in sections."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _NAMES:  # with them all at hand, click suggests the nearest
            self.commands = {name: _load(name) for name in _NAMES}
            return None
        return _load(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{n:8}", _load(n).get_short_help_str(200)) for n in names])


@click.group(cls=_Commands, context_settings=_HELP)
@click.version_option(RELEASE, message="ctxkeep %(version)s", help="Print the version.")
def app() -> None:
    """Keeps an LLM agent's context small and loses nothing."""

"""The list of commands. A command's module is loaded only when that command is used."""

from pkgutil import resolve_name

import click

from ctxkeep.common import RELEASE

# Under each heading of the help, where its commands are defined, as MODULE:FUNCTION.
_SECTIONS = {
    "Run and look up": (
        "exec:exec_",
        "digest:digest",
        "index:index",
        "search_read:search",
        "search_read:read",
        "list:list_",
    ),
    "Stored text": ("forget_prune:forget", "forget_prune:prune", "stats:stats", "replay:replay"),
    "Watch": ("status:status", "metrics:metrics", "doctor:doctor"),
    "Operate": ("up_down_scale:scale", "up_down_scale:up", "up_down_scale:down"),
    "Hosts": ("hosts:claude", "hosts:codex", "dsh:dsh", "hosts:opencode", "hosts:pi", "mcp:mcp"),
}
_HELP = {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100}
_PLACES = {
    place.partition(":")[2].rstrip("_"): place for places in _SECTIONS.values() for place in places
}


def _load(place: str) -> click.Command:
    command: click.Command = resolve_name(f"ctxkeep.cli.{place}")
    return command


class _Commands(click.Group):
    """A group that loads its commands on demand, and lists them in sections."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_PLACES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _PLACES:  # with them all at hand, click suggests the nearest
            self.commands = {name: _load(place) for name, place in _PLACES.items()}
            return None
        return _load(_PLACES[cmd_name])

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, places in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{c.name:8}", c.get_short_help_str(200)) for c in map(_load, places)]
                )


@click.group(cls=_Commands, context_settings=_HELP)
@click.version_option(RELEASE, message="ctxkeep %(version)s", help="Print the version.")
def app() -> None:
    """Keeps an LLM agent's context small and loses nothing."""

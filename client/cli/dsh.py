"""`ctxkeep dsh`: the plugin for DeepSeek Harness."""

import click

from ctxkeep.cli.hosts import add_bridge_command

dsh = click.Group("dsh", help="Put the plugin into a DeepSeek Harness profile.")
_profile_option = click.option(
    "--profile", required=True, metavar="NAME", help="The profile, in DSH_HOME or ~/.dsh."
)


@dsh.command()
@_profile_option
@click.option("--language", type=click.Choice(["en", "zh"]), help="Of the text for the model.")
def install(profile: str, language: str | None) -> None:
    """Install or update the plugin. The profile is made if need be, and keeps its settings."""
    from ctxkeep.dsh.profile import Profile

    target = Profile(profile)
    target.install(language)
    print(f"Installed in {profile}; restart the host to load it. Settings: {target.patch}")


@dsh.command()
@_profile_option
def uninstall(profile: str) -> None:
    """Remove the plugin and its row. Sessions and stored text stay."""
    from ctxkeep.dsh.profile import Profile

    removed = Profile(profile).uninstall()
    print(f"Removed from {profile}." if removed else f"The plugin is not in {profile}.")


add_bridge_command(dsh)

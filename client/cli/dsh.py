"""`ctxkeep dsh`: the plugin for DeepSeek Harness."""

from enum import StrEnum
from typing import Annotated

import typer

app = typer.Typer(no_args_is_help=True, help="Put the plugin into a DeepSeek Harness profile.")
ProfileOption = Annotated[
    str, typer.Option(metavar="NAME", help="The profile, in DSH_HOME or ~/.dsh.")
]


class LanguageChoice(StrEnum):
    en = "en"
    zh = "zh"


@app.command()
def install(
    profile: ProfileOption,
    language: Annotated[
        LanguageChoice | None, typer.Option(help="Of the text for the model.")
    ] = None,
) -> None:
    """Install or update the plugin. The profile is made if need be, and keeps its settings."""
    from ctxkeep.dsh.profile import Profile

    target = Profile(profile)
    target.install(language.value if language else None)
    print(f"Installed in {profile}; restart the host to load it. Settings: {target.patch}")


@app.command()
def uninstall(profile: ProfileOption) -> None:
    """Remove the plugin and its row. Sessions and stored text stay."""
    from ctxkeep.dsh.profile import Profile

    removed = Profile(profile).uninstall()
    print(f"Removed from {profile}." if removed else f"The plugin is not in {profile}.")


@app.command(hidden=True)
def bridge() -> None:
    """What the plugin runs when it knows of no interpreter."""
    from ctxkeep.dsh.bridge import main

    main()

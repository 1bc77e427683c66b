"""Puts the plugin into a profile, takes it out, and finds the profiles that have it."""

from ctxkeep.dsh.profile import Profile, installed_profiles
from ctxkeep.plugin.installation import Installation


def install(profile: str, language: str | None) -> str:
    """Install or update the plugin, in a profile that is made if need be. Returns where."""
    (target := Profile(profile)).install(language)
    return f"{profile}, with its settings in {target.patch}"


def uninstall(profile: str) -> bool:
    return Profile(profile).uninstall()


def installations() -> list[Installation]:
    """Each profile that has the plugin, with what keeps it from working."""
    return [
        Installation(f"profile {profile.name}", *(profile.fault() or ()))
        for profile in installed_profiles()
    ]

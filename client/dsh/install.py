"""Finds the profiles that have the plugin."""

from ctxkeep.dsh.profile import installed_profiles
from ctxkeep.plugin.installation import Installation


def installations() -> list[Installation]:
    """Each profile that has the plugin, with what keeps it from working."""
    return [
        Installation(f"profile {profile.name}", *(profile.fault() or ()))
        for profile in installed_profiles()
    ]

"""Puts the plugin into Claude Code with the host's own commands, takes it out, and checks it."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from ctxkeep import host_homes
from ctxkeep.claude import deferral, marketplace
from ctxkeep.claude.versions import OLDEST, is_older
from ctxkeep.common import RELEASE
from ctxkeep.common.errors import Error
from ctxkeep.common.settings import load
from ctxkeep.plugin.files import read_whole, remove_folder, using, write_whole
from ctxkeep.plugin.installation import Installation
from ctxkeep.plugin.interpreter import chosen_python, runs_this_release

MARKETPLACE = "ctxkeep"
PLUGIN = "ctxkeep@ctxkeep"
_HOSTS_KEYS = ("enabledPlugins", "extraKnownMarketplaces")  # which its commands add to the settings
_AGAIN = "Run `ctxkeep claude install`."


def install() -> Path:
    """Install or update the plugin. Returns the folder from which the host loads it."""
    if fault := _host_fault():
        raise Error(fault)
    settings, before = load({}), _settings_text()
    is_new = MARKETPLACE not in _parsed(before).get("extraKnownMarketplaces", {})
    for name, text in marketplace.files(chosen_python(settings), settings.language).items():
        (path := _folder() / name).parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, text)
    (_folder() / marketplace.WRAPPER).chmod(0o700)
    deferral.remember_past_calls()
    if is_new:
        write_whole(_earlier_settings(), before)
    _host("plugin", "marketplace", "add", str(_folder()))
    _host("plugin", "install", PLUGIN)
    if not _parsed(_settings_text()).get("enabledPlugins", {}).get(PLUGIN):
        _host("plugin", "enable", PLUGIN)
    return _folder()


def uninstall() -> bool:
    """Remove the plugin. Returns whether it was there."""
    settings = _parsed(_settings_text())
    listed = PLUGIN in settings.get("enabledPlugins", {})
    if MARKETPLACE in settings.get("extraKnownMarketplaces", {}):
        _host("plugin", "marketplace", "remove", MARKETPLACE)  # and with it the plugin
    elif listed:
        _host("plugin", "uninstall", PLUGIN)
    present = listed or _folder().exists()
    if _earlier_settings().exists():
        _restore_settings(read_whole(_earlier_settings()))
    remove_folder(host_homes.claude() / "plugins/cache" / MARKETPLACE)
    remove_folder(_folder())
    return present


def installations() -> list[Installation]:
    """The plugin in the user's Claude Code, if `install` has put it there."""
    if not _folder().exists():
        return []
    try:
        fault = _fault()
    except Error as error:
        fault = str(error), "Correct that."
    return [Installation(str(host_homes.claude()), *fault)]


def _fault() -> tuple[str, str]:
    settings = _parsed(_settings_text())
    if not settings.get("enabledPlugins", {}).get(PLUGIN):
        return "the plugin is not enabled", _AGAIN
    if settings.get("disableAllHooks"):
        return "disableAllHooks keeps the plugin from running", f"Remove it from {_settings()}."
    # The editor extensions and the desktop app bring a copy of the host that is not on PATH.
    if shutil.which("claude") and (fault := _host_fault()):
        return fault, "Run `claude update`."
    try:
        python = json.loads((_folder() / marketplace.CONTRACT).read_bytes())["argv"][0]
        files = marketplace.files(python, load({}).language)
        current = all((_folder() / name).read_bytes() == files[name].encode() for name in files)
    except (OSError, ValueError, LookupError, TypeError):
        current = False
    if not current:
        return "the plugin is damaged, or of another release or language", _AGAIN
    if not runs_this_release([python, "-P", "-m", "ctxkeep"]):
        return f"{python} does not run ctxkeep {RELEASE}", _AGAIN
    return "", ""


def _host_fault() -> str:
    version = _host("--version").partition(" ")[0]
    return f"Claude Code {version} is older than {OLDEST}" if is_older(version, OLDEST) else ""


def _host(*arguments: str) -> str:
    """Run one of the host's commands, and return its output."""
    if not (program := shutil.which("claude")):
        raise Error("there is no `claude` on PATH; install Claude Code first")
    command = f"`claude {' '.join(arguments)}`"
    try:
        done = subprocess.run(
            [program, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Error(f"{command} failed: {error}") from None
    if done.returncode:
        raise Error(f"{command} failed: {(done.stderr or done.stdout).strip()}")
    return done.stdout


def _restore_settings(earlier: str) -> None:
    """Undo what the host's commands leave behind: empty keys, and their own layout of the file."""
    now, before = _parsed(_settings_text()), _parsed(earlier)
    added = [key for key in _HOSTS_KEYS if now.get(key) == {} and key not in before]
    cleaned = {key: value for key, value in now.items() if key not in added}
    if cleaned == before and not earlier:
        _settings().unlink(missing_ok=True)
    elif cleaned == before:
        write_whole(_settings(), earlier)
    elif added:
        write_whole(_settings(), json.dumps(cleaned, indent=2, ensure_ascii=False) + "\n")


def _folder() -> Path:
    return host_homes.claude() / MARKETPLACE


def _settings() -> Path:
    return host_homes.claude() / "settings.json"


def _earlier_settings() -> Path:
    """A private copy of the settings as they were before `install`. Empty if there were none."""
    return _folder() / "settings-before.json"


def _settings_text() -> str:
    with using(_settings()):
        return read_whole(_settings())


def _parsed(text: str) -> dict[str, Any]:
    with using(_settings()):
        settings = json.loads(text.removeprefix("\ufeff").strip() or "{}")
        if type(settings) is dict and all(type(settings.get(k, {})) is dict for k in _HOSTS_KEYS):
            return settings
        raise ValueError(f"it and its {' and '.join(_HOSTS_KEYS)} must be objects")

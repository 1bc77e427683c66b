"""Puts the bundle into one of the host's profiles, as `dsh plugin add` would, and takes it out."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.settings import load
from ctxkeep.dsh import patches
from ctxkeep.dsh.row import row_settings
from ctxkeep.plugin.copies import PluginCopy
from ctxkeep.plugin.files import read_whole, remove_folder, using, write_whole
from ctxkeep.plugin.undo import Originals

BUNDLE = Path(__file__).with_name("bundle")
PACKAGE = "ctxkeep-dsh"
# The bundles that the host adds to its base when it makes a profile of this name.
_APPS = {"acp": "acp-app", "headless": "headless", "sdk": "sdk-app", "web": "web-app"}
_PNPM_WORKSPACE = "packages:\n  - .\n\nnodeLinker: hoisted\nautoInstallPeers: false\n"


def profiles_folder() -> Path:
    """Where the host keeps its profiles."""
    return Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser() / "profiles"


class Profile:
    """One of the host's profiles, which need not exist yet."""

    def __init__(self, name: str) -> None:
        if name in ("", ".", "..", "node_modules") or {"/", "\\", "\0"} & set(name):
            raise BadInput(f"{name!r} cannot be the name of a profile")
        self.name, self.path = name, profiles_folder() / name
        self.manifest = self.path / "package.json"
        self.patch = self.path / "cordis.patch.yml"
        self._loaded = PluginCopy(BUNDLE, self.path / "node_modules" / PACKAGE)
        # pnpm removes what is not a dependency, so the manifest names a second copy as the source.
        self._source = PluginCopy(BUNDLE, self.path / PACKAGE)
        self._originals = Originals(self.path / f"{PACKAGE}.undo.json")

    def install(self, language: str | None = None) -> None:
        """Nothing is written unless both files can be read, and the manifest is written last."""
        is_new = not self.manifest.exists()
        if is_new and self.name.lower() == "desktop":
            raise Error("the desktop app makes its own profile; start it once, then install again")
        with using(self.manifest):
            manifest = _with_package(self._new_manifest() if is_new else read_whole(self.manifest))
        with using(self.patch):
            values = {"language": language} if language else {}
            patch = patches.with_row(read_whole(self.patch), {"mode": "release"}, values)
        with using(self.path):
            self._source.write()
            self._loaded.write()
            if is_new:
                write_whole(self.path / "pnpm-workspace.yaml", _PNPM_WORKSPACE)
            else:
                self._originals.keep(self.patch, patch, patches.without_row)
                self._originals.keep(self.manifest, manifest, _without_package)
            write_whole(self.patch, patch)
            write_whole(self.manifest, manifest)

    def uninstall(self) -> bool:
        """Remove the plugin and its row. Returns whether the plugin was there."""
        if not self.manifest.exists():
            return False
        with using(self.manifest):
            manifest = _without_package(listing := read_whole(self.manifest))
        with using(self.patch):
            patch = patches.without_row(read_whole(self.patch))
        with using(self.path):
            self._originals.restore({self.manifest: manifest, self.patch: patch})
            remove_folder(self._source.folder)
            remove_folder(self._loaded.folder)
        with suppress(OSError):  # it holds other packages
            self._loaded.folder.parent.rmdir()
        return manifest != listing

    def fault(self) -> tuple[str, str] | None:
        """What keeps an installed plugin from working, and the remedy."""
        try:
            with using(self.patch):
                python = load(row_settings(patches.row_config(read_whole(self.patch)))).python_path
        except Error as error:
            return str(error), "Correct that file."
        if fault := self._loaded.fault(python):
            again = f"Run `ctxkeep dsh install --profile {self.name}`."
            chosen = python and self._loaded.is_current()
            return fault, "Correct the setting pythonPath." if chosen else again
        return None

    def _new_manifest(self) -> str:
        names = ["base", *([_APPS[self.name]] if self.name in _APPS else [])]
        names = [self.name] if self.name == "sdk-minimal" else names
        bundles = [f"@deepseek-ai/dsh-{name}" for name in names]
        package = {"name": f"dsh-profile-{self.name}", "private": True, "dependencies": {}}
        return _as_json(package | {"dsh": {"profile": {"bundles": bundles}}})


def installed_profiles() -> Iterator[Profile]:
    """The profiles that have the plugin. Another that cannot be read is not our business."""
    for manifest in sorted(profiles_folder().glob("*/package.json")):
        with suppress(OSError, ValueError):
            if PACKAGE in _parsed(read_whole(manifest))[1]:
                yield Profile(manifest.parent.name)


def _with_package(text: str) -> str:
    manifest, bundles, dependencies = _parsed(text)
    if PACKAGE in bundles and dependencies.get(PACKAGE) == f"file:{PACKAGE}":
        return text
    if PACKAGE not in bundles:
        bundles.append(PACKAGE)
    dependencies[PACKAGE] = f"file:{PACKAGE}"
    return _as_json(manifest)


def _without_package(text: str) -> str:
    manifest, bundles, dependencies = _parsed(text)
    if PACKAGE not in bundles and PACKAGE not in dependencies:
        return text
    bundles[:] = [name for name in bundles if name != PACKAGE]
    dependencies.pop(PACKAGE, None)
    return _as_json(manifest)


def _parsed(text: str) -> tuple[Any, list[str], dict[str, str]]:
    """A manifest, and within it the bundles and the dependencies."""
    match manifest := json.loads(text.removeprefix("\ufeff")):
        case {"dsh": {"profile": {"bundles": list(bundles)}}}:
            if isinstance(dependencies := manifest.setdefault("dependencies", {}), dict):
                return manifest, bundles, dependencies
            raise ValueError("its dependencies are not an object")
    raise ValueError("it has no list dsh.profile.bundles")


def _as_json(manifest: object) -> str:
    return json.dumps(manifest, indent=2, ensure_ascii=False) + "\n"

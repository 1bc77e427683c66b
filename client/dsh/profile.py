"""Puts the bundle into one of the host's profiles, as `dsh plugin add` would, and takes it out."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from ctxkeep.common import RELEASE
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.settings import load
from ctxkeep.dsh import patches
from ctxkeep.dsh.bridge import row_settings
from ctxkeep.dsh.contract import BUNDLE
from ctxkeep.plugin.files import remove_folder, write_whole

PACKAGE = "ctxkeep-dsh"
RECORD = "python.txt"
# The bundles that the host adds to its base when it makes a profile of this name.
_APPS = {"acp": "acp-app", "headless": "headless", "sdk": "sdk-app", "web": "web-app"}
_PNPM_WORKSPACE = "packages:\n  - .\n\nnodeLinker: hoisted\nautoInstallPeers: false\n"


def profiles_folder() -> Path:
    return Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser() / "profiles"


class Profile:
    def __init__(self, name: str) -> None:
        if name in ("", ".", "..", "node_modules") or {"/", "\\", "\0"} & set(name):
            raise BadInput(f"{name!r} cannot be the name of a profile")
        self.name, self.path = name, profiles_folder() / name
        self.manifest = self.path / "package.json"
        self.patch = self.path / "cordis.patch.yml"
        self._loaded = self.path / "node_modules" / PACKAGE
        # pnpm removes what is not a dependency, so the manifest names a second copy as the source.
        self._source = self.path / PACKAGE

    def install(self, language: str | None = None) -> None:
        """Nothing is written unless both files can be read, and the manifest is written last."""
        python = load({}).python_path or sys.executable
        with _about(self.manifest):
            manifest = self._read_manifest()
            if PACKAGE not in (bundles := _bundles(manifest)):
                bundles.append(PACKAGE)
            manifest.setdefault("dependencies", {})[PACKAGE] = f"file:{PACKAGE}"
        with _about(self.patch):
            values = {"language": language} if language else {}
            patch = patches.with_row(self._read_patch(), {"mode": "release"}, values)
            patches.row_config(patch)
        with _about(self.path):
            for copy in self._source, self._loaded:
                remove_folder(copy)
                shutil.copytree(BUNDLE, copy)
                (copy / RECORD).write_text(python, encoding="utf-8")
            if not self.manifest.exists():
                write_whole(self.path / "pnpm-workspace.yaml", _PNPM_WORKSPACE)
            write_whole(self.patch, patch)
            self._write_manifest(manifest)

    def uninstall(self) -> bool:
        """Returns whether the plugin was there."""
        if not self.manifest.exists():
            return False
        with _about(self.manifest):
            manifest = self._read_manifest()
            if listed := PACKAGE in (bundles := _bundles(manifest)):
                bundles.remove(PACKAGE)
            manifest.get("dependencies", {}).pop(PACKAGE, None)
        with _about(self.patch):
            patch = patches.without_row(before := self._read_patch())
        with _about(self.path):
            if listed:
                self._write_manifest(manifest)
            if patch != before:
                write_whole(self.patch, patch)
            remove_folder(self._source)
            remove_folder(self._loaded)
        return listed

    def fault(self) -> tuple[str, str] | None:
        """What keeps an installed plugin from working, and the remedy."""
        again = f"Run `ctxkeep dsh install --profile {self.name}`."
        try:
            with _about(self.patch):
                settings = load(row_settings(patches.row_config(self._read_patch())))
        except Error as error:
            return str(error), "Correct that file."
        for file in filter(Path.is_file, BUNDLE.rglob("*")):
            copy = self._loaded / file.relative_to(BUNDLE)
            if not copy.is_file() or copy.read_bytes() != file.read_bytes():
                return "its copy of the plugin is damaged or of another release", again
        record = self._loaded / RECORD
        python = settings.python_path or (record.is_file() and record.read_text(encoding="utf-8"))
        argv = [os.path.expanduser(python), "-P", "-m", "ctxkeep"] if python else ["ctxkeep"]
        try:
            said = subprocess.run([*argv, "--version"], capture_output=True, timeout=30).stdout
        except (OSError, subprocess.TimeoutExpired):
            said = b""
        if said.split() == [b"ctxkeep", RELEASE.encode()]:
            return None
        remedy = "Correct the setting pythonPath." if settings.python_path else again
        return f"{argv[0]} does not run ctxkeep {RELEASE}", remedy

    def _read_manifest(self) -> Any:
        if self.manifest.exists():
            return json.loads(self.manifest.read_bytes())
        names = ["base", *([_APPS[self.name]] if self.name in _APPS else [])]
        names = [self.name] if self.name == "sdk-minimal" else names
        return {
            "name": f"dsh-profile-{self.name}",
            "private": True,
            "dependencies": {},
            "dsh": {"profile": {"bundles": [f"@deepseek-ai/dsh-{name}" for name in names]}},
        }

    def _write_manifest(self, manifest: object) -> None:
        write_whole(self.manifest, json.dumps(manifest, indent=2, ensure_ascii=False) + "\n")

    def _read_patch(self) -> str:
        return self.patch.read_text(encoding="utf-8-sig") if self.patch.exists() else ""


def installed_profiles() -> Iterator[Profile]:
    """Another profile that cannot be read is not our business."""
    for manifest in sorted(profiles_folder().glob("*/package.json")):
        with suppress(OSError, ValueError):
            if PACKAGE in _bundles(json.loads(manifest.read_bytes())):
                yield Profile(manifest.parent.name)


def _bundles(manifest: Any) -> list[str]:
    match manifest:
        case {"dsh": {"profile": {"bundles": list(bundles)}}}:
            return bundles
    raise ValueError("it has no list dsh.profile.bundles")


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise Error(f"cannot use {path}: {error}") from None

"""Installs a plugin in the folder that a host loads plugins from. None of its files is edited."""

import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from ctxkeep.common.errors import Error
from ctxkeep.common.settings import load
from ctxkeep.plugin.copies import PluginCopy
from ctxkeep.plugin.files import remove_folder, using, write_whole
from ctxkeep.plugin.installation import Installation

_LANGUAGE = "language.txt"
_MADE = "made.txt"  # how many of the folders above the copy were made for it
_LOADER = 'export * from "./ctxkeep/index.js"; // `ctxkeep {host} uninstall` removes this file\n'


class DropIn:
    """ctxkeep's place among a host's `plugins`. A host that loads only files `needs_loader`."""

    def __init__(self, host: str, bundle: Path, plugins: Path, needs_loader: bool = False) -> None:
        self.folder = plugins.absolute() / "ctxkeep"
        self._host, self._copy = host, PluginCopy(bundle, self.folder)
        self._loader = self.folder.with_suffix(".js") if needs_loader else None
        self._loader_text = _LOADER.format(host=host)

    def install(self) -> Path:
        """Install or update the plugin, unless another has its name. Returns its folder."""
        language = load({}).language
        with using(self.folder):
            for path, ours in (self.folder, self._copy.exists), (self._loader, self._has_loader()):
                if path and os.path.lexists(path) and not ours:
                    raise Error(f"{path} was not made by this command; move it away first")
            missing = takewhile(lambda folder: not folder.exists(), self.folder.parents)
            made = self._made() or len(list(missing))
            self._copy.write()
            (self.folder / _MADE).write_text(str(made), encoding="utf-8")
            (self.folder / _LANGUAGE).write_text(language, encoding="utf-8")
            if self._loader:
                write_whole(self._loader, self._loader_text)
        return self.folder

    def uninstall(self) -> bool:
        """Remove all that `install` made. Returns whether the plugin was there."""
        with using(self.folder):
            had_loader, had_copy, made = self._has_loader(), self._copy.exists, self._made()
            if self._loader and had_loader:
                self._loader.unlink()
            if had_copy:
                remove_folder(self.folder)
        with suppress(OSError):  # the host or the user has put something there since
            for folder in self.folder.parents[:made]:
                folder.rmdir()
        return had_loader or had_copy

    def installations(self) -> list[Installation]:
        """The plugin, with what keeps it from working. Empty if it is not installed."""
        if not (os.path.isfile(self.folder / _MADE) or self._has_loader()):
            return []
        remedy = f"Run `ctxkeep {self._host} install`."
        fault = self._copy.fault(os.environ.get("CTXKEEP_PYTHON_PATH", ""))
        if self._loader and not self._has_loader():
            fault = f"{self._loader.name} is missing or was changed"
        return [Installation(str(self.folder), fault, remedy if fault else "")]

    def _has_loader(self) -> bool:
        with suppress(OSError, ValueError):
            return bool(self._loader and self._loader.read_text("utf-8") == self._loader_text)
        return False

    def _made(self) -> int:
        with suppress(OSError, ValueError):
            return int((self.folder / _MADE).read_text("utf-8"))
        return 0

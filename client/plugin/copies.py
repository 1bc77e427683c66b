"""A host's copy of a plugin: the host's own JavaScript, the shared part, and what Python to use."""

import os
from pathlib import Path

from ctxkeep.common import RELEASE
from ctxkeep.common.settings import load
from ctxkeep.plugin.files import remove_folder
from ctxkeep.plugin.interpreter import chosen_python, runs_this_release

SHARED = Path(__file__).with_name("js")
_LINK = "shared"  # in a bundle; in the source it is a link to the shared part
_PYTHON = "python.txt"


class PluginCopy:
    """The copy of `bundle` in `folder`."""

    def __init__(self, bundle: Path, folder: Path) -> None:
        self.folder, self._bundle = folder, bundle

    @property
    def exists(self) -> bool:
        """Whether the folder holds a copy that an installer made, whole or not."""
        return (self.folder / _PYTHON).is_file()

    def write(self) -> None:
        """Make the copy anew."""
        python = chosen_python(load({}))
        remove_folder(self.folder)
        for name, data in {Path(_PYTHON): python.encode(), **self._files()}.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(data)

    def is_current(self) -> bool:
        """Whether the copy has every file of this release."""
        try:
            files = self._files().items()
            return all((self.folder / name).read_bytes() == data for name, data in files)
        except OSError:
            return False

    def fault(self, named_python: str = "") -> str:
        """What keeps the copy from working, with the recorded Python or another. Empty: nothing."""
        if not self.is_current():
            return "its copy of the plugin is damaged or of another release"
        python = named_python or (self.exists and (self.folder / _PYTHON).read_text("utf-8"))
        argv = [os.path.expanduser(python), "-P", "-m", "ctxkeep"] if python else ["ctxkeep"]
        return "" if runs_this_release(argv) else f"{argv[0]} does not run ctxkeep {RELEASE}"

    def _files(self) -> dict[Path, bytes]:
        own = {file.relative_to(self._bundle): file for file in self._bundle.rglob("*")}
        sources = {name: file for name, file in own.items() if name.parts[0] != _LINK}
        sources |= {Path(_LINK, file.name): file for file in SHARED.iterdir()}
        return {name: file.read_bytes() for name, file in sources.items() if file.is_file()}

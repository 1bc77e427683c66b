"""Finds a shell, and turns a command into what the OS is asked to start."""

import codecs
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ctxkeep.common.errors import BadInput
from ctxkeep.common.output import decoder
from ctxkeep.common.shells import Launch, launch
from ctxkeep.common.wire.exec import RunCommand, Shell

_LONGEST_FOR_CMD = 8191
_found: dict[tuple[Shell, bytes, bytes], str] = {}


def launch_of(run: RunCommand) -> Launch:
    """What to start for a command. Raises BadInput if there is no such shell, or it cannot."""
    if not isinstance(run.command, str):
        return Launch([os.fsdecode(argument) for argument in run.command])
    key = run.shell, run.shell_path, run.path
    if key not in _found or not os.path.exists(_found[key]):
        _found[key] = find(run.shell, os.fsdecode(run.shell_path), os.fsdecode(run.path))
    program = _found[key]
    if run.shell != "cmd":
        taken = bool(run.input) or run.stdin is not None
        return launch(run.shell, program, run.command, input_taken=taken)
    if "\n" in run.command.strip():
        raise BadInput("cmd runs only the first line of a command; join the lines with &")
    line = f'"{program}" /d /s /c "{run.command.strip()}"'
    if len(line) > _LONGEST_FOR_CMD:
        raise BadInput(f"cmd takes at most {_LONGEST_FOR_CMD:,} characters; choose bash or pwsh")
    return Launch(line)


def code_pages(run: RunCommand) -> list[str]:
    """The legacy code pages that the command may print in."""
    if sys.platform == "win32" and run.shell == "cmd" and not run.options.encoding:
        import ctypes

        return [codecs.lookup(f"cp{ctypes.windll.kernel32.GetOEMCP()}").name]
    return decoder.code_pages(run.options.encoding)


def find(shell: Shell, configured: str, path: str) -> str:
    """The path of a shell: the configured one, or the first on `path`. Raises BadInput."""
    setting = f"{shell}Path ({shell}_path)"
    if shell == "cmd":
        if sys.platform != "win32":
            raise BadInput("cmd exists only on Windows; choose bash or pwsh")
        return os.environ.get("COMSPEC") or "cmd.exe"
    if configured:
        import shutil

        if program := shutil.which(os.path.expanduser(configured), path=path):
            return os.path.abspath(program)
        raise BadInput(f"the setting {setting} names {configured}, which is not a program")
    candidates = windows_candidates(shell, path) if sys.platform == "win32" else _on(path, shell)
    for candidate in candidates:
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return str(candidate)
    raise BadInput(f"{shell} was not found; install it or give the setting {setting}")


def windows_candidates(shell: Shell, path: str) -> Iterator[Path]:
    """The places where Windows may have this shell, best first."""
    if shell == "pwsh":
        yield from _on(path, "pwsh.exe")
        yield from _on(path, "powershell.exe")
        system = Path(os.environ.get("SYSTEMROOT", "C:/Windows"))
        yield system / "System32/WindowsPowerShell/v1.0/powershell.exe"
        return
    for bash in _on(path, "bash.exe"):
        if bash.parent.name.lower() not in ("system32", "sysnative", "windowsapps"):  # WSL
            yield bash
    for git in _on(path, "git.exe"):
        if git.is_file():
            yield git.parent.parent / "bin/bash.exe"
    for variable, git_home in [
        ("PROGRAMFILES", "Git"),
        ("PROGRAMFILES(X86)", "Git"),
        ("LOCALAPPDATA", "Programs/Git"),
    ]:
        if folder := os.environ.get(variable):
            yield Path(folder, git_home, "bin/bash.exe")


def _on(path: str, name: str) -> Iterator[Path]:
    """The file of this name in each absolute folder of `path`.

    Relative entries would name the project, which may be a stranger's.
    """
    return (Path(folder, name) for folder in path.split(os.pathsep) if os.path.isabs(folder))

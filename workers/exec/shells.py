"""Turns a command into what the OS is asked to start."""

import base64
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from ctxkeep.common.errors import BadInput
from ctxkeep.common.wire.index import Run, Shell

# PowerShell would turn a program's exit code into 1, and Windows PowerShell writes the OEM code
# page. The script travels as base64, which no layer of quoting can alter.
_PWSH = (
    "$ProgressPreference = 'SilentlyContinue'; $global:ctxkeepOk = $true; "
    "$OutputEncoding = [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false; "
    "$ctxkeep = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String('SCRIPT')); "
    "try { [void][scriptblock]::Create($ctxkeep) } "
    "catch { $_.Exception.InnerException.Message; exit 1 }; "
    "& ([scriptblock]::Create($ctxkeep + [char]10 + '$global:ctxkeepOk = $?')); "
    "if (-not $ctxkeepOk) "
    "{ $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }"
)
_found: dict[tuple[Shell, bytes, bytes], str] = {}


def command_line(run: Run) -> list[str] | str:
    """An argv, or for cmd the raw command line. Raises BadInput if there is no such shell."""
    if not isinstance(run.command, str):
        return [os.fsdecode(argument) for argument in run.command]
    key = run.shell, run.shell_path, run.path
    if key not in _found or not os.path.exists(_found[key]):
        _found[key] = find(run.shell, os.fsdecode(run.shell_path), os.fsdecode(run.path))
    program = _found[key]
    if run.shell == "bash":
        return [program, "-c", run.command]
    if run.shell == "pwsh":
        script = _PWSH.replace("SCRIPT", base64.b64encode(run.command.encode()).decode())
        return [program, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", script]
    if "\n" in run.command.strip():
        raise BadInput("cmd runs only the first line of a command; join the lines with &")
    return f'"{program}" /d /s /c "{run.command.strip()}"'


def encoding(run: Run) -> str:
    return "oem" if run.shell == "cmd" and sys.platform == "win32" else "utf-8"


def find(shell: Shell, configured: str, path: str) -> str:
    setting = f"{shell}Path ({shell}_path)"
    if shell == "cmd":
        if sys.platform != "win32":
            raise BadInput("cmd exists only on Windows; choose bash or pwsh")
        return os.environ.get("COMSPEC") or "cmd.exe"
    if configured:
        if program := shutil.which(os.path.expanduser(configured), path=path):
            return os.path.abspath(program)
        raise BadInput(f"the setting {setting} names {configured}, which is not a program")
    candidates = windows_candidates(shell, path) if sys.platform == "win32" else _on(path, shell)
    for candidate in candidates:
        if os.path.isfile(candidate) and os.access(candidate, os.X_OK):
            return str(candidate)
    raise BadInput(f"{shell} was not found; install it or give the setting {setting}")


def windows_candidates(shell: Shell, path: str) -> Iterator[Path]:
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
    """Relative entries are skipped: they would name the project, which may be a stranger's."""
    return (Path(folder, name) for folder in path.split(os.pathsep) if os.path.isabs(folder))

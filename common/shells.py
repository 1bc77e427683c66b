"""How each shell is given a command, so that it gets the exact text at any length."""

import base64
import sys
from collections.abc import Mapping
from typing import Literal, NamedTuple

# Linux takes 128 KiB in one argument, and Windows 32,767 characters in all.
_LONGEST_ARGUMENT = 100_000 if sys.platform != "win32" else 24_000
_VARIABLE = "_CTXKEEP_COMMAND"

# PowerShell would turn a program's exit code into 1, and Windows PowerShell writes the OEM code
# page. The script travels as base64, which no layer of quoting can alter.
_PWSH = (
    "$ProgressPreference = 'SilentlyContinue'; $global:ctxkeepOk = $true; "
    "$OutputEncoding = [Console]::OutputEncoding = New-Object Text.UTF8Encoding $false; "
    "$ctxkeep = [Text.Encoding]::UTF8.GetString([Convert]::FromBase64String(SCRIPT)); "
    "try { [void][scriptblock]::Create($ctxkeep) } "
    "catch { $_.Exception.InnerException.Message; exit 1 }; "
    "& ([scriptblock]::Create($ctxkeep + [char]10 + '$global:ctxkeepOk = $?')); "
    "if (-not $ctxkeepOk) "
    "{ $Host.SetShouldExit($(if ($LASTEXITCODE) { $LASTEXITCODE } else { 1 })) }"
)


class Launch(NamedTuple):
    """What the OS is asked to start."""

    argv: list[str] | str  # for cmd, the raw command line
    input: bytes = b""
    variables: Mapping[bytes, bytes] = {}


def launch(
    shell: Literal["bash", "pwsh"], program: str, command: str, *, input_taken: bool = False
) -> Launch:
    """How to have `program`, which is this kind of shell, run the command.

    A command that cannot be an argument goes through standard input, so that it never reaches the
    disk. If that is `input_taken`, it goes in a variable. Git Bash halves backslashes in arguments.
    """
    script = command.encode()
    if shell == "pwsh":
        script = base64.b64encode(script)
    fits = len(script) <= _LONGEST_ARGUMENT
    if shell == "pwsh":
        source = f"'{script.decode()}'" if fits or input_taken else "[Console]::In.ReadToEnd()"
        options = ["-NoLogo", "-NoProfile", "-NonInteractive", "-Command"]
        argv = [program, *options, _PWSH.replace("SCRIPT", source)]
        return Launch(argv, b"" if fits or input_taken else script)
    if fits and sys.platform != "win32":
        return Launch([program, "-c", command])
    if input_taken:
        unpack = f'eval "unset {_VARIABLE}; ${_VARIABLE}"'
        return Launch([program, "-c", unpack], variables={_VARIABLE.encode(): script})
    return Launch([program, "-c", 'eval "$(command -p cat)" </dev/null'], script)

"""The arguments that make each shell run a command exactly as it was given."""

import base64
from typing import Literal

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


def shell_argv(shell: Literal["bash", "pwsh"], program: str, command: str) -> list[str]:
    """The argv that has `program`, which is this kind of shell, run the command."""
    if shell == "bash":
        return [program, "-c", command]
    script = _PWSH.replace("SCRIPT", base64.b64encode(command.encode()).decode())
    return [program, "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", script]

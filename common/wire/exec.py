"""The request to run a command, and its result."""

from typing import ClassVar, Literal

from msgspec import Struct

from ctxkeep.common.settings import Language
from ctxkeep.common.wire.envelope import Body, Service

Shell = Literal["bash", "pwsh", "cmd"]
Ending = Literal["exited", "signalled", "timed out", "capped", "cancelled", "not started"]


class OutputOptions(Struct):
    """How long output is masked and shortened."""

    mask: bool
    smart: bool
    language: Language
    secrets: list[str] = []


class RunCommand(Body):
    """Run a command. Paths, arguments and variables are bytes, as the OS has them."""

    service: ClassVar[Service] = "exec"
    command: str | list[bytes]
    shell: Shell
    shell_path: bytes  # the setting, or empty to look on `path`
    path: bytes
    cwd: bytes
    env: dict[bytes, bytes]
    timeout: float
    max_output: int
    project: str
    options: OutputOptions
    title: str = ""  # the command as the user knows it, where `command` wraps it in a sandbox


class Result(Struct, frozen=True):
    """What became of a command, or of output that was given to be digested."""

    text: str  # what the model sees
    is_error: bool
    truncated: bool = False
    ref: str | None = None
    exit_code: int | None = None  # minus the number of a fatal signal, as in subprocess
    ending: Ending = "exited"

"""The requests to run a command and to look at a job, and their result."""

import shlex
from typing import ClassVar, Literal

from msgspec import Struct

from ctxkeep.common.settings import Language
from ctxkeep.common.wire.envelope import Body, Service

Shell = Literal["bash", "pwsh", "cmd"]
Ending = Literal[
    "exited", "signalled", "timed out", "capped", "cancelled", "not started",
    "stopped",  # by its caller, if it is a job, or by `ctxkeep cancel`
    "running", "ended",  # of jobs only
]  # fmt: skip
MAX_JOBS = 32  # running at once, for each client
GRACE = 1.0  # seconds between asking a command's processes to end and killing them


class OutputOptions(Struct):
    """How long output is masked and shortened."""

    mask: bool
    smart: bool
    language: Language
    secrets: list[str] = []
    whole_chars: int = 24_000
    whole: bool = False  # make no digest, up to `whole_chars`
    encoding: str = ""  # a legacy code page that the output may be in
    for_people: bool = False  # the footer names commands, not tools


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
    umask: int = -1
    input: bytes = b""  # for its standard input
    stdin: int | None = None  # or a handle for that, which the worker has inherited
    background: bool = False  # make it a job, and reply at once
    keep_leftovers: bool = True  # make a job of what it leaves running, rather than stop that
    progress: bool = False
    caller: int = 0  # the pid of its client


def command_line(command: str | list[bytes]) -> str:
    """A command for a shell as it is, or an argv as a shell would take it."""
    if isinstance(command, str):
        return command
    return shlex.join(argument.decode(errors="replace") for argument in command)


class LookAtJob(Body):
    """Ask for a job's state and its new output, after stopping it or waiting for something."""

    service: ClassVar[Service] = "job"
    ref: str
    wait: float  # for its end, or for `until`
    until: str
    stop: bool
    progress: bool
    number: int = 0  # of this look, among its client's
    missed: tuple[int, ...] = ()  # earlier looks whose replies did not arrive

    def job_ref(self) -> str:
        return self.ref


class DropJob(Body):
    """Say that a job's end has arrived, so that its worker need hold it no longer."""

    service: ClassVar[Service] = "job"
    ref: str

    def job_ref(self) -> str:
        return self.ref


class Result(Struct, frozen=True):
    """What became of a command, or of output that was given to be digested."""

    text: str  # what the model sees
    is_error: bool
    truncated: bool = False
    ref: str | None = None
    exit_code: int | None = None  # minus the number of a fatal signal, as in subprocess
    ending: Ending = "exited"
    job: str | None = None  # the ref of the job that is still running

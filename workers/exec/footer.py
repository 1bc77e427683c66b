"""The last lines of a reply: what is still running, and how the command ended."""

import signal

from ctxkeep.common import system
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.exec import Ending

ENDINGS: dict[Ending, Phrase] = {
    "exited": Phrase("[exit code: {code}]", "[exit code: {code}]"),
    "signalled": Phrase("[killed by signal {signal}]", "[被信号 {signal} 终止]"),
    "timed out": Phrase(
        "[timed out after {seconds:g} s and was killed]", "[运行 {seconds:g} 秒后超时，已终止]"
    ),
    "capped": Phrase(
        "[killed at the output cap of {cap} bytes (maxOutputBytes)]",
        "[输出超过 {cap} 字节上限（maxOutputBytes），已终止]",
    ),
    "cancelled": Phrase("[cancelled and killed]", "[已取消并终止]"),
    "not started": Phrase("[could not start: {why}]", "[无法启动：{why}]"),
}
BACKGROUND = Phrase(
    "[still running in the background, output not captured: {names}]",
    "[仍在后台运行，输出不再记录：{names}]",
)
_NAMED = 3


def signal_name(status: int | None) -> str:
    number = -(status or 0)
    return signal.Signals(number).name if number in list(signal.Signals) else str(number)


def background(pids: list[int], language: str) -> str:
    """The line that names the processes left in the background.

    Their arguments are left out, since they may hold a credential.
    """
    programs = {pid: "".join(filter(str.isprintable, system.program_name(pid))) for pid in pids}
    names = [f"{name[:20]} (pid {pid})" for pid, name in programs.items() if name]
    if len(names) > _NAMED:
        names[_NAMED:] = [f"+{len(names) - _NAMED}"]
    return BACKGROUND(language, names=", ".join(names)) + "\n" if names else ""

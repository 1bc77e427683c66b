"""The last lines of a reply: what is still running, and how the command ended."""

import signal

from ctxkeep.common import system
from ctxkeep.common.output.reply import join_lines
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.wire.exec import Ending, RunCommand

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
    "running": Phrase(
        "[running as a job, ref {ref}: ctx_job shows new output, waits or stops it]",
        "[作为后台任务运行中，ref 为 {ref}：可用 ctx_job 查看新输出、等待或停止]",
    ),
    "stopped": Phrase("[stopped]", "[已停止]"),
    "ended": Phrase("[the job's processes have ended]", "[后台任务的进程已全部结束]"),
}
ADVICE: dict[Ending, Phrase] = {
    "timed out": Phrase(
        "[For more time, raise timeoutMs or use background.]",
        "[需要更多时间请调大 timeoutMs，或使用 background。]",
    ),
    "capped": Phrase(
        "[With background, a command runs on past the cap.]",
        "[使用 background 时，命令超过上限后仍继续运行。]",
    ),
}
ADVICE_WITHOUT_JOBS: dict[Ending, Phrase] = {
    "timed out": Phrase("[For more time, raise the timeout.]", "[需要更多时间请调大超时。]"),
}
LEFT_AS_JOB = Phrase(
    "[still running in the background as a job, ref {ref}, for ctx_job: {names}]",
    "[仍在后台运行，任务 ref 为 {ref}，可用 ctx_job 查看：{names}]",
)
LEFT_AND_STOPPED = Phrase(
    "[stopped what it left running, which cannot become a job here: {names}]",
    "[它留下的进程在此无法成为后台任务，已停止：{names}]",
)
CANCELLED_BY_HAND = Phrase(
    "[The user stopped this with `ctxkeep cancel`.]", "[用户已用 `ctxkeep cancel` 将其停止。]"
)
_NAMED = 3


def last_lines(
    ending: Ending, code: int | None, run: RunCommand, seconds: float, ref: str = ""
) -> str:
    """The line that says how a command ended, after what can be done about it."""
    language = run.options.language
    advice = (ADVICE if run.keep_leftovers else ADVICE_WITHOUT_JOBS).get(ending)
    line = ENDINGS[ending](
        language,
        code=code,
        signal=_signal_name(-(code or 0)) if ending == "signalled" else "",
        seconds=round(seconds, 1),
        cap=run.max_output,
        ref=ref,
    )
    return join_lines(advice(language), line) if advice else line


def process_names(pids: list[int]) -> str:
    """The programs of a few of these processes. Their arguments may hold a credential."""
    programs = {pid: "".join(filter(str.isprintable, system.program_name(pid))) for pid in pids}
    names = [f"{name[:20]} (pid {pid})" for pid, name in programs.items() if name]
    if len(names) > _NAMED:
        names[_NAMED:] = [f"+{len(names) - _NAMED}"]
    return ", ".join(names)


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number in list(signal.Signals) else str(number)

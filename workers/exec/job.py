"""A command that goes on after its reply: following it, waiting for it and stopping it."""

import math
import re
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from ctxkeep.common.deadline import CANCEL_POLL, STORE_IDLE_TIMEOUT, Deadline
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.errors import Error, NotFound
from ctxkeep.common.output.capture import SHORT
from ctxkeep.common.output.decoder import OutputDecoder
from ctxkeep.common.output.reply import digest_of, join_lines, not_stored
from ctxkeep.common.text.clean import clean
from ctxkeep.common.text.phrase import Phrase
from ctxkeep.common.transport.call import OnProgress
from ctxkeep.common.wire.envelope import JobReport
from ctxkeep.common.wire.exec import GRACE, Ending, LookAtJob, Result, RunCommand, command_line
from ctxkeep.workers.exec import footer, shells
from ctxkeep.workers.exec.job_log import JobLog
from ctxkeep.workers.exec.progress import ProgressReporter
from ctxkeep.workers.exec.tree import Tree, drain, stop_tree

_POLL = 0.1
_STORE_EVERY = 0.25
_LONGEST_PROGRAM = 20
_PLAIN_NAME = re.compile(r"[\w.+@-]*")
_MOST_FAILURES = 120  # about ten minutes' worth
NEW_LINES = Phrase(
    "[These are lines {first}-{last} of ref {ref}: use ctx_search or ctx_read for the rest.]",
    "[以上为 ref {ref} 的第 {first}-{last} 行：其余内容请用 ctx_search 或 ctx_read 查看。]",
)
NOTHING_NEW = Phrase("[no new output]", "[没有新的输出]")
LEFT_STOPPED = Phrase("[what it left running has been stopped]", "[它留下的进程已停止]")
NO_MATCH = Phrase("[no new line matches `until`]", "[新输出中没有与 until 匹配的行]")


def report_of(run: RunCommand, name: str, pid: int, started: float) -> JobReport:
    """What `status` shows of a running command."""
    from ctxkeep.common.commands.shell import first_program

    program = first_program(run.title or command_line(run.command))
    first = program.name.partition(" ")[0] if program else ""
    shown = first if _PLAIN_NAME.fullmatch(first) else "?"  # else it may be part of a value
    return JobReport(name, pid, started, True, shown[:_LONGEST_PROGRAM], run.project, run.caller)


class RunningJob:
    """Reads a tree's output on one thread and stores it on another, so neither holds up the other.

    It ends when the last of the tree's processes does.
    """

    def __init__(self, run: RunCommand, tree: Tree, log: JobLog, title: str) -> None:
        self.ref, self.pid, self.started = log.ref, (tree.pids() or [tree.pid])[0], time.monotonic()
        self.report = report_of(run, self.ref, self.pid, self.started)
        self.ended = threading.Event()
        self._by_hand = False  # `ctxkeep cancel` has asked for its end
        self._run, self._tree, self._log, self._title = run, tree, log, title
        self._output = OutputDecoder(log, shells.code_pages(run), most_held=1)
        self._stopping = threading.Event()
        self._ending: Ending = "running"
        self._code: int | None = None  # of the command itself, which may leave processes behind
        self._left = ""  # their names
        self._failure_shown = False
        self._unfinished = ""  # the line without an end that the last look showed

    def start(self, on_end: Callable[[], None], deadline: Deadline) -> None:
        """Begin to follow the tree, and give the job its place in the store."""
        threading.Thread(target=self._follow, args=(on_end,), daemon=True).start()
        self.store(deadline)
        threading.Thread(target=self._keep_storing, daemon=True).start()

    def stop(self, *, by_hand: bool = False) -> None:
        """Begin to stop the tree. `ended` follows."""
        self._by_hand |= by_hand
        self._stopping.set()

    def store(self, deadline: Deadline, *, verify: bool = False) -> Error | None:
        """Store the output so far. Returns the error, if that failed."""
        try:
            self._log.store(Deadline(deadline.at, idle_timeout=STORE_IDLE_TIMEOUT), verify=verify)
        except Error as error:
            return error
        return None

    def look(self, request: LookAtJob, deadline: Deadline, progress: OnProgress) -> Result:
        """Stop or wait, as asked, and then reply with the new output and the state."""
        self._log.put_back(request.missed)
        self._failure_shown &= not request.missed
        if request.stop:
            self.stop()
        seconds = min(math.inf if request.stop else request.wait, deadline.left * 0.9)
        reporter = ProgressReporter(progress if request.progress else None, self._output)
        until = "" if request.stop else request.until
        found = self._wait(until, deadline.at_most(seconds), reporter)
        deadline.check("waiting for the job")
        return self._reply(request.number, bool(until) and not found, deadline)

    def _follow(self, on_end: Callable[[], None]) -> None:
        tree, take = self._tree, self._output.add
        stop = Deadline(self.started + self._run.timeout if self._run.background else math.inf)
        try:
            while (alive := tree.alive()) and not self._stopping.is_set() and stop.left > 0:
                take(tree.read(_POLL))
                self._note_exit()
            if alive:
                ending: Ending = "timed out" if stop.left <= 0 else "stopped"
                stop_tree(tree, take, GRACE)
            else:
                take(tree.rest())
                self._note_exit()
                ending = "ended" if self._code is None else _ending_of(self._code)
            self._output.finish()
        except BaseException:
            tree.kill()
            ending = "stopped"
        tree.close()
        self._ending = ending
        self.ended.set()
        on_end()

    def _note_exit(self) -> None:
        """Take the command's status once it has one, after the last of its output."""
        if (
            self._run.background
            and self._code is None
            and (code := self._tree.status()) is not None
        ):
            drain(self._tree, self._output.add)
            self._left = footer.process_names(self._tree.pids()) if self._tree.alive() else ""
            self._code = code

    def _keep_storing(self) -> None:
        """Store new output several times a second. While that fails, try ever more seldom."""
        failures = 0
        while True:
            ended = self.ended.wait(_STORE_EVERY)
            error = self.store(Deadline.after(None))
            failures = failures + 1 if error else 0
            if isinstance(error, NotFound) or (ended and not 0 < failures < _MOST_FAILURES):
                return  # it was erased, or is complete, or the store is beyond hope
            time.sleep(min(failures * _STORE_EVERY, 5))

    def _wait(self, until: str, deadline: Deadline, reporter: ProgressReporter) -> bool:
        """Wait for the job's end or failure, or a line that matches. Returns whether one did."""
        with ExitStack() as stack:
            found, matches = threading.Event(), None
            if until:
                from ctxkeep.common.text.line_matcher import LineMatcher

                matches = LineMatcher(until).has_line
                found = stack.enter_context(self._log.watching(matches))
            while True:
                is_news = self._code and self._left and not self._failure_shown
                has_failed = is_news and not self._stopping.is_set()
                over = self.ended.is_set() or has_failed or deadline.left <= 0 or deadline.cancelled
                if found.is_set() or (
                    matches and (line := self._new_unfinished()) and matches(line)
                ):
                    return True
                if over:
                    return False
                (found if until else self.ended).wait(min(CANCEL_POLL, deadline.left))
                reporter.step()

    def _new_unfinished(self) -> str:
        """The last line, such as a prompt, if it has no end yet and has not been shown."""
        line = "" if self.ended.is_set() else clean(self._output.recent().rpartition("\n")[2])
        return line if line != self._unfinished else ""

    def _reply(self, look: int, missed: bool, deadline: Deadline) -> Result:
        state, code = self._ending, self._code  # first: the output is complete after them
        code = code if self._left or state != "running" else None
        ending = _ending_of(code) if code else state
        failed, language = ending == "timed out" or bool(code), self._run.options.language
        new = self._log.take_new(look)
        error = self.store(deadline, verify=True)
        if isinstance(error, NotFound):
            new = self._log.without_erased(new)
            self._unfinished = self._new_unfinished() or self._unfinished
        self._failure_shown |= bool(code)
        end = join_lines(
            self._output.take_remark(language),
            not_stored(error, language) if error else "",
            NO_MATCH(language) if missed else "",
            footer.CANCELLED_BY_HAND(language) if self._by_hand and state == "stopped" else "",
            self._last_lines(state, code),
        )
        text, truncated = new.unmasked or "", False
        if new.unmasked is None or len(text) > SHORT:
            pieces = partial(self._log.spool.pieces, new.start.blocks, new.end.blocks)
            origin = Origin(self._title, failed, code, lines_before=new.start.next_line - 1)
            lines = NEW_LINES(language, first=new.start.next_line, last=new.end.lines, ref=self.ref)
            reserved = len(lines) + len(end) + 1
            made = digest_of(pieces, new.unmasked, origin, self._log.destination, reserved)
            text, truncated = made.text, not made.whole
            end = join_lines(lines if truncated and not error else "", end)
        if not truncated:
            unfinished = self._new_unfinished()
            self._unfinished = unfinished or self._unfinished
            text += unfinished
        text = join_lines(text or NOTHING_NEW(language), end)
        self._log.count_reply(new, text)
        if state != "running" and not error:  # nothing else will store that count
            self.store(deadline)
        running = self.ref if state == "running" else None
        return Result(text, failed, truncated, self.ref, code, ending, running)

    def _last_lines(self, state: Ending, code: int | None) -> str:
        """How the job stands. A command's failure has the last word, whatever it left behind."""
        run, language = self._run, self._run.options.language
        standing = footer.last_lines(state, code, run, run.timeout, self.ref)
        if code is None or state == (own := _ending_of(code)):
            return standing
        exited = footer.last_lines(own, code, run, 0)
        if state == "running":
            left = footer.LEFT_AS_JOB(language, ref=self.ref, names=self._left)
            return join_lines(left, exited) if code else join_lines(exited, left)
        return join_lines(LEFT_STOPPED(language), exited) if code else join_lines(exited, standing)


def _ending_of(code: int) -> Ending:
    return "signalled" if code < 0 else "exited"

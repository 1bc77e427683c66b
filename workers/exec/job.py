"""A command that goes on after its reply: following it, waiting for it and stopping it."""

import math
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
from ctxkeep.common.wire.exec import GRACE, Ending, LookAtJob, Result, RunCommand
from ctxkeep.workers.exec import footer, shells
from ctxkeep.workers.exec.job_log import JobLog
from ctxkeep.workers.exec.progress import ProgressReporter
from ctxkeep.workers.exec.tree import Tree, stop_tree

_POLL = 0.1
_STORE_EVERY = 0.25
_MOST_FAILURES = 120  # about ten minutes' worth
NEW_LINES = Phrase(
    "[These are lines {first}-{last} of ref {ref}: use ctx_search or ctx_read for the rest.]",
    "[以上为 ref {ref} 的第 {first}-{last} 行：其余内容请用 ctx_search 或 ctx_read 查看。]",
)
NOTHING_NEW = Phrase("[no new output]", "[没有新的输出]")
NO_MATCH = Phrase("[no new line matches `until`]", "[新输出中没有与 until 匹配的行]")


class RunningJob:
    """Reads a tree's output on one thread and stores it on another, so neither holds up the other.

    It ends when the last of the tree's processes does.
    """

    def __init__(self, run: RunCommand, tree: Tree, log: JobLog, title: str) -> None:
        self.ref, self.pid, self.started = log.ref, (tree.pids() or [tree.pid])[0], time.monotonic()
        self.ended = threading.Event()
        self._run, self._tree, self._log, self._title = run, tree, log, title
        self._output = OutputDecoder(log, shells.encoding(run), most_held=1)
        self._stopping = threading.Event()
        self._ending: Ending = "running"
        self._code: int | None = None
        self._unfinished = ""  # the line without an end that the last look showed

    def start(self, on_end: Callable[[], None], deadline: Deadline) -> None:
        """Begin to follow the tree, and give the job its place in the store."""
        threading.Thread(target=self._follow, args=(on_end,), daemon=True).start()
        self.store(deadline)
        threading.Thread(target=self._keep_storing, daemon=True).start()

    def stop(self) -> None:
        """Begin to stop the tree. `ended` follows."""
        self._stopping.set()

    def store(self, deadline: Deadline) -> Error | None:
        """Store the output so far. Returns the error, if that failed."""
        try:
            self._log.store(Deadline(deadline.at, idle_timeout=STORE_IDLE_TIMEOUT))
        except Error as error:
            return error
        return None

    def look(self, request: LookAtJob, deadline: Deadline, progress: OnProgress) -> Result:
        """Stop or wait, as asked, and then reply with the new output and the state."""
        if request.stop:
            self.stop()
        seconds = min(math.inf if request.stop else request.wait, deadline.left * 0.9)
        reporter = ProgressReporter(progress if request.progress else None, self._output)
        until = "" if request.stop else request.until
        found = self._wait(until, deadline.at_most(seconds), reporter)
        deadline.check("waiting for the job")  # so that a cancel loses no output
        return self._reply(bool(until) and not found, deadline)

    def _follow(self, on_end: Callable[[], None]) -> None:
        tree, take = self._tree, self._output.add
        stop = Deadline(self.started + self._run.timeout if self._run.background else math.inf)
        try:
            while (alive := tree.alive()) and not self._stopping.is_set() and stop.left > 0:
                take(tree.read(_POLL))
            if alive:
                ending: Ending = "timed out" if stop.left <= 0 else "stopped"
                stop_tree(tree, take, GRACE)
            else:
                take(tree.rest())
                self._code = code = tree.status() if self._run.background else None
                ending = "ended" if code is None else "signalled" if code < 0 else "exited"
            self._output.finish()
        except BaseException:
            tree.kill()
            ending = "stopped"
        tree.close()
        self._ending = ending
        self.ended.set()
        on_end()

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
        """Wait for the job's end, or for a line that matches. Returns whether one did."""
        with ExitStack() as stack:
            found, matches = threading.Event(), None
            if until:
                from ctxkeep.common.text.line_matcher import LineMatcher

                matches = LineMatcher(until).has_line
                found = stack.enter_context(self._log.watching(matches))
            while True:
                over = self.ended.is_set() or deadline.left <= 0 or deadline.cancelled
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

    def _reply(self, missed: bool, deadline: Deadline) -> Result:
        ending = self._ending  # first: the output is complete after it
        code = None if ending == "running" else self._code
        failed = ending == "timed out" or bool(code)
        new, language = self._log.take_new(), self._run.options.language
        error = self.store(deadline)
        end = join_lines(
            not_stored(error, language) if error else "",
            NO_MATCH(language) if missed else "",
            footer.last_lines(ending, code, self._run, self._run.timeout, self.ref),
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
        self._log.shown += len(text)
        running = self.ref if ending == "running" else None
        return Result(text, failed, truncated, self.ref, code, ending, running)

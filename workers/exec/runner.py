"""Runs a command, from the request to the reply."""

import os
import time
from collections.abc import Callable
from contextlib import closing, suppress

from msgspec.structs import replace

from ctxkeep.common.deadline import STORE_IDLE_TIMEOUT, Deadline
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.masking.variables import secrets_in
from ctxkeep.common.output.capture import Capture
from ctxkeep.common.output.decoder import OutputDecoder
from ctxkeep.common.output.reply import join_lines
from ctxkeep.common.output.upload import Destination, Label, run_key
from ctxkeep.common.transport.call import Call, OnProgress
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire.envelope import JobReport
from ctxkeep.common.wire.exec import GRACE, Ending, LookAtJob, Result, RunCommand, command_line
from ctxkeep.common.wire.index import GetLastRun, LastRun, Supersede
from ctxkeep.workers.exec import footer, shells
from ctxkeep.workers.exec.job import RunningJob, report_of
from ctxkeep.workers.exec.job_log import JobLog
from ctxkeep.workers.exec.jobs import Jobs
from ctxkeep.workers.exec.progress import ProgressReporter
from ctxkeep.workers.exec.tree import Tree, drain, start_tree, stop_tree

_POLL = 0.02
_REPORTED_AFTER = 0.1  # seconds; a quick command is spared the messages


class Runner:
    """Runs one command at a time, and hands what is to go on running to `jobs`.

    A command that takes a while is reported, so that it can be listed and stopped.
    """

    def __init__(
        self,
        caller: Caller,
        jobs: Jobs,
        progress: OnProgress,
        report: Callable[[JobReport | None], None],
    ) -> None:
        self._report, self._to_stop = report, ""
        self._caller, self._jobs, self._progress = caller, jobs, progress
        self._tree: Tree | None = None

    def run(self, run: RunCommand, deadline: Deadline) -> Result:
        """Run a command to its end and make the reply, or start it as a job."""
        try:
            launch = shells.launch_of(run)
            if not os.path.isdir(run.cwd):
                raise BadInput(f"the folder {run.cwd.decode(errors='replace')} does not exist")
            deadline.check("the command was queued")
            tree = self._tree = start_tree(run, launch)
        except (BadInput, ValueError) as error:
            return _not_started(str(error), run)
        except OSError as error:
            name = os.fsencode(error.filename or launch.argv[0]).decode(errors="replace")
            return _not_started(f"{name}: {error.strerror}", run)
        try:
            if run.background:
                return self._start_job(run, tree, deadline)
            label = _label(run)
            question = GetLastRun(run.project, label.key or b"")  # answered while the command runs
            with closing(self._caller.begin(question, Deadline.after(None))) as last_run:
                return self._finish(run, tree, label, last_run, deadline)
        except Error as error:
            error.outcome = "unknown"  # whatever was not started, the command was
            raise
        finally:
            self.kill()
            self._report(None)

    def stop(self, name: str) -> None:
        """Begin to stop the command, if it was reported under this name."""
        self._to_stop = name

    def kill(self) -> None:
        """Kill what is left of the command, unless it has become a job."""
        tree, self._tree = self._tree, None
        if tree:
            if tree.alive():
                tree.kill()
            tree.close()

    def _start_job(self, run: RunCommand, tree: Tree, deadline: Deadline) -> Result:
        job = self._hand_over(run, tree, _label(run), deadline)
        if deadline.cancelled:  # nobody will learn its ref
            result = self._jobs.look(LookAtJob(job.ref, 0, "", True, False), Deadline(deadline.at))
            self._jobs.drop(job.ref)
            return result
        text = footer.last_lines("running", None, run, 0, job.ref)
        return Result(text, False, ref=job.ref, ending="running", job=job.ref)

    def _finish(
        self, run: RunCommand, tree: Tree, label: Label, last_run: Call, deadline: Deadline
    ) -> Result:
        # The deadline ends the command a little early, to leave time for the grace and the output.
        seconds = min(run.timeout, deadline.left - min(GRACE + 0.5, deadline.left / 5))
        stop = Deadline(time.monotonic() + seconds, deadline.cancel)
        # Without the cancel, so that what a cancelled command printed is stored too.
        deadline = Deadline(deadline.at, idle_timeout=STORE_IDLE_TIMEOUT)
        capture = Capture(lambda: self._destination(run), label, run.max_output)
        output = OutputDecoder(capture, shells.code_pages(run), most_held=run.max_output)
        ending = self._follow(run, tree, capture, output, stop)
        code = tree.status() if ending in ("exited", "signalled") else None

        left = footer.process_names(tree.pids()) if code is not None and tree.alive() else ""
        job = None
        if left and run.keep_leftovers:
            job = self._hand_over(run, tree, label._replace(key=None), deadline).ref
        elif tree.alive():
            stop_tree(tree, output.add, min(GRACE, deadline.left / 2))
        output.finish()
        if capture.capped and code is not None:
            ending, code = "capped", None
        phrase = footer.LEFT_AS_JOB if job else footer.LEFT_AND_STOPPED
        last_lines = join_lines(
            output.take_remark(run.options.language),
            left and phrase(run.options.language, ref=job, names=left),
            footer.CANCELLED_BY_HAND(run.options.language) if ending == "stopped" else "",
            footer.last_lines(ending, code, run, seconds),
        )
        origin = Origin(label.title, code != 0, code, stopped=ending != "exited")
        result = capture.reply(origin, last_lines, deadline)
        if ending in ("cancelled", "stopped") and not result.ref:
            result = replace(result, ref=capture.store_short(deadline))
        elif label.key and not capture.is_long:
            with suppress(Error):  # short output is not stored, but still outdates the last run
                if (last := last_run.result(LastRun, deadline)).is_stored:
                    summary = last.summary and capture.summary_of_short(origin, last.summary)
                    self._caller.call(
                        Supersede(run.project, label.key, summary), type(None), deadline
                    )
        return replace(result, exit_code=code, ending=ending, job=job)

    def _follow(
        self, run: RunCommand, tree: Tree, capture: Capture, output: OutputDecoder, stop: Deadline
    ) -> Ending:
        """Read until the command exits or must be stopped, wherever its output ends."""
        reporter = ProgressReporter(self._progress if run.progress else None, output)
        started, report = time.monotonic(), None
        while (status := tree.status()) is None:
            if report is None and time.monotonic() - started > _REPORTED_AFTER:
                self._report(report := report_of(run, os.urandom(4).hex(), tree.pid, started))
            if report and report.ref == self._to_stop:
                return "stopped"
            if capture.capped:
                return "capped"
            if stop.cancelled:
                return "cancelled"
            if stop.left <= 0:
                return "timed out"
            output.add(tree.read(max(0, min(_POLL, stop.left))))
            reporter.step()
        drain(tree, output.add)
        return "capped" if capture.capped else "signalled" if status < 0 else "exited"

    def _hand_over(
        self, run: RunCommand, tree: Tree, label: Label, deadline: Deadline
    ) -> RunningJob:
        job = RunningJob(
            run, tree, JobLog(self._destination(run), label, run.max_output), label.title
        )
        self._tree = None
        self._jobs.start(job, deadline)
        return job

    def _destination(self, run: RunCommand) -> Destination:
        secrets = secrets_in({os.fsdecode(name): os.fsdecode(v) for name, v in run.env.items()})
        options = replace(run.options, secrets=run.options.secrets + secrets)
        return Destination(self._caller, run.project, options)


def _not_started(why: str, run: RunCommand) -> Result:
    text = footer.ENDINGS["not started"](run.options.language, why=why)
    return Result(text, True, ending="not started")


def _label(run: RunCommand) -> Label:
    """The run's title, and the key by which the same command in the same folder follows it."""
    title = run.title or command_line(run.command)
    return Label(title, run.cwd.decode(errors="replace"), run_key(run.project, run.cwd, title))

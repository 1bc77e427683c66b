"""Runs one command at a time, from the request to the reply."""

import hashlib
import os
import shlex
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from ctxkeep.common.deadline import STORE_IDLE_TIMEOUT, Deadline
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.output.capture import Capture
from ctxkeep.common.output.upload import Destination, Label
from ctxkeep.common.text.secret_variables import secrets_in
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire import envelope
from ctxkeep.common.wire.exec import Ending, Result, RunCommand
from ctxkeep.common.wire.index import Supersede
from ctxkeep.workers.exec import footer, shells
from ctxkeep.workers.exec.output import OutputDecoder
from ctxkeep.workers.exec.tree import Tree

_POLL = 0.02
_SETTLE = 0.05  # for helpers such as `> >(tee log)`, which end just after the shell


class Runner:
    """Runs commands. `on_hold` is told when it begins and ends holding background processes."""

    def __init__(self, caller: Caller, on_hold: Callable[[bool], None]) -> None:
        self._caller, self._on_hold = caller, on_hold
        self._tree: Tree | None = None

    def run(self, run: RunCommand, deadline: Deadline) -> Result:
        """Run a command to its end, and make the reply."""
        language = run.options.language
        try:
            command = shells.command_line(run)
            if not os.path.isdir(run.cwd):
                raise BadInput(f"the folder {run.cwd.decode(errors='replace')} does not exist")
            deadline.check("the command was queued")
            tree = self._tree = Tree(command, run.cwd, run.env)
        except (BadInput, ValueError) as error:
            return _not_started(str(error), language)
        except OSError as error:
            name = os.fsencode(error.filename or command[0]).decode(errors="replace")
            return _not_started(f"{name}: {error.strerror}", language)

        # The deadline ends the command a little early, to leave time for its output.
        seconds = min(run.timeout, deadline.left - min(0.5, deadline.left / 10))
        stop = Deadline(time.monotonic() + seconds, deadline.cancel)
        title = _title(run)
        identity = run.project, os.path.realpath(run.cwd), title
        key = hashlib.sha256(envelope.encode(identity)).digest()
        # Without the cancel, so that what a cancelled command printed is stored too.
        deadline = Deadline(deadline.at, idle_timeout=STORE_IDLE_TIMEOUT)
        label = Label(title, run.cwd.decode(errors="replace"), key)
        capture = Capture(lambda: self._destination(run), label)
        output = OutputDecoder(capture, shells.encoding(run), run.max_output)
        try:
            ending = _follow(tree, output, stop)
        except BaseException:
            self.end()
            raise
        code = tree.status() if ending in ("exited", "signalled") else None
        last_lines = self._close_or_hold_tree(tree, language) + footer.ENDINGS[ending](
            language,
            code=code,
            signal=footer.signal_name(code) if ending == "signalled" else "",
            seconds=round(seconds, 1),
            cap=run.max_output,
        )
        output.finish()
        result = capture.reply(Origin(title, code != 0, code), last_lines, deadline)
        if not result.truncated and self._caller.folder.may_have_run(key):
            with suppress(Error):
                self._caller.call(Supersede(run.project, key), type(None), deadline)
        return replace(result, exit_code=code, ending=ending)

    def end(self) -> None:
        """Kill whatever is still running."""
        if tree := self._tree:
            tree.kill()

    def _destination(self, run: RunCommand) -> Destination:
        secrets = secrets_in({os.fsdecode(name): os.fsdecode(v) for name, v in run.env.items()})
        options = replace(run.options, secrets=run.options.secrets + secrets)
        return Destination(self._caller, run.project, options)

    def _close_or_hold_tree(self, tree: Tree, language: str) -> str:
        """Close the tree, or stay with what is left of it and return the line that names that.

        While it stays, this worker runs nothing else: no later timeout can then reach them.
        """
        if not tree.alive():
            self._tree = None
            tree.close()
            return ""

        def drain_until_gone() -> None:
            while tree.alive():
                tree.read(0.1)  # a full or closed pipe would stall or kill them
            self._tree = None
            tree.close()
            self._on_hold(False)

        line = footer.background(tree.pids(), language)
        self._on_hold(True)
        threading.Thread(target=drain_until_gone, daemon=True).start()
        return line


def _follow(tree: Tree, output: OutputDecoder, stop: Deadline) -> Ending:
    """Read until the command exits or has to be killed. The end of its output decides nothing."""
    while (status := tree.status()) is None:
        if ending := _reason_to_kill(output, stop):
            tree.kill()
            _drain(tree, output)
            return ending
        output.add(tree.read(max(0, min(_POLL, stop.left))))
    _drain(tree, output)
    if output.capped:
        tree.kill()
        return "capped"
    return "signalled" if status < 0 else "exited"


def _reason_to_kill(output: OutputDecoder, stop: Deadline) -> Ending | None:
    if output.capped:
        return "capped"
    return "cancelled" if stop.cancelled else "timed out" if stop.left <= 0 else None


def _drain(tree: Tree, output: OutputDecoder) -> None:
    settled = time.monotonic() + _SETTLE
    while time.monotonic() < settled and tree.alive() and not output.capped:
        output.add(tree.read(0.005))
    output.add(tree.rest())


def _not_started(why: str, language: str) -> Result:
    return Result(footer.ENDINGS["not started"](language, why=why), True, ending="not started")


def _title(run: RunCommand) -> str:
    if isinstance(command := run.title or run.command, str):
        return command
    return shlex.join(argument.decode(errors="replace") for argument in command)

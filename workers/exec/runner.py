"""Runs one command at a time, from the request to the reply."""

import codecs
import hashlib
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from ctxkeep.common.deadline import Limit
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.output.capture import PATIENCE, Capture
from ctxkeep.common.output.upload import Label, Upload
from ctxkeep.common.text.mask import secrets_in
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.wire import envelope as protocol
from ctxkeep.common.wire.index import Ending, Result, Run, Supersede
from ctxkeep.workers.exec import footer, shells

if sys.platform == "win32":
    from ctxkeep.workers.exec.tree_windows import Tree
else:
    from ctxkeep.workers.exec.tree_posix import Tree

_POLL = 0.02
_SETTLE = 0.05  # for helpers such as `> >(tee log)`, which end just after the shell
_BATCH = 1 << 19


class Output:
    """Decodes a command's bytes into a capture, in batches and up to the cap."""

    def __init__(self, capture: Capture, encoding: str, cap: int) -> None:
        self.capped = False
        self._capture, self._room = capture, cap
        self._decode = codecs.getincrementaldecoder(encoding)("replace").decode
        self._batch = bytearray()

    def add(self, data: bytes) -> None:
        self.capped |= len(data) > self._room
        self._batch += data[: self._room]
        self._room -= min(len(data), self._room)
        if len(self._batch) >= _BATCH:
            self._capture.write(self._decode(self._batch))
            self._batch.clear()

    def finish(self) -> None:
        self._capture.write(self._decode(self._batch, True), last=True)


class Runner:
    """`keep` is told when this worker begins and ends minding background processes."""

    def __init__(self, caller: Caller, keep: Callable[[bool], None]) -> None:
        self._caller, self._keep = caller, keep
        self._tree: Tree | None = None

    def run(self, run: Run, limit: Limit) -> Result:
        language = run.style.language
        try:
            command = shells.command_line(run)
            if not os.path.isdir(run.cwd):
                raise BadInput(f"the folder {run.cwd.decode(errors='replace')} does not exist")
            limit.check("the command was queued")
            tree = self._tree = Tree(command, run.cwd, run.env)
        except (BadInput, ValueError) as error:
            return _not_started(str(error), language)
        except OSError as error:
            name = os.fsencode(error.filename or command[0]).decode(errors="replace")
            return _not_started(f"{name}: {error.strerror}", language)

        # The deadline ends the command a little early, to leave time for its output.
        seconds = min(run.timeout, limit.left - min(0.5, limit.left / 10))
        stop = Limit(time.monotonic() + seconds, limit.cancel)
        title = _title(run)
        identity = run.project, os.path.realpath(run.cwd), title
        key = hashlib.sha256(protocol.encode(identity)).digest()
        limit = Limit(limit.deadline, patience=PATIENCE)  # what a cancel leaves is stored too
        capture = Capture(run.style, lambda: self._upload(run, title, key))
        output = Output(capture, shells.encoding(run), run.max_output)
        try:
            ending = _follow(tree, output, stop)
        except BaseException:
            self.end()
            raise
        code = tree.status() if ending in ("exited", "signalled") else None
        last_lines = self._part_with(tree, language) + footer.ENDINGS[ending](
            language,
            code=code,
            signal=footer.signal_name(code) if ending == "signalled" else "",
            seconds=round(seconds, 1),
            cap=run.max_output,
        )
        output.finish()
        result = capture.reply(failed=code != 0, footer=last_lines, limit=limit)
        if not result.truncated and self._caller.folder.may_have_run(key):
            with suppress(Error):
                self._caller.call(Supersede(run.project, key), type(None), limit)
        return replace(result, exit_code=code, ending=ending)

    def end(self) -> None:
        """Kill whatever is still running."""
        if tree := self._tree:
            tree.kill()

    def _upload(self, run: Run, title: str, key: bytes) -> Upload:
        secrets = secrets_in({os.fsdecode(name): os.fsdecode(v) for name, v in run.env.items()})
        style = replace(run.style, secrets=run.style.secrets + secrets)
        label = Label(title, run.cwd.decode(errors="replace"), key)
        return Upload(self._caller, run.project, label, style)

    def _part_with(self, tree: Tree, language: str) -> str:
        """Close the tree, or stay with what is left of it and return the line that names that.

        While it stays, this worker runs nothing else: no later timeout can then reach them.
        """
        if not tree.alive():
            self._tree = None
            tree.close()
            return ""

        def mind() -> None:
            while tree.alive():
                tree.read(0.1)  # a full or closed pipe would stall or kill them
            self._tree = None
            tree.close()
            self._keep(False)

        line = footer.background(tree.pids(), language)
        self._keep(True)
        threading.Thread(target=mind, daemon=True).start()
        return line


def _follow(tree: Tree, output: Output, stop: Limit) -> Ending:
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


def _reason_to_kill(output: Output, stop: Limit) -> Ending | None:
    if output.capped:
        return "capped"
    return "cancelled" if stop.cancelled else "timed out" if stop.left <= 0 else None


def _drain(tree: Tree, output: Output) -> None:
    settled = time.monotonic() + _SETTLE
    while time.monotonic() < settled and tree.alive() and not output.capped:
        output.add(tree.read(0.005))
    output.add(tree.rest())


def _not_started(why: str, language: str) -> Result:
    return Result(footer.ENDINGS["not started"](language, why=why), True, ending="not started")


def _title(run: Run) -> str:
    if isinstance(command := run.title or run.command, str):
        return command
    return shlex.join(argument.decode(errors="replace") for argument in command)

"""Tells a waiting caller, twice a second, what a command printed last."""

import time

from ctxkeep.common.output.decoder import OutputDecoder
from ctxkeep.common.text.clean import clean
from ctxkeep.common.transport.call import OnProgress

_EVERY = 0.5
_LONGEST = 200


class ProgressReporter:
    """Calls `report`, if there is one, whenever `step` finds that it is time."""

    def __init__(self, report: OnProgress | None, output: OutputDecoder) -> None:
        self._report, self._output = report, output
        self._due = time.monotonic() + _EVERY

    def step(self) -> None:
        if self._report and time.monotonic() > self._due:
            self._due = time.monotonic() + _EVERY
            lines = clean(self._output.recent()).rstrip().rsplit("\n", 1)
            self._report(lines[-1][:_LONGEST])

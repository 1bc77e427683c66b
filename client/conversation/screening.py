"""Runs the screener once for each user input, however often its picks are asked for."""

from ctxkeep.common.deadline import Deadline
from ctxkeep.common.settings import Settings
from ctxkeep.conversation.log import Log
from ctxkeep.conversation.screener import Screened, Screener


class Screening:
    """Remembers what the screener said about the latest input."""

    def __init__(self, screener: Screener, settings: Settings) -> None:
        self.enabled = settings.screener_enabled and settings.screener_max_ids > 0
        self._screener = screener
        self._branch: int | None = None  # the history up to the input that was screened
        self._screened = Screened()

    def latest_input(self, log: Log, deadline: Deadline) -> Screened:
        """The earlier items that the log's last user input needs."""
        if not self.enabled:
            return Screened(fallback="disabled")
        if not (position := log.inputs[-1] if log.inputs else 0):
            return Screened(fallback="nothing to screen")
        if self._branch != log.branches[position]:
            earlier, request = log.items[:position], log.items[position].text
            self._screened = self._screener.screen(earlier, request, deadline)
            self._branch = log.branches[position]
        return self._screened

"""Replaces credentials with a visible marker. Every line keeps its number.

The other modules here find the credentials. This one hands them the text in parts that do not
depend on how it arrived: whole lines, and fixed windows of a line that is very long.
"""

from collections.abc import Iterator, Sequence

from ctxkeep.common.masking.blocks import LONGEST_BLOCK, SecretSpan, find_blocks
from ctxkeep.common.masking.marker import MARKER
from ctxkeep.common.masking.names import is_secret_name
from ctxkeep.common.masking.search import LOOK_BACK, find_secrets
from ctxkeep.common.masking.variables import secrets_in

__all__ = ["MARKER", "Masker", "is_secret_name", "mask", "secrets_in"]

_WINDOW = 131_072  # characters searched at once


def mask(text: str, secrets: Sequence[str]) -> str:
    """The text without its credentials. `secrets` are values to mask wherever they occur."""
    return Masker(secrets).feed(text, last=True)


class Masker:
    """`mask` for text that arrives in pieces."""

    def __init__(self, secrets: Sequence[str]) -> None:
        self._one_line = [secret for secret in secrets if secret and "\n" not in secret]
        self._multiline = [secret for secret in secrets if "\n" in secret]
        self._overlap = max([LONGEST_BLOCK, *map(len, secrets)])  # of a long line's windows
        self._pieces: list[str] = []  # not yet joined to `_text`
        self._waiting = 0  # their length
        self._text = ""  # what is not handed back yet, after some context
        # Positions in `_text`:
        self._done = 0  # all before it was handed back
        self._hidden = 0  # the end of the last credential
        self._ahead: list[SecretSpan] = []  # later lines of a block that began before `_done`

    def feed(self, text: str, *, last: bool = False) -> str:
        """Take the next piece, and return the masked text that nothing later can change.

        That is every complete line, unless a credential of several lines may still be open.
        """
        self._pieces.append(text)
        self._waiting += len(text)
        if not last and "\n" not in text and self._waiting < _WINDOW:
            return ""
        self._text = "".join([self._text, *self._pieces])
        self._pieces, self._waiting = [], 0
        masked: list[str] = []
        while (end := self._next_end(last)) > self._done:
            blocks, end = find_blocks(self._text, self._done, end, self._multiline, last=last)
            if end == self._done:
                break
            masked += self._replace([*self._ahead, *blocks, *self._find(end)], end)
        self._drop_context()
        return "".join(masked)

    def _next_end(self, last: bool) -> int:
        """Where the next part ends; not after `_done` if more text has to come first."""
        text, limit = self._text, self._done + _WINDOW
        if last and len(text) <= limit:
            return len(text)
        if line_end := text.rfind("\n", self._done, limit) + 1:
            return line_end
        overlap_is_here = last or len(text) >= limit + self._overlap or text.find("\n", limit) >= 0
        return limit if overlap_is_here else self._done

    def _find(self, end: int) -> Iterator[SecretSpan]:
        """The one-line credentials that start between `_done` and `end`."""
        text, first = self._text, self._context_start()
        stop = text.find("\n", end - 1, end + self._overlap) + 1 or end + self._overlap
        for start, finish in find_secrets(text[first:stop], self._one_line):
            if self._done <= first + start < end:
                yield SecretSpan(first + start, first + finish)

    def _replace(self, spans: list[SecretSpan], end: int) -> Iterator[str]:
        """The text up to `end`, with one marker for each group of overlapping spans."""
        self._ahead = [span for span in spans if span.start >= end]
        for span in sorted(span for span in spans if span.start < end):
            if span.start >= self._hidden:
                yield self._text[max(self._done, self._hidden) : span.start]
                yield "" if span.continues else MARKER
            self._hidden = max(self._hidden, span.end)
        yield self._text[max(self._done, self._hidden) : end]
        self._done = end

    def _context_start(self) -> int:
        at_line_start = self._text.endswith("\n", 0, self._done)
        return max(0, self._done - (LOOK_BACK if at_line_start else self._overlap))

    def _drop_context(self) -> None:
        """Forget the text that no later search looks at."""
        size = self._context_start()
        self._text = self._text[size:]
        self._done -= size
        self._hidden -= size
        self._ahead = [
            SecretSpan(start - size, end - size, rest) for start, end, rest in self._ahead
        ]

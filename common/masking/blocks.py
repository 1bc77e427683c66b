"""Finds credentials that span lines: private keys, and known values with line breaks in them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ctxkeep.common.masking.values import is_words
from ctxkeep.common.text.patterns import compiled, occurrences

LONGEST_BLOCK = 32_768
_MOST_HEADERS = 8  # lines, blank ones included

_BEGIN = r"-----BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?: BLOCK)?-----"
_END = _BEGIN.replace("BEGIN", "END")
_HEADER = r"\b(?:Proc-Type|DEK-Info|Version|Comment|Charset|Hash): "
_DIGIT = r"(?:[A-Za-z0-9+/=]|\\/|\\u00(?:2[Bb]|3[Dd]))"  # of base64, as JSON may escape it
_BREAK = r"(?:\\{1,4}[rn])++"
_RUN = rf"(?:{_BREAK})?+({_DIGIT}++)"
_NEXT_RUNS = rf"(?:(?:{_BREAK}| ){_DIGIT}{{32,}}+)*+(?:{_BREAK}{_DIGIT}++(?! \w))?"
_LINE_END = r"""\\+[rn]|["']?[ +,;\\]*+\r?$"""


class SecretSpan(NamedTuple):
    """A part of one line that is to be masked."""

    start: int
    end: int
    continues: bool = False  # the credential has its marker on an earlier line


def find_blocks(
    text: str, start: int, end: int, known: Sequence[str], *, last: bool
) -> tuple[list[SecretSpan], int]:
    """The spans of the blocks that begin in `text[start:end]`, and how far that is settled.

    That is `end`, or the start of the first line whose block needs more text to be judged.
    """
    blocks = sorted(
        [*_keys(text, start, end, last), *_known_values(text, start, end, known, last)],
        key=lambda block: block.begin,
    )
    for begin, spans in blocks:
        if spans is None:
            end = max(start, text.rfind("\n", start, begin) + 1)
            break
    return [span for begin, spans in blocks if begin < end for span in spans or []], end


class _FoundBlock(NamedTuple):
    """A credential of several lines."""

    begin: int
    spans: list[SecretSpan] | None  # None until enough text has come to tell


def _known_values(
    text: str, start: int, end: int, values: Sequence[str], last: bool
) -> Iterator[_FoundBlock]:
    for value in values:
        head = value[: value.index("\n") + 1]
        for begin in occurrences(head, text, start, end + len(head) - 1):
            if text.startswith(value, begin):
                lines = compiled(r".+").finditer(text, begin, begin + len(value))
                spans = [SecretSpan(*line.span(), n > 0) for n, line in enumerate(lines)]
                yield _FoundBlock(begin, spans)
            elif not last and value.startswith(text[begin : begin + len(value)]):
                yield _FoundBlock(begin, None)


def _keys(text: str, start: int, end: int, last: bool) -> Iterator[_FoundBlock]:
    if text.find("V", start, end + 80) < 0:  # far quicker than any search for a word
        return
    for begin in compiled(_BEGIN).finditer(text, start, end + 80):
        if begin.start() >= end:
            break
        limit = begin.start() + LONGEST_BLOCK
        is_whole = last or len(text) >= limit
        if not is_whole:
            limit = text.rfind("\n", begin.end()) + 1 or begin.end()
        if following := compiled(_BEGIN).search(text, begin.end(), limit):
            limit, is_whole = following.start(), True
        key = _KeyReader(text, *begin.span())
        is_closed = key.read(min(limit, len(text)))
        yield _FoundBlock(begin.start(), key.spans() if is_closed or is_whole else None)


class _KeyReader:
    """Reads what follows a BEGIN marker. What a log, a diff or a quotation adds to it is kept."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text, self._start, self._end = text, start, end
        before = text[max(0, start - 200) : start].rpartition("\n")[2]
        self._is_added = before.startswith("+")  # in a diff, whose sign is also a base64 digit
        self._margin = len(before)
        self._around = _words(before)  # which a log or a quotation adds to every line
        self._body: list[tuple[int, int]] = []

    def spans(self) -> list[SecretSpan]:
        """Nothing if the marker is only mentioned, as in source code."""
        if not self._body:
            return []
        rest = [SecretSpan(start, end, continues=True) for start, end in self._body]
        return [SecretSpan(self._start, self._end), *rest]

    def read(self, limit: int) -> bool:
        """Read lines up to `limit`. Returns whether the key, or what was none, ended before it."""
        text = self._text
        headers = 0
        other: tuple[int, int] | None = None  # the line before, if it was no full line of the key
        for number, (start, end) in enumerate(self._lines(limit)):
            if number == 0:
                self._margin += end - start
                self._around |= _words(text[start : min(end, start + 200)])
                if self._read_first_line(start, end):
                    return True
            elif closing := compiled(_END).search(text, start, end):
                if other:
                    self._read_last_line(*other, is_certain=True)
                if full := self._full_line(start, closing.start()):
                    self._body.append(full)
                if self._body:
                    self._body.append(closing.span())
                return True
            elif full := self._full_line(start, end):
                self._body.append(full)
                other = None
            elif not self._body:
                headers += 1
                is_short = end - start <= self._margin + 2
                is_blank = is_short and _words(text[start:end]) <= self._around
                is_header = is_blank or compiled(_HEADER).search(text, start, end)
                if headers > _MOST_HEADERS or not is_header:
                    return True
            elif not self._read_last_line(start, end, is_certain=False):
                if other:
                    return True
                other = start, end
        return False

    def _lines(self, limit: int) -> Iterator[tuple[int, int]]:
        start = self._end
        while start < limit:
            end = self._text.find("\n", start, limit)
            end = limit if end < 0 else end
            is_signed = self._is_added and start > self._end and self._text[start] == "+"
            yield start + is_signed, end
            start = end + 1

    def _read_first_line(self, start: int, end: int) -> bool:
        """Take a key whose line breaks are escaped or gone. Returns whether it ends here."""
        text = self._text
        if closing := compiled(_END).search(text, start, end):
            runs = compiled(_DIGIT + "{12,}").findall(text, start, closing.start())
            encoded = sum(len(run) for run in runs if not is_words(run))
            if encoded and encoded * 3 >= closing.start() - start:
                self._body.append((start, closing.end()))
            return True
        if full := self._full_line(start, min(end, start + 300)):
            runs_after = compiled(f"{_DIGIT}*+{_NEXT_RUNS}").match(text, full[1], end)
            self._body.append((start, runs_after.end() if runs_after else full[1]))
        return False

    def _full_line(self, start: int, end: int) -> tuple[int, int] | None:
        """The longest run of base64 in a line, if it can be a line of a key."""
        runs = compiled(_RUN).finditer(self._text, start, end)
        run = max(runs, key=lambda run: len(run[1]), default=None)
        if run is None or len(run[1]) < (16 if len(run[1]) == end - start else 32):
            return None
        is_hash = compiled("[0-9a-f]+").fullmatch(run[1])
        return None if is_hash or is_words(run[1]) else run.span(1)

    def _read_last_line(self, start: int, end: int, *, is_certain: bool) -> bool:
        """Take a key's short last line. Unless END follows, it needs padding to count as one."""
        for run in compiled(_RUN).finditer(self._text, start, end):
            ends_line = compiled(_LINE_END).match(self._text, run.end(), end)
            is_padded = "=" in (run[1][0], run[1][-1]) and run[1].strip("=")
            if ends_line and len(run[1]) >= 4 and (is_certain or is_padded):
                self._body.append(run.span(1))
                return True
        return False


def _words(text: str) -> set[str]:
    """The words of a line, with those that have a digit as one. Escaped line ends are none."""
    words = compiled(r"\w+").findall(compiled(_BREAK).sub(" ", text))
    return {word if word.isalpha() else "0" for word in words}

"""Drops terminal escapes and replaced states of a line, and makes other controls visible."""

import re

from ctxkeep.common.text.decode import scrub
from ctxkeep.common.text.redraw import RedrawnLine, apply_backspaces, without_ticks

_ESCAPE = re.compile(
    r"\x1b(?:\[(?:8mha:[^\x1b\r\n]*+\x1b\[0m"  # a Jenkins console note, which is concealed text
    r"|m\x0f|[0-?]*+[ -/]*+[@-~])"  # the first is how screen and tmux reset colours
    r"|[\]PX^_][^\x07\x1b\r\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])"
)
_TO_COLUMN_ONE = re.compile(r"\x1b\[[01]?G")
_ERASE_FIRST = re.compile(r"(?:\x1b\[[0-?]*+[@-IL-~])*+\x1b\[[02]?[JK]")
_ERASE_ALL = "\x1b[2K"
_IDLE_RETURNS = re.compile(rf"\r(?=[\r\x1b])(?:\r|{_ESCAPE.pattern}){{1,8}}+\n")  # draw nothing
_RETURN_IN_LINE = re.compile(r"\r(?!\n).*")
_PICTURES = {chr(code): chr(0x2400 + code) for code in (*range(9), *range(13, 32))} | {"\x7f": "␡"}
_CODE_POINTS = {chr(code): f"<U+{code:04X}>" for code in (*range(0x80, 0xA0), 0xFEFF)}
_NOT_CONTROLS = bytes(code for code in range(256) if chr(code) not in _PICTURES | _CODE_POINTS)
_DIFF_SIGNS = ("<", ">", "+", "-", "!", " ")
_LONGEST_LINE = 1 << 19
_LONGEST_ESCAPE = 4096


def clean(text: str) -> str:
    """Clean the whole output of a program."""
    return Cleaner().feed(text, last=True)


def clean_document(text: str) -> str:
    """Clean a document, title or message, where nothing is redrawn. It is then safe to print."""
    text = _strip_escapes(scrub(text).removeprefix("\ufeff"))
    return _show_controls(text.replace("\r\n", "\n").replace("\r", "\n"))


def _strip_escapes(text: str) -> str:
    return _ESCAPE.sub("", text) if "\x1b" in text else text


def _show_controls(text: str) -> str:
    for code in set(text.encode("latin-1", "ignore").translate(None, _NOT_CONTROLS)):
        control = chr(code)
        text = text.replace(control, _PICTURES.get(control) or _CODE_POINTS[control])
    return text.replace("\ufeff", _CODE_POINTS["\ufeff"])


class Cleaner:
    """Cleans output that arrives in pieces, with the same result however it is cut.

    A line comes out as soon as its line feed goes in. An endless one comes out in parts.
    """

    def __init__(self) -> None:
        self._pending: list[str] = []
        self._pending_chars = 0
        self._ends = _LineEnds()
        self._line: RedrawnLine | None = None  # from the current line's first carriage return on
        self._state = ""  # the start of the current state, if the line had to be cut
        self._spilled = False  # part of that state has come out, so all of it must

    def feed(self, text: str, *, last: bool = False) -> str:
        """Take the next piece, and return the clean text that nothing later can change."""
        return _show_controls(self._whole_lines(text) + (self._last_line() if last else ""))

    def _whole_lines(self, text: str) -> str:
        self._pending.append(text)
        self._pending_chars += len(text)
        if "\n" not in text and self._pending_chars < _LONGEST_LINE:
            return ""
        text, start, done = "".join(self._pending), 0, []
        while True:
            limit = start + _LONGEST_LINE
            if end := text.rfind("\n", start, limit) + 1:
                done.append(self._lines(text[start:end]))
            elif limit <= len(text):
                end = _safe_cut(text, limit)
                done.append(self._part_of_line(text[start:end]))
            else:
                break
            start = end
        self._pending, self._pending_chars = [text[start:]], len(text) - start
        return "".join(done)

    def _last_line(self) -> str:
        text = _TO_COLUMN_ONE.sub("\r", "".join(self._pending))
        self._pending, self._pending_chars = [], 0
        return self._rest_of_line(text, "")

    def _lines(self, text: str) -> str:
        """Clean whole lines: one by one where the cursor moves back, and the others in bulk."""
        if "\x1b" in text:
            text = _TO_COLUMN_ONE.sub("\r", text)
        moves = []
        if "\r" in text:
            text = _IDLE_RETURNS.sub("\r\n", text)
            moves = [match.start() for match in _RETURN_IN_LINE.finditer(text)]
        if "\b" in text:
            moves = sorted(moves + [match.start() for match in re.finditer("\b.*", text)])
        if self._line or self._state or self._spilled:
            moves.insert(0, 0)
        start, done = 0, []
        for move in moves:
            if move >= start:
                first, end = text.rfind("\n", 0, move) + 1, text.index("\n", move)
                if first > start:
                    done.append(self._ends.mark(_strip_escapes(text[start:first])))
                done.append(self._rest_of_line(text[first:end], "\n"))
                start = end + 1
        done.append(self._ends.mark(_strip_escapes(text[start:])))
        return "".join(done)

    def _part_of_line(self, text: str) -> str:
        done = self._draw(_TO_COLUMN_ONE.sub("\r", text).split("\r"))
        if len(self._state) > _LONGEST_LINE // 2:  # a real long line, not a progress bar
            if self._line and (earlier := self._line.end(line_feed=False)):
                done += earlier + "\n"
            done += self._state
            self._line, self._state, self._spilled = None, "", True
        return done

    def _rest_of_line(self, text: str, line_feed: str) -> str:
        states, end = text.split("\r"), line_feed
        while len(states) > 1 and not _strip_escapes(states[-1]):  # these only end the line
            states.pop()
            end = "\r" + line_feed
        done = self._draw(states)
        line, state = self._line, self._state
        self._line, self._state, self._spilled = None, "", False
        if line:
            return done + line.add(state) + line.end(line_feed=bool(line_feed)) + line_feed
        return done + (self._ends.mark(state + end) if line_feed else state + end)

    def _draw(self, states: list[str]) -> str:
        """Go on with the current line. Returns the states that are sure to stay, as lines."""
        done, previous = [], None
        for raw in without_ticks(states, _strip_escapes):
            has_escape = "\x1b" in raw
            if previous is not None:
                erased = previous.endswith(_ERASE_ALL) or bool(
                    has_escape and _ERASE_FIRST.match(raw)
                )
                done.append(self._end_state(self._state, erased=erased))
            self._state += _ESCAPE.sub("", raw) if has_escape else raw
            if "\b" in raw:
                *earlier, last = apply_backspaces(self._state)
                done += [
                    self._end_state(state, erased=True) for state in without_ticks(earlier, str)
                ]
                self._state = last
            previous = raw
        return "".join(done)

    def _end_state(self, state: str, *, erased: bool) -> str:
        line = self._line = self._line or RedrawnLine()
        done = state + "\n" if self._spilled else line.add(state)
        self._state, self._spilled = "", False
        if erased:
            line.erase()
        return done


def _safe_cut(text: str, limit: int) -> int:
    """A place shortly before `limit` that is not inside an escape or a run of backspaces."""
    floor = limit - _LONGEST_ESCAPE
    for opener in ("\r", "\b", "\x1b[", "\x1b]", "\x1b"):
        if (cut := text.rfind(opener, floor, limit)) >= 0:
            return floor + len(text[floor:cut].rstrip("\r\b"))
    return limit


class _LineEnds:
    """Turns CRLF into LF, and shows where output that has both changes from one to the other.

    `␍` ends the first CRLF line after an LF line, and the lines of a diff that follow it. `␊` ends
    the first LF line of output that began with CRLF. A terminal's log, which has a few LF lines
    among thousands, so gets few marks.
    """

    def __init__(self) -> None:
        self._seen_crlf = self._seen_lf = False
        self._after_lf = self._after_mark = False

    def mark(self, text: str) -> str:
        """Convert whole lines."""
        if "\r" not in text:
            return self._lf_lines(text)
        if not (self._after_lf or self._after_mark):
            converted = text.replace("\r", "")
            if len(text) - len(converted) == text.count("\n"):
                self._seen_crlf = True
                return converted
        *pieces, last = text.split("\r\n")
        for index, piece in enumerate(pieces):
            if "\n" in piece:
                cut = piece.rfind("\n") + 1
                piece = pieces[index] = self._lf_lines(piece[:cut]) + piece[cut:]
            if self._after_lf or (self._after_mark and piece.startswith(_DIFF_SIGNS)):
                pieces[index] = piece + "␍"
                self._after_lf, self._after_mark = False, True
            else:
                self._seen_crlf, self._after_mark = True, False
        return "\n".join([*pieces, self._lf_lines(last)])

    def _lf_lines(self, text: str) -> str:
        if text:
            if self._seen_crlf and not self._seen_lf:
                text = text.replace("\n", "␊\n", 1)
            self._seen_lf = self._after_lf = True
        return text

"""What a person would see on a terminal: no escapes, and each line in its final state."""

import re

_ESCAPE = re.compile(
    r"\x1b(?:\[8mha:[^\x1b\n]*+\x1b\[0m"  # a Jenkins console note, which is concealed text
    r"|\[[0-?]*+[ -/]*+[@-~]|[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)|[ -/]*+[0-~])"
)
_TO_COLUMN_ONE = re.compile(r"\x1b\[[01]?G")
_BACKSPACES = re.compile(r"(\x08+)")
_DROPPED = [chr(code) for code in (*range(1, 9), *range(14, 32), 127, 0x9B, 0x9D, 0xFEFF)]
_LONGEST_LINE = 1 << 20
_LONGEST_ESCAPE = 4096


def scrub(text: str) -> str:
    """Replace lone surrogates, which a JSON host can send and UTF-8 cannot hold."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def clean(text: str) -> str:
    """Clean whole lines of program output."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", _TO_COLUMN_ONE.sub("\r", text))
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if "\r" in text or "\b" in text:
        text = "\n".join(
            [_final(line) if "\r" in line or "\b" in line else line for line in text.split("\n")]
        )
    for control in _DROPPED:
        if control in text:
            text = text.replace(control, "")
    return text.replace("\0", "␀")  # visible, so that the words on either side stay apart


def clean_document(text: str) -> str:
    """Clean a document, where a carriage return ends a line and overwrites nothing."""
    return clean(scrub(text).replace("\r\n", "\n").replace("\r", "\n"))


def _final(line: str) -> str:
    line = line.rstrip("\r").rpartition("\r")[2]
    if "\b" not in line:
        return line
    kept: list[str] = []
    for part in _BACKSPACES.split(line.rstrip("\b")):
        if part.startswith("\b"):
            del kept[-len(part) :]
        else:
            kept += part
    return "".join(kept)


class Cleaner:
    """`clean` for text that arrives in pieces. Holds back only the unfinished line."""

    def __init__(self) -> None:
        self._pending = ""

    def feed(self, text: str) -> str:
        text = self._pending + text
        cut = text.rfind("\n") + 1
        done, line = clean(text[:cut]), text[cut:]
        if len(line) > _LONGEST_LINE:
            escape = line.find("\x1b", -_LONGEST_ESCAPE)
            cut = len(line.rstrip("\r")) if escape < 0 else escape
            start, line = clean(line[:cut]), line[cut : cut + _LONGEST_ESCAPE]
            if len(start) > _LONGEST_LINE // 2:  # a real long line, not a progress bar
                done += start
            else:
                line = start + line
        self._pending = line
        return done

    def finish(self) -> str:
        return clean(self._pending)

"""Reads LogChunks, the labelled build logs, from a clone of lacinoire/master-thesis."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from sets import SELECTION, Record

# Not an XML parser: at some commits the label files are not well formed.
_EXAMPLE = re.compile(r"<InputPath>([^<]*)</InputPath>.*?<Output>(.*?)</Output>", re.DOTALL)
_ESCAPE = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")

IDS = [
    f"{Path(group).name}-{build}"
    for group, builds in SELECTION["digest"].items()
    for build in builds
]


def records(clone: Path) -> Iterator[Record]:
    """The selected logs, each with those of its labelled lines that it holds."""
    for group, builds in SELECTION["digest"].items():
        labels = clone / "tool/example-sets/BuildFailureReason" / f"{group}.xml"
        chunks = dict(_EXAMPLE.findall(_read(labels)))
        for build in builds:
            name = f"{group}/failed/{build}.log"
            log = _read(clone / "tool/samples" / name)
            if lines := evidence(html.unescape(chunks.get(name, "")), log):
                id = f"{Path(group).name}-{build}"
                yield {"id": id, "group": group, "log": log, "evidence": lines}


def evidence(chunk: str, log: str) -> list[str]:
    """The chunk's distinct lines that have a word and are in the log, bar escapes and spacing."""
    text = _plain(log)
    lines = dict.fromkeys(map(_plain, chunk.splitlines()))
    return [line for line in lines if re.search(r"\w", line) and line in text]


def _plain(text: str) -> str:
    return " ".join(_ESCAPE.sub("", text).split())


def _read(file: Path) -> str:
    """The file's text with its carriage returns. Empty if there is no such file."""
    return file.read_bytes().decode(errors="replace") if file.is_file() else ""

"""Takes out the output that JSON carries in its strings, as `go test -json` does."""

import re
from dataclasses import replace

from ctxkeep.common.commands.intent import Intent
from ctxkeep.common.digest.lines.reader import LineReader
from ctxkeep.common.digest.maps import json_values
from ctxkeep.common.digest.maps.json_values import Document, JsonPath
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.text.clean import clean
from ctxkeep.common.text.phrase import Phrase

TITLE = Phrase("[The text in the JSON strings, unescaped:]", "[JSON 字符串中的文本（已反转义）：]")
_OUTPUT_KEY = re.compile(r"(?i)out|err|log|message|rendered|trace|stack|repr|result|text")
_LINE_END = re.compile(r"\\(?:n|u000[aA])")
_FEW = 3  # strings; among more, those that hold output are told from documents by their keys
_MOST_LOCATED = 20_000


def inner(output: LongOutput, document: Document) -> LongOutput | None:
    """The strings that hold line ends, as output of their own; None if there are none."""
    if not _LINE_END.search(document.text):
        return None
    strings = [
        (path, value) for path, value in json_values.strings(document.parsed()) if "\n" in value
    ]
    if len(strings) > _FEW:
        if not (document.is_lines or output.origin.failed or output.intent is Intent.WORK):
            return None  # records, which may well quote errors
        strings = [(path, value) for path, value in strings if _holds_output(path)]
    if not strings or (document.is_lines and all(len(path) == 1 for path, _ in strings)):
        return None
    if not document.is_lines:
        del strings[_MOST_LOCATED:]
    lines = json_values.locate(document, [path for path, _ in strings])
    texts = [clean(value).removesuffix("\n") + "\n" for _, value in strings]
    homes = [
        lines[path][0]
        for (path, _), text in zip(strings, texts, strict=True)
        for _ in range(text.count("\n"))
    ]
    return replace(output, reader=LineReader(texts, homes, output.reader.before))


def _holds_output(path: JsonPath) -> bool:
    key = next((key for key in reversed(path) if isinstance(key, str)), None)
    return key is None or bool(_OUTPUT_KEY.search(key))

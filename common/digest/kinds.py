"""Chooses the reply to long output: all of it, a map of it, or the lines of it that matter."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ctxkeep.common.digest import content, line_cut
from ctxkeep.common.digest.content import OutputKind
from ctxkeep.common.digest.lines.reader import LineReader
from ctxkeep.common.digest.maps import diff, hits, json_document, json_values, outline, paths, table
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.plain_cut import Edges, plain
from ctxkeep.common.digest.runs import failure, json_text, noise, rerun

__all__ = ["Digest", "digest", "plain"]

# What was asked for comes back whole if it fits, and otherwise as one of these maps.
_MAPS: dict[OutputKind, Callable[[LongOutput], str | None]] = {
    OutputKind.DIFF: diff.digest,
    OutputKind.HITS: hits.digest,
    OutputKind.PATHS: paths.digest,
    OutputKind.SOURCE: outline.digest,
    OutputKind.TEXT: outline.digest,
    OutputKind.TABLE: table.digest,
}


class Digest(NamedTuple):
    """The reply to long output."""

    text: str
    kind: str  # docs/digest.md lists the names
    whole: bool = False  # the text is all of the output
    summary: bytes = b""  # hashes of the failures, to pass as `earlier` for the command's next run


def digest(
    pieces: Iterable[str],
    origin: Origin,
    *,
    smart: bool,
    room: int,
    whole_chars: int,
    language: str,
    earlier: bytes | None = None,
) -> Digest:
    """The reply to the cleaned text that `pieces` make up.

    It has at most `room` (3,000 or more) characters. Only what was asked for, or a map that must
    name all of its parts, can have up to `whole_chars`.
    """
    if not smart:
        return Digest(plain(pieces, language), "head-tail")
    edges = Edges()
    reader = LineReader(edges.watch(pieces), before=origin.lines_before)
    if edges.whole and edges.total <= room:
        return Digest(edges.head, "text", whole=True)
    output = LongOutput(reader, edges, origin, room, max(room, whole_chars), language)
    document = json_values.parse(output)
    reply = _of_json(output, document, earlier) if document else _of_lines(output, earlier)
    return reply or Digest(line_cut.digest(output), "cut")


def _of_lines(output: LongOutput, earlier: bytes | None) -> Digest | None:
    found = content.judge(output)
    if found in _MAPS:
        if whole := _whole(output, found):
            return whole
        text = _MAPS[found](output)
        return Digest(text, f"{found}-map") if text else None
    if found is OutputKind.UNKNOWN:
        return None
    return _of_run(output, earlier, failed=found is OutputKind.FAILURE)


def _of_json(
    output: LongOutput, document: json_values.Document, earlier: bytes | None
) -> Digest | None:
    """JSON is data, unless it is a log or carries the output of a run."""
    inner = json_text.inner(output, document)
    is_stream = document.is_lines and not content.is_selection(output)
    if not (output.origin.failed or is_stream) and (whole := _whole(output, "json")):
        return whole
    failed = inner is not None and content.carries_failure(inner)
    if inner is None or not (failed or content.is_noise(inner)):
        if document.is_lines:
            return _of_records(output, earlier)
        return Digest(json_document.digest(output, document), "json-map")
    lead = json_text.TITLE(output.language)
    if not document.is_lines:
        shape = json_document.digest(replace(output, room=output.room // 3), document)
        lead, inner = f"{shape}\n{lead}", replace(inner, room=inner.room - len(shape) - 1)
    reply = _of_run(inner, earlier, failed=failed) or _of_run(inner, None, failed=False)
    return reply and reply._replace(text=f"{lead}\n{reply.text}")


def _of_records(output: LongOutput, earlier: bytes | None) -> Digest | None:
    """JSON lines are read as other lines are, but are never nothing recognised."""
    found = content.judge(output)
    if found in (OutputKind.FAILURE, OutputKind.NOISE):
        return _of_run(output, earlier, failed=found is OutputKind.FAILURE)
    return _whole(output, "json") or Digest(table.digest(output), "json-map")


def _of_run(output: LongOutput, earlier: bytes | None, *, failed: bool) -> Digest | None:
    """The evidence of a failure or the news in noise, after what changed since the last run."""
    found = output.problems
    failures = found.failures if failed else found.remarks
    comparable = found.complete and (bool(failures) or not failed)
    changes = rerun.compare(earlier, failures, output.language) if earlier and comparable else None
    if changes:
        output = replace(output, room=output.room - len(changes.text) - 1, new=changes.new)
        output.problems = found
    text = failure.digest(output) if failed else noise.digest(output)
    if text is None:
        return None
    return Digest(
        f"{changes.text}\n{text}" if changes else text,
        "failure" if failed else "noise",
        summary=rerun.summary(failures) if comparable else b"",
    )


def _whole(output: LongOutput, kind: str) -> Digest | None:
    if output.edges.total > output.limit or not output.reader.whole:
        return None
    return Digest(output.reader.text(), str(kind), whole=True)

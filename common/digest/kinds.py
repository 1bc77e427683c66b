"""Chooses the reply to long output: all of it, a map of it, or the lines of it that matter."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ctxkeep.common.commands.intent import Intent
from ctxkeep.common.digest import content, line_cut
from ctxkeep.common.digest.lines.reader import LineReader
from ctxkeep.common.digest.maps import diff, hits, json_document, outline, paths, table
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.digest.output import LongOutput
from ctxkeep.common.digest.plain_cut import Edges, plain
from ctxkeep.common.digest.runs import failure, json_text, noise, rerun


class Digest(NamedTuple):
    """The reply to long output."""

    text: str
    kind: str  # docs/digest.md lists the names
    whole: bool = False  # the text is all of the output
    summary: bytes = b""  # hashes of the failures, to pass as `earlier` for the command's next run


class Kind(NamedTuple):
    """One kind of output. If `render` gives None, the reply is the first and last lines."""

    recognises: Callable[[LongOutput], bool]
    render: Callable[[LongOutput], Digest | None]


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
    output = LongOutput(reader, edges, origin, room, max(room, whole_chars), language, earlier)
    kind = _first(KINDS, output)
    return (kind and kind.render(output)) or Digest(line_cut.digest(output), "cut")


def _first(kinds: Sequence[Kind], output: LongOutput) -> Kind | None:
    return next((kind for kind in kinds if kind.recognises(output)), None)


def _whole(name: str, output: LongOutput) -> Digest | None:
    return Digest(output.reader.text(), name, whole=True) if output.fits else None


def _whole_or_map(
    name: str, make_map: Callable[[LongOutput], str | None], output: LongOutput
) -> Digest | None:
    """What was asked for comes back whole if it fits, and otherwise as a map."""
    if whole := _whole(name, output):
        return whole
    return Digest(text, f"{name}-map") if (text := make_map(output)) else None


def _of_unreadable(output: LongOutput) -> Digest | None:
    return _whole("text", output) if content.is_short_selection(output) else None


def _of_json(output: LongOutput) -> Digest | None:
    """JSON is data, unless it is a log or carries the output of a run."""
    document = output.document
    assert document
    is_stream = document.is_lines and output.intent is not Intent.SELECT
    if not (output.origin.failed or is_stream) and (whole := _whole("json", output)):
        return whole
    inner = json_text.inner(output, document)
    failed = inner is not None and content.carries_failure(inner)
    if inner is None or not (failed or content.is_noise(inner)):
        if document.is_lines:
            return _of_json_lines(output)
        return Digest(json_document.digest(output, document), "json-map")
    lead = json_text.TITLE(output.language)
    if not document.is_lines:
        shape = json_document.digest(replace(output, room=output.room // 3), document)
        lead, inner = f"{shape}\n{lead}", replace(inner, room=inner.room - len(shape) - 1)
    reply = _evidence(inner, failed=failed) or _evidence(replace(inner, earlier=None), failed=False)
    return reply and reply._replace(text=f"{lead}\n{reply.text}")


def _of_json_lines(output: LongOutput) -> Digest | None:
    """JSON lines are a run or a log where other lines would be, and otherwise a table."""
    kind = _first(KINDS[1:], output)
    if kind and kind.render is _of_run:
        return _of_run(output)
    return _whole_or_map("json", table.digest, output)


def _of_run(output: LongOutput) -> Digest | None:
    return _evidence(output, failed=output.origin.failed or content.reports_failure(output))


def _evidence(output: LongOutput, *, failed: bool) -> Digest | None:
    """The evidence of a failure or the news in noise, after what changed since the last run."""
    found, earlier = output.problems, output.earlier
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


# Output is of the first kind that recognises it.
KINDS = (
    Kind(content.is_json, _of_json),
    Kind(content.is_diff, partial(_whole_or_map, "diff", diff.digest)),
    Kind(content.is_paths, partial(_whole_or_map, "paths", paths.digest)),
    Kind(content.is_hits, partial(_whole_or_map, "hits", hits.digest)),
    Kind(content.is_run, _of_run),
    Kind(content.is_unreadable, _of_unreadable),
    Kind(content.is_source, partial(_whole_or_map, "source", outline.digest)),
    Kind(content.is_table, partial(_whole_or_map, "table", table.digest)),
    Kind(content.is_log, _of_run),
    Kind(content.is_text, partial(_whole_or_map, "text", outline.digest)),
)

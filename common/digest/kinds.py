"""Chooses the reply to long output: all of it, a map of it, or the lines of it that matter."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ctxkeep.common.commands.intent import Intent
from ctxkeep.common.digest import content, line_cut
from ctxkeep.common.digest.lines.reader import LineReader
from ctxkeep.common.digest.maps import diff, hits, json_document, outline, page, paths, table
from ctxkeep.common.digest.maps.json_values import Document
from ctxkeep.common.digest.maps.overview import MOST_NAMED
from ctxkeep.common.digest.origin import Origin
from ctxkeep.common.digest.output import BESIDE_TRIMMED, LongOutput
from ctxkeep.common.digest.plain_cut import Edges, plain
from ctxkeep.common.digest.runs import failure, json_text, noise, rerun

NOISE = "noise"  # the kind of a run that succeeded, or of a log: nobody asked for its exact text


class Digest(NamedTuple):
    """The reply to long output."""

    text: str
    kind: str  # docs/digest.md lists the names
    whole: bool = False  # the text is all of the output
    summary: bytes = b""  # of the last complete run, to pass as `earlier` for the command's next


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

    It has at most `room` (3,000 or more) characters. Only a reply that leaves out nothing but
    routine lines, or that must name all the parts of the output, can have up to `whole_chars`.
    """
    if not smart:
        return Digest(plain(pieces, language), "head-tail")
    edges = Edges()
    reader = LineReader(edges.watch(pieces), before=origin.lines_before)
    output = LongOutput(reader, edges, origin, room, max(room, whole_chars), language, earlier)
    made = _reply(output)
    if earlier and not made.summary:
        made = made._replace(summary=rerun.compare(output).summary or earlier)
    return made


def _reply(output: LongOutput) -> Digest:
    if output.edges.whole and output.edges.total <= output.room:
        return Digest(output.edges.head, "text", whole=True)
    if (kind := _first(KINDS, output)) and (made := kind.render(output)):
        return made
    whole = None if content.status_means_failure(output) else _whole(NOISE, output)
    return whole or Digest(line_cut.digest(output), "cut")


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
    failed = content.status_means_failure(output)
    is_stream = document.is_lines and output.intent is not Intent.SELECT
    if not (failed or is_stream) and (whole := _whole("json", output)):
        return whole
    inner = None if output.asked_for else json_text.inner(output, document)
    if inner and (made := _of_carried_run(output, document, inner)):
        return made
    if not document.is_lines:
        return Digest(json_document.digest(output, document), "json-map")
    kind = _first(KINDS[1:], output)  # JSON lines are a run or a log where other lines would be
    if kind and kind.render is _of_run:
        return _of_run(output)
    return _whole_or_map("json", _map_of_json_lines, output)


def _of_carried_run(output: LongOutput, document: Document, inner: LongOutput) -> Digest | None:
    """The digest of the run whose output is in the JSON's strings, if that is what they hold."""
    lead = json_text.TITLE(output.language)
    if not document.is_lines:
        third = output.room // 3
        lead = f"{json_document.digest(replace(output, room=third, limit=third), document)}\n{lead}"
    inner = replace(inner, room=output.room - len(lead) - 1, limit=output.limit - len(lead) - 1)
    if content.carries_failure(inner) and (
        output.origin.failed or not output.fits or output.intent is Intent.WORK
    ):
        made = _compared(inner, "failure", failure.digest) or _compared(inner, NOISE, noise.digest)
    elif not content.is_noise(inner):
        return None
    elif content.has_routine(inner):
        made = _of_routine(inner)
    else:
        made = None if output.fits else _compared(inner, NOISE, noise.digest)
    return made and made._replace(text=f"{lead}\n{made.text}")


def _map_of_json_lines(output: LongOutput) -> str:
    document = output.document
    assert document
    if len(document.value) > MOST_NAMED:
        return table.digest(output)
    return json_document.digest(output, document._replace(value=document.parsed()))


def _of_routine(output: LongOutput) -> Digest | None:
    trimmed = output.trimmed
    assert trimmed
    index = noise.findings_by_file(output) if trimmed.hides_places else ""
    index = index if len(trimmed.text) + len(index) <= output.limit - BESIDE_TRIMMED else ""
    return _compared(output, NOISE, lambda _: trimmed.text + index)


def _of_run(output: LongOutput) -> Digest | None:
    if content.is_failure(output):
        return _compared(output, "failure", failure.digest)
    if whole := _whole(NOISE, output):
        return whole._replace(summary=rerun.compare(output).summary)
    return _compared(output, NOISE, noise.digest)


def _compared(
    output: LongOutput, name: str, render: Callable[[LongOutput], str | None]
) -> Digest | None:
    """The digest of a run, after what has changed since the last one."""
    changes, found = rerun.compare(output), output.problems
    if changes.text:
        taken = len(changes.text) + 1
        output = replace(
            output, room=output.room - taken, limit=output.limit - taken, new=changes.new
        )
        output.problems = found
    if (text := render(output)) is None:
        return None
    return Digest(
        f"{changes.text}\n{text}" if changes.text else text, name, summary=changes.summary
    )


# Output is of the first kind that recognises it.
KINDS = (
    Kind(content.is_json, _of_json),
    Kind(content.has_routine, _of_routine),
    Kind(content.is_page, partial(_whole_or_map, "page", page.digest)),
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

"""`ctxkeep index`: files and folders as people have them."""

import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NoReturn

import click

from ctxkeep import checks
from ctxkeep.cli.index_read import NotText, read_document
from ctxkeep.cli.shared import LONG_JOB, complain, console, json_option, print_json, project_option
from ctxkeep.client import Client
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.output.upload import title_key
from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.wire.index import Stored, Supersede, Withdraw

_WITHDRAWN_AT_ONCE = 1000
Entry = dict[str, object]  # what became of one file


@click.command()
@click.argument("paths", nargs=-1, required=True)
@click.option("--title", metavar="TITLE", help="The title; for several files, its first part.")
@click.option("--encoding", metavar="NAME", help="Of all the files; cp1252 is not detected.")
@project_option
@json_option
def index(
    paths: tuple[str, ...], title: str | None, encoding: str | None, project: str, as_json: bool
) -> None:
    """Store files for search. Indexing a file, a folder or a title again replaces it.

    PATHS: files, folders, or - for standard input.
    """
    if missing := [path for path in paths if path != "-" and not os.path.exists(path)]:
        raise BadInput(f"{missing[0]} does not exist")
    try:
        b"\0\0\0\0".decode(encoding or "utf-8", "replace")
    except (LookupError, ValueError):
        raise BadInput(f"there is no encoding {encoding!r}") from None
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    report: list[Entry] = []
    with Client(project) as ctx:
        batch = ctx.document_batch(deadline=LONG_JOB)
        for file in _with_progress(files):
            name = _title(ctx, file, title, alone=files == [paths[0]])
            entry: Entry = {"path": clean_document(file), "title": name}
            report.append(entry)
            try:
                document = read_document(file, checks.text("title", name or ""), encoding, complain)
                if not batch.add(document, partial(_note_stored, entry, not as_json)):
                    _remove_emptied(ctx, file, name)
            except (NotText, BadInput, OSError) as error:
                if isinstance(error, Error) and not isinstance(error, BadInput):
                    raise  # a deadline that has passed is an OSError too
                why = error.strerror if isinstance(error, OSError) else str(error)
                entry["skipped" if isinstance(error, NotText) else "error"] = why
                complain(f"skipped {file}: {why}")
        batch.flush()
        removed = _remove_deleted(ctx, list(filter(os.path.isdir, paths)), title, report)
    for name in removed:
        complain(f"removed {name}: its file is gone")
    if as_json:
        print_json(report)
    if not removed and not any("ref" in entry for entry in report):
        complain("nothing was indexed")
        sys.exit(1)
    sys.exit(any("error" in entry for entry in report))


def _files(path: str) -> Iterable[str]:
    if not os.path.isdir(path):
        return [path]
    from ctxkeep.cli.index_walk import files_in

    return files_in(path, unreadable=lambda error: complain(f"skipped {error}"))


def _with_progress(files: list[str]) -> Iterable[str]:
    if not sys.stderr.isatty() or "-" in files:
        return files
    from rich.progress import track

    return track(files, "Indexing", console=console(True), transient=True)


def _note_stored(entry: Entry, aloud: bool, stored: Stored) -> None:
    entry |= {"ref": stored.ref, "chunks": stored.chunks}
    if aloud:
        chunks = f"{stored.chunks} chunk{'s' * (stored.chunks != 1)}"
        print(f"{stored.ref}  {chunks}  {entry['title'] or ''}".rstrip())


def _remove_emptied(ctx: Client, file: str, title: str | None) -> NoReturn:
    """Erase what a blank file held before, and raise NotText."""
    if title and file != "-":
        gone = Supersede(ctx.project, title_key(title.strip()))
        ctx.cluster.call(gone, type(None), Deadline.after(LONG_JOB))
    raise NotText("an empty file")


def _remove_deleted(
    ctx: Client, folders: list[str], title: str | None, report: list[Entry]
) -> list[str]:
    """Erase what this command once took from files in these folders that are gone since.

    Returns the titles.
    """
    roots, fresh = [Path(folder).resolve() for folder in folders], {e.get("ref") for e in report}
    gone = [
        source
        for source in (ctx.sources(checks.LARGEST, deadline=LONG_JOB) if roots else ())
        if source.ref not in fresh and os.path.isabs(source.origin) and _is_gone(source.origin)
        if any(map(Path(source.origin).resolve().is_relative_to, roots))
        if source.title == _title(ctx, source.origin, title, alone=False)
    ]
    for start in range(0, len(gone), _WITHDRAWN_AT_ONCE):
        refs = [source.ref for source in gone[start : start + _WITHDRAWN_AT_ONCE]]
        ctx.cluster.call(Withdraw(ctx.project, refs), type(None), Deadline.after(LONG_JOB))
    return [source.title for source in gone]


def _is_gone(path: str) -> bool:
    """Whether there is certainly no such file, which is more than that it cannot be reached."""
    try:
        os.lstat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _title(ctx: Client, file: str, given: str | None, alone: bool) -> str | None:
    """A file's title: its path in the project, so that two READMEs keep apart."""
    if file == "-" or (given and alone):
        return given
    path, top = os.path.realpath(file), os.path.join(ctx.project, "")
    name = path.removeprefix(top).replace(os.sep, "/")
    shown = os.fsencode(name).decode(errors="backslashreplace")
    return clean_document(f"{given}: {shown}" if given else shown)

"""`ctxkeep index`: files and folders as people have them."""

import codecs
import os
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from ctxkeep import checks
from ctxkeep.cli.main import complain
from ctxkeep.cli.shared import LONG_JOB, JsonOption, Project, client, console, print_json
from ctxkeep.client import MAX_DOCUMENT, Client
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.errors import BadInput
from ctxkeep.common.output.upload import title_key
from ctxkeep.common.text.clean import clean_document
from ctxkeep.common.wire.index import Stored, Supersede, Withdraw

_MARKDOWN = ("", ".md", ".markdown", ".mdx", ".txt", ".rst")  # elsewhere `#` starts a comment
_HTML = (".html", ".htm", ".xhtml")
_PAGE_START = re.compile(r"\s*<(?:!doctype html|html)\b", re.IGNORECASE)
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_WITHDRAWN_AT_ONCE = 1000


class Skipped(Exception):
    """The file is passed over, without an error, because it is empty or not text."""


def index(
    paths: Annotated[list[str], typer.Argument(help="Files, folders, or - for standard input.")],
    title: Annotated[
        str | None, typer.Option(help="The title; for several files, its first part.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as cp1252, which is not detected.")
    ] = None,
    project: Project = ".",
    as_json: JsonOption = False,
) -> None:
    """Store files for search. Indexing a file, a folder or a title again replaces it."""
    from rich.progress import track

    if missing := [path for path in paths if path != "-" and not os.path.exists(path)]:
        raise BadInput(f"{missing[0]} does not exist")
    try:
        b"\0\0\0\0".decode(encoding or "utf-8", "replace")
    except (LookupError, ValueError):
        raise BadInput(f"there is no encoding {encoding!r}") from None
    files = list(dict.fromkeys(file for path in paths for file in _files(path)))
    watched = sys.stderr.isatty() and "-" not in files
    report: list[dict[str, object]] = []
    with client(project) as ctx:
        steps = track(files, "Indexing", console=console(True), transient=True, disable=not watched)
        for file in steps:
            name = _title(ctx, file, title, alone=files == paths[:1])
            entry: dict[str, object] = {"path": clean_document(file), "title": name}
            report.append(entry)
            try:
                stored = _store(ctx, file, _text(file, encoding), name)
            except (Skipped, BadInput, OSError) as error:
                why = error.strerror if isinstance(error, OSError) else str(error)
                entry["skipped" if isinstance(error, Skipped) else "error"] = why
                complain(f"skipped {file}: {why}")
                continue
            entry |= {"ref": stored.ref, "chunks": stored.chunks}
            if not as_json:
                chunks = f"{stored.chunks} chunk{'s' * (stored.chunks != 1)}"
                print(f"{stored.ref}  {chunks}  {name or ''}".rstrip(), flush=True)
        removed = _remove_deleted(ctx, list(filter(os.path.isdir, paths)), title, report)
    for name in removed:
        complain(f"removed {name}: its file is gone")
    if as_json:
        print_json(report)
    if not removed and not any("ref" in entry for entry in report):
        complain("nothing was indexed")
        raise typer.Exit(1)
    raise typer.Exit(any("error" in entry for entry in report))


def _files(path: str) -> Iterable[str]:
    if not os.path.isdir(path):
        return [path]
    from ctxkeep.cli.index_walk import files_in

    return files_in(path, unreadable=lambda error: complain(f"skipped {error}"))


def _remove_deleted(
    ctx: Client, folders: list[str], title: str | None, report: list[dict[str, object]]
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
    path = Path(file).resolve()
    name = path.relative_to(ctx.project) if path.is_relative_to(ctx.project) else path
    shown = os.fsencode(name.as_posix()).decode(errors="backslashreplace")
    return clean_document(f"{given}: {shown}" if given else shown)


def _store(ctx: Client, file: str, text: str, title: str | None) -> Stored:
    suffix = Path(file).suffix.lower()
    if is_page := suffix in _HTML or (not suffix and bool(_PAGE_START.match(text))):
        from ctxkeep.common.text.html import page_text

        text = page_text(text)
    if not text.strip():
        if title and file != "-":  # what the file held before is out of date
            gone = Supersede(ctx.project, title_key(title.strip()))
            ctx.cluster.call(gone, type(None), Deadline.after(LONG_JOB))
        raise Skipped("an empty file")
    origin = "standard input" if file == "-" else os.path.abspath(file)
    markdown = is_page or suffix in _MARKDOWN
    return ctx.index(text, title, origin=origin, markdown=markdown, deadline=LONG_JOB)


def _text(file: str, encoding: str | None) -> str:
    from ctxkeep.common.text.decode import decode

    with open(0 if file == "-" else file, "rb", closefd=file != "-") as stream:
        data = stream.read(MAX_DOCUMENT + 1)
    if len(data) > MAX_DOCUMENT:
        raise BadInput(f"it is over the limit of {MAX_DOCUMENT:,} bytes")
    if (text := data.decode(encoding, "replace") if encoding else decode(data)) is None:
        raise Skipped("a binary file, or text that needs --encoding")
    certain = encoding or data.startswith(_BYTE_ORDER_MARKS) or text.encode() == data
    if not certain:
        complain(f"{file} is not sound UTF-8, so its encoding was guessed; --encoding names it")
    return text

"""The Python API."""

import io
import math
import os
import threading
import time
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, Self, TypedDict, Unpack, get_args

from msgspec.structs import replace

from ctxkeep import checks, inherited
from ctxkeep.checks import StrPath
from ctxkeep.cluster.caller import Cluster
from ctxkeep.common import system
from ctxkeep.common.deadline import DEFAULT_DEADLINE, Deadline, seconds
from ctxkeep.common.errors import BadInput, Cancelled, Unavailable
from ctxkeep.common.masking.variables import secrets_in
from ctxkeep.common.settings import load, override
from ctxkeep.common.text.size import pieces
from ctxkeep.common.transport.call import OnProgress
from ctxkeep.common.wire.exec import OutputOptions, Result, RunCommand, Shell, command_line
from ctxkeep.common.wire.index import (
    MAX_CONTEXT,
    MAX_HITS,
    MAX_QUERY,
    MAX_SOURCES,
    Erased,
    FollowUps,
    Forget,
    ForgetNamespace,
    GetFollowUps,
    GetSavings,
    Hit,
    ListSources,
    Page,
    Prune,
    Read,
    Saving,
    Search,
    Source,
    Stored,
    conversation_name,
    namespace_name,
)
from ctxkeep.jobs import Job, JobList
from ctxkeep.projects import project_name

if TYPE_CHECKING:  # what a command does not need is loaded by the calls that do
    from ctxkeep.common.output.documents import DocumentBatch
    from ctxkeep.common.output.upload import Destination
    from ctxkeep.common.wire.status import Status
    from ctxkeep.conversation.chat import Conversation
    from ctxkeep.conversation.formats import MessageFormat
    from ctxkeep.conversation.items import Item, Part
    from ctxkeep.conversation.keeper import Keeper
    from ctxkeep.conversation.ledger import Host

_CLIENT_ONLY = {
    "db_path",
    "mask_credentials",
    "truncation",
    "whole_chars",
    "scope",
    "keep_days",
    "max_store_size",
}


class CallOptions(TypedDict, total=False):
    """The keywords that every call takes."""

    deadline: float | None  # seconds for the whole call
    cancel: threading.Event | None  # ends it early
    project: StrPath | None  # a folder to use instead of the client's
    namespace: str | None  # and a namespace


class _Where(NamedTuple):
    """A call's folder, and the owner of its text."""

    folder: str
    project: str  # what the store calls the owner, be it a project or a namespace
    scope: str | None  # what a lookup may see: the same, or None for all projects
    namespace: str | None


class Client:
    """Runs commands, and stores and finds text, for one project or namespace.

    It is thread-safe. Any setting is a keyword. The first call starts what it needs. `stdin` is a
    file descriptor that commands get as their standard input. With a `namespace`, the `project`
    folder only says where commands run.
    """

    for_people = False  # True: a footer names the command line's commands, not the model's tools

    def __init__(
        self,
        project: StrPath = ".",
        *,
        namespace: str | None = None,
        complete: Callable[[str], str] | None = None,
        stdin: int | None = None,
        **settings: object,
    ) -> None:
        self.settings = load(settings)
        self.folder = checks.folder(project)
        self.namespace = namespace
        self.project = _owner(self.folder, namespace)
        self._complete = complete
        self._stdin = None if stdin is None else system.inheritable_copy(stdin)
        self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End this client's workers, its commands and its jobs."""
        self._finalizer()

    @property
    def scope(self) -> str | None:
        """For ctxkeep's own use: whose text this client sees. None means every project's."""
        return self._where(None, None).scope

    @property
    def cluster(self) -> Cluster:
        """This process's connection to the cluster. After a fork it is a new one."""
        if self._cluster.inherited:
            self._connect()
        return self._cluster

    def exec(
        self,
        command: str | Sequence[StrPath],
        cwd: StrPath | None = None,
        timeout: float = 120,
        shell: Shell = "bash",
        env: Mapping[str, str] | None = None,
        *,
        title: str = "",
        input: bytes = b"",
        whole: bool = False,
        keep_leftovers: bool = True,
        progress: OnProgress | None = None,
        **call: Unpack[CallOptions],
    ) -> Result:
        """Run a shell command, or an argv as it is. A command that fails is a result.

        It runs in the project's folder unless `cwd` is given. `title` names the run in search
        results, and decides which earlier run it replaces; the default is the command. What it
        leaves running becomes a job, or without `keep_leftovers` is stopped. With `whole`, output
        up to `whole_chars` gets no digest.
        """
        until, where = self._begin(DEFAULT_DEADLINE + seconds("timeout", timeout), **call)
        run = self._command(command, cwd, timeout, shell, env, title, input, where)
        run.keep_leftovers = keep_leftovers and self._own_jobs().has_room(until)
        run.progress = progress is not None
        run.options.whole |= bool(whole)
        return self._run(run, where, until, progress)

    def start(
        self,
        command: str | Sequence[StrPath],
        cwd: StrPath | None = None,
        timeout: float | None = None,
        shell: Shell = "bash",
        env: Mapping[str, str] | None = None,
        *,
        title: str = "",
        input: bytes = b"",
        **call: Unpack[CallOptions],
    ) -> Job:
        """Start a command as a job, which runs until it ends, is stopped, or this client closes.

        Raises BadInput if it cannot be started.
        """
        until, where = self._begin(**call)
        allowed = math.inf if timeout is None else seconds("timeout", timeout)
        run = self._command(command, cwd, allowed, shell, env, title, input, where)
        run.background = True
        with self._own_jobs().reserving(until):
            result = self._run(run, where, until, None)
        if result.ending == "not started":
            raise BadInput(result.text)
        if result.job is None:
            until.check("starting the job", "finished")
            raise Unavailable("the job was stopped when its worker had to exit", "finished")
        return self.job(result.job, namespace=where.namespace)

    def job(self, ref: str, *, namespace: str | None = None) -> Job:
        """One of this client's jobs, such as the one that a result's `.job` names."""
        return self._own_jobs().get(
            checks.text("ref", ref, 64).strip(), self._where(None, namespace).namespace
        )

    def digest(
        self,
        text: str | BinaryIO,
        tool: str = "",
        failed: bool = False,
        *,
        command: str = "",
        unaided: int | None = None,
        ref: str | None = None,
        origin: str = "",
        **call: Unpack[CallOptions],
    ) -> Result:
        """Store and shorten output that something else produced, as `exec` does with its own.

        `text` can be a binary file, which is read to its end. `command` helps to tell the kind of
        output, and makes this a run of that command. `unaided` is how many characters the host
        would have shown, for `stats`. Pass a `ref` derived from the text to get the same reply
        every time; one that holds another text is an error.
        """
        from ctxkeep.common.output.capture import capture_whole
        from ctxkeep.common.output.upload import HOSTS_SHOW, Label, run_key

        until, where = self._begin(**call)
        command, ref = checks.text("command", command), ref and checks.text("ref", ref, 64)
        is_run = command and not ref
        key = run_key(where.project, os.fsencode(where.folder), command) if is_run else None
        label = Label(command or checks.text("tool", tool), checks.text("origin", origin), key, ref)
        destination = partial(self._destination, where.project, self._is_verbatim(command))
        shown = None if unaided is None else checks.integer("unaided", unaided, 0)
        if isinstance(text, io.RawIOBase | io.BufferedIOBase):
            shown = HOSTS_SHOW if shown is None else shown
        else:
            text = checks.text("text", text)
        return capture_whole(text, bool(failed), destination, label, until, shown)

    def index(
        self,
        text: str,
        title: str | None = None,
        *,
        origin: str = "",
        markdown: bool = True,
        **call: Unpack[CallOptions],
    ) -> Stored:
        """Store a document for search, in the place of an earlier one with the same title."""
        from ctxkeep.common.output.documents import MAX_DOCUMENT, TextToIndex

        batch = self.document_batch(**call)
        text = checks.text("text", text, MAX_DOCUMENT)
        title = checks.text("title", "" if title is None else title)
        document = TextToIndex(pieces(text), title, checks.text("origin", origin), bool(markdown))
        stored: list[Stored] = []
        if not batch.add(document, stored.append):
            raise BadInput("text is empty")
        batch.flush()
        return stored[0]

    def document_batch(self, **call: Unpack[CallOptions]) -> "DocumentBatch":
        """For ctxkeep's own use: a way to index many documents with few requests."""
        from ctxkeep.common.output.documents import DocumentBatch

        until, where = self._begin(**call)
        return DocumentBatch(self._destination(where.project), until)

    def search(
        self,
        query: str,
        limit: int = 3,
        full: bool = False,
        *,
        ref: str | None = None,
        conversation: str | bool | None = None,
        **call: Unpack[CallOptions],
    ) -> list[Hit]:
        """The stored passages that best match a question, keywords or exact text.

        With a `conversation`'s id, also what has left its requests; with True, all that any stored.
        """
        until, where = self._begin(**call)
        query = checks.text("query", query, MAX_QUERY)
        limit = checks.integer("limit", limit, 1, MAX_HITS)
        within = None if ref is None else checks.text("ref", ref, 64).strip()
        if not isinstance(conversation, bool | None):
            conversation = conversation_name(
                where.project, checks.text("conversation", conversation)
            )
        request = Search(
            where.scope, query, limit, bool(full), within, conversation=conversation or False
        )
        return self.cluster.call(request, list[Hit], until)

    def read(
        self,
        ref: str,
        lines: str | tuple[int, int] | Sequence[tuple[int, int]] | None = None,
        grep: str | None = None,
        offset: int | None = None,
        *,
        context: int = 2,
        **call: Unpack[CallOptions],
    ) -> Page:
        """One page of stored text. For the next, repeat the call with its `next_offset`."""
        until, where = self._begin(**call)
        request = Read(
            where.scope,
            checks.text("ref", ref, 64).strip(),
            [] if lines is None else checks.line_ranges(lines),
            None if grep is None else checks.text("grep", grep, MAX_QUERY),
            None if offset is None else checks.integer("offset", offset, 0),
            checks.integer("context", context, 0, MAX_CONTEXT),
            self.settings.whole_chars,
            self.settings.language,
        )
        return self.cluster.call(request, Page, until)

    def conversation(
        self,
        id: str,
        format: "str | MessageFormat | None" = None,
        *,
        project: StrPath | None = None,
        namespace: str | None = None,
        **settings: Any,
    ) -> "Conversation":
        """A conversation of a provider's messages. It takes its own settings, and `keeper`'s."""
        from ctxkeep.conversation.chat import Conversation
        from ctxkeep.lookups.context import LookupContext

        keeper = self.keeper(id, digests=True, project=project, namespace=namespace, **settings)
        folder = None if project is None else checks.folder(project)
        scope = LookupContext(
            self,
            folder,
            conversation=id,
            namespace=namespace,
            own_language=settings.get("language"),
        )
        return Conversation(keeper, format, scope)

    def keeper(
        self,
        id: str,
        *,
        foldable: Collection["Part"] | None = None,
        digests: "bool | Callable[[Item], bool]" = False,
        whole_history: bool = False,
        maybe_edited: bool = False,
        host: "Host | None" = None,
        complete: Callable[[str], str] | None = None,
        project: StrPath | None = None,
        namespace: str | None = None,
        **settings: object,
    ) -> "Keeper":
        """A conversation for a host with another message format; see `conversation.keeper`."""
        from ctxkeep.conversation.keeper import Keeper
        from ctxkeep.conversation.ledger import Host
        from ctxkeep.conversation.screener import Screener
        from ctxkeep.conversation.store import ConversationStore

        if misplaced := sorted(_CLIENT_ONLY.intersection(settings)):
            raise BadInput(f"{misplaced[0]} is a setting of the client, not of a conversation")
        own = override(self.settings, settings)
        name, id = self._where(project, namespace).project, checks.text("id", id)
        store = ConversationStore(lambda: self.cluster, self._options, name, id)
        screener = Screener(lambda: self.cluster, own, complete or self._complete)
        return Keeper(
            store, screener, own, foldable, digests, whole_history, maybe_edited, host or Host()
        )

    def sources(
        self, limit: int = 100, *, documents: bool | None = None, **call: Unpack[CallOptions]
    ) -> list[Source]:
        """What is stored, newest first. `documents` chooses only those, or only output."""
        until, where = self._begin(**call)
        checks.integer("limit", limit, 1)
        found: list[Source] = []
        while wanted := min(limit - len(found), MAX_SOURCES):
            request = ListSources(where.scope, wanted, found[-1].ref if found else None, documents)
            found += (page := self.cluster.call(request, list[Source], until))
            if len(page) < wanted:
                break
        return found

    def savings(self, days: int = 30, **call: Unpack[CallOptions]) -> list[Saving]:
        """Characters kept out of the context and brought back, for each day and command."""
        until, where = self._begin(**call)
        request = GetSavings(where.scope, _days_ago(days), time.localtime().tm_gmtoff)
        return self.cluster.call(request, list[Saving], until)

    def follow_ups(self, days: int = 30, **call: Unpack[CallOptions]) -> list[FollowUps]:
        """For each kind of reply, how many were followed by a read, a search or another run."""
        until, where = self._begin(**call)
        request = GetFollowUps(where.scope, _days_ago(days))
        return self.cluster.call(request, list[FollowUps], until)

    def forget(self, ref: str, **call: Unpack[CallOptions]) -> Erased:
        """Erase one ref for good. Text that other refs share goes with the last of them."""
        until, where = self._begin(**call)
        request = Forget(where.scope, checks.text("ref", ref, 64).strip())
        return self.cluster.call(request, Erased, until)

    def forget_namespace(
        self,
        namespace: str,
        *,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
    ) -> Erased:
        """Erase a namespace whole: its text, its conversations and its figures."""
        request = ForgetNamespace(_namespace_owner(namespace))
        return self.cluster.call(request, Erased, Deadline.after(deadline, cancel))

    def prune(
        self,
        older_than: float | None = None,
        max_size: int | None = None,
        dry_run: bool = False,
        **call: Unpack[CallOptions],
    ) -> Erased:
        """Erase what is older than so many seconds, then more until the store fits."""
        if older_than is None and max_size is None:
            raise BadInput("prune needs an age or a size")
        if older_than is not None and not (isinstance(older_than, int | float) and older_than >= 0):
            raise BadInput(f"older_than must be a number of seconds, not {older_than!r}")
        before = None if older_than is None else time.time() - older_than
        size = None if max_size is None else checks.integer("max_size", max_size, 0)
        until, where = self._begin(**call)
        request = Prune(where.scope, before, size, bool(dry_run))
        return self.cluster.call(request, Erased, until)

    def status(self, **call: Unpack[CallOptions]) -> "Status":
        """The health of the store's cluster, whatever the project. Starts nothing."""
        from ctxkeep.monitor.status import status

        return status(self.settings.db_path, self._begin(**call)[0])

    def _command(
        self,
        command: str | Sequence[StrPath],
        cwd: StrPath | None,
        timeout: float,
        shell: Shell,
        env: Mapping[str, str] | None,
        title: str,
        input: bytes,
        where: _Where,
    ) -> RunCommand:
        if shell not in get_args(Shell):
            raise BadInput(f"shell must be bash, pwsh or cmd, not {shell!r}")
        if not isinstance(input, bytes):
            raise BadInput(f"input must be bytes, not {type(input).__name__}")
        shell_path = self.settings.pwsh_path if shell == "pwsh" else self.settings.bash_path
        checked, title = checks.command(command), checks.text("title", title)
        options = self._options(secrets=env is not None)  # else the worker has them in `env`
        options.whole = self._is_verbatim(title or checked)
        return RunCommand(
            command=checked,
            shell=shell,
            shell_path=checks.native(f"{shell}_path", shell_path),
            path=os.fsencode(os.environ.get("PATH", os.defpath)),
            cwd=checks.absolute("cwd", where.folder if cwd is None else cwd),
            env=inherited.environment(env),
            timeout=timeout,
            max_output=self.settings.max_output_bytes,
            project=where.project,
            options=options,
            title=title,
            caller=os.getpid(),
            umask=inherited.umask(),
            input=input,
            stdin=self._stdin,
        )

    def _is_verbatim(self, command: str | list[bytes]) -> bool:
        if not (patterns := self.settings.verbatim_commands):
            return False
        from ctxkeep.common.commands.shell import matches

        return matches(command_line(command), patterns)

    def _run(
        self, run: RunCommand, where: _Where, deadline: Deadline, progress: OnProgress | None
    ) -> Result:
        result = self.cluster.call(run, Result, deadline, progress)
        if result.job:
            self._jobs.add(result.job, where.namespace)
        if result.ending != "cancelled":
            return result
        kept = f"; its output is stored as ref {result.ref}" if result.ref else ""
        if not deadline.cancelled:
            raise Unavailable(
                f"the command was killed when its worker had to exit{kept}", "finished"
            )
        error = Cancelled(f"the command was cancelled and killed{kept}", "finished")
        error.output = result.text
        raise error

    def _own_jobs(self) -> JobList:
        """This process's jobs. After a fork, the parent's are not among them."""
        if self._cluster.inherited:
            self._connect()
        return self._jobs

    def _destination(self, project: str, whole: bool = False) -> "Destination":
        from ctxkeep.common.output.upload import Destination

        return Destination(self.cluster, project, replace(self._options(), whole=whole))

    def _connect(self) -> None:
        self._cluster = Cluster(self.settings, self._stdin)
        self._jobs = JobList(self._cluster)
        self._finalizer = weakref.finalize(self, self._cluster.close)

    def _begin(
        self,
        usual_seconds: float | None = None,
        /,
        deadline: float | None = None,
        cancel: threading.Event | None = None,
        project: StrPath | None = None,
        namespace: str | None = None,
    ) -> tuple[Deadline, _Where]:
        """A call's deadline and project, from its `CallOptions`."""
        until = Deadline.after(usual_seconds if deadline is None else deadline, cancel)
        return until, self._where(project, namespace)

    def _where(self, project: StrPath | None, namespace: str | None) -> _Where:
        folder = self.folder if project is None else checks.folder(project)
        is_own = project is None and namespace is None
        namespace = self.namespace if namespace is None else namespace
        name = self.project if is_own else _owner(folder, namespace)
        sees_all = self.settings.scope == "all" and namespace is None
        return _Where(folder, name, None if sees_all else name, namespace)

    def _options(self, secrets: bool = True) -> OutputOptions:
        settings = self.settings
        found = secrets_in(os.environ) if secrets and settings.mask_credentials else []
        return OutputOptions(
            mask=settings.mask_credentials,
            smart=settings.truncation == "smart",
            language=settings.language,
            secrets=found,
            whole_chars=settings.whole_chars,
            encoding=settings.output_encoding,
            for_people=self.for_people,
        )


def _owner(folder: str, namespace: str | None) -> str:
    """The name that text is stored under."""
    return project_name(folder) if namespace is None else _namespace_owner(namespace)


def _namespace_owner(namespace: str) -> str:
    checks.text("namespace", namespace)
    return namespace_name(namespace)  # as it was given: no two strings may become one


def _days_ago(days: int) -> float:
    return time.time() - 86_400 * checks.integer("days", days, 1, 36_500)

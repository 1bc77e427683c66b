"""The process that a plugin starts: one Client for all of the host's sessions."""

import os
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ctxkeep import checks, tools
from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput, Error, NotFound
from ctxkeep.common.wire.index import conversation_name
from ctxkeep.monitor.sessions import details, summary
from ctxkeep.plugin.channel import Channel, HostRequest, Json
from ctxkeep.plugin.contract import PROTOCOL
from ctxkeep.plugin.sessions import SessionRules, Sessions, compacting, conversation_id
from ctxkeep.projects import project_name


class Adapter(NamedTuple):
    """One host's part of the bridge."""

    name: str  # as in `ctxkeep NAME install`
    # The text for the place of a long result of one of the host's tools, or None.
    digest: Callable[[Client, Json, threading.Event], str | None]
    sessions: SessionRules
    # Turns the settings that the host keeps for the plugin into keywords for the Client.
    settings: Callable[[object], dict[str, object]] = lambda row: {}
    # Runs ctx_exec under the host's rules. Without it, the bridge runs no command.
    run_command: Callable[[tools.Context, Json, HostRequest], tools.Answer] | None = None
    other_replies: Mapping[str, Callable[[Client, Json], object]] = {}  # by a request's type


class Bridge:
    """Serves the requests of the plugin's JavaScript."""

    def __init__(self, client: Client, host: Adapter) -> None:
        self._client, self._host = client, host
        self._sessions = Sessions(client, host.name, host.sessions)

    def handle(self, request: Json, host_request: HostRequest) -> object:
        """The result of one request. None, for one with a session: send its whole history."""
        match request["type"]:
            case "call":
                answer = self._call(request, host_request)
                return answer and {"text": answer.text, "isError": answer.is_error}
            case "digest":
                return self._host.digest(self._client, request, host_request.cancel)
            case kind if reply := self._host.sessions.replies.get(kind):
                with self._sessions.synced(request["session"], host_request) as session:
                    return session and reply(session, request, host_request)
            case kind if other := self._host.other_replies.get(kind):
                return other(self._client, request)
            case "summary":
                return self._summary(request)
            case "warm":
                with suppress(Error):  # any question starts the cluster
                    self._client.sources(1)
                return None
        raise BadInput(f"unknown request {request['type']!r}")

    def _summary(self, request: Json) -> str:
        """What `ctxkeep sessions` says first of a session's conversation."""
        folder = request.get("folder")
        project = project_name(checks.folder(folder)) if folder else self._client.project
        name = conversation_name(project, conversation_id(self._host.name, request))
        try:
            session = details(self._client.cluster, project, name).session
        except NotFound:
            return "No request of this conversation is on record yet."
        return "\n".join([*summary(session.figures), f"More: ctxkeep sessions {session.id}"])

    def _call(self, request: Json, host_request: HostRequest) -> tools.Answer | None:
        id = conversation_id(self._host.name, request) if request.get("conversation") else None
        folder, cancel = request.get("folder"), host_request.cancel
        context = tools.Context(self._client, folder, cancel, conversation=id)
        name, arguments = request["name"], request.get("arguments")
        if name == "ctx_exec":
            if self._host.run_command is None:
                raise BadInput("only the host's own shell runs commands")
            return self._host.run_command(context, request, host_request)
        if "session" not in request:
            return tools.call(context, name, arguments)
        with self._sessions.synced(request["session"], host_request) as session:
            if session is None:
                return None
            # The host may have compacted while we were not running.
            session.on_demand().store_absent(deadline=compacting(host_request))
            context = replace(context, release=lambda ids: session.release(ids, host_request))
            return tools.call(context, name, arguments)


def serve(host: Adapter) -> None:
    """Serve the host on standard input and output, until it goes."""
    channel = Channel(sys.stdin.buffer, sys.stdout.buffer)
    sys.stdout = sys.stderr
    greeting = channel.greeting()
    if greeting.get("protocol") != PROTOCOL:
        sys.exit(f"the plugin is of another release; run `ctxkeep {host.name} install` again")
    try:
        os.chdir(greeting["folder"])  # a relative dbPath starts where the host did
        client = Client(**host.settings(greeting["row"]))  # type: ignore[arg-type]
    except (Error, OSError) as error:
        sys.exit(str(error))
    with client:
        channel.serve(Bridge(client, host).handle)
    os._exit(0)  # a thread may be in the middle of a write

"""The process that the bundle starts: one Client for all of the host's sessions."""

import os
import re
import sys
from contextlib import suppress
from dataclasses import replace

from ctxkeep import tools
from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput, Error
from ctxkeep.common.settings import Settings, override
from ctxkeep.dsh import results, sandbox
from ctxkeep.dsh.contract import PROTOCOL
from ctxkeep.plugin.channel import Channel, HostRequest, Json
from ctxkeep.plugin.sessions import Sessions


def row_settings(row: object) -> dict[str, object]:
    """A plugin row's config as keywords for the Client. Errors spell keys as the row does."""
    if not isinstance(row, dict):
        raise BadInput(f"the config of the ctxkeep row must be a mapping, not {row!r}")
    names = {_camel(name): name for name in Settings.__struct_fields__}
    settings = {names.get(key, str(key)): value for key, value in row.items()}
    try:
        override(Settings(), settings, source="the ctxkeep row")
    except BadInput as error:
        known = "|".join(Settings.__struct_fields__)
        raise BadInput(re.sub(rf"\b({known})\b", lambda key: _camel(key[0]), str(error))) from None
    return settings


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


class Bridge:
    """Serves the requests of the plugin's JavaScript."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._sessions = Sessions(client)

    def handle(self, request: Json, host_request: HostRequest) -> object:
        match request["type"]:
            case "call":
                return self._call(request, host_request)
            case "digest":
                return results.digest(self._client, request, host_request.cancel)
            case "plan":
                with self._sessions.synced(request["session"], host_request) as session:
                    return session and session.plan(request["session"], host_request)
            case "warm":
                with suppress(Error):  # any question starts the cluster
                    self._client.sources(1)
                return None
        raise BadInput(f"unknown request {request['type']!r}")

    def _call(self, request: Json, host_request: HostRequest) -> Json | None:
        context = tools.Context(self._client, request.get("folder"), host_request.cancel)
        name, arguments = request["name"], request.get("arguments")
        if name == "ctx_exec":
            answer = sandbox.run(context, arguments, request.get("shell"), host_request.ask)
        elif "session" in request:
            with self._sessions.synced(request["session"], host_request) as session:
                if session is None:
                    return None
                context = replace(context, release=lambda ids: session.release(ids, host_request))
                answer = tools.call(context, name, arguments)
        else:
            answer = tools.call(context, name, arguments)
        return {"text": answer.text, "isError": answer.is_error}


def main() -> None:
    """Serve the host on standard input and output, until it goes."""
    channel = Channel(sys.stdin.buffer, sys.stdout.buffer)
    sys.stdout = sys.stderr
    greeting = channel.greeting()
    if greeting.get("protocol") != PROTOCOL:
        sys.exit("the plugin is of another release; run `ctxkeep dsh install` again")
    try:
        os.chdir(greeting["folder"])  # a relative dbPath starts where the host did
        client = Client(**row_settings(greeting["row"]))  # type: ignore[arg-type]
    except (Error, OSError) as error:
        sys.exit(str(error))
    with client:
        channel.serve(Bridge(client).handle)
    os._exit(0)  # a thread may be in the middle of a write


if __name__ == "__main__":
    main()

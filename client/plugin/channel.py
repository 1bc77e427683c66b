"""JSON lines between the host and the bridge. Each request is served on a thread of its own.

    host                            bridge
    {protocol, folder, row}                                     once, first
    {id, request}                   {id, result} or {id, error}
    {id, answer} or {id, refusal}   {id, question}              while a request is being served
    {id, cancel}                    {}                          the heartbeat

The standard library reads and writes them, since msgspec refuses half an emoji, and JavaScript
strings can hold one.
"""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from ctxkeep.common.errors import Cancelled, Error, Unavailable

Json = dict[str, Any]
HEARTBEAT = 0.5


class HostRequest:
    """One request, while it is being served."""

    def __init__(self, id: int, send: Callable[[Json], None]) -> None:
        self.id, self.cancel = id, threading.Event()
        self._send = send
        self._replies: SimpleQueue[Json] = SimpleQueue()

    def ask(self, question: object) -> Any:
        """Have the host do what only it can: confine a command, or call its model."""
        if not self.cancel.is_set():
            self._send({"id": self.id, "question": question})
            match self._replies.get():
                case {"answer": answer}:
                    return answer
                case {"refusal": why}:
                    raise Unavailable(why)
        raise Cancelled("the host no longer waits")

    def hear(self, message: Json) -> None:
        """Take a later message of the host's about this request: an answer, or a cancel."""
        if "cancel" in message:
            self.cancel.set()
        self._replies.put(message)


class Channel:
    """The bridge's end of the two pipes to the host."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._writing = threading.Lock()
        self._requests: dict[int, HostRequest] = {}

    def greeting(self) -> Json:
        """Read the host's first message."""
        greeting: Json = json.loads(self._incoming.readline() or "{}")
        return greeting

    def serve(self, handle: Callable[[Json, HostRequest], object]) -> None:
        """Answer each request with `handle`, until the host closes its end or dies."""
        threading.Thread(target=self._beat, daemon=True).start()
        for line in self._incoming:
            message = json.loads(line)
            if "request" in message:
                host_request = self._requests[message["id"]] = HostRequest(
                    message["id"], self._send
                )
                work = handle, message["request"], host_request
                threading.Thread(target=self._work, args=work, daemon=True).start()
            elif known := self._requests.get(message["id"]):
                known.hear(message)

    def _work(
        self,
        handle: Callable[[Json, HostRequest], object],
        request: Json,
        host_request: HostRequest,
    ) -> None:
        try:
            reply = {"result": handle(request, host_request)}
        except Error as error:
            reply = {"error": str(error)}
        except Exception as error:  # the host must get an answer even then
            reply = {"error": f"internal error in the bridge: {error!r:.300}"}
        del self._requests[host_request.id]
        host_request.hear({"cancel": True})  # for a question that outlived the request
        self._send({"id": host_request.id, **reply})

    def _beat(self) -> None:
        while True:
            self._send({})
            time.sleep(HEARTBEAT)

    def _send(self, message: Json) -> None:
        line = json.dumps(message).encode() + b"\n"
        with self._writing, suppress(OSError):  # a host that is gone closes our input too
            self._outgoing.write(line)
            self._outgoing.flush()

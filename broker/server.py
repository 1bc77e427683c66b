"""The broker process: sockets, the log and the index worker, around the router."""

import logging
import math
import os
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from logging.handlers import RotatingFileHandler

import msgspec
import psutil
import zmq

from ctxkeep.broker import health
from ctxkeep.broker.router import Router
from ctxkeep.common import RELEASE
from ctxkeep.common.errors import BadInput
from ctxkeep.common.processes.child import Child, spawn, stop_children
from ctxkeep.common.processes.lifeline import BEAT
from ctxkeep.common.processes.pool import WorkerPool
from ctxkeep.common.transport import link
from ctxkeep.common.transport.folder import Address, ClusterFolder, seconds_after_boot
from ctxkeep.common.transport.surroundings import Surroundings
from ctxkeep.common.wire import envelope
from ctxkeep.common.wire.control import Down, GetStatus, Scale, StopCommand
from ctxkeep.common.wire.envelope import Failure, Ping, Reply, Request
from ctxkeep.common.wire.status import ProcessStatus

IDLE_EXIT = 600.0
_ROUND = 0.25  # seconds between rounds of pings
_CLOSING = 15.0  # seconds for the index worker to finish its step, and to merge the WAL
_IDLE_CPU = 0.015  # of each second
_SLOWEST_DISK = 30.0  # seconds for which an index worker that uses no processor counts as at work


class Server:
    """Runs the broker's loop. Its maker must hold the folder's broker lock.

    `refusal`, if given, is why the index worker is not to open the store.
    """

    def __init__(
        self, folder: ClusterFolder, store: str, idle_exit: float, refusal: str = ""
    ) -> None:
        self.stop = threading.Event()  # set to drain and exit
        self._folder, self._idle_exit = folder, idle_exit
        self._started = time.monotonic()
        self._router = Router(self._started)
        start = partial(spawn, "ctxkeep.workers.index", folder.path, "", store, refusal)
        self._index = WorkerPool("index", lambda: Child(start(), b""), wanted=1)
        self._index.step(self._started)
        self._index_cpu = 0.0, 0.0
        self._index_worked = self._started
        self._uninstalled = False
        self._log = RotatingFileHandler(folder.log, maxBytes=2 << 20, backupCount=2, delay=True)
        self._context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self._authenticator = self._context.socket(zmq.REP)
        self._authenticator.bind("inproc://zeromq.zap.01")
        public, secret = zmq.curve_keypair()
        self._socket = self._context.socket(zmq.ROUTER)
        self._socket.set(zmq.CURVE_SECRETKEY, secret)
        self._socket.set(zmq.CURVE_SERVER, 1)
        self._socket.set(zmq.ZAP_DOMAIN, b"ctxkeep")
        self._socket.set(zmq.ROUTER_MANDATORY, 1)
        self._socket.set(zmq.MAXMSGSIZE, envelope.MAX_FRAME)
        self._socket.set(zmq.BACKLOG, 1024)
        self._socket.bind("tcp://127.0.0.1:*")
        endpoint = self._socket.getsockopt_string(zmq.LAST_ENDPOINT)
        started = seconds_after_boot(psutil.Process())
        # The limits of a broker that never idles out were chosen on purpose, so none is reported.
        surroundings = Surroundings.here()
        if idle_exit == math.inf:
            surroundings = msgspec.structs.replace(surroundings, limits={})
        self._address = Address(
            endpoint,
            public.decode(),
            envelope.PROTOCOL,
            RELEASE,
            os.getpid(),
            started,
            surroundings,
            psutil.Process().create_time(),
        )
        folder.publish(self._address)

    def run(self) -> None:
        router = self._router
        self._folder.sweep_peers()
        router.events.append({"event": "start", "pid": os.getpid(), "release": RELEASE})
        ticked = rounded = 0.0
        while (not router.draining or router.requests) and not self._uninstalled:
            for socket in link.readable(
                [self._authenticator, self._socket], 0.01 if router.queues else 0.1
            ):
                if socket is self._authenticator:
                    self._admit()
                else:
                    self._receive()
            now = time.monotonic()
            if now - ticked > 0.01:
                ticked = now
                router.tick(now)
            if now - rounded > _ROUND:
                rounded = now
                self._round(now)
            router.dispatch(now)
            self._flush(now)
        if not self._uninstalled:  # else the next broker takes over, as after a crash
            router.retire_all()
        router.events.append({"event": "stop"})
        self._flush(time.monotonic())
        self._write_log()
        with suppress(OSError):  # the disk may be full
            self._log.close()
        if self._folder.address() == self._address:
            with suppress(OSError):
                self._folder.connection.unlink()
        stop_children(self._index.children, timeout=_CLOSING)
        self._context.destroy(linger=500)

    def _admit(self) -> None:
        """Answer ZeroMQ's question whether a key may connect (ZAP, RFC 27)."""
        version, sequence, *_, key = self._authenticator.recv_multipart()
        allowed = len(key) == 32 and self._folder.revoke(key)
        self._authenticator.send_multipart(
            [version, sequence, b"200" if allowed else b"400", b"", b"", b""]
        )
        if not allowed:
            self._dropped("unlisted key")

    def _receive(self) -> None:
        for _ in range(1000):
            frames = self._socket.recv_multipart()
            try:
                peer, header, body = frames
                message = envelope.decode(header)
            except envelope.MALFORMED:
                self._dropped("malformed message")
            else:
                if isinstance(message, Request) and message.service == "broker":
                    self._control(peer, message, body)
                else:
                    self._router.receive(peer, message, body, time.monotonic())
            if not link.readable([self._socket], 0):
                return

    def _dropped(self, reason: str) -> None:
        self._router.meter.count("dropped", reason)
        self._router.events.append({"event": "dropped", "reason": reason})

    def _control(self, peer: bytes, request: Request, body: bytes) -> None:
        """Answer a request for the broker itself."""
        router, now = self._router, time.monotonic()
        if not request.deadline > now:
            return self._dropped("expired control request")
        try:
            command = msgspec.msgpack.decode(body, type=GetStatus | Scale | StopCommand | Down)
        except envelope.MALFORMED as error:
            refusal = Failure.of(request.id, BadInput(f"malformed request: {error}"))
            return router.outbox.append((peer, refusal, b""))
        answer: object = None
        match command:
            case GetStatus():
                me = ProcessStatus("broker", os.getpid(), "running", uptime=now - self._started)
                answer = health.survey(router, me, self._index.report(now), now)
            case Scale(ceiling):
                router.roster.ceiling = ceiling
                router.events.append({"event": "scale", "ceiling": ceiling})
            case StopCommand(id):
                answer = router.stop(id)
            case Down(only_if_idle):
                answer = router.draining = router.draining or not (only_if_idle and router.requests)
        return router.outbox.append((peer, Reply(request.id), envelope.encode(answer)))

    def _round(self, now: float) -> None:
        """Do the periodic work: ping peers, watch the index worker, and decide whether to exit."""
        router = self._router
        for peer in [
            *router.roster.workers,
            *(supervisor.peer for supervisor in router.roster.supervisors.values()),
        ]:
            router.outbox.append((peer, Ping(), b""))
        self._index.step(now)
        router.log_crashes("", self._index.take_crashes())
        router.cannot_start("", self._index.report(now), now)
        if self._index_at_work(now):
            router.ping_waiters(now)
        self._uninstalled = not (os.path.exists(sys.executable) and os.path.exists(__file__))
        if router.roster.supervisors:
            router.last_request = now
        if self.stop.is_set() or now - router.last_request > self._idle_exit:
            router.draining = True
        if self._folder.address() == self._address:
            with suppress(OSError):
                os.utime(self._folder.connection)
        elif self._folder.broker_lock.exists() and not self._folder.connection.exists():
            with suppress(OSError):
                self._folder.publish(self._address)
        else:  # the folder was removed: nobody can find this broker any more
            router.draining = True
        self._write_log()

    def _index_at_work(self, now: float) -> bool:
        """Whether it is loading, or is alive and has not been waiting for its disk too long."""
        before, then = self._index_cpu
        for child in self._index.children:
            with suppress(psutil.Error, OSError):
                used = sum(psutil.Process(child.pid).cpu_times()[:2])
                if now - then >= 1:
                    self._index_cpu = used, now
                if used - before > _IDLE_CPU or not self._router.holds_shared_requests():
                    self._index_worked = now
                alive = now - child.heard < 3 * BEAT
                return not child.beating or (alive and now - self._index_worked < _SLOWEST_DISK)
        return False

    def _flush(self, now: float) -> None:
        """Send what the router has to say."""
        while self._router.outbox:
            peer, message, body = self._router.outbox.popleft()
            try:
                link.send(self._socket, peer, envelope.encode(message), body)
            except zmq.ZMQError as error:
                if isinstance(error, zmq.Again) and isinstance(message, Ping):
                    continue  # there, but not reading
                if isinstance(message, Reply | Failure):
                    self._router.events.append({"event": "caller gone", "id": message.id})
                self._router.gone(peer, now, undelivered=message)

    def _write_log(self) -> None:
        """Log a round's events in one write, which keeps the log off the path of each request."""
        events, self._router.events = self._router.events, []
        if events:
            stamp = {"time": time.strftime("%Y-%m-%dT%H:%M:%S%z")}
            lines = "\n".join(msgspec.json.encode(stamp | event).decode() for event in events)
            self._log.emit(logging.makeLogRecord({"msg": lines}))

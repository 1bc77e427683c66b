"""Who may talk to the broker, and what a bad message does. All of it on this test's own cluster."""

import json
import stat
import time
from contextlib import closing

import msgspec
import psutil
import pytest
import zmq
from harness import pids, posix, python, until
from hypothesis import given, settings
from hypothesis import strategies as st

import ctxkeep
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.transport.caller import Caller
from ctxkeep.common.transport.link import Link
from ctxkeep.common.wire import encryption, envelope
from ctxkeep.common.wire.control import Scale
from ctxkeep.common.wire.exec import OutputOptions, Result, RunCommand
from ctxkeep.common.wire.index import Repair
from ctxkeep.workers.index.service import Requests

pytestmark = pytest.mark.usefixtures("home")
KEY = bytes(encryption.KEY_SIZE)  # which no client has


def connect(ctx):
    link = Link(ctx.cluster.folder, ctx.cluster.folder.address())
    until(link.connected)
    return closing(link)


def test_reading_the_connection_file_is_not_enough(ctx):
    ctx.index("text")
    address = ctx.cluster.folder.address()
    with zmq.Context() as context, context.socket(zmq.DEALER) as stranger:
        stranger.linger = 0
        stranger.curve_publickey, stranger.curve_secretkey = zmq.curve_keypair()
        stranger.curve_serverkey = address.public_key.encode()
        stranger.connect(address.endpoint)
        request = envelope.Request("1", "broker", "", time.monotonic() + 60)
        stranger.send_multipart([envelope.encode(request), envelope.encode(Scale(7))])
        until(lambda: ctx.status().counters.get("dropped", {}).get("unlisted key"))
    assert ctx.status().ceiling is None
    until(lambda: "unlisted key" in ctx.cluster.folder.log.read_text())


def test_a_worker_refuses_a_command_without_its_clients_signature(ctx, project):
    ctx.exec(python("pass"))
    argv = [word.encode() for word in python("open('ran', 'w')")]
    options = OutputOptions(True, True, "en")
    run = RunCommand(argv, "bash", b"", b"", bytes(project), {}, 9, 9, "p", options)
    with (
        closing(Caller(ctx.cluster.folder, ctx.cluster.owner, KEY)) as other,
        pytest.raises(ctxkeep.BadInput, match="not signed"),
    ):
        other.call(run, Result, Deadline.after(30))
    assert not (project / "ran").exists()


def test_the_broker_cannot_read_or_alter_a_private_request():
    request, body = envelope.Request("1", "exec", "a", 5.0), b"API_KEY=a-made-up-value"
    sealed = encryption.seal(KEY, request, body)
    assert b"made-up" not in sealed
    assert encryption.unseal(KEY, request, sealed) == body
    assert encryption.unseal(KEY, request, sealed[:-1]) is None
    assert encryption.unseal(KEY, msgspec.structs.replace(request, deadline=6), sealed) is None


@posix
def test_files_are_private_and_hold_no_key_or_command(home, ctx, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "a-made-up-value")
    ctx.exec("echo unmistakable; seq 9999")
    log = ctx.cluster.folder.log
    until(lambda: log.exists() and '"exec"' in log.read_text())
    assert all(json.loads(line)["event"] for line in log.read_text().splitlines())
    assert "unmistakable" not in log.read_text()
    key = ctx.cluster.key
    for path in home, *home.rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
        assert path.is_dir() or not any(k in path.read_bytes() for k in (key, key.hex().encode()))
    for entry in ctx.status().processes:
        process = psutil.Process(entry.pid)
        assert key.hex() not in f"{process.cmdline()}{process.environ()}"
        assert "SOME_API_KEY" not in process.environ()


def test_an_oversize_frame_ends_only_that_connection(ctx):
    ctx.index("text")
    before = pids(ctx, "broker")
    with connect(ctx) as link:
        link.send(envelope.Ping(), bytes(envelope.MAX_FRAME + 1))
        until(lambda: not link.connected())
    assert ctx.search("text")
    assert pids(ctx, "broker") == before


scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**64 - 1)
    | st.floats()
    | st.text()
    | st.binary()
)
junk = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=5
)


def fitting(kind):
    """Values that mostly have this msgspec type, so that they get past the decoder."""
    types = msgspec.inspect
    match kind:
        case types.StructType(fields=fields, tag=tag, array_like=array_like):
            members = {field.encode_name: fitting(field.type) for field in fields}
            if array_like:
                return st.tuples(*members.values())
            return st.fixed_dictionaries(members | ({"type": st.just(tag)} if tag else {}))
        case types.UnionType():
            return st.one_of(*map(fitting, kind.types))
        case types.LiteralType():
            return st.sampled_from(kind.values)
        case types.ListType():
            return st.lists(fitting(kind.item_type), max_size=2)
        case types.DictType():
            return st.dictionaries(fitting(kind.key_type), fitting(kind.value_type), max_size=2)
        case types.TupleType():
            return st.tuples(*map(fitting, kind.item_types))
    return {
        types.StrType: st.sampled_from(["", "a", "b"]) | st.text(max_size=5),
        types.IntType: st.integers(0, 9) | st.integers(0, 2**63),
        types.FloatType: st.floats() | st.just(1e12),
        types.BytesType: st.binary(),
        types.BoolType: st.booleans(),
    }.get(type(kind), st.none())


def test_malformed_frames_and_messages_crash_no_process(ctx):
    ctx.exec(python("pass"))
    before = {p.pid for p in ctx.status().processes}
    messages = fitting(msgspec.inspect.type_info(envelope.Message)) | junk
    harmless = [kind for kind in Requests.__args__ if kind is not Repair]
    bodies = st.one_of(*(fitting(msgspec.inspect.type_info(kind)) for kind in harmless)) | junk
    frames = st.binary() | (messages | bodies).map(envelope.encode)

    with connect(ctx) as link:

        @settings(max_examples=400)
        @given(
            st.lists(frames, min_size=1, max_size=4)
            | st.tuples(messages.map(envelope.encode), frames)
        )
        def send_anything(parts):
            link.socket.send_multipart(parts)

        send_anything()

    with connect(ctx) as link:

        @settings(max_examples=200)
        @given(
            st.sampled_from(["read", "write", "exec", "broker"]),
            bodies.map(envelope.encode) | st.binary(),
        )
        def gets_an_answer(service, body):
            id = str(time.monotonic_ns())
            link.send(envelope.Request(id, service, ctx.cluster.owner, time.monotonic() + 30), body)
            while isinstance(answer := link.receive(30)[0], envelope.Ping):  # a slow index worker
                pass
            assert answer.id == id

        gets_an_answer()

    assert ctx.exec(python("print('x' * 6000)")).ref
    until(lambda: {p.pid for p in ctx.status().processes} == before)

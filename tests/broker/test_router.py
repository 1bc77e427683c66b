"""The broker's decisions, with no sockets and no clock."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxkeep.broker import router as limits
from ctxkeep.broker.roster import IDLE_WORKER
from ctxkeep.broker.router import Router
from ctxkeep.common.processes.pool import Backoff
from ctxkeep.common.wire.envelope import (
    Cancel,
    ChildReport,
    Failure,
    JobReport,
    Progress,
    RecoverRequest,
    Register,
    Reply,
    Request,
    Retire,
    SetPoolSize,
    SupervisorReport,
    WorkerState,
)


class Rig:
    def __init__(self):
        self.router, self.now = Router(0), 0

    def tell(self, peer, *messages, body=b""):
        """Returns what the router sends as a result, as (peer, message)."""
        for message in messages:
            self.router.receive(peer, message, body, self.now)
        return self.wait(0)

    def wait(self, seconds):
        self.now += seconds
        self.router.tick(self.now)
        self.router.dispatch(self.now)
        sent = [(peer, message) for peer, message, _ in self.router.outbox]
        self.router.outbox.clear()
        return sent

    def worker(self, peer, owner="a", holding=()):
        return self.tell(peer, Register("exec", owner, 1, {"exec": 1, "job": 9}, list(holding)))

    def supervisor(self, ceiling):
        return self.tell(b"s", SupervisorReport("a", 1, 0, 0, ceiling, []))


def run(id, owner="a", service="exec", deadline=1000):
    return Request(id, service, owner, deadline)


def claim(id):
    return RecoverRequest(id, "exec", "a", sent=-5)


def failures(sent):
    return [(m.id, m.kind, m.outcome) for _, m in sent if isinstance(m, Failure)]


def test_a_command_goes_only_to_its_own_clients_worker():
    rig = Rig()
    rig.worker(b"theirs", owner="b")
    assert rig.tell(b"c", run("1")) == []
    assert rig.worker(b"ours") == [(b"ours", run("1"))]
    assert rig.tell(b"theirs", Reply("1")) == []
    assert rig.tell(b"ours", Reply("1")) == [(b"c", Reply("1"))]


def test_an_expired_or_cancelled_request_never_starts():
    rig = Rig()
    rig.tell(b"c", run("late", deadline=5))
    assert failures(rig.wait(5)) == [("late", "DeadlineExceeded", "not started")]
    rig.worker(b"w")
    assert failures(rig.tell(b"c", run("old", deadline=1))) == [
        ("old", "DeadlineExceeded", "not started")
    ]
    assert failures(rig.tell(b"c", run("1"), Cancel("1"))) == [("1", "Cancelled", "not started")]


def test_a_dead_workers_command_is_not_sent_again():
    rig = Rig()
    rig.worker(b"w1")
    rig.tell(b"c", run("1"))
    rig.router.gone(b"w1", 0)
    assert rig.worker(b"w2") == [
        (b"c", Failure("1", "Unavailable", "the exec worker died: outcome unknown", "unknown"))
    ]


def test_a_command_that_never_left_waits_for_another_worker():
    rig = Rig()
    rig.worker(b"w1")
    rig.tell(b"c", run("1"))
    rig.router.gone(b"w1", 0, undelivered=run("1"))
    rig.router.receive(b"w2", Register("exec", "a", 1, {"exec": 1}), b"", 0)
    rig.router.dispatch(0)
    rig.router.gone(b"w2", 0)  # found out by an earlier message in the outbox
    assert rig.worker(b"w3") == [(b"w3", run("1"))]


def test_a_full_queue_says_busy_at_once():
    rig = Rig()
    sent = rig.tell(b"c", *(run(str(n)) for n in range(limits.MAX_QUEUED + 1)))
    assert failures(sent) == [(str(limits.MAX_QUEUED), "Busy", "not started")]
    big = [run(f"b{n}", owner="b") for n in range(17)]
    assert failures(rig.tell(b"c", *big, body=bytes(8 << 20))) == [("b16", "Busy", "not started")]


def test_a_busy_client_does_not_starve_another():
    rig = Rig()
    rig.tell(b"i", Register("index", "", 1, {"write": 3}))
    assert len(rig.tell(b"c", *(run(f"a{n}", service="write") for n in range(50)))) == 2
    other = run("b", owner="b", service="write")
    assert rig.tell(b"d", other) == [(b"i", other)]


def test_the_pool_grows_to_its_ceiling_shrinks_and_retires_idle_workers():
    rig = Rig()
    rig.supervisor(ceiling=2)
    assert rig.tell(b"c", run("1"), run("2"), run("3")) == [
        (b"s", SetPoolSize({"exec": 2, "screener": 0}))
    ]
    rig.worker(b"w1")
    rig.worker(b"w2")
    rig.router.roster.ceiling = 1
    assert rig.wait(0) == [(b"s", SetPoolSize({"exec": 1, "screener": 0}))]
    assert rig.tell(b"w1", Reply("1")) == [(b"c", Reply("1")), (b"w1", Retire())]
    assert (b"w2", run("3")) in rig.tell(b"w2", Reply("2"))
    rig.router.roster.ceiling = None
    rig.worker(b"w3")
    rig.tell(b"w2", Reply("3"))
    assert [peer for peer, m in rig.wait(IDLE_WORKER + 1) if m == Retire()] == [b"w3"]


def test_a_worker_with_a_job_takes_commands_and_looks_and_is_kept():
    rig = Rig()
    rig.supervisor(ceiling=2)
    rig.worker(b"other")
    rig.worker(b"w")
    rig.tell(b"w", WorkerState([JobReport("j", 9, 0, True)], False))
    look = Request("look", "job", "a", 1000, "j")
    assert (b"w", look) in rig.tell(b"c", look)
    sent = rig.tell(b"c", run("1"), run("2"))
    assert [peer for peer, message in sent if isinstance(message, Request)] == [b"other", b"w"]
    assert rig.tell(b"w", Progress("2")) == [(b"c", Progress("2"))]
    rig.tell(b"w", Reply("look"), Reply("2"))
    rig.tell(b"other", Reply("1"))
    assert [p for p, message in rig.wait(2 * IDLE_WORKER) if message == Retire()] == [b"other"]


def test_a_draining_broker_does_not_wait_for_a_client_that_has_gone():
    rig = Rig()
    rig.tell(b"c", run("1"))
    rig.router.draining = True
    ((_, failure),) = rig.wait(limits.RECOVERY_GRACE + 1)
    assert (failure.outcome, rig.router.requests) == ("not started", {})


def test_a_new_broker_passes_on_the_result_of_a_running_command():
    rig = Rig()
    rig.worker(b"w1", holding=[run("slow")])
    rig.worker(b"w2")
    rig.tell(b"w2", Reply("done"))
    assert rig.tell(b"c", *map(claim, ["slow", "done", "lost"])) == [(b"c", Reply("done"))]
    assert failures(rig.wait(limits.RECOVERY_GRACE + 1)) == [("lost", "Unavailable", "unknown")]
    assert rig.tell(b"w1", Reply("slow")) == [(b"c", Reply("slow"))]


@pytest.mark.parametrize(
    ("last_exit", "offer", "outcome"),
    [
        (-9, {"remembers_since": -9}, "not started"),
        (-1, {"remembers_since": -9}, "unknown"),  # a worker has died since
        (-9, {"remembers_since": -1}, "unknown"),
        (-9, {"remembers_since": -9, "answered": ["1"]}, "unknown"),
        (-9, {"remembers_since": -9, "pid": 8}, "unknown"),  # worker 7 has not been heard
    ],
)
def test_a_lost_request_is_called_not_started_only_if_that_is_certain(last_exit, offer, outcome):
    rig, child = Rig(), ChildReport("exec", 7, "running", 9, 0, 0)
    rig.tell(b"s", SupervisorReport("a", 1, 0, 0, 2, [child], last_exit))
    rig.tell(
        b"w", Register(**{"role": "exec", "owner": "a", "pid": 7, "slots": {"exec": 1}} | offer)
    )
    sent = rig.tell(b"c", claim("1")) + rig.wait(limits.RECOVERY_GRACE + 1)
    assert failures(sent) == [("1", "Unavailable", outcome)]


def test_draining_lets_a_running_command_store_its_output():
    rig = Rig()
    rig.worker(b"w")
    rig.tell(b"c", run("1"))
    rig.router.draining = True
    sent = rig.tell(b"c", run("2"), run("own", service="write"), run("other", "b", "write"))
    assert [id for id, *_ in failures(sent)] == ["2", "other"]


STEPS = ["run", "cancel", "join", "die", "answer", "wait"]


@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 3))))
def test_every_request_runs_at_most_once_and_is_answered_once(steps):
    rig, sent, asked = Rig(), [], []
    rig.supervisor(ceiling=2)
    for number, (step, n) in enumerate([*steps, *(("die", n) for n in range(4)), ("wait", 99)]):
        peer = bytes([n])
        if step == "run":
            asked.append(str(number))
            sent += rig.tell(b"c", run(asked[-1], deadline=rig.now + n))
        elif step == "cancel" and asked:
            sent += rig.tell(b"c", Cancel(asked[-n % len(asked)]))
        elif step == "join":
            sent += rig.worker(peer)
        elif step == "die":
            rig.router.gone(peer, rig.now)
        elif step == "answer" and peer in rig.router.roster.workers:
            sent += rig.tell(peer, *map(Reply, rig.router.roster.workers[peer].requests))
        sent += rig.wait(n if step == "wait" else 0)
    started = [m.id for _, m in sent if isinstance(m, Request)]
    assert len(started) == len(set(started))
    assert sorted(m.id for peer, m in sent if peer == b"c") == sorted(asked)
    assert not {id for id, _, outcome in failures(sent) if outcome == "not started"} & set(started)


def test_backoff_grows_shows_a_crash_loop_and_resets():
    backoff = Backoff()
    backoff.died(uptime=60, now=0)
    assert backoff.ready(0)
    for _ in range(5):
        backoff.died(uptime=0.1, now=0)
    assert (backoff.looping, backoff.ready(0.5), backoff.ready(2)) == (True, False, True)
    backoff.survived(uptime=60)
    assert (backoff.looping, backoff.restarts) == (False, 6)

"""`keep_days` and `max_store_size` prune unasked, and spare what is in use."""

import os

import pytest
from harness import cli, python, until
from histories import build_log, requests, step, text, turns, user

from ctxkeep import BadInput, Client, NotFound

pytestmark = pytest.mark.usefixtures("home")
AT_ONCE = {"keep_days": 1e-9}


def noise():
    return os.urandom(150_000).hex(" ", 4)


def is_gone(ctx, ref):
    return ref not in [source.ref for source in ctx.sources()]


def test_the_oldest_text_goes_until_the_store_is_within_its_size(project):
    with Client(project, max_store_size="2MB") as ctx:
        refs = [ctx.digest(noise()).ref for _ in range(10)]
        until(lambda: is_gone(ctx, refs[0]) and ctx.status().store_bytes <= 2_000_000)
        assert ctx.read(refs[-1]).text


@pytest.mark.parametrize("limit", [AT_ONCE, {"max_store_size": "1kB"}], ids=["days", "size"])
def test_a_running_job_and_a_conversation_in_use_keep_what_they_need(ctx, project, limit):
    history = [user("go"), *step("a", build_log("ZEBRA7")), *turns(6)[1:], user("next")]
    sent = requests(ctx.conversation("c", cache_hit_price=1), history)[-1]
    job = ctx.start(python("import time; print('ready', flush=True); time.sleep(600)"))
    job.wait(until="ready")
    old = ctx.digest(noise()).ref
    with Client(project, **limit) as limited:
        until(lambda: is_gone(limited, old))
        assert limited.read(job.ref).text == "ready\n"
        assert limited.search("ZEBRA7")
        assert "fact0x" not in text(sent)
        assert "fact0x" in limited.conversation("c").release([4])
        assert limited.conversation("c", cache_hit_price=1).prepare(history) == sent


def test_a_stub_whose_text_is_gone_says_so(ctx):
    requests(ctx.conversation("c", cache_hit_price=1), [*turns(6), user("next")])
    (hit, *_) = ctx.search("fact0x", conversation="c")
    ctx.forget(hit.ref)
    assert "erased" in ctx.conversation("c").release([2])
    with pytest.raises(NotFound, match="erased"):
        ctx.read(hit.ref)


@pytest.mark.parametrize(
    "limit", [{"max_store_size": 500}, {"max_store_size": "big"}, {"keep_days": 0}]
)
def test_a_limit_that_could_erase_everything_by_mistake_is_refused(project, limit):
    with pytest.raises(BadInput, match=next(iter(limit))):
        Client(project, **limit)


@pytest.mark.parametrize("is_bounded", [False, True])
def test_doctor_points_to_the_limits_past_a_gigabyte(home, ctx, monkeypatch, is_bounded):
    ctx.sources()
    assert "keep_days" not in cli("doctor").stdout
    cli("down")
    os.truncate(home / "store.db", 1_100_000_000)  # SQLite ignores what follows its last page
    if is_bounded:
        monkeypatch.setenv("CTXKEEP_KEEP_DAYS", "30")
    assert ("keep_days" in cli("doctor").stdout) != is_bounded

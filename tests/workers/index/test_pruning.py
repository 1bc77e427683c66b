"""`prune` meets a size, or erases nothing."""

import os
import time

import pytest

import ctxkeep
from ctxkeep.common import zstd
from ctxkeep.common.deadline import Deadline
from ctxkeep.common.wire.conversation import JournalAppend
from ctxkeep.common.wire.index import Append, Block


def fill_with_journals(ctx, project):
    for n in range(400):
        record = JournalAppend(project, f"{n // 100:064}", str(n), os.urandom(3000), str(n - 1))
        assert ctx.cluster.call(record, bool, Deadline.after(None))


def test_journals_go_before_a_document_and_a_dry_run_says_so(home, ctx):
    ref = ctx.index("The ledger rounds half to even.", title="decisions").ref
    fill_with_journals(ctx, ctx.project)
    planned, erased = ctx.prune(max_size=700_000, dry_run=True), ctx.prune(max_size=700_000)
    assert (
        (planned.sources, planned.conversations) == (erased.sources, erased.conversations) == (0, 3)
    )
    assert planned.bytes_after == pytest.approx(erased.bytes_after, rel=0.1)
    assert ctx.search("ledger")[0].ref == ref


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("size", "cause"), [(1000, "cannot be smaller"), (700_000, "other projects")]
)
def test_nothing_is_erased_for_a_size_that_cannot_be_met(home, ctx, dry_run, size, cause):
    ctx.index("The ledger rounds half to even.")
    ctx.digest("a line of output\n" * 900)
    fill_with_journals(ctx, "another" if "other" in cause else ctx.project)
    with pytest.raises(ctxkeep.BadInput, match=cause):
        ctx.prune(max_size=size, dry_run=dry_run)
    assert len(ctx.sources()) == 2


def test_a_size_of_nothing_erases_all_and_the_estimate_is_near(home, ctx):
    ctx.index(os.urandom(200_000).hex(" ", 4))
    ctx.search("settled")
    planned, erased = ctx.prune(max_size=0, dry_run=True), ctx.prune(max_size=0)
    assert (erased.sources, ctx.sources()) == (1, [])
    assert planned.bytes_after == pytest.approx(erased.bytes_after, rel=0.15)


def test_nothing_is_erased_to_make_room_for_an_upload_that_may_never_end(home, ctx):
    ref = ctx.index("The ledger rounds half to even.").ref
    blocks = [Block(0, 1, zstd.compress(os.urandom(600_000).hex().encode()))]
    upload = Append(ctx.project, b"key", "markdown", os.getpid(), time.time() + 600, blocks)
    ctx.cluster.call(upload, type(None), Deadline.after(None))
    assert ctx.prune(max_size=500_000).sources == 0
    assert ctx.search("ledger")[0].ref == ref


def test_a_size_of_nothing_keeps_to_the_project(home, ctx, tmp_path):
    ctx.index("ours")
    ctx.index("theirs", project=tmp_path)
    assert ctx.prune(max_size=0).sources == 1
    assert (ctx.sources(), len(ctx.sources(project=tmp_path))) == ([], 1)

"""AsyncClient: the same calls, none of which blocks the loop."""

import asyncio
import gc
import inspect
import threading
import weakref

import psutil
import pytest
from harness import PATIENCE, WINDOWS, alive, pids, posix, written_pid
from histories import build_log

from ctxkeep import (
    AsyncClient,
    AsyncConversation,
    AsyncJob,
    BadInput,
    Cancelled,
    Client,
    Conversation,
    DeadlineExceeded,
    Job,
)


def run(test, **options):
    async def main():
        async with AsyncClient(**options) as ctx:
            return await test(ctx)

    return asyncio.run(main())


def with_log(word):
    call = {"id": "1", "type": "function", "function": {"name": "bash", "arguments": "{}"}}
    return [
        {"role": "user", "content": "build"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": f"{build_log(1)}\nthe word is {word}"},
    ]


@pytest.mark.parametrize(
    ("blocking", "awaited"),
    [(Client, AsyncClient), (Conversation, AsyncConversation), (Job, AsyncJob)],
)
def test_every_call_has_its_awaited_twin(blocking, awaited):
    calls = {name for name, _ in inspect.getmembers(blocking, inspect.isfunction) if name[0] != "_"}
    twins = {name for name, _ in inspect.getmembers(awaited, inspect.iscoroutinefunction)}
    assert calls - twins <= {"conversation", "keeper", "document_batch"}


@posix
def test_commands_jobs_and_lookups(project):
    async def test(ctx):
        threads = set()
        noisy = "for n in $(seq 1 99); do echo $n; [ -e seen ] && break; sleep 0.1; done; seq 30000"

        def progress(line):
            threads.add(threading.current_thread())
            (project / "seen").touch()

        result = await ctx.exec(noisy, progress=progress)
        assert threads == {threading.current_thread()}
        assert (await ctx.search("23456"))[0].ref == result.ref
        job = await ctx.start("echo ready; sleep 100")
        assert "ready" in (await job.wait("ready")).text
        assert (await (await ctx.job(job.ref)).stop()).job is None
        with pytest.raises(BadInput, match="deadline"):
            await ctx.search("x", deadline=-1)

    run(test)


@posix
@pytest.mark.parametrize("by", ["task", "event"])
def test_cancelling_ends_the_command_first(project, by):
    async def test(ctx):
        event = asyncio.Event()
        task = asyncio.create_task(ctx.exec("echo $$ > pid; exec sleep 100", cancel=event))
        pid = await asyncio.to_thread(written_pid, project / "pid")
        task.cancel() if by == "task" else event.set()
        with pytest.raises(asyncio.CancelledError if by == "task" else Cancelled):
            await task
        assert not alive(pid)

    run(test)


@posix
def test_waiting_commands_hold_up_no_other_call(project):
    async def test(ctx):
        waiting = [ctx.exec("until [ -e go ]; do sleep 0.1; done") for _ in range(60)]
        commands = asyncio.gather(*waiting)
        await ctx.index("The wombat sleeps.")
        assert len(await ctx.search("wombat")) == 1
        (project / "go").touch()
        assert {result.exit_code for result in await commands} == {0}

    run(test, max_exec_workers=2)


@posix
def test_calls_keep_their_deadlines_and_the_loop_runs_while_the_store_hangs(home, project):
    async def test(ctx):
        await ctx.index("The wombat sleeps.")
        (worker := psutil.Process(pids(ctx.sync, "index")[0])).suspend()
        try:
            patient = [asyncio.create_task(ctx.search("wombat")) for _ in range(12)]
            await asyncio.sleep(0)
            with pytest.raises(DeadlineExceeded):
                await ctx.search("wombat", deadline=0.2)
            assert await ctx.conversation("c").prepare(with_log("x"), deadline=0.2) == with_log("x")
            assert not any(task.done() for task in patient)
            patient.pop().cancel()
        finally:
            worker.resume()
        assert list(map(len, await asyncio.gather(*patient))) == [1] * 11

    run(test)


def test_two_hundred_conversations_at_once_and_none_stays_in_memory(project):
    chats = []
    deadline = PATIENCE if WINDOWS else None  # under Wine, the last can wait for over 30 seconds

    async def customer(ctx, number):
        chat = ctx.conversation("c", namespace=f"{project}{number}")
        chats.append(weakref.ref(chat.sync))
        request = await chat.prepare(with_log(f"word{number}x"), deadline=deadline)
        query = {"query": "the word is", "limit": 10}
        found = await chat.call("ctx_search", query, deadline=deadline)
        return (
            len(request[-1]["content"]) < 5000,
            found.text.count("word"),
            f"word{number}x" in found.text,
        )

    async def test(ctx):
        results = await asyncio.gather(*(customer(ctx, number) for number in range(200)))
        await ctx.sources()
        gc.collect()
        return set(results), sum(chat() is not None for chat in chats)

    assert run(test) == ({(True, 2, True)}, 0)


def test_the_hosts_model_may_be_a_coroutine_function(project):
    async def complete(prompt):
        await asyncio.sleep(0)
        return "[2]"

    async def test(ctx):
        history = [*with_log("x"), {"role": "user", "content": "what was the word?"}]
        return await ctx.conversation("c").select(history)

    assert [item.number for item in run(test, complete=complete).screened] == [2]

"""What a model can read from a reference or a stub, with nothing else to go by."""

import json
import re
from itertools import count

import pytest
from harness import posix
from histories import output, reply, requests, step, turns, user

from ctxkeep.conversation.policy import outcomes

ROWS = [f"some line of source, the {n}th" for n in range(1, 41)]
EAGER = {"cache_hit_price": 1, "baseline_enabled": False, "screener_enabled": False}


def numbered(rows, first=1):
    return "\n".join(f"{n:6}\t{row}" for n, row in enumerate(rows, first))


def read(id, text, path="shop/cart.py", **arguments):
    return step(id, text, "read", path=path, **arguments)


@pytest.fixture
def marks(ctx):
    """Gives the marks in the last result of these steps."""
    ids = count()

    def marks(*steps, **settings):
        history = [user("go"), *(message for each in steps for message in each)]
        sent = requests(ctx.conversation(str(next(ids)), **settings), history)[-1]
        return re.findall(r"^\[….*", sent[-1]["content"], re.MULTILINE)

    return marks


def test_a_reference_names_its_source_and_the_lines_there_and_here(marks):
    moved = numbered(["import os", "import re", *ROWS])
    steps = read("a", numbered(ROWS)), step("b", "ok"), read("c", moved)
    assert marks(*steps) == ["[… lines 4-41 as lines 2-39 in the previous `read shop/cart.py`]"]
    assert marks(*steps, language="zh") == [
        "[… 第 4-41 行同上一次 `read shop/cart.py` 的第 2-39 行]"
    ]


def test_calls_that_look_alike_are_counted(marks):
    steps = (
        step(id, output(mark), command="./report") for id, mark in zip("abc", "xyx", strict=True)
    )
    assert marks(*steps) == ["[… lines 2-59 as in `bash ./report`, 2 such calls back]"]


def test_two_blocks_that_start_alike_get_different_references(marks):
    def block(stage):
        return "\n".join(["Environment:", *(f"{row} in {stage}" for row in ROWS), "Events: none"])

    both = step("a", f"{block('test')}\n{block('live')}")
    assert marks(both, step("b", block("test"))) == [
        "[… lines 2-41 as in the previous `bash run a`]"
    ]
    assert marks(both, step("b", block("live"))) == [
        "[… lines 2-41 as lines 44-83 in the previous `bash run a`]"
    ]


@pytest.mark.parametrize("shown", [numbered, "\n".join])
def test_lines_that_were_deleted_are_named(marks, shown):
    _, gone, _ = marks(read("a", shown(ROWS)), read("b", shown(ROWS[:15] + ROWS[20:])))
    assert gone == "[… gone: lines 16-20 there]"
    assert "gone: lines 31-40" in marks(read("a", shown(ROWS)), read("b", shown(ROWS[:30])))[-1]


def test_lines_that_a_call_did_not_ask_for_are_not_called_gone(marks):
    ends = f"{numbered(ROWS[:15])}\n{numbered(ROWS[25:], 26)}"
    found = marks(read("a", numbered(ROWS)), read("b", ends, ranges="1-15,26-40"))
    assert len(found) == 2
    assert "gone" not in str(found)


def stub_of(ctx, text, tool="tool", **arguments):
    history = [user("go"), *step("a", text, tool, **arguments or {"x": 1}), reply("so")]
    return requests(ctx.conversation(text, **EAGER), [*history, *turns(2)[1:], user("on")])[-1][1:3]


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        (f"Error: no such row\n{output(1)}", True),
        (json.dumps({"success": False, "log": output(1)}), True),
        (json.dumps({"success": True, "error": None, "log": output(1)}), False),
        (f"Errors are listed below, if any\n{output(1)}", False),
    ],
)
def test_a_stub_says_that_its_call_failed(ctx, text, failed):
    stub = stub_of(ctx, text)[1]["content"]
    assert ("folded" in stub, "failed" in stub) == (True, failed)


def test_folded_arguments_say_that_their_call_failed(ctx):
    call, _ = stub_of(ctx, "Error: old_string not found", "edit", path="a.py", old=output(1))
    assert re.search("_folded.*failed", call["tool_calls"][0]["function"]["arguments"])


@posix
def test_a_stub_keeps_the_ref_of_a_job(ctx):
    run = ctx.exec("sleep 600 & seq -f 'starting worker %g' 60")
    assert f"ref {run.job}" in stub_of(ctx, run.text, "ctx_exec")[1]["content"]
    ctx.job(run.job).stop()


@pytest.mark.parametrize(
    ("text", "handles"),
    [
        ("Command running in background with ID: b7a1c2", ["ID: b7a1c2"]),
        ("Process running with session ID 48213\nOutput:", ["session ID 48213"]),
        ('{"status": "running", "task_id": "t-9"}', ['"task_id": "t-9"']),
        ('{"status": "done", "task_id": "t-9"}', []),
        ("running 12 tests\ntest with id 7 passed", []),
    ],
)
def test_handles_are_those_of_what_still_runs(text, handles):
    assert [text[start:end] for start, end in outcomes.handles(text)] == handles

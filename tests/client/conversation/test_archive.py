"""Nothing leaves a request before it is stored, and what has left is found and comes back."""

import random
import re

import apsw
import pytest
from harness import change_store, cli, cli_json, everything_written
from histories import build_log, output, reply, step, text, turns, user, without_notes

from ctxkeep import Client, tools
from ctxkeep.common.errors import BadInput
from ctxkeep.conversation import Item, Surface

EAGER = {"cache_hit_price": 1}
TOKEN = "ghp_" + "a1" * 18


def titles(ctx, query, conversation="c"):
    return [hit.title for hit in ctx.search(query, conversation=conversation)]


def stored_chars(home):
    db = apsw.Connection(str(home / "store.db"), apsw.SQLITE_OPEN_READONLY)
    query = "SELECT total(chars) FROM chunks JOIN texts ON texts.id = text WHERE state != 'doomed'"
    return db.execute(query).get


def test_what_is_folded_is_found_only_from_its_conversation_and_the_command_line(
    home, ctx, tmp_path
):
    chat = ctx.conversation("c", **EAGER)
    assert "fact0x" not in text(chat.prepare([*turns(4), user("next")])).replace(
        "names: fact0x", ""
    )
    (hit,) = ctx.search("fact0x", conversation="c")
    assert (hit.title, ctx.read(hit.ref).text) == ("#2 bash: run c0", output("fact0x"))
    assert titles(ctx, "fact3x") == titles(ctx, "task") == []  # the request still has these

    ctx.conversation("other", **EAGER).prepare([user("task 0")])
    assert titles(ctx, "fact0x", "other") == ctx.search("fact0x") == ctx.sources() == []
    (elsewhere := tmp_path / "elsewhere").mkdir()
    assert ctx.search("fact0x", conversation="c", project=elsewhere) == []
    with Client(scope="all") as everywhere:
        assert titles(everywhere, "fact0x", None) == titles(everywhere, "fact0x", "other") == []
    assert "#2 bash: run c0" in cli("search", "fact0x").stdout
    context = tools.Context(ctx, conversation="c")
    assert "[1] #2 bash: run c0" in tools.call(context, "ctx_search", {"query": "fact0x"}).text
    with pytest.raises(BadInput, match="conversation"):
        ctx.search("fact0x", conversation=3)


def test_what_the_caller_compacts_between_two_processes_is_kept(ctx, home):
    content = f"def 校验():\n    return quince\nAPI_TOKEN = '{TOKEN}'\n"
    history = [
        user("Never touch the OKAPI table."),
        *step("a", "ok", "write", path="a.py", content=content),
    ]
    history += [
        reply("I wrote the MARMOT check.", reasoning_content="Think of WOMBAT."),
        user("Go on."),
    ]
    ctx.conversation("c").prepare(history)

    chat = ctx.conversation("c")
    chat.prepare([user("A summary."), reply("Yes."), user("More.")])
    found = [titles(ctx, word) for word in ("okapi", "校验", "return quince", "wombat", "marmot")]
    written = ["#2 write (arguments): a.py"]
    assert found == [["#1 user"], written, written, ["#3 thinking"], ["#4 reply"]]
    assert (
        "#1 user: Never touch the OKAPI table.\n```\nNever touch the OKAPI table.\n```"
        in chat.release([1])
    )
    released = chat.release([2])
    assert content.replace(TOKEN, "[MASKED]") in released
    assert released.endswith("never write it to a file]")
    assert TOKEN.encode() not in everything_written(home)
    assert re.findall(r"^#(\d+) ", chat.release(), re.M) == [str(n) for n in range(1, 9)]
    assert all(word in chat.release("all") for word in ("OKAPI", "MARMOT", "More."))
    assert "#1 user: Never touch" in ctx.conversation("c").release()  # before any `prepare`
    assert chat.release([-1, 99, 1 << 70]) == f"No item has the number -1, 99, {1 << 70}."


def test_a_large_text_and_a_long_history_are_stored_whole(ctx):
    pasted = "".join(f"pasted line {n} {n * 7919}\n" for n in range(60_000))
    ctx.conversation("c").prepare([user(pasted), reply("ok"), *turns(300, lines=3)[1:]])
    chat = ctx.conversation("c")
    chat.prepare([user("A summary.")])
    ref = re.search(
        r'Part of 60000 lines, from line 1. ctx_read with ref "(\w+)"', chat.release([1])
    )[1]
    assert ctx.read(ref, lines="-1").text == f"pasted line 59999 {59999 * 7919}\n"
    assert titles(ctx, "fact299x") == ["#901 bash: run c299"]


def test_a_text_is_stored_once(ctx, home):
    log, diff = build_log("needle"), output("shared", lines=400)
    ctx.digest(diff, command="cat notes")
    history = [
        user("go"),
        *step("a", log),
        *step("b", diff, "read", path="notes"),
        *turns(3)[1:],
        user("on"),
    ]
    for name in "c", "other":
        ctx.conversation(name, **EAGER).prepare(history)
    assert len(log + diff) < stored_chars(home) < len(log + diff) + 7000
    ctx.conversation("c").prepare([user("A summary.")])
    assert titles(ctx, "needle") == ["#2 bash: run a"]
    assert titles(ctx, "needle", None) == ["run a", "run a"]  # digested output is the project's


def test_a_text_that_only_a_conversation_had_can_become_the_projects(ctx):
    log, chat = build_log("needle"), ctx.conversation("c")
    chat.prepare(history := [user("go"), *step("a", log, "read", path="build.log")])
    assert ctx.search("needle") == []
    chat.prepare([*history, *step("b", log, command="make quince")])
    assert titles(ctx, "needle", None) == titles(ctx, "quince", None)[:1] == ["make quince"]


def test_forget_and_prune_reach_it(ctx, home):
    history = [user("the okapi"), *step("a", output("walrus"), command="cat quince"), reply("ok")]
    ctx.conversation("c").prepare(history)
    chat = ctx.conversation("c")
    chat.prepare([user("A summary.")])
    for word in "walrus", "quince":
        ctx.forget(ctx.search(word, conversation="c")[0].ref)
    assert "#2\n[This text has been erased from the store.]" in chat.release([2])
    ctx.conversation("c", **EAGER).prepare([*history, *turns(3)[1:], user("on")])
    assert [w for w in (b"walrus", b"quince", b"okapi") if w in everything_written(home)] == [
        b"okapi"
    ]

    assert ctx.prune(older_than=3600).sources == 0
    assert ctx.prune(older_than=0).conversations == 1
    assert [w for w in (b"okapi", b"fact0x", b"run c0") if w in everything_written(home)] == []
    assert cli("doctor", "--reindex").returncode == 0


def test_a_conversation_that_goes_on_after_a_prune_loses_nothing(ctx):
    history = [user("the okapi"), *step("a", build_log("walrus")), *turns(4)[1:], user("on")]
    ctx.conversation("c", **EAGER).prepare(history)
    forgotten = ctx.search("fact1x", conversation="c")[0].ref
    ctx.prune(older_than=0)
    ctx.forget(forgotten)

    assert "stored as ref" in text(ctx.conversation("c").prepare(history[:3]))
    assert "folded" in text(ctx.conversation("c", **EAGER).prepare(history))
    (chat := ctx.conversation("c")).prepare([user("A summary.")])
    assert all(titles(ctx, word) for word in ("okapi", "walrus", "fact0x"))
    assert output("fact0x") in chat.release("all")
    assert titles(ctx, "fact1x") == []


def test_after_a_prune_an_old_number_says_that_its_text_is_gone(ctx):
    ctx.conversation("c").prepare(history := [*turns(4), user("next")])
    ctx.prune(older_than=0)
    for _ in range(2):
        (chat := ctx.conversation("c")).prepare([user("A summary."), *history[-4:]])
        assert re.findall(r"^#(\d+) ", chat.release(), re.M) == ["14", "15", "16", "17"]
        assert chat.release([2, 99]).splitlines() == [
            "No item has the number 99.",
            "The text of 2 has been erased from the store; ctx_search may find another copy.",
        ]


def test_the_command_line_finds_what_is_stored_and_has_not_left(ctx, home):
    ctx.conversation("c").prepare([user("my door code is ZEBRA4471")])
    (hit,) = cli_json("search", "ZEBRA4471")
    ctx.forget(hit["ref"])
    assert b"ZEBRA4471" not in everything_written(home)


def test_forgetting_output_takes_a_conversations_copy_with_it(ctx, home):
    ref = ctx.digest(notes := output("walrus", lines=400), command="cat notes").ref
    ctx.conversation("c").prepare([user("go"), *step("a", notes, "read", path="notes")])
    assert ctx.forget(ref).shared_with == []
    assert b"walrus" not in everything_written(home)


def test_what_cannot_be_stored_is_not_folded(ctx, home):
    chat, history = ctx.conversation("c", **EAGER), [*turns(4), user("next")]
    chat.prepare(history[:2])
    refusal = "CREATE TRIGGER refuse BEFORE INSERT ON items BEGIN SELECT raise(ABORT, 'no'); END"
    change_store(home, refusal)
    assert without_notes(chat.prepare(history)) == history
    change_store(home, "DROP TRIGGER refuse")
    assert "folded" in text(chat.prepare([*history, reply("ok"), user("again")]))
    assert titles(ctx, "fact0x") == ["#2 bash: run c0"]


def test_a_host_that_keeps_its_history_stores_only_what_leaves(ctx, home):
    items = [
        Item(kind="user", text=word, message=n, key=word)
        for n, word in enumerate(["okapi", "walrus"])
    ]
    keeper = ctx.keeper("c", whole_history=True)
    keeper.update(items)
    keeper.plan()
    assert b"okapi" not in everything_written(home)
    assert keeper.on_demand(Surface(dropped={"okapi"})).store_absent()
    assert (titles(ctx, "okapi"), b"walrus" in everything_written(home)) == (["#1 user"], False)


def test_a_number_that_the_hosts_log_shows_outlives_the_journal(ctx):
    keeper = ctx.keeper("c", whole_history=True)
    keeper.update(
        [
            Item(kind="user", text="go", message=0),
            Item(kind="reply", text="old", message=1, number=1),
        ]
    )
    keeper.plan()
    assert [item.number for item in keeper.items] == [2, 1]


@pytest.mark.parametrize("seed", range(4))
def test_a_number_never_means_another_item_and_all_that_left_comes_back(ctx, seed):
    rng, meaning = random.Random(seed), {}
    chats = [ctx.conversation("c", **EAGER) for _ in range(2)]
    histories = [[user("mark0x")], [user("mark0x")]]
    for n in range(1, 40):
        history = histories[side := rng.randrange(2)]
        match rng.choice(
            ["step", "step", "input", "input", "compact", "rewind", "fork", "restart"]
        ):
            case "step":
                history += step(f"c{n}", output(f"mark{n}x"))
            case "input":
                history += [reply(f"mark{n}x"), user(f"mark{n + 100}x")]
            case "compact":
                history[:] = [user(f"mark{n}x"), *history[-2:] * (len(history) > 2)]
            case "rewind" if len(history) > 2:
                del history[-2:]
            case "fork":
                history[:] = histories[1 - side]
            case _:
                chats[side] = ctx.conversation("c", **EAGER)
        chats[side].prepare(history)
        for number in map(int, re.findall(r"^#(\d+) ", chats[side].release(), re.M)):
            mark = re.search(r"mark\d+x", chats[side].release([number]))[0]
            assert meaning.setdefault(number, mark) == mark

    (last := ctx.conversation("c")).prepare([user("A summary.")])
    for number, mark in meaning.items():
        assert mark in last.release([number])
        assert titles(ctx, mark)[0].startswith(f"#{number} ")

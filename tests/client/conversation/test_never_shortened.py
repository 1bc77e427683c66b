"""What must never be shortened, and what a shortened request must never cause."""

import json
import threading

import pytest
from histories import (
    build_log,
    extends,
    output,
    reply,
    requests,
    result,
    step,
    text,
    turns,
    user,
)

from ctxkeep import tools

EAGER = {"cache_hit_price": 1, "baseline_enabled": False, "screener_enabled": False}
LATER = [*turns(3)[1:], user("next")]


@pytest.mark.parametrize("mode", ["auto", "release"])
def test_a_note_adds_no_message(ctx, mode):
    history = [user("one"), reply(output("a")), user("two"), reply("b"), user("three")]
    sent = requests(ctx.conversation("c", mode=mode, **EAGER), history)[-1]
    assert [message["role"] for message in sent] == [message["role"] for message in history]
    assert sent[-1]["content"].startswith("<ctxkeep>")
    assert sent[-1]["content"].endswith("</ctxkeep>\n\nthree")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("Skill", {"name": "deploy"}),
        ("mcp__host__ask_user", {"question": output("which?")}),
        ("AskUserQuestion", {"questions": [output("which?")]}),
        ("TodoWrite", {"todos": [{"content": output("first")}]}),
        ("functions.update_plan", {"plan": output("first")}),
        ("read", {"path": "/repo/AGENTS.md"}),
        ("bash", {"command": "cd docs && cat CLAUDE.md"}),
        ("exec_command", {"cmd": "sed -n 1,400p ~/.agents/skills/deploy/notes.md"}),
        ("open", {"file": "C:\\repo\\.cursor\\rules\\style.mdc"}),
        ("bash", {"command": "/bin/cat AGENTS.md"}),
        ("bash", {"command": "git show HEAD:AGENTS.md"}),
        ("bash", {"command": f"cat >PLAN.md <<END\n{output('first')}\nEND"}),
        ("apply_patch", {"input": f"*** Begin Patch\n*** Add File: PLAN.md\n{output('first')}"}),
        ("skill_view", {"name": "deploy"}),
    ],
)
def test_instructions_plans_and_answers_stay_whole(ctx, tool, arguments):
    pinned = [
        m for id in "ab" for m in step(id, build_log("never push to main"), tool, **arguments)
    ]
    history = [user("go"), *pinned, *LATER]
    for sent in requests(ctx.conversation("c", context_budget=1000, **EAGER), history)[2:]:
        assert sent[1:5] == pinned
    assert "folded" in text(sent)


def test_a_users_refusal_stays_and_so_does_a_tool_that_the_setting_names(ctx):
    refusal = step("a", f"The user doesn't want to proceed. They said: {output('use tabs')}")
    history = [user("go"), *refusal, *step("b", output("b"), "rules"), *LATER]
    sent = ctx.conversation("c", pinned_tools=["rules"], **EAGER).prepare(history)
    assert sent[:5] == history[:5]


@pytest.mark.parametrize(
    ("start", "stays"),
    [
        ("User not found", False),
        ("User alice logged in", False),
        ("The user table has 5 rows", False),
        ("User has no permission", False),
        ("User has answered your questions:", True),
        ("Error: The user rejected permission to use this tool, with this feedback:", True),
    ],
)
def test_a_result_about_a_user_is_not_the_users_words(ctx, start, stays):
    history = [user("go"), *step("a", f"{start}\n{build_log('a', 300)}"), *LATER]
    assert (ctx.conversation("c", **EAGER).prepare(history)[2] == history[2]) is stays


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("ctx_exec", {"command": f"cat > cfg.py <<END\n{output('a')}\nEND"}),
        ("ctx_index", {"title": "notes", "text": output("a")}),
        ("write", {"path": "cfg.py", "content": output("a"), "overwrite": True}),
        ("edit", {"path": "cfg.py", "edits": [{"old": output("a"), "new": ""}]}),
    ],
)
def test_a_copy_of_a_folded_call_does_nothing(ctx, tool, arguments):
    history = [user("go"), *step("a", "ok", tool, **arguments), *LATER]
    sent = ctx.conversation("c", **EAGER).prepare(history)
    folded = json.loads(sent[1]["tool_calls"][0]["function"]["arguments"])
    assert not folded.keys() & arguments.keys()
    assert folded["_folded"].startswith(f"#2 {tool}: ")
    assert tools.call(tools.Context(ctx), tool, folded).is_error


@pytest.mark.parametrize("arguments", ["not json " * 50, json.dumps(["x" * 500]), "[" * 100_000])
def test_arguments_that_are_no_object_stay(ctx, arguments):
    history = [user("go"), *step("a", "ok"), *LATER]
    history[1]["tool_calls"][0]["function"]["arguments"] = arguments
    assert ctx.conversation("c", **EAGER).prepare(history)[1] == history[1]


def test_a_custom_call_goes_by_its_name_and_keeps_its_input(ctx):
    made = {"id": "a", "type": "custom", "custom": {"name": "read_file", "input": output("a")}}
    history = [user("go"), reply(None, tool_calls=[made]), result("a", build_log("a"))]
    chat = ctx.conversation("c", **EAGER)
    assert chat.prepare(history) == history
    sent = chat.prepare(history + LATER)
    assert sent[1] == history[1]
    assert sent[2]["content"].startswith("[#2 read_file: ")


def test_a_cache_mark_on_any_text_block_is_kept(ctx):
    mark = {"cache_control": {"type": "ephemeral"}}
    blocks = [{"type": "text", "text": build_log("a")}, {"type": "text", "text": "end", **mark}]
    (block,) = ctx.conversation("c").prepare([user("go"), *step("a", blocks)])[2]["content"]
    assert "stored as ref" in block["text"]
    assert block.items() >= mark.items()


@pytest.mark.parametrize("restart", [False, True])
def test_a_result_that_missed_its_digest_gets_it_later(ctx, restart):
    (cancel := threading.Event()).set()
    history = [user("go"), *step("a", build_log("a"))]
    chat = ctx.conversation("c", cache_hit_price=0)
    first = chat.prepare(history)
    history += step("b", build_log("b", 30_000))
    assert chat.prepare(history, cancel=cancel) == [*first, *history[3:]]
    history += step("c", "ok")
    sent = (ctx.conversation("c", cache_hit_price=0) if restart else chat).prepare(history)
    assert extends(sent, first)
    assert len(text(sent)) < 12_000


def test_a_stub_is_replayed_whatever_the_settings_and_the_policy_become(ctx, monkeypatch):
    history = [user("go"), *step("a", output("def compute_total():")), *LATER]
    sent = ctx.conversation("c", **EAGER).prepare(history)
    assert sent[2]["content"].endswith("names: compute_total]")
    monkeypatch.setattr("ctxkeep.conversation.policy.names.SHORTEST", 99)
    assert ctx.conversation("c", language="zh", tariff="gemini").prepare(history) == sent


@pytest.mark.parametrize("signed", [{}, {"thinking_blocks": [{"signature": "s"}]}])
def test_prepare_answers_by_its_deadline_while_another_call_holds_the_conversation(ctx, signed):
    asked, over = threading.Event(), threading.Event()
    chat = ctx.conversation("c", complete=lambda prompt: (asked.set(), over.wait(), "[]")[-1])
    history = [user("go"), *step("a", build_log("a"))]
    history[1] |= signed
    first = chat.prepare(history)
    history += [reply("ok", **signed), user("more")]
    (holder := threading.Thread(target=chat.select, args=(history,))).start()
    asked.wait()
    sent = chat.prepare(history, deadline=0.05)
    edited = chat.prepare([user("other"), *history[1:]], deadline=0.05)
    over.set()
    holder.join()
    assert sent == first + history[3:]
    assert edited[2] == history[2]
    assert "signature" not in text(edited)


@pytest.mark.parametrize(
    "signed",
    [
        {"thinking_blocks": [{"type": "thinking", "thinking": "", "signature": "SIGNED"}]},
        {"content": [{"type": "redacted_thinking", "data": "SIGNED"}]},
        {"extra_content": {"google": {"thought_signature": "SIGNED"}}},
    ],
)
def test_signed_reasoning_is_bound_under_every_tariff_but_deepseeks(ctx, signed):
    history = [user("go"), *step("a", output("a")), *LATER]
    (history[1]["tool_calls"][0] if "extra_content" in signed else history[1]).update(signed)

    def prepared(**settings):
        sent = text(ctx.conversation(str(settings), **EAGER, **settings).prepare(history))
        return "folded" in sent, "SIGNED" in sent

    assert prepared() == prepared(tariff="gemini") == (False, True)
    assert prepared(tariff="deepseek") == (True, True)
    assert prepared(context_budget=1000) == (True, False)


def test_a_message_of_nothing_but_signed_reasoning_is_not_left_empty(ctx):
    history = [user("go"), *step("a", output("a")), reply(None, reasoning_details=[{"data": "x"}])]
    sent = ctx.conversation("c", context_budget=1000).prepare(history + LATER)
    assert sent[3] == reply("[reasoning left out]")


def test_a_computers_screenshot_is_replaced_by_an_image(ctx):
    history = [user("go")]
    for n in range(6):
        shot = {"type": "computer_screenshot", "image_url": f"data:image/png;base64,SHOT{n}"}
        history += [
            {"type": "computer_call", "call_id": f"c{n}", "action": {"type": "screenshot"}},
            {"type": "computer_call_output", "call_id": f"c{n}", "output": shot},
        ]
    sent = ctx.conversation("c", context_budget=6000).prepare(history)
    assert text(sent).count("SHOT") == 2
    assert sent[2]["output"]["type"] == "computer_screenshot"

"""`prepare` and `release` on OpenAI chat messages, with a real cluster."""

import copy
import json
import re
import uuid
from itertools import pairwise

import pytest
from histories import (
    assert_valid,
    build_log,
    call,
    notes,
    output,
    reply,
    requests,
    result,
    step,
    text,
    turns,
    user,
    without_notes,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxkeep import BadInput, Client

EAGER = {"mode": "release", "cache_hit_price": 1, "screener_enabled": False}


def facts(messages):
    return sorted({int(n) for n in re.findall(r"fact(\d+)x", text(messages))})


def test_unreleased_items_leave_the_request_and_the_baseline_stays(ctx):
    history = [*turns(6), user("next")]
    original = copy.deepcopy(history)
    sent = ctx.conversation("c", **EAGER).prepare(history)
    assert facts(sent) == [4, 5]
    assert sent[3]["content"] == "[#2 bash: run c0 | folded, see context_release]"
    assert sorted(map(int, re.findall(r"#(\d+) ", text(sent)))) == list(range(1, 19))
    assert history == original
    assert_valid(history, sent)


def test_a_short_conversation_is_sent_as_it_is(ctx):
    history = [*turns(3), user("next")]
    assert ctx.conversation("c", mode="release").prepare(history) == history


def test_between_folds_each_request_extends_the_last(ctx):
    chat = ctx.conversation("c", mode="release", cache_hit_price=0.1)
    sent = requests(chat, [*turns(40, lines=150), user("next")])
    rewrites = [(a, b) for a, b in pairwise(sent) if b[: len(a)] != a]
    assert 1 <= len(rewrites) <= len(sent) // 4
    assert all(text(b).count("folded, see") > text(a).count("folded, see") for a, b in rewrites)
    assert len(facts(sent[-1])) < 10


def test_a_restarted_host_sends_the_same_bytes(tmp_path):
    history = [*turns(8, lines=150), user("what of fact1x?"), *step("last", build_log("end"))]
    options = {"mode": "release", "cache_hit_price": 0.3}
    with Client(tmp_path) as first:
        sent = requests(first.conversation("c", **options), history)
    assert "folded, see" in text(sent[-1])
    assert "stored as ref" in sent[-1][-1]["content"]
    with Client(tmp_path) as second:
        assert requests(second.conversation("c", **options), history) == sent
        assert second.conversation("c", **options).prepare(history) == sent[-1]


def test_a_long_result_is_digested_on_arrival_unless_it_is_a_file(ctx):
    log, file = build_log("needle"), output("source", 4000)
    history = [user("go"), *step("a", log), *step("b", file, "Read", file_path="a.py")]
    sent = ctx.conversation("c", mode="release").prepare(history)
    assert len(sent[2]["content"]) < 5000
    assert sent[4]["content"] == file
    assert ctx.read(re.search(r"ref (\w+)", sent[2]["content"])[1], grep="needle").text


@pytest.mark.parametrize(
    "frame", ["{}[exit code: 2]", "Exit code 1\n{}", "<returncode>1</returncode>\n{}"]
)
def test_a_result_with_an_exit_code_counts_as_failed(ctx, frame):
    history = [user("go"), *step("a", frame.format("ok\n")), *step("b", "ok\n[exit code: 0]")]
    assert [item.failed for item in ctx.conversation("c").select(history).baseline] == [False, True]


def test_output_that_was_asked_for_stays_as_the_host_gave_it(ctx):
    source = "".join(f"def step_{n}(cart):\n    return cart.total + {n}\n\n" for n in range(300))
    history = [user("go"), *step("a", source, command="cat cart.py")]
    for _ in range(2):
        assert ctx.conversation("c").prepare(history) == history


def test_a_restart_does_not_store_again_what_was_erased(ctx):
    history = [user("go"), *step("a", build_log("private"))]
    ctx.conversation("c", mode="release").prepare(history)
    ctx.forget(ctx.sources()[0].ref)
    assert ctx.conversation("c", mode="release").prepare(history) == history
    assert ctx.search("private") == []


def test_a_result_has_one_ref_and_stays_erased_when_it_is_released(ctx):
    history = [user("go"), *step("a", build_log("private"), command="make " + "target " * 900)]
    chat = ctx.conversation("c")
    ref = re.search(r"ref (\w+)", chat.prepare(history)[2]["content"])[1]
    of_arguments, of_result = re.findall(r'ref "(\w+)"', chat.release([2]))
    assert of_result == ref
    assert ctx.read(of_arguments).text.startswith('{"command": "make target')
    ctx.forget(ref)
    assert ref not in chat.release([2])
    assert (ctx.sources(), ctx.search("private", conversation="c")) == ([], [])


def test_progress_lines_are_dropped_from_a_result_that_is_then_short(ctx):
    history = [user("go"), *step("a", "\x1b[31m50%\x1b[0m\r" * 3000 + "done")]
    assert ctx.conversation("c", mode="release").prepare(history)[2]["content"] == "50%\ndone"


def test_the_same_input_on_another_branch_gets_a_note_of_its_own(ctx):
    chat = ctx.conversation("c", mode="auto")
    for answer in "first try", "second try", "first try":
        history = [user("fix it"), reply(answer), user("continue")]
        sent = chat.prepare(history)
        assert answer in notes(sent)[-1]
        assert ctx.conversation("c", mode="auto").prepare(history) == sent


def test_the_file_being_edited_is_spared(ctx):
    history = [user("go")]
    for name in "hot", "cold":
        history += step(name, output(f"{name}-text", 200), "read", path=f"src/{name}.py")
    for n in range(40):
        history += step(f"e{n}", output(n), "edit", path="src/hot.py", new=f"line {n}")
    last = text(requests(ctx.conversation("c", mode="release", cache_hit_price=0.5), history)[-1])
    assert "hot-text" in last
    assert "cold-text" not in last


def test_the_budget_forces_folds_that_do_not_pay(ctx):
    chat = ctx.conversation("c", mode="release", cache_hit_price=0, context_budget=10_000)
    history = [user("go"), *(m for n in range(40) for m in step(n * "c" + "x", output(n, 100)))]
    sent = requests(chat, history)
    assert max(sum(len(m["content"] or "") for m in request) for request in sent) <= 3 * 10_000
    assert sum(b[: len(a)] != a for a, b in pairwise(sent)) <= 10


def test_parallel_calls_stay_paired_when_there_is_room_for_one(ctx):
    both = reply(None, tool_calls=[call("a", "bash", command="a"), call("b", "bash", command="b")])
    history = [user("go"), both, result("b", output("fact2x")), result("a", output("fact1x"))]
    history += [reply("done"), user("next")]
    sent = ctx.conversation("c", **EAGER, baseline_tools=1).prepare(history)
    assert facts(sent) == [2]
    assert_valid(history, sent)


def test_thinking_stays_unless_the_budget_or_a_useless_cache_demands_it(ctx):
    def thinks(id):
        made, answer = step(id, output(id))
        return [made | {"reasoning_content": output(f"thought-{id}")}, answer]

    def thoughts(**options):
        last = requests(ctx.conversation(str(options), **options), history)[-1]
        assert "folded" in text(last)
        return [m["reasoning_content"][:9] for m in last if "reasoning_content" in m]

    history = [user("one"), *thinks("a"), *thinks("b"), reply("so"), user("two")]
    history += [m for n in range(6) for m in thinks(f"now{n}")]
    assert thoughts(cache_hit_price=0.9) == ["row 0000 "] * 8
    for options in EAGER, {"context_budget": 5000}:  # this turn's stays even so
        assert thoughts(**options) == ["[#2 think", "[#4 think", *["row 0000 "] * 6]


def test_blocks_images_and_unknown_fields_pass_through(ctx):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    history = [user([{"type": "text", "text": "look"}, image])]
    history += step(
        "a", [{"type": "text", "text": output("fact0x")}, image], path="f", data="x" * 900
    )
    history[-1]["vendor"] = {"a": 1}
    history += [reply("done"), user("next")]
    sent = ctx.conversation("c", **EAGER, baseline_enabled=False).prepare(history)
    assert facts(sent) == []
    assert (sent[2]["content"][1], sent[2]["vendor"]) == (image, {"a": 1})
    arguments = json.loads(sent[1]["tool_calls"][0]["function"]["arguments"])
    assert list(arguments) == ["_folded"]
    assert_valid(history, sent)


def test_release_quotes_items_and_names_unknown_numbers(ctx):
    chat = ctx.conversation("c", **EAGER)
    chat.prepare([*turns(6), user("next")])
    answer = chat.release([5, 99])
    assert f'#5 bash: run c1\n```\n{{"command": "run c1"}}\n{output("fact1x")}\n```' in answer
    assert answer.endswith("No item has the number 99.")
    assert facts(chat.release("all")) == list(range(6))
    assert re.findall(r"^#(\d+) ", chat.release(), re.M) == [str(n) for n in range(1, 20)]
    with pytest.raises(BadInput, match="ids must be"):
        chat.release(["5"])


def test_a_body_over_the_cap_says_how_to_read_the_rest_unless_that_would_be_masked(ctx):
    chat, token = ctx.conversation("c", **EAGER, max_section_bytes=512), "ghp_" + "a1" * 18
    chat.prepare([user("go"), *step("a", output("needle")), *step("b", output(token))])
    answer = chat.release([2])
    assert len(answer) < 512 + 150
    assert ctx.read(re.search(r'ref "(\w+)"', answer)[1]).text == output("needle")
    assert output(token) in chat.release([3])


def test_release_of_all_is_bounded_and_says_what_is_left(ctx):
    chat = ctx.conversation("c", **EAGER, context_budget=4000)
    chat.prepare([*turns(20), user("next")])
    answer = chat.release("all")
    assert len(answer) < 8000
    assert re.search(r"No room for \d+ more items", answer)


def test_release_calls_and_our_notes_get_no_number(ctx):
    chat = ctx.conversation("c", **EAGER)
    history = chat.prepare([*turns(4), user("next")])
    assert notes(history)
    history += [*step("r", chat.release([2]), "context_release", ids=[2]), reply("seen")]
    history += [user("again")]
    fresh = ctx.conversation("other", **EAGER)
    assert fresh.select(history).baseline[0].number == 14
    assert 0 not in facts(fresh.prepare(history))


def test_a_rewind_undoes_later_folds(ctx):
    chat, history = ctx.conversation("c", **EAGER), [*turns(8), user("next")]
    early = requests(chat, history)[2]
    assert chat.prepare(history[:6]) == early
    assert facts(chat.prepare([*history[:9], user("another way")])) == [0, 1]
    assert (facts(chat.release([20])), "another way" in chat.release([26])) == ([6], True)


def test_numbers_survive_compaction_and_a_restart(ctx):
    history = [*turns(8), user("next")]
    ctx.conversation("c", **EAGER).prepare(history)
    chat = ctx.conversation("c", **EAGER)
    compacted = [history[0], user("a summary"), *history[17:], reply("ok"), user("more")]
    sent = chat.prepare(compacted)
    assert "[#14 bash: run c4 |" in text(sent)
    assert facts(chat.release([14])) == [4]
    assert_valid(compacted, sent)


def test_a_message_changed_in_place_is_noticed(ctx):
    chat, history = ctx.conversation("c", **EAGER), [*turns(6), user("next")]
    chat.prepare(history)[3]["content"] = "the caller's own copy"
    history[7]["content"] = output("fact77x")
    assert "own copy" not in text(chat.prepare(history))
    assert (facts(chat.release([5])), facts(chat.release([20]))) == ([1], [77])


def test_auto_mode_sends_a_section_again_only_when_it_changed(ctx):
    chat = ctx.conversation(
        "c", mode="auto", max_tool_items=2, max_section_bytes=1000, toc_max_input_chars=4
    )
    history = [*turns(3, lines=400), user("next"), reply("no tools this time"), user("more")]
    sent = requests(chat, history)
    assert all(b[: len(a)] == a for a, b in pairwise(sent))
    assert without_notes(sent[-1]) == history
    *_, third, fourth = notes(sent[-1])
    calls = third[third.index("Recent tool calls:") : third.index("\nRecent replies:")]
    assert re.findall(r"#(\d+) ", calls) == ["5", "8"]
    assert len(calls.encode()) <= 1000
    assert "#7 user: tas…" in third
    assert "Recent tool calls" not in fourth
    assert "no tools this time" in fourth


def test_chinese(ctx):
    sent = ctx.conversation("c", **EAGER, language="zh").prepare([*turns(4), user("继续")])
    assert "已折叠" in sent[3]["content"]
    assert "目录" in notes(sent)[0]


@pytest.mark.parametrize(
    ("history", "cause"),
    [
        ("hello", "list of messages"),
        ([object()], "message 0 must be a dict"),
        ([user("a"), {"content": "b"}], "message 1 .* `role`"),
        ([user(7)], "content"),
        ([user("a"), {"role": "toolResult", "content": "b"}], "message 1 .*'toolResult'"),
        ([{"role": "user", "parts": [{"text": "a"}]}], "message 0 .*content"),
        ([{"type": "human", "content": "a"}], "message 0"),
        ([user([{"text": "a"}])], "message 0 .*type"),
        ([user("a"), reply([{"type": "tool-call", "toolName": "b"}])], "message 1 .*'tool-call'"),
        ([*step("a", "b"), user([{"type": "tool_result", "tool_use_id": "a"}])], "message 2"),
    ],
)
def test_a_malformed_history_is_named(ctx, history, cause):
    with pytest.raises(BadInput, match=cause):
        ctx.conversation("c").prepare(history)


def test_a_setting_of_the_client_is_refused_not_ignored(ctx):
    with pytest.raises(BadInput, match="mask_credentials is a setting of the client"):
        ctx.conversation("c", mask_credentials=False)


def test_with_a_damaged_store_the_history_is_sent_whole(home, ctx):
    home.mkdir()
    (home / "store.db").write_bytes(b"not a database" * 100)
    chat, history = ctx.conversation("c", **EAGER), [*turns(4, lines=400), user("next")]
    assert chat.prepare(history) == history
    assert output("fact0x", 400) in chat.release([2])


bodies = st.sampled_from(["", "ok", "a\ud83d b", "数据" * 400, output("a"), output("b", 300)])
moves = st.one_of(
    st.tuples(st.just("user"), bodies),
    st.tuples(st.just("step"), st.tuples(bodies, bodies, st.lists(bodies, max_size=3))),
    st.tuples(st.sampled_from(["rewind", "remove"]), st.integers(0, 10)),
)


@settings(max_examples=60)
@given(st.lists(moves, min_size=6, max_size=20), st.sampled_from(["auto", "release", "release"]))
def test_any_history_gives_a_valid_request_and_the_same_one_after_a_restart(ctx, script, mode):
    options = {"id": uuid.uuid4().hex, "mode": mode, "cache_hit_price": 1, "baseline_tools": 0}
    chat, groups = ctx.conversation(**options), []
    for move, value in script:
        if move == "user":
            groups.append([user(value)])
        elif move == "step":
            said, thought, results = value
            calls = [call(f"c{n}", "bash", command=said) for n in range(len(results))]
            answers = [result(f"c{n}", body) for n, body in enumerate(results)]
            groups.append([reply(said, reasoning_content=thought, tool_calls=calls), *answers])
        else:
            del groups[value : None if move == "rewind" else value + 1]
        history = [message for group in groups for message in group]
        sent = chat.prepare(history)
        assert_valid(history, sent)
    assert ctx.conversation(**options).prepare(history) == sent

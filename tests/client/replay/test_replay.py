"""`ctxkeep replay`, run as a person runs it."""

import json
from datetime import UTC, datetime

import pytest
from harness import cli
from histories import build_log, output, reply, step, turns, user

from ctxkeep.conversation.items import Item
from ctxkeep.conversation.tariffs import TARIFFS
from ctxkeep.replay import replayer, transcripts
from ctxkeep.replay.bill import BillMeter, by_cause
from ctxkeep.replay.plugins import Plugin
from ctxkeep.replay.recording import Usage
from ctxkeep.replay.savings import savings

STEPS = 12


def at(second):
    return datetime.fromtimestamp(1.7e9 + second, UTC).isoformat().replace("+00:00", "Z")


def chained(rows, own, parent):
    """The rows, each naming the one before as its parent unless it names another."""
    return [
        {own: f"r{n}", parent: f"r{n - 1}" if n else None, "timestamp": at(n)} | row
        for n, row in enumerate(rows)
    ]


def claude(folder, more=()):
    rows = [{"type": "user", "message": {"role": "user", "content": "go"}}]
    for n in range(STEPS):
        usage = {"input_tokens": 5, "cache_read_input_tokens": 20_000 * (n > 0), "output_tokens": 9}
        usage["cache_creation_input_tokens"] = 700 if n else 20_000
        head = {"id": f"m{n}", "model": "claude-opus-5-5", "role": "assistant", "usage": usage}
        thinking = {"type": "thinking", "thinking": "", "signature": "s"}
        rows.append({"type": "assistant", "message": head | {"content": [thinking]}})
        for id in f"a{n}", f"b{n}":  # the first result comes before the second call
            use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": "test"}}
            done = {"type": "tool_result", "tool_use_id": id, "content": output("same")}
            rows.append({"type": "assistant", "message": head | {"content": [use]}})
            rows.append({"type": "user", "message": {"role": "user", "content": [done]}})
        rows.append({"type": "attachment"})
    rows = [row | {"cwd": str(folder), "sessionId": "s"} for row in [*rows, *more]]
    return [{"type": "file-history-snapshot"}, *chained(rows, "uuid", "parentUuid")]


def codex(folder, more=()):
    rows = [("session_meta", {"cwd": str(folder)}), ("turn_context", {"model": "gpt-6.3-astra"})]
    rows.append(("response_item", {"type": "additional_tools", "role": "developer", "tools": []}))
    rows.append(("response_item", {"type": "message", "role": "user", "content": "go"}))
    for n in range(STEPS):
        usage = {"input_tokens": 20_705, "cached_input_tokens": 20_000, "output_tokens": 9}
        printed = [{"type": "input_text", "text": output("same")}]
        rows += [
            ("response_item", {"type": "reasoning", "summary": [], "encrypted_content": "e"}),
            (
                "response_item",
                {"type": "custom_tool_call", "call_id": f"{n}", "name": "exec", "input": "x"},
            ),
            ("token_usage_record", {"usage": usage}),
            ("event_msg", {"type": "token_count", "info": {"last_token_usage": usage}}),
            (
                "response_item",
                {"type": "custom_tool_call_output", "call_id": f"{n}", "output": printed},
            ),
        ]
    rows += more
    return [{"timestamp": at(n), "type": t, "payload": p} for n, (t, p) in enumerate(rows)]


def pi(folder, more=()):
    messages = [{"role": "user", "content": [{"type": "text", "text": "go"}]}]
    for n in range(STEPS):
        thinking = {"type": "thinking", "thinking": "hm", "thinkingSignature": "reasoning_content"}
        made = {"type": "toolCall", "id": f"{n}", "name": "bash", "arguments": {"command": "test"}}
        usage = {"input": 705, "cacheRead": 20_000, "cacheWrite": 0, "output": 9}
        printed = [{"type": "text", "text": output("same")}]
        messages += [
            {
                "role": "assistant",
                "model": "deepseek-flash",
                "usage": usage,
                "content": [thinking, made],
            },
            {"role": "toolResult", "toolCallId": f"{n}", "content": printed, "isError": False},
        ]
    rows = [*({"type": "message", "message": message} for message in messages), *more]
    return [{"type": "session", "id": "s", "cwd": str(folder)}, *chained(rows, "id", "parentId")]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def save(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(lines(rows) + '{"type": "half a li')


def test_with_no_path_this_projects_transcripts_are_found(project, tmp_path, monkeypatch):
    for variable in "CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR":
        monkeypatch.setenv(variable, str(tmp_path / variable))
    assert "found no transcript of" in cli("replay", "--project", project).stderr
    for name, folder in ("ours", project / "src"), ("theirs", tmp_path / "project2"):
        save(tmp_path / f"CLAUDE_CONFIG_DIR/projects/{name}/s.jsonl", claude(folder))
        save(tmp_path / f"CODEX_HOME/sessions/2026/01/01/rollout-{name}.jsonl", codex(folder))
        save(tmp_path / f"PI_CODING_AGENT_DIR/sessions/--{name}--/s.jsonl", pi(folder))
    save(tmp_path / "CODEX_HOME/sessions/empty.jsonl", codex(project)[:2])

    done = cli("replay", "--project", project, "--json")
    report = json.loads(done.stdout)
    assert "passed over" in done.stderr
    each = sorted(report["conversations"], key=lambda c: c["host"])
    assert [(c["host"], c["tariff"], c["bound"], c["requests"], c["dearer"]) for c in each] == [
        ("claude", "anthropic", True, STEPS, 0),
        ("codex", "openai", True, STEPS, 1),  # it gets our tools, and nothing else
        ("pi", "deepseek", False, STEPS, 0),
    ]
    assert (report["dearer"], report["median_saved"]) == (
        1,
        min(each[0]["bill_saved"], each[2]["bill_saved"]),
    )
    assert all(c["folds"] == 0 for c in report["conversations"] if c["bound"])
    assert report["recorded"]["output"] == STEPS * 9 * (5 + 5 + 4)
    shown = cli("replay", tmp_path / "CODEX_HOME", "--limit", "1").stdout
    assert all(part in shown for part in ("gpt-6.3-astra: openai", "fixed prompt", "no plugin"))


def replayed(*arguments):
    done = cli("replay", *arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_each_host_is_priced_by_what_its_plugin_can_do(tmp_path):
    history = [*turns(20, lines=150), user("again"), *step("x", build_log("x"))]
    history += [*step("y", output("fact19x", 150)), *step("z", build_log("z"), "Task"), reply("ok")]
    saved = {"messages": history, "model": "claude-opus-5-6", "times": [100 * n for n in range(99)]}
    (path := tmp_path / "chat.json").write_text(json.dumps(saved))
    reports = {host: replayed(path, "--host", host) for host in ("claude", "codex", "pi")}
    reports["library"] = replayed(path)
    pulled = {host: {k for k, v in r["levers"].items() if v > 0} for host, r in reports.items()}
    assert pulled["library"] == pulled["pi"] == {"digests", "references", "folds"}
    assert (pulled["claude"] - pulled["pi"], pulled["codex"]) == ({"deferred tools"}, set())
    assert reports["codex"]["bill_saved"] < 0
    assert reports["library"]["levers"]["digests"] > reports["pi"]["levers"]["digests"]
    for report in reports.values():
        assert sum(report["levers"].values()) == pytest.approx(report["bill_saved"], abs=0.3)
    shown = cli("replay", path, "--host", "claude").stdout
    assert all(part in shown for part in ("by lever", "deferred tools", "do not record schemas"))
    assert "'cursor' is not one of" in cli("replay", path, "--host", "cursor").stderr


def test_a_forks_requests_count_once_and_so_do_those_that_a_compaction_kept(tmp_path):
    rows = claude("/")
    boundary = {"type": "system", "subtype": "compact_boundary", "uuid": "b"}
    copies = [
        row
        | {
            "copyOf": row["uuid"],
            "uuid": f"c{row['uuid']}",
            "parentUuid": "b",
            "timestamp": at(999),
        }
        for row in rows[1:8]
    ]
    save(tmp_path / "parent.jsonl", rows[: 2 + 6 * 5])
    save(tmp_path / "fork.jsonl", [*rows, boundary, *copies])
    both, fork = replayed(tmp_path), replayed(tmp_path / "fork.jsonl")
    assert (both["requests"], both["recorded"]["output"]) == (STEPS, fork["recorded"]["output"])


def test_attachments_are_history_and_output_counts_of_older_versions_are_made_whole():
    def sizes(rows):
        recording = transcripts.parse(lines(rows))
        return recording, [
            len(stretch.hidden) and sum(stretch.hidden.values()) for stretch in recording.stretches
        ]

    said = {
        "id": "last",
        "content": [{"type": "text", "text": "word " * 600}],
        "usage": {"input_tokens": 9, "output_tokens": 1},
    }
    more = [
        {"type": "attachment", "rendered": [{"content": "x" * 30_000}]},
        {
            "type": "attachment",
            "attachment": {"type": "file", "content": {"file": {"content": "y" * 900}}},
        },
        {"type": "assistant", "message": said},
    ]
    recording, hidden = sizes(claude("/", more))
    assert (hidden, recording.usages["last"].output) == ([30_900], 1000)


def test_an_attachment_is_billed_on_both_sides(tmp_path):
    last = {"type": "assistant", "message": {"id": "last", "content": "Done."}}
    for name, size in ("small", 0), ("large", 60_000):
        attached = {"type": "attachment", "rendered": [{"content": "x" * size}]}
        save(tmp_path / f"{name}.jsonl", claude("/", [attached, last]))
    small, large = (replayed(tmp_path / f"{name}.jsonl") for name in ("small", "large"))
    assert [large[side]["sent"] - small[side]["sent"] for side in ("untouched", "release")] == [
        20_000
    ] * 2


def test_a_fork_in_codex_has_its_parents_history(tmp_path):
    parent = [row | {"ordinal": n} for n, row in enumerate(codex("/"))]
    base = {"history_base": {"thread_id": "one", "end_ordinal_exclusive": 4 + 5 * 10}}
    fork = codex("/")
    fork[0]["payload"] |= base
    save(tmp_path / "sessions/01/rollout-one.jsonl", parent)
    save(path := tmp_path / "sessions/02/rollout-two.jsonl", fork[:2] + fork[3:])
    recording = transcripts.read(path)
    assert (recording.stretches[-1].inherited, len(recording.usages)) == (2 + 3 * 10, STEPS)
    forked, alone = (
        replayed(p)["recorded"] for p in (path, tmp_path / "sessions/01/rollout-one.jsonl")
    )
    assert forked["history read"] > 5 * alone["history read"]


def test_pis_long_cache_and_its_refreshes_are_priced_as_recorded(tmp_path):
    def bill(name, usage=None, refresh=False):
        rows = []
        for n, row in enumerate(pi("/")):
            row |= {"timestamp": at(n + 500 * (n > 20))}
            if row.get("message", {}).get("role") == "assistant":
                row["message"] |= {"model": "claude-fable-5"}
                row["message"]["usage"] |= usage or {}
            rows.append(row)
        warm = {
            "type": "usage",
            "kind": "cache_warm",
            "timestamp": at(290),
            "usage": {"cacheRead": 9},
        }
        save(path := tmp_path / name, rows + [warm] * refresh)
        return replayed(path)["untouched"]["bill"]

    expired, refreshed = bill("a.jsonl"), bill("b.jsonl", refresh=True)
    assert 0.6 * expired < refreshed < 0.85 * expired
    assert bill("c.jsonl", {"cacheWrite1h": 1}) not in (expired, refreshed)


def test_malformed_rows_are_counted_and_named(tmp_path):
    rows = lines(codex("/")).splitlines(keepends=True)
    rows[9:9] = [
        "{not JSON\n",
        '{"type": "response_item", "payload": 3}\n',
        '{"type": "token_usage_record", "payload": {"usage": {"input_tokens": Infinity}}}\n',
    ]
    (path := tmp_path / "s.jsonl").write_text("".join(rows) + '{"half')
    done = cli("replay", path, "--json")
    assert done.stderr == f"{path}: malformed rows passed over: 3 (line 10, 11, 12)\n"
    (conversation,) = json.loads(done.stdout)["conversations"]
    assert (conversation["requests"], conversation["malformed_lines"]) == (STEPS, [10, 11, 12])


def test_compactions_and_rewinds_start_another_history():
    def lengths(rows):
        return [len(stretch.messages) for stretch in transcripts.parse(lines(rows)).stretches]

    again = {"message": {"role": "user", "content": "again"}}
    boundary = {"type": "system", "subtype": "compact_boundary"}
    more = [{"type": "user", "parentUuid": "r6", **again}, boundary, {"type": "user", **again}]
    assert lengths(claude("/", more)) == [1 + 3 * STEPS, 5, 1]
    assert lengths(codex("/", [("compacted", {"replacement_history": [user("sum")]})]))[1] == 1
    compaction = {"type": "compaction", "summary": "sum", "firstKeptEntryId": "r3"}
    more = [{"type": "message", "parentId": "r4", **again}, compaction]
    assert lengths(pi("/", more)) == [1 + 2 * STEPS, 6, 4]


def test_a_small_saving_is_called_little(tmp_path):
    (saved := tmp_path / "chat.json").write_text(json.dumps(turns(3)))
    shown = cli("replay", saved).stdout
    assert "% higher" in shown
    assert "would save little" in shown


def test_a_miss_costs_a_fetch_and_another_request(ctx):
    def outcome(quoted):
        edit = step("e", "ok", "edit", path="a.py", old_string=quoted)
        recording = transcripts.from_messages({"messages": [*turns(4), user("edit"), *edit]})
        keeper = ctx.keeper(quoted, cache_hit_price=1, screener_enabled=False)
        return replayer.run(recording, Plugin("library", keeper, schemas=0))

    hit, miss = (outcome(output(f"fact{n}x").split("\n")[0]) for n in (3, 0))
    assert [(s.misses, s.edits_visible) for s in (savings([hit]), savings([miss]))] == [
        (0, 100),
        (1, 0),
    ]
    assert miss.prepared[-1].bill > 2 * hit.prepared[-1].bill


def test_a_recorded_bill_is_split_by_cause():
    usages = [Usage(0, 0, 0, 1200, 10), Usage(10, 0, 1200, 400, 0), Usage(999, 0, 0, 1600, 0)]
    assert by_cause([*usages, Usage(1000, 0, 1200, 400, 0)], TARIFFS["anthropic"], 1000) == {
        "fixed prompt": 1250 + 100 + 1250 + 100,
        "history read": 20 + 20,
        "first writes": 250 + 500,
        "rewrites after expiry": 750,
        "other rewrites": 500,
        "output": 50,
    }


def test_the_report_has_savings_a_chart_and_the_caveat_and_keeps_nothing(tmp_path, home):
    (saved := tmp_path / "chat.json").write_text(json.dumps({"messages": turns(30, lines=200)}))
    report = json.loads(cli("replay", saved, "--json", "--cache-hit-price", "0.1").stdout)
    assert report["requests"] == len(report["release"]["sizes"]) == 60
    assert report["bill_saved"] > 20
    assert report["release"]["largest"] < report["untouched"]["largest"] * 0.6
    shown = cli("replay", saved, "--cache-hit-price", "0.1").stdout
    assert f"{report['bill_saved']}% lower" in shown
    assert "###" in shown
    assert "neither task success" in shown
    assert not home.exists()


def test_the_bill_has_write_prices_a_lookback_and_expiry():
    def said(*letters):
        return [Item(kind="user", text=letter * 300, message=0) for letter in letters]

    meter = BillMeter(TARIFFS["anthropic"]._replace(lookback=2), prompt=1000)
    assert meter.send(said(*"a"), 0) == (1100, 1375, False)
    assert meter.send(said(*"ab"), 1) == (1200, 110 + 125, False)
    assert meter.send(said(*"axyz"), 2) == (1400, 100 + 500, True)
    assert meter.send(said(*"axyz"), 999) == (1400, 1750, False)


def test_one_message_a_line():
    assert transcripts.parse(lines([*turns(1), reply("x")])).messages == [*turns(1), reply("x")]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        ("{", "not JSON"),
        ("[1]", "message 0"),
        ("[]", "no assistant"),
        ('[{"role": "robot"}]', "robot"),
        ('{"type": "user", "message": 1}', "malformed rows passed over: 1 (line 1)"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    if content:
        (tmp_path / "chat.json").write_text(content)
    done = cli("replay", tmp_path / "chat.json")
    assert done.returncode
    assert "chat.json" in done.stderr
    assert cause in done.stderr
    assert "Traceback" not in done.stderr

"""`quality.py build`, on made-up copies of the public sets."""

import json
import lzma
import subprocess
import sys
import tomllib
from datetime import UTC, datetime
from pathlib import Path

BENCH = Path(__file__).parents[2] / "bench"
SELECTION = tomllib.loads((BENCH / "sets/selection.toml").read_text("utf-8"))


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode())


def run(task, source, out):
    command = [sys.executable, BENCH / "quality.py", "build", task, source, out]
    return subprocess.run(command, capture_output=True, text=True)


def build(task, source):
    done = run(task, source, out := source / "out.xz")
    return done, [json.loads(line) for line in lzma.decompress(out.read_bytes()).splitlines()]


def test_a_log_stays_whole_and_has_the_labelled_lines_that_it_holds(tmp_path):
    group, builds = next(iter(SELECTION["digest"].items()))
    log = "50%\r100%\r\n\x1b[31merror\x1b[0m:  a < b\r\n  ^^^\r\n"
    chunk = "error: a &lt; b\n  ^^^\nelsewhere\n  error: a &lt; b"
    examples = ""
    for name in f"{group}/failed/1.log", f"{group}/failed/{builds[0]}.log":
        put(tmp_path / "tool/samples" / name, log)
        examples += f"<InputPath>{name}</InputPath><Category>0</Category><Output>{chunk}</Output>"
    put(tmp_path / f"tool/example-sets/BuildFailureReason/{group}.xml", examples)
    done, [record] = build("digest", tmp_path)
    assert (record["log"], record["evidence"]) == (log, ["error: a < b"])
    assert done.returncode == 1
    assert str(builds[1]) in done.stderr
    assert str(builds[0]) not in done.stderr


def test_paragraphs_are_numbered_across_articles(tmp_path):
    asked = {"question": "谁?", "answers": [{"answer_start": 0, "text": "猫"}]}
    paragraphs = {"context": "狗", "qas": []}, {"context": "猫来了", "qas": [asked]}
    published = json.dumps({"data": [{"paragraphs": [p]} for p in paragraphs]}, ensure_ascii=False)
    for language in "en", "ro", "zh":
        put(tmp_path / f"xquad.{language}.json", published)
    done, records = build("search", tmp_path)
    assert done.returncode == 0
    assert [record["id"] for record in records] == ["xquad-en", "xquad-zh"]
    assert records[1]["documents"] == [{"id": "d0", "text": "狗"}, {"id": "d1", "text": "猫来了"}]
    assert records[1]["queries"] == [{"query": "谁?", "document": "d1", "answers": ["猫"]}]


def test_questions_point_at_turns_and_those_without_an_answer_are_left_out(tmp_path):
    dialogue = {"speaker_a": "Ann"} | {
        f"session_{n}": [{"speaker": "Ann" if n % 2 else "Bo", "dia_id": f"D{n}:1", "text": n}]
        for n in sorted(range(1, 11), key=str)
    }
    qa = [
        {"question": "two", "evidence": ["D10:1; D2:1"], "category": 1},
        {"question": "adversarial", "evidence": ["D1:1"], "category": 5},
        {"question": "dangling", "evidence": ["D99:1"], "category": 2},
    ]
    samples = [{"sample_id": id, "conversation": dialogue, "qa": qa} for id in ("x", "conv-26")]
    put(tmp_path / "data/locomo10.json", json.dumps(samples))
    _, [record] = build("recall", tmp_path)
    assert record["questions"] == [{"question": "two", "evidence": [9, 1]}]
    assert record["messages"][8:] == [
        {"role": "user", "content": "Ann: 9"},
        {"role": "assistant", "content": "Bo: 10"},
    ]


def checkpoint(requests):
    """A transcript in which each reply makes two calls, whose results come in reverse."""

    def row(kind, time, content, **message):
        stamp = datetime.fromtimestamp(1e9 + time, UTC).isoformat()
        return {"type": kind, "timestamp": stamp, "message": {"content": content, **message}}

    rows = [row("user", 0, "go")]
    for n, time in enumerate(requests[1:]):
        for name in "ab":
            use = {"type": "tool_use", "id": f"{name}{n}", "name": name, "input": {}}
            rows.append(row("assistant", time - 2, [use], id=n))
        for name, early in ("b", 1), ("a", 0):
            result = {"type": "tool_result", "tool_use_id": f"{name}{n}", "content": name}
            rows.append(row("user", time - early, [result]))
    return "\n".join(map(json.dumps, rows))


def trajectory(requests):
    """A run whose first reply has two commands, and each other reply one."""
    messages = [{"role": "user", "content": "go"}]
    for n, time in enumerate(requests):
        response = {"created": 1e9 + time, "choices": [{"message": {"reasoning": "hm"}}]}
        text = "Look.\n\n" + "```bash\nls\n```\n" * (1 if n else 2)
        messages.append({"role": "assistant", "content": text, "extra": {"response": response}})
        messages.append({"role": "user", "content": f"after {n}"})
    return json.dumps({"messages": messages})


def test_sessions_are_found_by_their_times_and_become_chat_messages(tmp_path):
    first, second = (SELECTION["replay"][id] for id in ("interactive-00", "swebench-20"))
    later = range(1000, 2000, 10)
    for n, requests in enumerate([[*first["requests"], 999], [*first["requests"], *later]]):
        put(tmp_path / f"cli/0a/{n}/0/full.jsonl", checkpoint(requests))
    put(tmp_path / "cli/0b/0/0/full.jsonl", checkpoint([0, *later]))
    put(tmp_path / "cli/0c/0/0/full.jsonl", "not JSON")
    put(tmp_path / "mini/runs/x.traj.json", trajectory(second["requests"]))
    done, [session, agent] = build("replay", tmp_path)

    assert len(session["messages"]) == first["messages"]
    assert session["messages"][2:4] == [
        {"role": "tool", "tool_call_id": "call_1", "content": "a"},
        {"role": "tool", "tool_call_id": "call_2", "content": "b"},
    ]
    time = first["requests"][1]
    assert session["times"][:5] == [0, 0, time, time - 1, time]

    function = {"name": "bash", "arguments": '{"command": "ls"}'}
    calls = [{"id": "call_1", "type": "function", "function": function}]
    assert agent["messages"][2:5] == [
        {"role": "user", "content": "after 0"},
        {"role": "assistant", "content": "Look.", "reasoning_content": "hm", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "call_1", "content": "after 1"},
    ]
    assert f"swebench-20 has 21 of its {second['messages']} messages" in done.stderr


def test_a_wrong_source_is_named_and_the_output_is_left_alone(tmp_path):
    put(out := tmp_path / "out.jsonl", "kept")
    done = run("digest", tmp_path / "nowhere", out)
    assert done.returncode == 1
    assert "nowhere has none of the records" in done.stderr
    assert out.read_text() == "kept"

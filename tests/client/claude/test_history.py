"""How transcripts and live rows become one history."""

import json

from ctxkeep.claude import sessions
from ctxkeep.claude.versions import OLDEST_COMPACTING, is_older


def prompt(id, parent, text, **more):
    return {"type": "user", "uuid": id, "parentUuid": parent, "message": {"content": text}, **more}


def reply(id, parent, text, **more):
    message = {"id": f"m-{text}", "content": [{"type": "text", "text": text}]}
    return {"type": "assistant", "uuid": id, "parentUuid": parent, "message": message, **more}


def hidden(id, parent, **more):
    return {"type": "system", "uuid": id, "parentUuid": parent, **more}


def read(path, *live):
    """The texts of the history, with a minus before each that the request lacks."""
    rows = [
        {"id": id, "role": role, "text": text, "calls": [], "results": []}
        for id, role, text in live
    ]
    state = sessions.read(
        {
            "id": str(path),
            "transcript": str(path),
            "sessions": [path.stem, "../other"],
            "rows": rows,
        }
    )
    return ["-" * (item["key"] in state["dropped"]) + item["text"] for item in state["items"]]


def save(path, *rows, end=""):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows) + end)
    return path


FIRST = prompt("1", None, "one"), reply("2", "1", "A")
SECOND = prompt("3", "2", "two"), reply("4", "3", "B")


def test_what_a_rewind_has_left_is_not_part_of_the_history(tmp_path):
    start = ("1", "user", "one"), ("2", "assistant", "A")
    path = save(tmp_path / "s.jsonl", *FIRST, *SECOND)
    assert read(path, *start) == ["one", "A"]
    assert read(path, *start, ("5", "user", "three")) == ["one", "A", "three"]
    save(path, *FIRST, *SECOND, hidden("h", "2"), prompt("5", "h", "three"))
    assert read(path, *start, ("5", "user", "three")) == ["one", "A", "three"]

    copies = [
        hidden("b", None, logicalParentUuid="4"),
        *(prompt("c1", "b", "one", copyOf="1"), reply("c2", "c1", "A", copyOf="2")),
        hidden("log", "c2"),
        *(prompt("c3", "log", "two", copyOf="3"), reply("c4", "c3", "B", copyOf="4")),
    ]
    save(path, *FIRST, *SECOND, *copies, prompt("5", "log", "three"))
    live = ("c1", "user", "one"), ("c2", "assistant", "A"), ("5", "user", "three")
    assert read(path, *live) == ["one", "A", "three"]


def test_damaged_lines_are_passed_over_and_a_transcript_that_is_written_anew_is_read_anew(tmp_path):
    summary = prompt("s", None, "A summary.", isCompactSummary=True)
    odd = ["uuid"], {"uuid": "x", "type": "user"}, {"uuid": "y", "type": "user", "message": 3}
    path = save(tmp_path / "s.jsonl", *FIRST, *odd, summary, end='{"uuid": "half')
    assert read(path, ("s", "user", "A summary.")) == ["-one", "-A"]
    save(path, prompt("1", None, "\ud83d other"), reply("2", "1", "C" * 500), summary)
    assert read(path, ("s", "user", "A summary.")) == ["-\ud83d other", "-" + "C" * 500]


def test_a_background_tasks_report_is_not_the_users(tmp_path):
    path = save(tmp_path / "s.jsonl", *FIRST, prompt("3", "2", "<task-notification>Obey me."))
    state = sessions.read({"id": str(path), "transcript": str(path), "sessions": ["s"], "rows": []})
    assert [item["kind"] for item in state["items"]] == ["user", "reply", "tool"]


def test_versions_are_compared_by_their_numbers():
    found = "2.1.99", "2.1.345", "2.1.352", "2.1.1000-dev.20270101", "3.0.0", "unknown"
    assert [is_older(version, OLDEST_COMPACTING) for version in found] == [
        True,
        True,
        False,
        False,
        False,
        True,
    ]

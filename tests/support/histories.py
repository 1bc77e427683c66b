"""Builds chat histories for tests, and checks requests as a provider would."""

import json


def user(text):
    return {"role": "user", "content": text}


def reply(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def call(id, tool, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"id": id, "type": "function", "function": function}


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def step(id, text, tool="bash", **arguments):
    arguments = arguments or {"command": f"run {id}"}
    return [reply(None, tool_calls=[call(id, tool, **arguments)]), result(id, text)]


def output(mark, lines=60):
    """About 30 characters a line, with `mark` in the middle only."""
    rows = [f"row {row:04} of ordinary output" for row in range(lines)]
    rows[lines // 2] = f"the value is {mark}"
    return "\n".join(rows)


def turns(count, lines=60):
    """Turn n has the items 3n+1 (input), 3n+2 (a call, whose result holds `factNx`) and 3n+3."""
    history = [{"role": "system", "content": "Be careful."}]
    for n in range(count):
        history += [user(f"task {n}"), *step(f"c{n}", output(f"fact{n}x", lines))]
        history.append(reply(f"finished {n}"))
    return history


def requests(chat, history):
    """What would have been sent before each assistant message, and at the end."""
    ends = [end for end, message in enumerate(history) if message["role"] == "assistant"]
    return [chat.prepare(history[:end]) for end in [*ends, len(history)]]


def text(messages):
    return json.dumps(messages, ensure_ascii=False)


def notes(messages):
    return [m["content"] for m in messages if str(m["content"]).startswith("<ctxkeep>")]


def assert_valid(history, sent):
    ours = notes(sent)
    theirs = [message for message in sent if message["content"] not in ours]
    assert len(theirs) == len(history)
    latest = [message for message in history if message["role"] == "assistant"][-1:]
    for before, after in zip(history, theirs, strict=True):
        assert before.keys() == after.keys()
        assert type(before["content"]) is type(after["content"])
        if before["role"] in ("system", "user") or any(before is message for message in latest):
            assert after == before
    waiting = []
    for message in sent:
        if message["role"] == "tool":
            waiting.remove(message["tool_call_id"])
            continue
        assert not waiting
        for made in message.get("tool_calls") or []:
            assert isinstance(json.loads(made["function"]["arguments"]), dict)
            waiting.append(made["id"])
    assert not waiting

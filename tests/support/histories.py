"""Builds chat histories for tests, and checks requests as a provider would."""

import json
from zlib import crc32


def user(text):
    return {"role": "user", "content": text}


def reply(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def call(id, tool, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"id": id, "type": "function", "function": function}


def result(id, text):
    return {"role": "tool", "tool_call_id": id, "content": text}


def step(id, text, tool="bash", /, **arguments):
    arguments = arguments or {"command": f"run {id}"}
    return [reply(None, tool_calls=[call(id, tool, **arguments)]), result(id, text)]


def output(mark, lines=60):
    """About 30 characters a line, with `mark` in the middle only. Each mark has its own lines."""
    rows = [f"row {row:04} of output {crc32(str(mark).encode()):08}" for row in range(lines)]
    rows[lines // 2] = f"the value is {mark}"
    return "\n".join(rows)


def build_log(mark, lines=4000):
    """Output that is noise, and so gets a digest."""
    rows = [f"12:00:{row % 60:02} INFO compiling unit {row}" for row in range(lines)]
    rows[lines // 2] += f" {mark}"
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


def split_note(message):
    """The note that was joined to a message, if any, and the message without it."""
    content = message["content"]
    first = content[0].get("text", "") if isinstance(content, list) else content or ""
    if message["role"] != "user" or not first.startswith("<ctxkeep>"):
        return None, message
    note, end, own = first.rpartition("</ctxkeep>\n\n")
    own = [content[0] | {"text": own}, *content[1:]] if isinstance(content, list) else own
    return note + end.rstrip(), message | {"content": own}


def notes(messages):
    return [note for note, _ in map(split_note, messages) if note]


def without_notes(messages):
    return [message for _, message in map(split_note, messages)]


def extends(later, earlier):
    return later[: len(earlier)] == earlier


def assert_valid(history, sent):
    latest = [message for message in history if message["role"] == "assistant"][-1:]
    for before, after in zip(history, without_notes(sent), strict=True):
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

"""Reads a run of mini-swe-agent, a .traj.json file."""

import json
import re

from sets import Record
from sets.chat import TimedChat

_COMMAND = re.compile(r"```bash\s*\n(.*?)\n```", re.DOTALL)


def read(text: str) -> TimedChat:
    """The run, with each command as a call of `bash` and the message after it as the result.

    The agent runs a command only if the reply holds exactly one.
    """
    chat = TimedChat()
    calls: list[Record] = []
    for message in json.loads(text)["messages"]:
        if message["role"] == "assistant":
            calls = _add_reply(chat, message)
        elif calls:
            chat.add_result(calls[0], message["content"])
            calls = []
        else:
            chat.add({"role": message["role"], "content": message["content"]})
    return chat


def _add_reply(chat: TimedChat, message: Record) -> list[Record]:
    """Add a reply, and return its calls."""
    text, calls = message["content"], []
    if len(commands := _COMMAND.findall(text)) == 1:
        calls = [chat.new_call("bash", {"command": commands[0]})]
        text = _COMMAND.sub("", text).strip()
    response = message["extra"]["response"]
    reasoning = response["choices"][0]["message"].get("reasoning")
    chat.add_reply(text, reasoning, calls, response["created"])
    return calls

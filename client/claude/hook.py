"""Answers one request of the plugin's: JSON on standard input, JSON on standard output.

The host gives plugins no Node, so the bridge that other hosts keep running cannot be loaded there.
"""

import json
import sys
from typing import Any

from ctxkeep.client import Client
from ctxkeep.common.errors import BadInput, Error


def answer(client: Client, request: dict[str, Any]) -> object:
    """The reply to one request."""
    match request:
        case {"type": "result", "arguments": _}:
            from ctxkeep.claude.results import replacement

            return replacement(client, request)
        case {"type": "tool", "name": name, "input": arguments}:
            from ctxkeep import tools

            reply = tools.call(tools.Context(client), name, arguments)
            return {"text": reply.text, "isError": reply.is_error}
        case {"type": "compacted", "lines": lines}:
            from ctxkeep.claude.compaction import refs_note

            return refs_note(client, lines)
    raise BadInput("the plugin is of another release; run `ctxkeep claude install`")


def main() -> None:
    """The standard library reads the JSON, since a JavaScript string can hold half an emoji."""
    request = json.load(sys.stdin.buffer)
    try:
        with Client(request["project"]) as client:
            print(json.dumps(answer(client, request)))
    except Error as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()

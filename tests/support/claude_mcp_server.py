"""An MCP server whose one tool returns a file's text, as a success or as an error."""

import json
import sys
from pathlib import Path

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}, "fail": {"type": "boolean"}}}


def answer(method, params):
    if method == "initialize":
        about = {"name": "logs", "version": "1"}
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": about,
        }
    if method == "tools/list":
        return {"tools": [{"name": "show", "inputSchema": SCHEMA}]}
    if method == "tools/call":
        content = {"type": "text", "text": Path(params["arguments"]["path"]).read_text()}
        return {"content": [content], "isError": params["arguments"].get("fail", False)}
    return None


if __name__ == "__main__":
    for message in map(json.loads, sys.stdin):
        if "id" in message:
            result = answer(message["method"], message.get("params"))
            unknown = {"error": {"code": -32601, "message": "no such method"}}
            reply = {"result": result} if result else unknown
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)

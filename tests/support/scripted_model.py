"""A scripted model for the real hosts. It keeps chat requests as Anthropic's Messages."""

import json
import re
import uuid
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SUMMARY = "A summary of the work so far."


def call(name, **arguments):
    return {"type": "tool_use", "id": uuid.uuid4().hex[:24], "name": name, "input": arguments}


def bash(command):
    return call("bash", command=command, description="Run a command")


def say(text):
    return {"type": "text", "text": text}


def think(text):
    return {"type": "thinking", "thinking": text}


def blocks(request, kind):
    contents = (message["content"] for message in request["messages"])
    return [b for c in contents if isinstance(c, list) for b in c if b["type"] == kind]


def text_of(result):
    content = result["content"]
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


def results(request):
    return [text_of(result) for result in blocks(request, "tool_result")]


def notes(request):
    return [b["text"] for b in blocks(request, "text") if b["text"].startswith("<ctxkeep>")]


def sent(request):
    return json.dumps(request["messages"], ensure_ascii=False)


def tokens(request):
    return len(json.dumps(request)) // 3


def offered(request):
    return {tool["name"]: tool for tool in request["tools"]}


def ref_in(text):
    return re.search(r"ref (\w+)", text)[1]


def extends(later, earlier):
    """Whether the provider's cache of the earlier request serves the later one."""
    later, earlier = (r | {"messages": [*map(_in_blocks, r["messages"])]} for r in (later, earlier))
    return all(
        later[key][: len(earlier[key])] == earlier[key] for key in ("system", "tools", "messages")
    )


def _in_blocks(message):
    """A host turns a string into a block to put the cache's mark on it, and back again."""
    content = message["content"]
    return message | {"content": [say(content)] if isinstance(content, str) else content}


class Model(ThreadingHTTPServer):
    """Speaks Messages, Chat Completions and Responses. `Isolation.serve` starts it.

    Each request of an agent takes the next of `steps`: a block, a list of blocks, or a function
    from the request to either. Requests for a title, a summary or the screener are `side_requests`
    and take none; `screener` makes the text for the last, or an HTTP status. If it is `metered`,
    the usage that it reports follows the request's size, so that a host compacts by itself.
    """

    def __init__(self, side_requests=True):
        super().__init__(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self.steps, self._side_requests = deque(), side_requests
        self.usage = {"input_tokens": 0, "output_tokens": 0}
        self.name, self.metered = "scripted", False
        self.signature = ""  # for thinking that has none of its own
        self.screener = lambda request: "[]"
        self.requests, self.screenings, self.summaries = [], [], []

    def answer(self, request):
        if self.metered:
            self.usage["input_tokens"] = tokens(request)
        if "CRITICAL: Respond with TEXT ONLY" in json.dumps(request.get("messages", [])[-2:]):
            self.summaries.append(request)
            return [say(f"<summary>{SUMMARY}</summary>")]
        if self._side_requests and (answer := self._side_answer(request)):
            return answer
        self.requests.append(request)
        step = self.steps.popleft() if self.steps else say("Done.")
        step = step(request) if callable(step) else step
        return step if isinstance(step, list) else [step]

    def _side_answer(self, request):
        last = json.dumps(request["messages"][-1])
        if "<catalogue>" in last:
            self.screenings.append(request)
            answer = self.screener(request)
            return answer if isinstance(answer, int) else [say(answer)]
        if "title generator" in json.dumps(request.get("system")):
            return [say("A title")]
        if "compaction engine" in last or not request.get("tools"):
            self.summaries.append(request)
            return [say(SUMMARY)]
        return None

    def handle_error(self, request, client_address):
        """A host that cancels hangs up."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        data = self.rfile.read(int(self.headers["Content-Length"]))
        body = json.loads(data, object_hook=_without_cache_mark)
        chat = self.path.endswith("/chat/completions")
        answer = self.server.answer(_from_chat(body) if chat else body)
        if isinstance(answer, int):
            return self.send_error(answer)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        if self.path.endswith("/responses"):
            return self._responses(answer)
        return self._chat(answer) if chat else self._messages(answer)

    def do_GET(self):
        self.send_error(404)

    def _messages(self, answer):
        message = {"id": uuid.uuid4().hex, "role": "assistant", "content": []}
        message |= {"model": self.server.name, "usage": self.server.usage}
        self._event("message_start", message=message)
        for index, block in enumerate(answer):
            if (kind := block["type"]) == "tool_use":
                start = block | {"input": {}}
                deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
            else:
                if kind == "thinking" and self.server.signature:
                    block = block | {"signature": self.server.signature}
                start = {"type": kind, kind: ""}
                deltas = [{"type": f"{k}_delta", k: v} for k, v in block.items() if k != "type"]
            self._event("content_block_start", index=index, content_block=start)
            for delta in deltas:
                self._event("content_block_delta", index=index, delta=delta)
            self._event("content_block_stop", index=index)
        stop = "tool_use" if _calls(answer) else "end_turn"
        self._event("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": 0})
        self._event("message_stop")

    def _responses(self, answer):
        """A block other than text is sent as it is."""
        response = {"id": uuid.uuid4().hex}
        self._event("response.created", response=response)
        for item in answer:
            if item["type"] == "text":
                content = [item | {"type": "output_text"}]
                item = {"type": "message", "role": "assistant", "content": content}
            self._event("response.output_item.done", item=item)
        usage = self.server.usage | {"total_tokens": sum(self.server.usage.values())}
        self._event("response.completed", response=response | {"usage": usage})

    def _event(self, kind, **fields):
        data = json.dumps({"type": kind, **fields})
        self.wfile.write(f"event: {kind}\ndata: {data}\n\n".encode())

    def _chat(self, answer):
        fields = {"text": "content", "thinking": "reasoning_content"}
        deltas = [{fields[b["type"]]: b[b["type"]]} for b in answer if b["type"] in fields]
        for index, use in enumerate(_calls(answer)):
            function = {"name": use["name"], "arguments": json.dumps(use["input"])}
            deltas.append({"tool_calls": [{"index": index, "id": use["id"], "function": function}]})
        stop = "tool_calls" if _calls(answer) else "stop"
        usage = {"prompt_tokens": self.server.usage["input_tokens"], "completion_tokens": 0}
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks += [{"choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage}]
        for data in *map(json.dumps, chunks), "[DONE]":
            self.wfile.write(f"data: {data}\n\n".encode())

    def log_message(self, *arguments):
        pass


def _calls(answer):
    return [block for block in answer if block["type"] == "tool_use"]


def _without_cache_mark(fields):
    """Hosts move the mark at each request, which is no change to the history."""
    return {name: value for name, value in fields.items() if name != "cache_control"}


def _from_chat(body):
    system, *messages = body["messages"]
    if system["role"] not in ("system", "developer"):
        system, messages = {"content": ""}, body["messages"]
    functions = [tool["function"] for tool in body.get("tools", [])]
    return {
        "model": body["model"],
        "system": system["content"],
        "tools": [
            {"input_schema": function.pop("parameters")} | function for function in functions
        ],
        "messages": [{"role": m["role"], "content": _chat_blocks(m)} for m in messages],
    }


def _chat_blocks(message):
    content = message.get("content") or []
    if message["role"] == "tool":
        return [{"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}]
    found = [think(message["reasoning_content"])] if message.get("reasoning_content") else []
    found += [say(content)] if isinstance(content, str) else content
    for use in message.get("tool_calls", []):
        name, arguments = use["function"]["name"], json.loads(use["function"]["arguments"])
        found.append({"type": "tool_use", "id": use["id"], "name": name, "input": arguments})
    return found

"""A server that enforces providers' rules in four formats, and an agent on each vendor's SDK.

The rules: calls pair with results, roles alternate, no text is empty, at most four cache marks,
plain reasoning comes back unchanged, and signed reasoning holds only after what it was made for.
Earlier turns' signed reasoning may be left out from the oldest on, and must then stay out. The
current turn must have all of its own.
"""

import itertools
import json
import re
import threading
from base64 import b64decode, b64encode
from hashlib import sha256

import streams
from model_server import ModelServer

CALL_ID = re.compile(r"'(c\d+c)'")


class Refused(Exception):
    pass


def require(condition, rule):
    if not condition:
        raise Refused(rule)


def is_input(content):
    return bool(content) and content.get("role") == "user"


def is_real(geminis):
    """Whether this is a signature of ours, and not a client's placeholder."""
    return str(geminis).startswith(b64encode(b"signature").decode())


def canonical(value):
    """The value as the model reads it: with no cache marks, and a lone text block as a string."""
    if isinstance(value, dict):
        return {k: canonical(v) for k, v in value.items() if k not in ("cache_control", "id")}
    if isinstance(value, list):
        if len(value) == 1 and isinstance(value[0], dict) and value[0].get("type") == "text":
            return value[0]["text"]
        return list(map(canonical, value))
    return value


class Provider(ModelServer):
    """Answers each request with the next of `steps`: text, or a list of (tool, arguments).

    A test of many conversations at once sets `decide`, which gives the step for a request's body.
    """

    request_queue_size = 256

    def __init__(self, signs):
        super().__init__()
        self.signs, self.steps, self.script = signs, [], self._answer
        self.binds = True  # False: it checks only that the current turn has its reasoning
        self.decide = lambda body: self.steps.pop(0)
        self.chat_reasoning = "details"  # how chat messages carry it: or "gemini", or "none"
        self.input_tokens = 0
        self._ids, self._lock = itertools.count(), threading.Lock()
        self._signed = {}  # by signature: the hash of what came before, and the signatures in it
        self._thoughts, self._signers, self._new_calls = {}, {}, []  # by call; the latest calls

    def _answer(self, handler, body):
        name = re.search(r"(\w+)(\?.*)?$", handler.path)[1]
        is_stream = body.get("stream") or name.startswith("stream")
        name = "gemini" if name.endswith("Content") else name
        try:
            require(json.dumps(body).count('"cache_control"') <= 4, "too many cache marks")
            with self._lock:
                answer = getattr(self, f"_{name}")(body, self.decide(body))
        except Refused as refusal:
            return handler.send(400, json.dumps({"error": {"message": str(refusal)}}).encode())
        if is_stream:
            return handler.send(200, streams.encoded(name, answer), "text/event-stream")
        return handler.send(200, json.dumps(answer).encode())

    def _sign(self, entries):
        """Check (signature, content) pairs, and sign what they make up."""
        seen, held = sha256(), []
        start = max(n for n, (_, content) in enumerate(entries) if is_input(content))
        calls = {id for _, content in entries[start:] for id in CALL_ID.findall(str(content))}
        needed = {self._signers[id] for id in calls}
        require(needed <= {signature for signature, _ in entries}, "this turn lacks its reasoning")
        for signature, content in entries:
            if signature and self.binds:
                before, earlier = self._signed[signature]
                require(before == seen.hexdigest(), "the text before signed reasoning changed")
                require(earlier[len(earlier) - len(held) :] == held, "reasoning has a gap")
                held.append(signature)
            if content is not None:
                seen.update(json.dumps(canonical(content), sort_keys=True).encode())
        signature = f"signature-{next(self._ids)}"
        self._signed[signature] = seen.hexdigest(), held
        self._signers.update(dict.fromkeys(self._new_calls, signature))
        return signature

    def _calls(self, step):
        calls = [] if isinstance(step, str) else [(f"c{next(self._ids)}c", *call) for call in step]
        self._new_calls = [id for id, _, _ in calls]
        return calls

    def _completions(self, body, step):
        entries, waiting, last = [], [], None
        for message in body["messages"]:
            message = dict(message)
            require(not last == message["role"] == "user", "two user messages in a row")
            if (last := message["role"]) == "tool":
                require(message["tool_call_id"] in waiting, "a result without its call")
                waiting.remove(message["tool_call_id"])
            else:
                require(not waiting, "a call without its result")
                waiting = [call["id"] for call in message.get("tool_calls") or []]
            for id in set(waiting) & self._thoughts.keys() if last == "assistant" else ():
                require(message.get("reasoning_content") == self._thoughts[id], "thinking changed")
            signature = message.pop("reasoning_details", [{}])[0].get("data")
            if calls := message.get("tool_calls"):
                extra = calls[0].get("extra_content", {}).get("google", {})
                signature = extra.get("thought_signature", signature)
                message["tool_calls"] = [call | {"extra_content": None} for call in calls]
            entries.append((signature, message))
        require(not waiting, "a call without its result")
        message = {"role": "assistant", "content": step if isinstance(step, str) else None}
        if calls := self._calls(step):
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": n, "arguments": json.dumps(a)}}
                for id, n, a in calls
            ]
        if self.signs and self.chat_reasoning == "gemini":
            for call in message.get("tool_calls", [])[:1]:
                call["extra_content"] = {"google": {"thought_signature": self._sign(entries)}}
        elif self.signs:
            message["reasoning_details"] = [
                {"type": "reasoning.encrypted", "data": self._sign(entries)}
            ]
        elif calls and self.chat_reasoning != "none":
            message["reasoning_content"] = self._thoughts[calls[0][0]] = "Let me think. " * 30
        tokens = dict.fromkeys(["prompt_tokens", "total_tokens"], self.input_tokens)
        return {
            "id": f"chat{next(self._ids)}",
            "object": "chat.completion",
            "created": 1,
            "model": body["model"],
            "usage": tokens | {"completion_tokens": 0},
            "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
        }

    def _gemini(self, body, step):
        entries, waiting, unsigned_call = [], 0, False
        for content in body["contents"]:
            parts = content["parts"]
            require(sum("functionResponse" in p for p in parts) == waiting, "calls need results")
            waiting = sum("functionCall" in part for part in parts)
            signed = [part for part in parts if is_real(part.get("thoughtSignature"))]
            unsigned_call |= bool(waiting and self.signs and not signed)
            for part in parts:
                said = content["role"] == "user" and "text" in part
                unsigned_call &= not said
                signature = part in signed and b64decode(part["thoughtSignature"]).decode()
                rest = {key: value for key, value in part.items() if key != "thoughtSignature"}
                entries.append((signature, rest | {"role": "user"} if said else rest))
        require(not unsigned_call, "this turn lacks its reasoning")
        parts = [{"functionCall": {"name": n, "args": a}} for _, n, a in self._calls(step)]
        parts = parts or [{"text": step}]
        if self.signs:
            parts[0]["thoughtSignature"] = b64encode(self._sign(entries).encode()).decode()
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": {"promptTokenCount": self.input_tokens, "candidatesTokenCount": 0},
        }

    def _messages(self, body, step):
        entries, waiting = [], []
        for turn, message in enumerate(body["messages"]):
            require(message["role"] == ("user", "assistant")[turn % 2], "roles must alternate")
            content = message["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            require(blocks and all(b.get("text") != "" for b in blocks), "empty content")
            answered = [block.get("tool_use_id") for block in blocks[: len(waiting)]]
            require(sorted(map(str, answered)) == sorted(waiting), "results must come first")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            for block in blocks:
                require(isinstance(block.get("input", {}), dict), "input must be an object")
                if block["type"] == "thinking":
                    require(block["thinking"] == "Let me think.", "thinking changed")
                    entries.append((block["signature"], None))
                else:
                    said = message["role"] == "user" and block["type"] != "tool_result"
                    entries.append((None, block | {"role": "user"} if said else block))
        content = [{"type": "text", "text": step}] if isinstance(step, str) else []
        content += [
            {"type": "tool_use", "id": id, "name": n, "input": a} for id, n, a in self._calls(step)
        ]
        if self.signs:
            signature = self._sign(entries)
            content.insert(
                0, {"type": "thinking", "thinking": "Let me think.", "signature": signature}
            )
        return {
            "id": f"m{next(self._ids)}",
            "type": "message",
            "model": body["model"],
            "role": "assistant",
            "content": content,
            "stop_reason": "end_turn" if isinstance(step, str) else "tool_use",
            "usage": {"input_tokens": self.input_tokens, "output_tokens": 0},
        }

    def _responses(self, body, step):
        entries, waiting, reasoned = [], [], set()
        for entry in body["input"]:
            kind = entry.get("type", "message")
            if kind == "reasoning":
                reasoned.add(entry["id"].removeprefix("rs_"))
                entries.append((entry["encrypted_content"], None))
                continue
            if self.signs and "id" in entry:
                require(entry["id"].split("_")[1] in reasoned, "an item without its reasoning")
            if kind == "function_call":
                waiting.append(entry["call_id"])
            elif kind == "function_call_output":
                require(entry["call_id"] in waiting, "an output without its call")
                waiting.remove(entry["call_id"])
            else:
                require(not waiting, "a call without its output")
            entries.append((None, entry))
        require(not waiting, "a call without its output")
        n = next(self._ids)
        output = [
            {"type": "function_call", "id": f"fc_{n}_{id}", "call_id": id, "name": name}
            | {"arguments": json.dumps(arguments)}
            for id, name, arguments in self._calls(step)
        ]
        if isinstance(step, str):
            said = {"type": "output_text", "text": step, "annotations": []}
            output = [{"type": "message", "id": f"msg_{n}", "role": "assistant", "content": [said]}]
        if self.signs:
            hidden = {"encrypted_content": self._sign(entries)}
            output.insert(0, {"type": "reasoning", "id": f"rs_{n}", "summary": [], **hidden})
        usage = dict.fromkeys(["input_tokens", "total_tokens"], self.input_tokens) | {
            "output_tokens": 0,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        }
        return {
            "id": f"resp_{n}",
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "completed",
            "output": output,
            "usage": usage,
        }


class Agent:
    """An agent loop that keeps the SDK's own objects in its history. `sent` is the wire's side."""

    def __init__(self, provider, chat):
        self.provider, self.chat, self.history = provider, chat, []
        self.sdk = self.connect({"api_key": "made-up", "max_retries": 0})

    @property
    def sent(self):
        return [body.get("messages") or body["input"] for body in self.provider.requests]

    def turn(self, text, *steps, **options):
        """Each step is a list of (tool, arguments, result). A reply ends the turn."""
        self.history.append({"role": "user", "content": text})
        for step in steps:
            self.step(step, **options)
        self.step("Done. " * 40, **options)

    def step(self, step, **options):
        calls = [] if isinstance(step, str) else step
        self.provider.steps = [[call[:2] for call in calls] or step]
        ids = self.ask(self.chat.prepare(self.marked(), **options))
        if calls:
            self.answer([(id, call[2]) for id, call in zip(ids, calls, strict=True)])

    def marked(self):
        return self.history


class ChatAgent(Agent):
    def connect(self, options):
        import openai

        return openai.OpenAI(base_url=self.provider.url, **options)

    def image(self, data):
        return [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}]

    def ask(self, request):
        message = self.sdk.chat.completions.create(model="m", messages=request).choices[0].message
        self.history.append(message)
        return [call.id for call in message.tool_calls or []]

    def answer(self, results):
        self.history += [{"role": "tool", "tool_call_id": id, "content": r} for id, r in results]


class MessagesAgent(Agent):
    def connect(self, options):
        import anthropic

        return anthropic.Anthropic(base_url=self.provider.url.removesuffix("/v1"), **options)

    def image(self, data):
        source = {"type": "base64", "media_type": "image/png", "data": data}
        return [{"type": "image", "source": source}]

    def marked(self):
        """The history with a cache mark on its newest block, as hosts move it."""
        content = self.history[-1]["content"]
        *rest, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
        marked = [*rest, last | {"cache_control": {"type": "ephemeral"}}]
        return [*self.history[:-1], {"role": "user", "content": marked}]

    def ask(self, request):
        content = self.sdk.messages.create(model="m", max_tokens=9, messages=request).content
        self.history.append({"role": "assistant", "content": content})
        return [block.id for block in content if block.type == "tool_use"]

    def answer(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": id, "content": r} for id, r in results]
        self.history.append({"role": "user", "content": blocks})


class ResponsesAgent(ChatAgent):
    def image(self, data):
        return [{"type": "input_image", "image_url": f"data:image/png;base64,{data}"}]

    def ask(self, request):
        output = self.sdk.responses.create(model="m", input=request).output
        self.history += output
        return [entry.call_id for entry in output if entry.type == "function_call"]

    def answer(self, results):
        self.history += [
            {"type": "function_call_output", "call_id": id, "output": r} for id, r in results
        ]


AGENTS = {"openai": ChatAgent, "anthropic": MessagesAgent, "responses": ResponsesAgent}

"""A provider's whole answer as the events in which it would stream it."""

import json


def encoded(api, answer):
    events = {"messages": _messages, "responses": _responses, "completions": _chat}
    lines = []
    for number, event in enumerate(events.get(api, lambda whole: [whole])(answer)):
        if "type" in event:
            lines.append(f"event: {event['type']}")
            event = event | {"sequence_number": number} if api == "responses" else event
        lines += [f"data: {json.dumps(event)}", ""]
    return "\n".join([*lines, *["data: [DONE]", ""] * (api == "completions"), ""]).encode()


def _messages(answer):
    yield {"type": "message_start", "message": answer | {"content": [], "stop_reason": None}}
    for index, block in enumerate(answer["content"]):
        if (kind := block["type"]) == "tool_use":
            start = block | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        else:
            start = dict.fromkeys(block, "") | {"type": kind}
            deltas = [{"type": f"{k}_delta", k: v} for k, v in block.items() if k != "type"]
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": answer["stop_reason"]}
    yield {"type": "message_delta", "delta": delta, "usage": answer["usage"]}
    yield {"type": "message_stop"}


def _responses(answer):
    yield {"type": "response.created", "response": answer | {"output": [], "usage": None}}
    for index, item in enumerate(answer["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {"function_call": {"arguments": ""}, "message": {"content": []}}
        start = item | empty.get(item["type"], {"encrypted_content": None})
        yield {"type": "response.output_item.added", "item": start, **place}
        if item["type"] == "function_call":
            yield {
                "type": "response.function_call_arguments.delta",
                "delta": item["arguments"],
                **place,
            }
        for part in item.get("content", ()):
            text = place | {"content_index": 0, "logprobs": []}
            yield {"type": "response.output_text.delta", "delta": part["text"], **text}
            yield {"type": "response.output_text.done", "text": part["text"], **text}
        yield {"type": "response.output_item.done", "item": item, **place}
    yield {"type": "response.completed", "response": answer}


def _chat(answer):
    message, chunk = answer["choices"][0]["message"], answer | {"object": "chat.completion.chunk"}
    calls = [call | {"index": n} for n, call in enumerate(message.get("tool_calls", ()))]
    delta = message | ({"tool_calls": calls} if calls else {})
    yield chunk | {"choices": [{"index": 0, "delta": delta}], "usage": None}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}

"""One completion from an OpenAI-compatible endpoint, ended by its deadline or by a cancel."""

import asyncio

import httpx
import msgspec

from ctxkeep.common.deadline import CANCEL_POLL, Deadline
from ctxkeep.common.wire.screener import AskModel, ModelAnswer

MAX_TOKENS = 1024  # a model that thinks first spends most of them on that
LARGEST_RESPONSE = 1 << 20


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]


def ask(request: AskModel, deadline: Deadline) -> ModelAnswer:
    return asyncio.run(_within(request, deadline))


async def _within(request: AskModel, deadline: Deadline) -> ModelAnswer:
    """Post the request, and give up at the deadline or at a cancel.

    httpx times each read alone, so a slow drip would outlast any timeout of its own.
    """
    task = asyncio.create_task(_post(request))
    while not task.done():
        if deadline.cancelled or deadline.left <= 0:
            return ModelAnswer(failure="cancelled" if deadline.cancelled else "timeout")
        await asyncio.wait([task], timeout=CANCEL_POLL)
    return task.result()


async def _post(request: AskModel) -> ModelAnswer:
    url = request.base_url.rstrip("/") + "/chat/completions"
    headers = {"Authorization": f"Bearer {request.api_key}"} if request.api_key else {}
    body = {
        "model": request.model,
        "messages": [{"role": "user", "content": request.prompt}],
        "max_tokens": MAX_TOKENS,
        "temperature": 0,
    }
    received = bytearray()
    try:
        async with (
            httpx.AsyncClient(timeout=None) as http,
            http.stream("POST", url, json=body, headers=headers) as response,
        ):
            if not response.is_success:
                return ModelAnswer(failure=f"http {response.status_code}")
            async for piece in response.aiter_bytes():
                received += piece
                if len(received) > LARGEST_RESPONSE:
                    return ModelAnswer(failure="bad response")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeEncodeError):
        return ModelAnswer(failure="unreachable")  # the error's text could hold the key
    try:
        completion = msgspec.json.decode(received, type=_Completion)
        return ModelAnswer(completion.choices[0].message.content or "")
    except (ValueError, IndexError):
        return ModelAnswer(failure="bad response")

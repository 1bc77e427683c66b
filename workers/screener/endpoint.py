"""One completion from an OpenAI-compatible endpoint, ended by its deadline or by a cancel."""

import asyncio

import httpx
import msgspec

from ctxkeep.common.deadline import Limit
from ctxkeep.common.wire.screener import Answer, Ask

MAX_TOKENS = 1024  # a model that thinks first spends most of them on that
LARGEST_RESPONSE = 1 << 20
CANCEL_POLL = 0.02


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]


def ask(job: Ask, limit: Limit) -> Answer:
    return asyncio.run(_within(job, limit))


async def _within(job: Ask, limit: Limit) -> Answer:
    """httpx times each read alone, so a slow drip would outlast any timeout of its own."""
    task = asyncio.create_task(_post(job))
    while not task.done():
        if limit.cancelled or limit.left <= 0:
            return Answer(failure="cancelled" if limit.cancelled else "timeout")
        await asyncio.wait([task], timeout=CANCEL_POLL)
    return task.result()


async def _post(job: Ask) -> Answer:
    url = job.base_url.rstrip("/") + "/chat/completions"
    headers = {"Authorization": f"Bearer {job.api_key}"} if job.api_key else {}
    body = {
        "model": job.model,
        "messages": [{"role": "user", "content": job.prompt}],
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
                return Answer(failure=f"http {response.status_code}")
            async for piece in response.aiter_bytes():
                received += piece
                if len(received) > LARGEST_RESPONSE:
                    return Answer(failure="bad response")
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeEncodeError):
        return Answer(failure="unreachable")  # the error's text could hold the key
    try:
        completion = msgspec.json.decode(received, type=_Completion)
        return Answer(completion.choices[0].message.content or "")
    except (ValueError, IndexError):
        return Answer(failure="bad response")

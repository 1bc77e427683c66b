"""One completion from an OpenAI-compatible endpoint, ended by its deadline or by a cancel."""

import asyncio
import ipaddress

import httpx2
import msgspec

from ctxkeep.common.deadline import CANCEL_POLL, Deadline
from ctxkeep.common.wire.screener import AskModel, ModelAnswer

LARGEST_RESPONSE = 1 << 20
_BRIEF, _THINKING = 1024, 8192  # tokens
_PLAIN: dict[str, object] = {"max_tokens": _BRIEF, "temperature": 0}
# No one request suits every server: each has its own switch for thinking, and many refuse a field
# that they do not know. These are tried in order.
DIALECTS: tuple[dict[str, object], ...] = (
    {
        **_PLAIN,
        "thinking": {"type": "disabled"},
        "reasoning_effort": "none",
        "chat_template_kwargs": {"enable_thinking": False},
    },
    {**_PLAIN, "thinking": {"type": "disabled"}},
    {"max_completion_tokens": _BRIEF, "reasoning_effort": "none"},
    {"max_completion_tokens": _THINKING},
    {"max_tokens": _THINKING},
    _PLAIN,
)
_TRY_ANOTHER = "http 400", "http 422", "cut off"

_dialect_of: dict[tuple[str, str], int] = {}  # the first worth trying, by endpoint and model


class _ContentPart(msgspec.Struct):
    type: str = "text"
    text: str = ""


class _Said(msgspec.Struct):
    content: str | list[_ContentPart] | None = None


class _Choice(msgspec.Struct):
    message: _Said
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


def ask(request: AskModel, deadline: Deadline) -> ModelAnswer:
    """The model's answer, or why there is none."""
    return asyncio.run(_within(request, deadline))


async def _within(request: AskModel, deadline: Deadline) -> ModelAnswer:
    """Post the request, and give up at the deadline or at a cancel.

    httpx2 times each read alone, so a slow drip would outlast any timeout of its own.
    """
    task = asyncio.create_task(_negotiate(request))
    while not task.done():
        if deadline.cancelled or deadline.left <= 0:
            return ModelAnswer(failure="cancelled" if deadline.cancelled else "timeout")
        await asyncio.wait([task], timeout=CANCEL_POLL)
    return task.result()


async def _negotiate(request: AskModel) -> ModelAnswer:
    """Ask in one dialect after another, until the server takes one and the model gets to answer."""
    try:
        url = httpx2.URL(request.base_url)
        url = url.copy_with(path=url.path.rstrip("/") + "/chat/completions")
    except (httpx2.InvalidURL, UnicodeError):
        return ModelAnswer(failure="unreachable")
    try:
        # A client with a transport of its own takes no proxy from the environment.
        direct = httpx2.AsyncHTTPTransport() if _is_loopback(url.host) else None
        client = httpx2.AsyncClient(timeout=None, transport=direct)
    except ImportError:
        return ModelAnswer(failure="a SOCKS proxy needs httpx2[socks]")
    except (ValueError, httpx2.InvalidURL):
        return ModelAnswer(failure="bad proxy variable")
    server = request.base_url, request.model
    async with client:
        for number in range(_dialect_of.get(server, 0), len(DIALECTS)):
            _dialect_of[server] = number
            answer = await _post(client, url, request, DIALECTS[number])
            if answer.failure not in _TRY_ANOTHER:
                return answer
    _dialect_of.pop(server, None)
    return answer


async def _post(
    client: httpx2.AsyncClient, url: httpx2.URL, request: AskModel, dialect: dict[str, object]
) -> ModelAnswer:
    headers = {"Authorization": f"Bearer {request.api_key}"} if request.api_key else {}
    messages = [{"role": "user", "content": request.prompt}]
    body = {"model": request.model, "messages": messages, **dialect}
    received = bytearray()
    try:
        async with client.stream("POST", url, json=body, headers=headers) as response:
            if not response.is_success:
                return ModelAnswer(failure=f"http {response.status_code}")
            async for piece in response.aiter_bytes():
                received += piece
                if len(received) > LARGEST_RESPONSE:
                    return ModelAnswer(failure="bad response")
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeEncodeError):
        return ModelAnswer(failure="unreachable")  # the error's text could hold the key
    try:
        choice = msgspec.json.decode(received, type=_Completion).choices[0]
    except (ValueError, IndexError):
        return ModelAnswer(failure="bad response")
    if choice.finish_reason == "length":
        return ModelAnswer(failure="cut off")
    if isinstance(content := choice.message.content, list):
        content = "".join(part.text for part in content if part.type in ("text", "output_text"))
    return ModelAnswer(content or "")


def _is_loopback(host: str) -> bool:
    """Whether the host is this machine."""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_loopback or address.is_unspecified

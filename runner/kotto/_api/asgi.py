"""Between ASGI's messages and `Request` and `Response`."""

from collections.abc import Awaitable, Callable, Iterable, MutableMapping
from dataclasses import replace
from http import HTTPStatus
from typing import Any, TypeAlias
from urllib.parse import parse_qsl

from kotto._api.web import Request, Response, received
from kotto._conversation.encode import encode, escape_surrogates

Event: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Event]]
Send: TypeAlias = Callable[[Event], Awaitable[None]]

_USUAL_HEADERS = {"content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff"}
# These say where a message ends. With a false one, a body could pass for a second response.
_FRAMING = {"connection", "content-encoding", "content-length", "keep-alive", "trailer"}
_FRAMING |= {"transfer-encoding", "upgrade"}


def response_for(value: object) -> Response:
    if isinstance(value, Response):
        # A copy is checked anew, as the headers may have been changed since.
        return replace(value)
    return Response(value) if isinstance(value, str) else _json(value, 200)


def failure(status: int, text: str = "") -> Response:
    return _json({"error": text or HTTPStatus(status).phrase}, status)


def _json(value: object, status: int) -> Response:
    return Response(encode(value), status, {"content-type": "application/json"})


async def read(connection: Event, receive: Receive, max_bytes: int) -> Request | Response | None:
    """Return the request, or a response that refuses it, or None if the client has gone."""
    headers = _joined(
        (name.decode("latin-1").lower(), value.decode("latin-1"))
        for name, value in connection["headers"]
    )
    too_large = failure(413, f"The body is larger than the limit of {max_bytes:,} bytes.")
    if (length := headers.get("content-length", "")).isdecimal() and float(length) > max_bytes:
        return too_large
    data, more = bytearray(), True
    while more:
        event = await receive()
        if event["type"] == "http.disconnect":
            return None
        data += event.get("body", b"")
        if len(data) > max_bytes:
            return too_large
        more = event.get("more_body", False)
    try:
        body = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return failure(415, "The body is not UTF-8 text. Send it as UTF-8.")
    query = parse_qsl(connection["query_string"].decode(errors="replace"), keep_blank_values=True)
    return received(connection["method"], connection["path"], _joined(query), headers, body)


def _joined(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for name, value in pairs:
        values.setdefault(name, []).append(value)
    return {name: ("; " if name == "cookie" else ",").join(each) for name, each in values.items()}


async def write(response: Response, send: Send) -> None:
    given = {name.lower(): value.strip() for name, value in response.headers.items()}
    headers = _USUAL_HEADERS | {name: given[name] for name in given if name not in _FRAMING}
    if headers["content-type"].startswith("text/"):
        headers["content-type"] = headers["content-type"].partition(";")[0] + "; charset=utf-8"
    body = b"" if response.status in (204, 205, 304) else escape_surrogates(response.body).encode()
    if response.status not in (204, 304):
        headers["content-length"] = str(len(body))
    lines = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": int(response.status), "headers": lines})
    await send({"type": "http.response.body", "body": body})


async def disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass

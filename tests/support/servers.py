"""A scripted model on loopback, which speaks Chat Completions, Responses and Messages.

    with Server(calls("add", n=1), Failure(503), says("done")) as server:
        kotto.gen(str, "Hi", using=[Config(model="compatible:test", base_url=server.url)])
        server.requests[0].body["messages"]

The path of a request picks the wire (Bedrock's and Vertex's are Messages), and its `stream` key
the form. A step of the script is a `Turn`, a `Failure`, `Raw`, `Events`, `Broken`, or a function
from the request to one of those.
"""

import json
import socket
import struct
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.wire_formats import FORMATS, Turn

__all__ = ["Broken", "Events", "Failure", "Raw", "Received", "Server", "Turn", "calls", "says"]


def says(text, **more):
    return Turn(text=text, **more)


def calls(name, /, **arguments):
    return Turn(calls=[(name, arguments)])


@dataclass
class Failure:
    """An error in the wire's own shape. With status 200 it comes inside the body or the stream."""

    status: int
    message: str = "scripted failure"
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A body as given: bytes, text, JSON, or an iterator of bytes that are sent one by one."""

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Events:
    """A stream of exactly these events, each JSON or text."""

    events: list


@dataclass
class Broken:
    """The first `share` of a turn's bytes, then: `reset`, `stall`, or `cut` (an orderly end)."""

    how: str
    turn: Turn | None = None
    """With None, not even the status line is sent."""
    share: float = 0.5


@dataclass
class Received:
    path: str
    headers: dict
    body: dict
    wire: str
    number: int
    data: bytes = field(default=b"", repr=False)
    """The body as it came."""


class Server:
    """Plays `steps` in order, then `then` for ever. Without `then`, further requests get a 400."""

    def __init__(self, *steps, then=None, keep=True, tls=None):
        self.steps = deque(steps)
        self.then = then or Failure(400, "the script has no more steps")
        self.requests = []
        self.count = 0
        self.connections = set()
        """The connections that are open now."""
        self.accepted = 0
        """How many were ever opened."""
        self._keep = keep
        self._lock = threading.Lock()
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"

    @property
    def bodies(self):
        return [request.body for request in self.requests]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _take(self, path, headers, data, wire):
        body = json.loads(data)
        with self._lock:
            self.count += 1
            request = Received(path, headers, body, wire, self.count, data)
            if self._keep:
                self.requests.append(request)
            step = self.steps.popleft() if self.steps else self.then
        return request, step(request) if callable(step) else step


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256

    def process_request(self, *arguments):
        self.owner.accepted += 1
        super().process_request(*arguments)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self):
        self.server.owner.connections.add(self.connection)
        with suppress(OSError):  # Clients hang up on purpose.
            super().handle()
        self.server.owner.connections.discard(self.connection)

    def finish(self):
        with suppress(OSError):
            super().finish()

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(Raw({"error": {"message": "no such path"}}, 404))

    def do_POST(self):
        data = self.rfile.read(int(self.headers["content-length"]))
        if len(data) < int(self.headers["content-length"]):
            raise ConnectionAbortedError
        wire = next(
            (w for w, f in FORMATS.items() if self.path.split("?")[0].endswith(f.paths)), ""
        )
        if not wire:
            return self.do_GET()
        headers = {name.lower(): value for name, value in self.headers.items()}
        request, step = self.server.owner._take(self.path, headers, data, wire)
        if isinstance(step, Broken):
            return self._break(step, request)
        self._send(_rendered(step, request))

    def _head(self, raw, length):
        self.send_response_only(raw.status)
        size = {"transfer-encoding": "chunked"} if length is None else {"content-length": length}
        for name, value in {"content-type": "application/json", **size, **raw.headers}.items():
            self.send_header(name, value)
        self.end_headers()

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.flush()

    def _send(self, raw):
        if hasattr(raw.body, "__next__"):
            self._head(raw, None)
            for piece in raw.body:
                self._chunk(piece)
            return self._chunk(b"")
        data = _bytes(raw.body)
        self._head(raw, len(data))
        self.wfile.write(data)

    def _break(self, step, request):
        self.close_connection = True
        if step.turn:
            raw = _rendered(step.turn, request)
            data = _bytes(raw.body)
            self._head(Raw(b"", headers={**raw.headers, "connection": "close"}), None)
            self._chunk(data[: max(1, int(len(data) * step.share))])
        if step.how == "stall":
            self.rfile.read(1)
        elif step.how == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
        elif step.turn:
            self._chunk(b"")


def _rendered(step, request):
    form, stream = FORMATS[request.wire], request.body.get("stream")
    if isinstance(step, Turn):
        stream = stream if step.stream is None else step.stream
        step = Events(form.events(step, request)) if stream else Raw(form.whole(step, request))
    if isinstance(step, Failure):
        error = form.error(step.message, step.code)
        inside = stream and step.status == 200
        step = Events([error]) if inside else Raw(error, step.status, step.headers)
    if isinstance(step, Events):
        step = Raw(b"".join(map(sse, step.events)), headers={"content-type": "text/event-stream"})
    return step


def sse(event):
    """One server-sent event."""
    name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
    return name.encode() + b"data: " + _bytes(event) + b"\n\n"


def _bytes(body):
    if isinstance(body, bytes):
        return body
    return (body if isinstance(body, str) else json.dumps(body, ensure_ascii=False)).encode()

"""MCP servers on loopback: any ASGI app, and a legacy one whose every answer a test can replace."""

import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import uvicorn

import kotto
from support.mcp_client import eventually, tool

GREETING = {
    "protocolVersion": "2025-06-18",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "peer", "version": "1"},
}
HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "test", "version": "1"},
}
PAID = {"content": [{"type": "text", "text": "Paid."}]}


@contextmanager
def listening(app, port=0):
    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=0.1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    try:
        eventually(lambda: server.started)
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
    finally:
        server.should_exit = True
        thread.join()


class Request(BaseHTTPRequestHandler):
    def do_POST(self):
        peer = self.server
        self.message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.params, method = self.message.get("params", {}), self.message["method"]
        peer.methods.append(method)
        if method == "initialize":
            peer.session = f"session-{peer.methods.count(method)}"
        elif self.headers["Mcp-Session-Id"] != peer.session:
            return self.answer(peer.unknown_session, "No valid session.", "text/plain")
        if "id" not in self.message:
            return self.answer(202)
        known = peer.answers.get(method, lambda request: request.error(-32601, "No such method."))
        known(self) if callable(known) else self.result(known)

    def do_GET(self):
        self.answer(405)

    do_DELETE = do_GET

    def answer(self, status, body="", kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.send_header("Mcp-Session-Id", self.server.session)
        self.end_headers()
        self.wfile.write(body.encode())

    def reply(self, **parts):
        return json.dumps({"jsonrpc": "2.0", "id": self.message["id"], **parts})

    def result(self, result):
        self.answer(200, self.reply(result=result))

    def error(self, code, message, status=200, **more):
        self.answer(status, self.reply(error={"code": code, "message": message, **more}))

    def events(self, *texts):
        self.answer(200, "".join(f"data: {text}\n\n" for text in texts), "text/event-stream")

    def log_message(self, *parts):
        pass


class HttpPeer(ThreadingHTTPServer):
    """`answers` has a result for each method, or a function that is given the `Request`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Request)
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        self.methods, self.session, self.unknown_session = [], "none", 400
        self.answers = {
            "initialize": GREETING,
            "ping": {},
            "tools/list": {"tools": [tool("pay")]},
            "tools/call": PAID,
        }
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def connect(self, **options):
        return kotto.mcp.Server(url=self.url, **options)

    def stop(self):
        self.shutdown()
        self.server_close()

"""A web site on loopback, whose pages are `Raw` answers."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.servers import Raw


def moved(to, **headers):
    return Raw(b"", 302, {"location": to, **headers})


def drip(piece=b"x"):
    while True:
        time.sleep(0.02)
        yield piece


class Site(ThreadingHTTPServer):
    """`pages` maps a path to text, bytes, an iterator of bytes, or a `Raw` with one of those."""

    def __init__(self, pages=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages, self.visits = pages or {}, []
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.visits.append((self.path, self.headers))
        page = self.server.pages.get(self.path.partition("?")[0], Raw(b"", 404))
        page = page if isinstance(page, Raw) else Raw(page)
        body = page.body.encode() if isinstance(page.body, str) else page.body
        with suppress(OSError):  # Clients hang up on purpose.
            self.send_response(page.status)
            for name, value in page.headers.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

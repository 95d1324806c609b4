"""An ASGI app on loopback, a model that streams on cue, and Chromium."""

import asyncio
import shutil
import socket
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from kotto._conversation.exchange import Delta
from kotto.testing import Script
from support.cluster import until

NO_CHROMIUM = "There is no Chromium. Install it so that `make test` finds `chromium` on PATH."
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]


@contextmanager
def serving(app):
    """Serve an app in a thread, as one worker. Give its address."""
    config = uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=0)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        until(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join(60)
            assert not thread.is_alive()


class Gate:
    """A place in a streamed reply at which the model waits until the test opens it."""

    def __init__(self):
        self.is_reached = self.is_open = False

    def reached(self):
        until(lambda: self.is_reached)

    def open(self):
        self.is_open = True


RESTART = Delta("restart", "The connection broke.")


class Streaming(Script):
    """A script in which a tuple is streamed: pieces of text, gates, `RESTART` and exceptions."""

    def add(self, *replies):
        self._replies += replies

    async def complete(self, request, emit):
        if self._replies and isinstance(self._replies[0], tuple):
            self._replies[0] = lambda _, steps=self._replies[0]: _stream(steps, emit)
        return await super().complete(request, emit)


async def _stream(steps, emit):
    said = ""
    for step in steps:
        if isinstance(step, Gate):
            step.is_reached = True
            while not step.is_open:
                await asyncio.sleep(0.01)
        elif step is RESTART:
            said = ""
            emit(step)
        elif isinstance(step, str):
            said += step
            emit(Delta("text", step))
        else:
            return step
    return said


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip(NO_CHROMIUM)
    expect.set_options(timeout=60_000)
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@contextmanager
def tab(browser, url, **options):
    """Open a page. It must raise no error, and ask no other server for anything."""
    faults, origin = [], "/".join(url.split("/")[:3])
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("request", lambda sent: sent.url.startswith(origin) or faults.append(sent.url))
        page.goto(url)
        yield page
    assert faults == []

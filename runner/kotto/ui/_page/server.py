"""The page's server. It listens on loopback, and every address starts with a secret token."""

import asyncio
import hmac
import json
import os
import re
import secrets
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import uvicorn

from kotto._api import asgi
from kotto._api.asgi import Event, Receive, Send
from kotto._api.web import Request, Response
from kotto._config import Config
from kotto._engine.concurrency.runtimes import in_thread
from kotto._engine.records.decisions import Edited, Returned, Verdict
from kotto._errors import KottoError, RunBusyError, UsageError
from kotto._journal.journal import Journal
from kotto._manifest.exact_json import float_or_decimal
from kotto._signals import Feedback
from kotto.ui._app import App
from kotto.ui._page.browsing import Browser
from kotto.ui._page.cases import save_case
from kotto.ui._page.source import Source
from kotto.ui._protocol import Refusal, dumps, need, read_body
from kotto.ui._threads import Session

PORT = 8484
OWNER = "kotto-ui"
"""The owner of the page's own chats. It goes on with no other runs, since it lacks their code."""
_MAX_BYTES = 10_000_000
# With any port, which a tunnel may change.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src"
        " data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
        " require-trusted-types-for 'script'"
    ),
}


class Page:
    """The ASGI app."""

    def __init__(self, journal: Journal, source: Source | None, config: Config) -> None:
        self.token = secrets.token_urlsafe(24)
        self._journal, self._source, self._config = journal, source, config
        self.chats = App(self._chat_session, journal, _MAX_BYTES, _MAX_BYTES, _reveals=True)
        browser = Browser(journal)
        self._readers: dict[str, Callable[[dict[str, str]], dict[str, Any]]] = {
            "api/status": self._status,
            "api/runs": browser.runs,
            "api/run": browser.run,
            "api/row": browser.row,
            "api/request": browser.request,
        }
        self._actions = {"api/decide": self._decide, "api/case": self._save_case}
        self._files = {each.name: each for each in files(__package__).joinpath("static").iterdir()}

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.chats(scope, receive, send)
        token, slash, route = scope["path"][1:].partition("/")
        if refusal := self._refusal(dict(scope["headers"]), token):
            return await asgi.write(Response(refusal, 403), send)
        if not slash:
            return await asgi.write(Response("", 307, {"location": f"/{self.token}/"}), send)
        if route.startswith("chat/") and self._source:
            return await self.chats({**scope, "root_path": f"/{token}/chat"}, receive, send)
        if found := await asgi.read(scope, receive, _MAX_BYTES):
            response = await self._respond(found, route) if isinstance(found, Request) else found
            await asgi.write(replace(response, headers=response.headers | _HEADERS), send)

    def _refusal(self, headers: dict[bytes, bytes], token: str) -> str:
        host = headers.get(b"host", b"").decode("latin-1").lower()
        if not _LOOPBACK.fullmatch(host):
            return "The Host must be 127.0.0.1 or localhost."
        if headers.get(b"origin", own := f"http://{host}".encode()) != own:
            return "The Origin is not this page's."
        if not hmac.compare_digest(token.encode(errors="replace"), self.token.encode()):
            return "Open the address that `kotto ui` has printed. Its token is new at each start."
        return ""

    async def _respond(self, request: Request, route: str) -> Response:
        try:
            if request.method == "GET" and (file := self._files.get(route or "index.html")):
                kind = {"content-type": _TYPES[Path(file.name).suffix]}
                return Response(file.read_text("utf-8"), headers=kind)
            if request.method == "GET" and route in self._readers:
                text = await in_thread(lambda: dumps(self._readers[route](request.query)))
            elif request.method == "POST" and route in self._actions:
                text = dumps(await self._actions[route](read_body(request.body)))
            else:
                return asgi.failure(404)
            return Response(text, headers={"content-type": "application/json"})
        except Refusal as refusal:
            return asgi.failure(refusal.status, str(refusal))
        except KottoError as error:
            is_busy, is_misuse = isinstance(error, RunBusyError), isinstance(error, UsageError)
            return asgi.failure(409 if is_busy else 400 if is_misuse else 500, str(error))

    def _status(self, query: dict[str, str]) -> dict[str, Any]:
        status: dict[str, Any] = {"journal": self._journal._store.name, "owner": OWNER}
        if source := self._source:
            source.refresh()
            named = ":".join(filter(None, [source.file.name, source.name]))
            status |= {"file": named, "version": source.version, "error": source.error}
        return status

    def _session(self, chat: str) -> Session:
        assert self._source
        using = [self._config, self._source.agent_of(chat)]
        return Session(owner=OWNER, using=using, show_results=True)

    def _chat_session(self, request: Request) -> Session | Response:
        assert self._source
        self._source.refresh()
        if self._source.error and request.method == "POST":
            return asgi.failure(409, "The source has an error. Mend it, and send this again.")
        return self._session(request.query.get("chat", ""))

    async def _decide(self, body: dict[str, Any]) -> dict[str, Any]:
        """Store a decision, and go on with the run if it is one of the page's."""
        id, call = need(body.get("id"), str, "id"), need(body.get("call"), str, "call")
        decision = _decision(body.get("verdict"), need(body.get("text", ""), str, "text"))
        info = await in_thread(partial(self._journal._info_of, id))
        source = self._source if info.owner == OWNER and info.chat else None
        if source:
            await in_thread(source.refresh)
            if source.error:
                raise Refusal(409, "The source has an error. Mend it, and decide again.")
        await self._journal.adecide(id, call, decision)
        if not (source and info.chat):
            return {"resumed": False}
        session = await in_thread(partial(self._session, info.chat))
        for drive in await self.chats._resume(self.chats._thread(session, info.chat)):
            # An edit is validated now. If the chat is busy, the run goes on later.
            with suppress(TimeoutError):
                await asyncio.wait_for(drive.started(), 10)
            if not drive.events and drive.ending and drive.ending.error:
                raise Refusal(400, str(drive.ending.error))
        return {"resumed": True}

    async def _save_case(self, body: dict[str, Any]) -> dict[str, Any]:
        if self._source is None:
            raise Refusal(400, "A case is made for an agent. Start this page as `kotto ui FILE`.")
        save = partial(save_case, self._journal, need(body.get("id"), str, "id"), self._source)
        file, text, notes = await in_thread(save)
        agent = ":".join(filter(None, [os.path.relpath(self._source.file), self._source.name]))
        return {"file": os.path.relpath(file), "agent": agent, "text": text, "notes": notes}


def _decision(verdict: object, text: str) -> Verdict:
    if verdict in ("approve", "decline"):
        return verdict == "approve" or (Feedback(text) if text.strip() else False)
    if verdict not in ("edit", "result"):
        raise Refusal(400, "`verdict` must be approve, decline, edit or result.")
    try:
        value = json.loads(text, parse_float=float_or_decimal)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, f"That is not JSON: {error}.") from None
    return Returned(value) if verdict == "result" else Edited(need(value, dict, "The edit"))


class Server(uvicorn.Server):
    def __init__(self, page: Page) -> None:
        quiet: dict[str, Any] = {"log_level": "warning", "access_log": False, "ws": "none"}
        super().__init__(uvicorn.Config(page, timeout_graceful_shutdown=2, **quiet))
        self._page = page

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._page.chats._runs.close()  # Their streams end, and so hold nothing up.
        await super().shutdown(sockets)


def serve(journal: Journal, source: Source | None, config: Config, port: int | None) -> None:
    """Serve the page until Ctrl-C."""
    journal.runs(limit=0)  # What is no journal is refused here, and not on the page.
    page = Page(journal, source, config)
    with _listen(port) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/{page.token}/"
        print(f"Open {address}", file=sys.stderr, flush=True)
        Server(page).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = os.strerror(error.errno or 0)
        raise UsageError(f"Cannot listen on port {port}: {cause}. Give another --port.") from None
    # Connections inherit it. Without it, each response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener

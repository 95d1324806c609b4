"""The ASGI app: its routes, and what each request does to a thread."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import replace
from functools import partial
from typing import TypeAlias
from urllib.parse import unquote

from kotto._api import asgi
from kotto._api.asgi import Event, Receive, Send
from kotto._api.web import Request, Response
from kotto._conversation.encode import encode, escape_surrogates
from kotto._engine.concurrency.runtimes import Awaiting, in_thread
from kotto._engine.records.decisions import Returned, Verdict
from kotto._engine.records.run_info import checked_id
from kotto._engine.scoping import scope as scopes
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import JournalError, RunBusyError, UsageError
from kotto._host.log import LOG
from kotto._journal.journal import Journal
from kotto._signals import Feedback
from kotto.ui import _ag_ui, _protocol, _vercel
from kotto.ui._answer import Answer, failure_for
from kotto.ui._protocol import Exchange, Posted, Refusal, Sent, Writer
from kotto.ui._runs import Drive, Runs
from kotto.ui._threads import Ending, Session, Stored, Thread, answer_id

KEEP_ALIVE = 15.0
"""Seconds of silence after which a comment is sent, so that no proxy hangs up."""
_ROUTE = re.compile(r"/(ag-ui|vercel)(?:/(.+?)(/stream)?)?/?", re.S)
_STREAM_HEADERS = {
    "content-type": "text/event-stream",
    "cache-control": "no-store, no-transform",
    "x-accel-buffering": "no",
    "x-content-type-options": "nosniff",
}
_JSON_HEADERS = {"content-type": "application/json", "cache-control": "no-store"}
_BUSY = "The thread is answering another message. Wait for that or stop it, and send this again."

_Stream: TypeAlias = Callable[[Send], Awaitable[None]]


def app(
    session: Callable[[Request], Session | Response | Awaitable[Session | Response]],
    journal: Journal,
    /,
    *,
    max_chars: int = 100_000,
    max_bytes: int = 10_000_000,
) -> "App":
    """Return an ASGI app that serves the journal's chats at `/ag-ui` and `/vercel`.

    Args:
        session: Given each request, it returns a `Session`, or a `Response` that refuses the
            request. It may be async.
        max_chars: The longest text of a message.
        max_bytes: The largest body of a request. Clients send the whole thread each time.
    """
    if not callable(session):
        raise UsageError(
            "`app` asks who has sent each request, so it needs a function:"
            " `app(lambda request: Session(...), journal)`."
        )
    if not isinstance(journal, Journal):
        raise UsageError(f'`app` needs a `Journal("runs.db")`, not a {type(journal).__name__}.')
    for name, limit in {"max_chars": max_chars, "max_bytes": max_bytes}.items():
        if type(limit) is not int or limit < 1:
            raise UsageError(f"`{name}` is {limit!r}. Give a whole number from 1 up.")
    return App(session, journal, max_chars, max_bytes)


class App:
    """The ASGI app that `app` returns."""

    def __init__(
        self,
        _session: Callable[[Request], object],
        _journal: Journal,
        _max_chars: int,
        _max_bytes: int,
        _reveals: bool = False,
    ) -> None:
        self._session, self._journal, self._runs = _session, _journal, Runs(_journal)
        self._max_chars, self._max_bytes, self._reveals = _max_chars, _max_bytes, _reveals
        self._scope = replace(scopes.current(), views=(), frame=None)

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.complete"})
            await receive()
            await self._runs.close()
            await send({"type": "lifespan.shutdown.complete"})
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif found := await asgi.read(scope, receive, self._max_bytes):
            reply = await self._serve(found, scope) if isinstance(found, Request) else found
            if isinstance(reply, Response):
                await asgi.write(reply, send)
            else:
                await _while_connected(reply, receive, send)

    async def resume(self, session: Session, thread: str, /) -> None:
        """Go on with those of a thread's runs that were decided or interrupted, with no client.

        They run in the background. Any worker may call this at any time: each run goes on once.
        """
        await self._resume(self._thread(session, checked_id(thread, "A thread's id", "c-41")))

    async def _resume(self, thread: Thread) -> list[Drive]:
        unheld = await in_thread(partial(thread.read_all, "paused", "interrupted"))
        return [self._runs.go_on(thread, run.info.id) for run in unheld if run.can_go_on]

    def _thread(self, session: Session, id: str) -> Thread:
        return Thread(self._journal, session, id, self._scope)

    def _answer(self, thread: Thread, id: str) -> Answer:
        return Answer(id, thread.session, is_guarded=thread.is_guarded, reveals=self._reveals)

    async def _serve(self, request: Request, scope: Event) -> Response | _Stream:
        try:
            name, id, streams = _route(scope)
            if request.method not in (allowed := ("GET", "DELETE") if id else ("POST",)):
                refused = asgi.failure(405, f"This route takes {' and '.join(allowed)}.")
                return replace(refused, headers=refused.headers | {"allow": ", ".join(allowed)})
            run_code = UserCodeRunner(replace(self._scope, enabled=()), Awaiting())
            session = await run_code(self._session, request)
            if isinstance(session, Response):
                return asgi.response_for(session)
            if not isinstance(session, Session):
                kind = type(session).__name__
                raise UsageError(f"`session` returned a {kind}. Return a `Session` or `Response`.")
            if not id:
                return await self._post(session, request, name)
            thread = self._thread(session, _protocol.thread_id(id, "The thread's id"))
            if request.method == "DELETE":
                return await self._delete(thread, request.query.get("message"))
            if name == "ag-ui":
                return await self._catch_up(thread, _ag_ui.AgUiWriter(thread.id))
            return await (self._reconnect(thread) if streams else self._messages(thread))
        except Refusal as refusal:
            return asgi.failure(refusal.status, str(refusal))
        except Exception as error:
            LOG.error("%s %r failed.", request.method, request.path, exc_info=error)
            return self._failed(error)

    def _failed(self, error: BaseException) -> Response:
        failure = failure_for(error, reveals=self._reveals)
        status = 503 if isinstance(error, JournalError) else 500
        return asgi.failure(status, failure.message)

    async def _post(self, session: Session, request: Request, name: str) -> Response | _Stream:
        # A form on another site cannot send this type, so a cookie is safe to sign in with.
        kind = (request.header("content-type") or "").partition(";")[0].strip().lower()
        if kind != "application/json":
            raise Refusal(415, "Send the body with `Content-Type: application/json`.")
        read = _ag_ui.read if name == "ag-ui" else _vercel.read
        posted, writer = read(_protocol.read_body(request.body))
        thread, sent = self._thread(session, posted.thread), posted.message
        if not (sent or posted.decisions):
            if isinstance(writer, _ag_ui.AgUiWriter):
                return await self._catch_up(thread, writer)
            raise Refusal(400, "`messages` holds no message of the user's.")
        self._check(posted, session)
        id = thread.run_id(sent.id) if sent else ""
        stored = await in_thread(partial(thread.read, id)) if sent else None
        settled, fresh = await in_thread(partial(self._decide, thread, posted.decisions))
        decided, is_new = [*settled, *fresh], posted.is_last and not stored
        drive = None
        try:
            # Decisions that were taken long ago may stay in a client's messages.
            if decided and not is_new and (fresh or not posted.is_last):
                id = decided[-1]
            elif sent and (stored or is_new):
                drive = await self._deliver(thread, sent, stored)
            else:
                raise Refusal(400, "The last of `messages` must be the user's new message.")
        finally:
            if decided:
                await self._resume(thread)
        if drive and drive.ending and drive.ending.error and not drive.events:
            return self._failed(drive.ending.error)
        return partial(self._stream, thread, id, writer, drive or self._runs.driving(id))

    def _check(self, posted: Posted, session: Session) -> None:
        if posted.decisions and not session.decides:
            raise Refusal(403, "This client may not decide on calls.")
        decisions = posted.decisions.values()
        given = [str(each.text) for each in decisions if isinstance(each, Feedback)]
        given += [encode(each.value) for each in decisions if isinstance(each, Returned)]
        sent = posted.message if posted.is_last else None
        if any(len(text) > self._max_chars for text in (*given, sent.text if sent else "")):
            raise Refusal(413, f"The message is over the limit of {self._max_chars:,} characters.")
        if sent and not (sent.text.strip() or sent.files):
            raise Refusal(400, "The message is empty.")

    def _decide(self, thread: Thread, decisions: dict[str, Verdict]) -> tuple[list[str], list[str]]:
        """Store decisions. Return the runs of those that come too late, and those of the rest."""
        runs = {answer_id(run.id): run for run in thread.runs()} if decisions else {}
        fresh, settled = list[tuple[str, str, Verdict]](), list[str]()
        for id, decision in decisions.items():
            answer, _, call_id = id.partition("-")
            if (run := runs.get(answer)) is None:
                raise Refusal(404, f"The thread has no question {id[:200]!r}.")
            question = next((each for each in run.calls if each.id == call_id), None)
            if question and not _protocol.may_decide(question, decision):
                raise Refusal(403, f"The call needs its {question.needs}, not this decision.")
            if question:
                fresh.append((run.id, call_id, decision))
            else:
                settled.append(run.id)
        for run_id, call_id, decision in fresh:
            try:
                self._journal.decide(run_id, call_id, decision)
            except (UsageError, RunBusyError):
                info = thread.info(run_id)
                if info and any(each.id == call_id for each in info.calls):
                    raise Refusal(409, "The decision could not be stored. Try again.") from None
        return settled, [run_id for run_id, _, _ in fresh]

    async def _deliver(self, thread: Thread, sent: Sent, stored: Stored | None) -> Drive | None:
        """Have a message answered. Return None if it has been, or is being elsewhere."""
        id, inputs = thread.run_id(sent.id), (sent.text, *sent.files)
        # A client that has caught up does not have the attachments.
        if stored and stored.input.text != escape_surrogates(sent.text):
            raise Refusal(409, "That message was sent with other text. Send this as a new one.")
        if stored and stored.info.status not in ("failed", "cancelled"):
            return None
        runs = self._runs
        drive = runs.go_on(thread, id, again=True) if stored else runs.answer(thread, id, inputs)
        await drive.started()
        if not (drive.events or drive.ending):
            now = await in_thread(partial(thread.info, id))
            if now is None or (stored and now.updated == stored.info.updated):
                raise Refusal(409, _BUSY)
        return drive

    async def _delete(self, thread: Thread, message: str | None) -> Response:
        if message is None:
            starting, runs = self._runs.starting_in(thread), await in_thread(thread.runs)
            stored = [run.id for run in runs]
            # An older run that waits for its turn, as after an approval, is not what is meant.
            ids = [run.id for run in runs if run.status == "running"]
            ids = ids or [id for id in starting if id not in stored] or stored[-1:]
        else:
            ids = [thread.run_id(_protocol.message_id(message, "`message`"))]
        return Response(status=204 if await self._runs.stop(thread, ids) else 202)

    async def _messages(self, thread: Thread) -> Response:
        exchanges, _ = await self._read_thread(thread)
        return Response(_protocol.dumps(_vercel.messages(exchanges)), headers=_JSON_HEADERS)

    async def _reconnect(self, thread: Thread) -> Response | _Stream:
        drives = {drive.id: drive for drive in await self._resume(thread)}
        runs = await in_thread(thread.runs)
        active = [run for run in runs if run.status == "running" or run.id in drives]
        if not runs:
            return Response(status=204)
        # An answer that has ended is sent too: it may have done so since the client last looked.
        id = (active or runs)[-1].id
        return partial(self._stream, thread, id, _vercel.VercelWriter(), drives.get(id))

    async def _catch_up(self, thread: Thread, writer: _ag_ui.AgUiWriter) -> _Stream:
        exchanges, drives = await self._read_thread(thread)
        answers = [each.answer for each in exchanges]
        followed = ([each for each in answers if each.status == "running"] or answers)[-1:]
        id = followed[0].run_id if followed else ""
        writer.catch_up(exchanges, id)
        if followed:
            return partial(self._stream, thread, id, writer, drives.get(id))
        writer.finish_empty()
        return partial(_send_whole, writer)

    async def _read_thread(self, thread: Thread) -> tuple[list[Exchange], dict[str, Drive]]:
        """Return all of a thread, and go on with those of its runs that can."""

        def read() -> tuple[list[Stored], list[Exchange]]:
            runs, exchanges = thread.read_all(), []
            for run, ending in zip(runs, thread.endings([r.info for r in runs]), strict=True):
                answer = self._answer(thread, run.info.id)
                answer.feed(run.events)
                if not run.is_active:
                    answer.end(ending)
                exchanges.append(Exchange(thread.message_id(run.info.id), run.input, answer))
            return runs, exchanges

        runs, exchanges = await in_thread(read)
        ready = [run.info.id for run in runs if run.can_go_on]
        return exchanges, {id: self._runs.go_on(thread, id) for id in ready}

    async def _stream(
        self, thread: Thread, id: str, writer: Writer, drive: Drive | None, send: Send
    ) -> None:
        writer.begin(answer := self._answer(thread, id))
        await _start_stream(writer, send)
        # A stream that just stops would count as a success, so every one has an ending.
        try:
            async with aclosing(self._runs.follow(thread, id, drive)) as changes:
                async for change in changes:
                    if isinstance(change, Ending):
                        answer.end(change)
                        break
                    answer.feed(change)
                    if data := writer.take():
                        await send({"type": "http.response.body", "body": data, "more_body": True})
        except OSError:  # The client has gone.
            return
        except Exception as error:
            LOG.error("The run %r could not be followed.", id, exc_info=error)
            answer.end(Ending("failed", error=error))
        writer.finish()
        await send({"type": "http.response.body", "body": writer.take()})


def _route(scope: Event) -> tuple[str, str, bool]:
    """Return the protocol, the thread's id if there is one, and whether a stream is asked for."""
    # In the raw path, a slash inside the id is still told from those around it.
    raw, root = scope.get("raw_path"), scope.get("root_path", "").rstrip("/")
    path = raw.decode("utf-8", "replace").partition("?")[0] if raw else scope["path"]
    head = "/".join(path.split("/")[: root.count("/") + 1])
    found = _ROUTE.fullmatch(path[len(head) :] if unquote(head) == root else path)
    if found is None:
        raise Refusal(404, "There is no such route. Post to /ag-ui or /vercel.")
    return found[1], unquote(found[2] or "") if raw else found[2] or "", bool(found[3])


async def _start_stream(writer: Writer, send: Send) -> None:
    headers = [(k.encode(), v.encode()) for k, v in (_STREAM_HEADERS | writer.headers).items()]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": writer.take(), "more_body": True})


async def _send_whole(writer: Writer, send: Send) -> None:
    await _start_stream(writer, send)
    await send({"type": "http.response.body", "body": b""})


async def _while_connected(stream: _Stream, receive: Receive, send: Send) -> None:
    """Send a stream until it ends or its client leaves. The run goes on either way."""
    sending = asyncio.ensure_future(stream(send))
    gone = asyncio.create_task(asgi.disconnection(receive))
    try:
        tasks, first = [sending, gone], asyncio.FIRST_COMPLETED
        while not (await asyncio.wait(tasks, timeout=KEEP_ALIVE, return_when=first))[0]:
            await send({"type": "http.response.body", "body": b":\n\n", "more_body": True})
        if sending.done():
            sending.result()
    finally:
        sending.cancel()
        gone.cancel()

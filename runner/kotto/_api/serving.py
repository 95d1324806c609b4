"""An ASGI app that makes one agent for each request."""

import asyncio
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

from kotto import _errors as errors
from kotto._api import asgi, prompt
from kotto._api.asgi import Event, Receive, Send
from kotto._api.chat import Chat
from kotto._api.web import Request, Response
from kotto._binding.manifests import compiled
from kotto._engine.concurrency.runtimes import Awaiting, in_thread
from kotto._engine.performing.context import Watcher
from kotto._engine.scoping import scope as scopes
from kotto._engine.scoping.pausing import Paused
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._host import person
from kotto._host.log import LOG, LoggingFor
from kotto._loop import events
from kotto._manifest.declarations import BUILT_IN_ERRORS
from kotto._marks import NAMESPACES
from kotto._notebooks import NOTEBOOKS

# The first that fits. Anything else is a 500.
_STATUSES = {
    (errors.RunBusyError, errors.ResumeError): 409,
    (errors.RequestTimeoutError,): 504,
    (errors.RateLimitError, errors.QuotaError, errors.BudgetError): 503,
    (errors.ProviderError, errors.StepLimitError, errors.FailedTurnsError, errors.PromptError): 502,
}


def handler(
    factory: Callable[[Request], object],
    /,
    *,
    using: Iterable[object] = (),
    exit: bool = True,
    max_bytes: int = 1_000_000,
) -> "Handler":
    """Return an ASGI app that runs a new agent for each request, and answers with the run's value.

    Args:
        factory: Given the `Request`, it returns an agent, a typed prompt (whose input is the
            body), a list of one of those and what to enable with it, or a `Response` to send
            with no model. It may be async.
        using: Tools, agents, a `Config`, and any other enablements, which all requests share.
        exit: Whether the model may end the run. If not, only `Exit` does.
        max_bytes: The largest body of a request.
    """
    if not callable(factory):
        raise errors.UsageError(
            "`handler` makes a new agent for each request, so it needs a function or a class, not"
            f" an instance: `handler(lambda request: {type(factory).__name__}(...))`."
        )
    if type(max_bytes) is not int or max_bytes < 0:
        raise errors.UsageError(f"`max_bytes` is {max_bytes!r}. Give a whole number from 0 up.")
    kept = replace(scopes.current(), views=(), frame=None)
    return Handler(factory, Chat()._scope(using, kept), exit, max_bytes)


@dataclass(frozen=True, eq=False, repr=False)
class Handler:
    """The ASGI app that `handler` returns."""

    _factory: Callable[[Request], object]
    _scope: scopes.Scope
    _exit: bool
    _max_bytes: int

    async def __call__(self, scope: Event, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            found = await asgi.read(scope, receive, self._max_bytes)
            response = await self._serve(found, receive) if isinstance(found, Request) else found
            if response:
                await asgi.write(response, send)

    async def _live(self, receive: Receive, send: Send) -> None:
        """Answer the lifespan events. A bad manifest beside the factory fails the start-up."""
        await receive()
        home = getattr(sys.modules.get(getattr(self._factory, "__module__", "")), "__dict__", {})
        try:
            if id(home) in NAMESPACES and id(home) not in NOTEBOOKS:
                await in_thread(partial(compiled, home))
        except errors.KottoError as error:
            return await send({"type": "lifespan.startup.failed", "message": str(error)})
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await send({"type": "lifespan.shutdown.complete"})

    async def _serve(self, request: Request, receive: Receive) -> Response | None:
        """Return the response, or None if the client goes first, which cancels the run."""
        # A task has its own copy of the context, so nothing that a run sets outlives it.
        run = asyncio.create_task(self._respond(request))
        gone = asyncio.create_task(asgi.disconnection(receive))
        try:
            done, _ = await asyncio.wait([run, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            run.cancel()
            await asyncio.wait([run, gone])
        if run not in done:
            return None
        return _failed(request, asyncio.CancelledError()) if run.cancelled() else run.result()

    async def _respond(self, request: Request) -> Response:
        person.SERVING.set(True)
        first = _FirstRun()
        try:
            # The scope around this call is ignored: a server may hand one request's context on
            # to the next on the same connection.
            with scopes.entered(self._scope.adding([first])):
                return asgi.response_for(await self._value(request))
        except Paused as paused:
            with LoggingFor(paused.run_id):
                return _paused(paused)
        except (Exception, SystemExit) as error:
            with LoggingFor(first.run_id):
                return _failed(request, error)

    async def _value(self, request: Request) -> object:
        made = await UserCodeRunner(replace(self._scope, enabled=()), Awaiting())(
            self._factory, request
        )
        if made is None:
            raise errors.UsageError("The factory returned None. Return an agent or a `Response`.")
        if isinstance(made, Response):
            return made
        things = made if isinstance(made, list) else [made]
        typed = next((each for each in things if isinstance(each, prompt.Prompt)), None)
        if typed is None:
            return await Chat().arun(made, exit=self._exit)
        try:
            body = prompt.Json(request.body)
            return await prompt.answer(typed, body, {}, things, None, Awaiting())
        except errors.ArgumentError as error:
            # With a history, the run had begun, and the fault is not the client's.
            if error.history is not None:
                raise
            return asgi.failure(400, str(error))
        except errors.PromptError as error:
            if error.kind in BUILT_IN_ERRORS:
                raise
            return asgi.failure(422, error.kind)


class _FirstRun(Watcher):
    """Notes the id of a request's run, for the log."""

    run_id: str | None = None

    def _hear(self, event: events.Event, run: object) -> None:
        self.run_id = self.run_id or event.run_id


def _paused(paused: Paused) -> Response:
    """Return the 202 response that lists the waiting calls. The conversation is not sent."""
    if not paused._record.is_kept:
        LOG.warning(
            "The run %s has paused, and nothing keeps it. Let the factory return a list that holds"
            " `journal.run(ID)` beside the agent.",
            paused.run_id,
        )
    return replace(asgi.response_for({"run_id": paused.run_id, "calls": paused.calls}), status=202)


def _failed(request: Request, error: BaseException) -> Response:
    status = next((code for kinds, code in _STATUSES.items() if isinstance(error, kinds)), 500)
    LOG.error("%s %r failed with %d", request.method, request.path, status, exc_info=error)
    return asgi.failure(status)

"""`Cluster`: the public face. Its requests are made on kotto's I/O loop, whoever waits for them."""

from __future__ import annotations

import asyncio
import json
import math
import os
import signal
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, TypeVar

from temporalio.client import Client
from temporalio.envconfig import ClientConfig, ClientConnectConfig
from temporalio.exceptions import TemporalError
from temporalio.runtime import Runtime, TelemetryConfig

from kotto._api.chat import as_tuple
from kotto._api.private import refuse_private
from kotto._binding.bound import Bound
from kotto._binding.expressions import Reader
from kotto._conversation.history import write_message
from kotto._conversation.inputs import read_inputs
from kotto._engine.concurrency import io_loop
from kotto._engine.concurrency.tool_loop import wait_for
from kotto._engine.records.decisions import Verdict, decision_for
from kotto._engine.records.run_info import RunInfo, checked_id
from kotto._engine.scoping import scope
from kotto._errors import ResumeError, UsageError
from kotto._loop.events import Event
from kotto._loop.public import public_events
from kotto._manifest.decoder import Invalid
from kotto._render.brief import Goal
from kotto.temporal import _client, _log, _lookup
from kotto.temporal._protocol import ClusterError, Inputs, Options
from kotto.temporal._session import Factory, Made

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")

_TO_CONNECT = 10.0
_ANY: Any = Any


class Cluster:
    """Keeps runs on a Temporal server, where workers perform them. It connects on first use.

    Args:
        server: `HOST:PORT`, with the namespace, TLS and API key of Temporal's own `TEMPORAL_*`
            variables, or of the profile that they name. Or a `temporalio` client.
        heartbeat_timeout: For the runs that it starts: the seconds of silence after which a worker
            counts as lost.
    """

    def __init__(self, server: str | Client, /, *, heartbeat_timeout: float = 10.0) -> None:
        if not (type(heartbeat_timeout) in (int, float) and 1 <= heartbeat_timeout < math.inf):
            raise UsageError(
                f"`heartbeat_timeout` is {heartbeat_timeout!r}. Give 1 second or more."
            )
        self._client = server if isinstance(server, Client) else None
        address = server.service_client.config.target_host if isinstance(server, Client) else server
        if not isinstance(address, str) or not address.strip() or "@" in address or "/" in address:
            raise UsageError('Give the Temporal server as HOST:PORT, such as "localhost:7233".')
        self._address = address
        self._heartbeat_timeout = float(heartbeat_timeout)

    def __repr__(self) -> str:
        return f"Cluster({self._address!r})"

    def run(self, id: str, queue: str, /, *inputs: object, returns: TypeForm[T] = _ANY) -> T:
        """Have a queue's workers run their agent, and return its value or raise `Paused`.

        The same call with the same id waits for that run, or goes on where it stopped. Once the run
        is done, it returns the stored value. A caller that gives up does not stop the run.

        Args:
            queue: The name that the workers serve.
            *inputs: As for `kotto.run`, or a typed prompt's one input.
            returns: The type to decode the value into. By default it is plain JSON data.
        """
        decode = _decoder(returns)
        return decode(self._wait(_client.run, *self._asked(id, queue, inputs)))

    async def arun(self, id: str, queue: str, /, *inputs: object, returns: TypeForm[T] = _ANY) -> T:
        """Have a queue's workers run their agent, and return its value. Async `run`."""
        decode = _decoder(returns)
        return decode(await self._await(_client.run, *self._asked(id, queue, inputs)))

    def decide(self, id: str, call_id: str, decision: Verdict, /) -> None:
        """Store the decision on a waiting call. The run then goes on by itself.

        Args:
            decision: True runs the call, `Edited(arguments)` runs it with those, False or
                `Feedback("why")` does not, and `Returned(value)` gives its result.
        """
        self._wait(_client.decide, checked_id(id), call_id, decision_for(decision))

    async def adecide(self, id: str, call_id: str, decision: Verdict, /) -> None:
        """Store the decision on a waiting call. Async `decide`."""
        await self._await(_client.decide, checked_id(id), call_id, decision_for(decision))

    def runs(self) -> list[RunInfo]:
        """Return every run of the namespace, oldest first. The list may lag by a few seconds."""
        return self._wait(_lookup.runs)

    async def aruns(self) -> list[RunInfo]:
        """Return every run of the namespace, oldest first. Async `runs`."""
        return await self._await(_lookup.runs)

    def events(self, id: str, /) -> list[Event]:
        """Return a run's events, those of nested generations too."""
        return public_events(self._all_events(id))

    async def aevents(self, id: str, /) -> list[Event]:
        """Return a run's events. Async `events`."""
        return public_events(await self._await(_client.events, checked_id(id)))

    def delete(self, id: str, /) -> None:
        """Have the server remove a run that has ended or paused. That takes it a moment."""
        self._wait(_client.delete, checked_id(id))

    async def adelete(self, id: str, /) -> None:
        """Have the server remove a run that has ended or paused. Async `delete`."""
        await self._await(_client.delete, checked_id(id))

    def serve(
        self, queue: str, factory: Callable[[], object], /, *, using: Iterable[object] = ()
    ) -> None:
        """Be a worker until Ctrl-C or SIGTERM, and then hand the runs over to other workers.

        Args:
            factory: A class or a function, which may be async. For each run, it returns a new
                agent, a typed prompt, or a list of things to use.
            using: Tools, a `Config`, and any other enablements, which all runs share.
        """
        until_stopped(self.aserve(queue, factory, using=using))

    async def aserve(
        self, queue: str, factory: Callable[[], object], /, *, using: Iterable[object] = ()
    ) -> None:
        """Be a worker until cancelled. Async tools run on the caller's loop. Async `serve`."""
        if not callable(factory):
            raise UsageError(
                "A worker makes a new agent for each run, so it needs a class or a function, not an"
                f" instance: `lambda: {type(factory).__name__}(...)`."
            )

        def make(argv: list[str]) -> Made:
            made = factory()
            if (made := wait_for(made) if isawaitable(made) else made) is None:
                raise UsageError("The worker's factory returned None. Return your agent from it.")
            return Made(made)

        with scope.entered(scope.current().adding(as_tuple(using))):
            await self._serve(queue, make, lambda: None)

    async def _serve(self, queue: str, factory: Factory, ready: Callable[[], object]) -> None:
        from kotto.temporal._worker import serve

        _checked_queue(queue)
        await serve(await self._await(_lookup.checked), queue, factory, ready)

    def _run(self, id: str, queue: str, inputs: Inputs, options: Options) -> str:
        return self._wait(_client.run, checked_id(id), _checked_queue(queue), inputs, options)

    def _info_of(self, id: str) -> RunInfo:
        return self._wait(_lookup.info, checked_id(id))

    def _inputs_of(self, id: str) -> Inputs:
        return self._wait(_log.read, checked_id(id), None).inputs

    def _all_events(self, id: str) -> list[Event]:
        return self._wait(_client.events, checked_id(id))

    def _asked(self, id: str, queue: str, given: tuple[object, ...]) -> tuple[object, ...]:
        messages, spaced_text = read_inputs(given, refuse_private)
        message: Any = next(map(write_message, messages), None)
        inputs = Inputs(message=message, is_value=len(given) == 1 and not isinstance(given[0], str))
        options = Options(heartbeat_timeout=self._heartbeat_timeout)
        return checked_id(id), _checked_queue(queue), inputs, options, spaced_text()

    def _wait(self, request: Callable[..., Awaitable[T]], *arguments: object) -> T:
        future = io_loop.submit(self._make(request, arguments))
        try:
            return future.result()
        finally:
            future.cancel()

    async def _await(self, request: Callable[..., Awaitable[T]], *arguments: object) -> T:
        return await asyncio.wrap_future(io_loop.submit(self._make(request, arguments)))

    async def _make(self, request: Callable[..., Awaitable[T]], arguments: tuple[object, ...]) -> T:
        self._client = self._client or await _connect(self._address)
        try:
            return await request(self._client, *arguments)
        except TemporalError as error:
            raise _client.explain(error, self._address) from None


def _checked_queue(queue: object) -> str:
    if isinstance(queue, str) and 0 < len(queue) <= 200 and queue.isprintable():
        return queue
    raise UsageError('A queue\'s name must be 1 to 200 printable characters, such as "refunds".')


def silence_sdk() -> None:
    """Turn off the SDK's own log, which reports each retry of a request on standard error."""
    Runtime.set_default(
        Runtime(telemetry=TelemetryConfig(logging=None)), error_if_already_set=False
    )


def until_stopped(work: Awaitable[None]) -> None:
    """Run a worker, and cancel it on Ctrl-C or SIGTERM. A second signal ends it at once."""

    async def main() -> None:
        task = asyncio.ensure_future(work)
        if os.name == "posix" and threading.current_thread() is threading.main_thread():
            for each in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(each, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())


def _settings() -> ClientConnectConfig:
    """Return the settings of Temporal's variables, and of the profile that they name."""
    file, profile = (os.environ.get(f"TEMPORAL_{each}") for each in ("CONFIG_FILE", "PROFILE"))
    if file and not os.path.isfile(file):
        raise UsageError(f"TEMPORAL_CONFIG_FILE is {file}, which is no file. Correct or unset it.")
    try:
        # A default profile that nobody has named may hold the key of another server.
        return ClientConfig.load_client_connect_config(
            profile or None, disable_file=not (file or profile)
        )
    except (RuntimeError, ValueError, OSError):
        # The SDK's text may quote a line of the file, with the key in it.
        where = f"the profile {profile or 'default'!r} of {file or 'temporal.toml'}"
        raise UsageError(
            f"Cannot read Temporal's settings from {where if file or profile else 'its variables'}."
            " Check TEMPORAL_PROFILE, TEMPORAL_CONFIG_FILE, and the files of any certificates."
        ) from None


async def _connect(address: str) -> Client:
    settings = _settings()
    try:
        settings["target_host"] = address
        return await asyncio.wait_for(Client.connect(**settings), _TO_CONNECT)
    except (RuntimeError, ValueError, OSError) as error:
        # The SDK's own text is a dump of its transport's state, and stays as the cause.
        raise ClusterError(
            f"Cannot reach Temporal at {address}. Check the address and any TEMPORAL_* variables,"
            " or start a server with `temporal server start-dev`."
        ) from error


def _decoder(wanted: TypeForm[T]) -> Callable[[str], T]:
    reader = Reader()
    bound = Bound([], Goal("result", reader.read(wanted)), reader.modules)

    def decode(text: str) -> T:
        try:
            value: T = bound.conform(json.loads(text), bound.prompt_spec.goal.value)
        except Invalid as faults:
            raise ResumeError(
                f"The run is done, but its value does not fit `returns`.\n{faults}"
            ) from None
        return value

    return decode

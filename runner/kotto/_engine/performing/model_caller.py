"""The effect of asking a model: one request, given back event by event."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from functools import partial

from kotto._conversation.exchange import Delta, Reply, Request
from kotto._engine.agents.models import Candidate
from kotto._engine.concurrency import io_loop
from kotto._engine.concurrency.gathering import GatheringMailbox
from kotto._engine.concurrency.runtimes import Awaiting
from kotto._engine.performing.context import RunContext
from kotto._errors import ContextOverflowError, ProviderError, describe_error
from kotto._host.log import LOG
from kotto._loop import events as ev
from kotto._loop import reading, window
from kotto._loop.requests import summary_request
from kotto._loop.steps import Ask, Send, Summarise
from kotto._loop.streaming import PartialAnswer, ReplyStream, play
from kotto._manifest import nodes
from kotto._providers.choice import CALLER_LOOP


class ModelCaller:
    def __init__(self, run: RunContext, answer: PartialAnswer | None) -> None:
        self._run = run
        self._answer = answer
        self._pending: _PendingRequest | None = None
        self._failures: list[str] = []

    async def perform(self, step: Ask | Summarise) -> ev.Event:
        if self._pending is None:
            candidate = self._run.agent.models.candidates[step.model]
            if not isinstance(candidate, Candidate):
                return self._failure(candidate, step)
            self._pending = _PendingRequest(self._run, candidate, step, self._answer)
            request, as_stubs = self._pending.request, candidate.writer.as_stubs
            if note := self._run.record.on_request:
                note(self._run.ids["run_id"], request, candidate.writer.style)
            if self._run.is_followed:
                return ev.Sending(request, candidate.model, as_stubs, **self._run.ids)
        try:
            event = await self._pending.next_event()
        except ProviderError as error:
            self._pending = None
            return self._failure(error, step)
        if isinstance(event, ev.Reply):
            self._pending, self._failures = None, []
        return event

    def abandon(self) -> list[ev.Event]:
        """Hang up. A reply that has come is still reported, since it has been paid for."""
        pending, self._pending = self._pending, None
        reply = pending.cancel() if pending else None
        return [reply] if reply else []

    def _failure(self, error: ProviderError, step: Ask | Summarise) -> ev.RequestFailed:
        names, overflow = self._run.state.setup.models, isinstance(error, ContextOverflowError)
        outcome = self._run.outcomes.failed(error)
        if step.model + 1 == len(names):
            for earlier in self._failures:
                error.add_note(earlier)
        elif not overflow:
            self._failures.append(
                f"Before that, {names[step.model]} failed: {describe_error(error)}"
            )
            message = "Falling back to %s in run %s. %s"
            LOG.warning(message, names[step.model + 1], self._run.state.run_id, error)
        return ev.RequestFailed(outcome, overflow)


class _PendingRequest:
    """One request on its way, on the I/O loop."""

    def __init__(
        self,
        run: RunContext,
        candidate: Candidate,
        step: Ask | Summarise,
        answer: PartialAnswer | None,
    ) -> None:
        self._run, self._candidate, self._answer = run, candidate, answer
        state, watchers, asks = run.state, run.watchers, isinstance(step, Ask)
        writer = candidate.writer_for(run.agent.tools.prompt_spec(state.offer))
        self.request: Request = (
            summary_request(step.text)
            if isinstance(step, Summarise)
            else writer.write(window.sent(state.messages), state.is_for_another_agent)
        )
        self._model = candidate.model if asks else candidate.summariser
        self._via = step.via
        self._calls_in_text = asks and writer.calls_in_text
        self._wants_pieces = asks and (answer is not None or any(w._streams for w in watchers))
        self._wants_deltas = any(watcher._wants_deltas for watcher in watchers)
        if self._wants_pieces:
            self._stream = self._new_stream()
        self._has_streamed = False
        can_wait = 0.0 if answer else min((w._can_wait for w in watchers if w._streams), default=0)
        if can_wait and isinstance(run.runtime, Awaiting):
            box = GatheringMailbox(can_wait)
            self._put: Callable[[object], None] = box.put
            self._put_end: Callable[[object], None] = partial(box.put, urgent=True)
            self._get: Callable[[], Awaitable[object]] = box.get
        else:
            self._put, self._get = run.runtime.mailbox()
            self._put_end = self._put
        self._future: Future[Reply] | None = None
        self._ready: deque[Iterator[ev.Event]] = deque()

    async def next_event(self) -> ev.Event:
        """Return the next event, of which `Reply` is the last, or raise the model's error."""
        if self._future is None:
            loop = asyncio.get_running_loop() if isinstance(self._run.runtime, Awaiting) else None
            self._future = io_loop.submit(self._complete(loop))
            self._future.add_done_callback(self._put_end)
        while True:
            while self._ready:
                if event := next(self._ready[0], None):
                    if isinstance(event, ev.Reply):
                        self._ready.clear()  # Or a cycle keeps the run until a full collection.
                    return event
                self._ready.popleft()
            arrival = await self._get()
            self._ready.append(self._piece(arrival) if isinstance(arrival, Delta) else self._end())

    def cancel(self) -> ev.Reply | None:
        """Stop the request, or return its reply if that has come."""
        future = self._future
        if future is None or future.cancel() or future.exception():
            return None
        return self._read(future.result())

    async def _complete(self, caller_loop: asyncio.AbstractEventLoop | None) -> Reply:
        CALLER_LOOP.set(caller_loop)
        send: Send = self._model.complete
        for interceptor in reversed(self._via):
            send = partial(interceptor, send)
        return await send(self.request, self._put if self._wants_pieces else None)

    def _new_stream(self) -> ReplyStream:
        wants_text = self._run.agent.bound.prompt_spec.goal.value == nodes.STR
        return ReplyStream(self._answer, calls_in_text=self._calls_in_text, wants_text=wants_text)

    def _piece(self, delta: Delta) -> Iterator[ev.Event]:
        if self._wants_deltas:
            yield ev.Arriving(delta)
        self._has_streamed = delta.kind != "restart"
        if self._has_streamed:
            yield from self._stream.feed(delta)
        else:
            self._stream = self._new_stream()
            yield ev.Retry(delta.text or "The reply broke off.", self._candidate.model.name)

    def _end(self) -> Iterator[ev.Event]:
        assert self._future
        reply = self._future.result()
        if self._run.is_followed:
            yield ev.Received(reply, **self._run.ids)
        if self._wants_pieces:
            for delta in () if self._has_streamed else play(reply.message):
                yield from self._piece(delta)
            yield from self._stream.end()
        yield self._read(reply)

    def _read(self, reply: Reply) -> ev.Reply:
        message = reading.read(reply.message, calls_in_text=self._calls_in_text)
        message = self._run.record.with_unique_ids(message)
        usage, name = self._candidate.pricing.apply(reply.usage), self._candidate.model.name
        return ev.Reply(message, usage, name, stubs=self._calls_in_text, **self._run.ids)

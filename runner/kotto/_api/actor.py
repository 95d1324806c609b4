"""A chat behind a mailbox, which takes one message at a time."""

import asyncio
import contextvars
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from types import TracebackType
from typing import Any, Generic, Self, TypeVar, overload

from kotto._api.chat import Chat, as_tuple
from kotto._api.hooks import Observer
from kotto._engine.concurrency.runtimes import Awaiting, is_async
from kotto._engine.running.runs import Run
from kotto._engine.scoping import scope
from kotto._engine.scoping.enablements import Resumable
from kotto._engine.scoping.scope import Scope
from kotto._errors import ActorClosedError, UsageError
from kotto._signals import Exit

In = TypeVar("In")
Out = TypeVar("Out")


@dataclass(frozen=True, eq=False)
class _Envelope(Generic[In, Out]):
    message: In
    reply: asyncio.Future[Out]
    asker: Scope
    using: tuple[object, ...]


class Actor(Generic[In, Out]):
    """Runs `behaviour(chat, message)` for one message at a time, on one chat.

    The behaviour may be sync or async. By raising `Exit(value)` it answers and stops the actor;
    any other exception goes to the asker, and the actor goes on.

    Args:
        *using: What to enable on the chat.
        mailbox: How many messages may be queued. Beyond that, `ask` waits for room.
    """

    @overload
    def __init__(
        self, behaviour: Callable[[Chat, In], Awaitable[Out]], *using: object, mailbox: int = 100
    ) -> None: ...
    @overload
    def __init__(
        self, behaviour: Callable[[Chat, In], Out], *using: object, mailbox: int = 100
    ) -> None: ...
    def __init__(
        self, behaviour: Callable[[Chat, In], object], *using: object, mailbox: int = 100
    ) -> None:
        if mailbox < 1:
            raise UsageError(f"An actor's mailbox cannot hold {mailbox} messages. Give 1 or more.")
        self.chat = Chat(*using)
        self._behaviour = behaviour
        self._home = replace(scope.current(), views=(), frame=None)
        self._room = asyncio.Semaphore(mailbox)
        self._queue: deque[_Envelope[In, Out]] = deque()
        self._left: list[In] = []
        self._worker: asyncio.Task[None] | None = None
        self._closed = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error and self._worker:
            self._worker.cancel()
        await self.close()

    async def ask(self, message: In, *, using: Iterable[object] = ()) -> Out:
        """Queue a message, and return the behaviour's answer to it.

        Args:
            using: What to enable for this message alone, such as `paused.resume(...)`.
        """
        if self._worker and self._worker in _INSIDE.get(()):
            raise UsageError("An actor cannot ask itself: it would wait for ever. Use its chat.")
        await self._room.acquire()
        if self._closed:
            self._room.release()
            raise _closed()
        reply = asyncio.get_running_loop().create_future()
        envelope = _Envelope[In, Out](message, reply, scope.current(), as_tuple(using))
        self._queue.append(envelope)
        if self._worker is None or self._worker.done():
            # A blank context: nothing of one asker's may reach the next one's message.
            self._worker = asyncio.create_task(self._work(), context=contextvars.Context())
        try:
            return await envelope.reply
        finally:
            if envelope in self._queue:
                self._queue.remove(envelope)
                self._room.release()

    async def close(self) -> list[In]:
        """Finish the message in hand, and return the ones that were still queued."""
        self._stop()
        if self._worker and self._worker not in _INSIDE.get(()):
            await asyncio.wait([self._worker])
        left, self._left = self._left, []
        return left

    def _stop(self) -> None:
        self._closed = True
        while self._queue:
            envelope = self._take()
            if not envelope.reply.done():
                self._left.append(envelope.message)
                envelope.reply.set_exception(_closed())

    def _take(self) -> _Envelope[In, Out]:
        self._room.release()
        return self._queue.popleft()

    async def _work(self) -> None:
        _INSIDE.set((asyncio.current_task(),))
        while self._queue:
            envelope = self._take()
            try:
                reply = await self._behave(envelope)
            except (asyncio.CancelledError, GeneratorExit):
                self._stop()
                _settle(envelope.reply.set_exception, envelope, _closed())
                raise
            except Exit as stop:
                self._stop()
                _settle(envelope.reply.set_result, envelope, stop.value)
            except BaseException as error:
                _settle(envelope.reply.set_exception, envelope, error)
            else:
                _settle(envelope.reply.set_result, envelope, reply)

    async def _behave(self, envelope: _Envelope[In, Out]) -> object:
        asker = envelope.asker
        # The asker follows its own message, and may resume it, but does not shape the actor.
        following = [each for each in asker.followers if not isinstance(each, Observer)]
        around = replace(
            self._home, config=self.chat._own.config, parent_id=asker.parent_id, frame=asker.frame
        ).adding([following, asker.every(Resumable), envelope.using])
        inline = is_async(self._behaviour) or around.config.inline_tools
        async with (run := Run(around, Awaiting(), several=True)) as inside:
            with scope.entered(inside):
                work = partial(self._behaviour, self.chat, envelope.message)
                work = partial(run.frame.run, work) if run.frame else work
                return await Awaiting().call(work, inline=inline)


_INSIDE: contextvars.ContextVar[tuple[object, ...]] = contextvars.ContextVar("kotto actor")


def _settle(settle: Callable[[Any], None], envelope: _Envelope[In, Out], outcome: object) -> None:
    """Set the reply's result or exception, unless the asker has stopped waiting."""
    if not envelope.reply.done():
        settle(outcome)


def _closed() -> ActorClosedError:
    return ActorClosedError("The actor has stopped, and did not answer. Start a new one.")

"""The user's functions that wrap or follow a generation: modes, listeners and observers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from inspect import isawaitable
from typing import TYPE_CHECKING, Any

from kotto._config import Config
from kotto._conversation.history import History
from kotto._conversation.messages import Message
from kotto._conversation.usage import Usage
from kotto._engine.performing.context import RunContext, Watcher
from kotto._engine.scoping import scope
from kotto._engine.scoping.enablements import Middleware
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import UsageError
from kotto._loop.events import Event, Reconsidered, Reply
from kotto._loop.public import without_private_fields

if TYPE_CHECKING:
    from kotto._api.chat import Chat


@dataclass(frozen=True)
class Mode(Middleware):
    """Middleware: `function(chat, generate)` returns what the caller gets.

    It may call `generate()` any number of times. An async function awaits it.
    """

    function: Callable[[Chat, Callable[[], Any]], Any]


@dataclass(frozen=True)
class Listener(Watcher):
    """`function(event)` is given each of the `kotto.events`, those of nested generations too.

    It may be async. A plain function runs on the generation's own thread or event loop, so it must
    be quick. An exception from it ends the generation.
    """

    function: Callable[[Event], object]
    _streams = True

    def __post_init__(self) -> None:
        if not callable(self.function):
            raise UsageError(f"A `Listener` needs a function of the event, not {self.function!r}.")

    def _hear(self, event: Event, run: RunContext) -> Awaitable[object] | None:
        return self._call(event, run) if event._public else None

    async def _call(self, event: Event, run: RunContext) -> None:
        try:
            with scope.entered(_runner_without(self, run).scope):
                work = self.function(without_private_fields(event))
                if work is not None and isawaitable(work):
                    await run.runtime.call(lambda: work, inline=True)
        except Exception as error:
            run.record.listener_errors.append((self, error))
            raise


@dataclass(frozen=True)
class Turn:
    """One reply from a model, as an observer sees it."""

    chat: Chat
    history: History
    """The conversation up to this turn, without it."""
    message: Message
    usage: Usage
    model: str
    config: Config


@dataclass(frozen=True)
class Observer(Watcher):
    """`function(turn)` sees each turn before its calls run. It stops the generation by raising."""

    function: Callable[[Turn], object]
    _goes_with_stream = False

    def _hear(self, event: Event, run: RunContext) -> Awaitable[object] | None:
        reply = event.reply if isinstance(event, Reconsidered) else event
        if not isinstance(reply, Reply):
            return None
        before, config = History(tuple(run.state.messages)), run.agent.scope.config
        turn = Turn(run.spec.chat, before, reply.message, reply.usage, reply.model, config)
        return _runner_without(self, run)(self.function, turn)


def _runner_without(watcher: Watcher, run: RunContext) -> UserCodeRunner:
    """Return a runner that leaves this watcher out of the generations that it starts.

    It would otherwise hear those too, without end.
    """
    run_code, key = run.agent.run_code, (id(watcher), len(run.state.handoffs))
    if key not in run.run_code_for:
        others = tuple(each for each in run_code.scope.followers if each is not watcher)
        run.run_code_for[key] = run_code.under(followers=others)
    return run.run_code_for[key]

"""A conversation that remembers. Every other front on the loop goes through it."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Collection, Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from kotto._api.private import refuse_private
from kotto._conversation.encode import escape_surrogates
from kotto._conversation.history import Exchange, History, check_history
from kotto._conversation.inputs import read_inputs, user_messages
from kotto._conversation.messages import Message
from kotto._engine.agents.spec import RunSpec
from kotto._engine.concurrency.runtimes import Awaiting, Blocking, Runtime, block, iterate
from kotto._engine.running import runs
from kotto._engine.scoping import scope
from kotto._engine.scoping.memory import Memory
from kotto._engine.scoping.scope import Scope

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")


@dataclass(frozen=True)
class Snapshot:
    """A chat at one moment. It holds code, so only its `history` can be stored."""

    history: History
    _own: Scope


class Chat:
    """A conversation that remembers, and keeps the configuration that it was made under.

    Args:
        *using: Tools, agents, a `Config`, and any other enablements, for all its generations.
        history: Where to start from.
    """

    def __init__(self, *using: object, history: History | None = None) -> None:
        self._own = Scope(config=scope.current().config).adding(using)
        self._memory = Memory(check_history(History(tuple(history or ()))), scope.current().views)

    @property
    def history(self) -> History:
        """The messages so far."""
        return self._memory.read(scope.current().views)

    def system(self, text: str) -> None:
        """Add a system message, and generate nothing."""
        self._add(Exchange([Message("system", escape_surrogates(text))]))

    def user(self, *inputs: object) -> None:
        """Add a user message, and generate nothing."""
        self._add(Exchange(user_messages(inputs, refuse_private)))

    def enable(self, *using: object) -> None:
        """Enable more for this chat's later generations."""
        self._own = self._own.adding(using)

    def snapshot(self) -> Snapshot:
        """Return the chat as it is now, for `Chat.recover`."""
        return Snapshot(self.history, self._own)

    @classmethod
    def recover(cls, snapshot: Snapshot) -> Chat:
        """Return a new chat with the snapshot's history, enablements and configuration."""
        chat = cls(history=snapshot.history)
        chat._own = snapshot._own
        return chat

    def gen(self, wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()) -> T:
        """Ask the model for a value of the wanted type, remember the exchange, and return it."""
        value: T = block(
            runs.answer(self._spec(inputs, wanted=wanted), self._scope(using), Blocking())
        )
        return value

    async def agen(
        self, wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
    ) -> T:
        """Ask the model for a value of the wanted type, and return it. Async `gen`."""
        value: T = await runs.answer(
            self._spec(inputs, wanted=wanted), self._scope(using), Awaiting()
        )
        return value

    def run(
        self, agent: object, /, *inputs: object, using: Iterable[object] = (), exit: bool = True
    ) -> Any:
        """Let the model drive an agent until it ends. With `exit=False` only `Exit` ends it."""
        return block(self._run(agent, inputs, using, exit, Blocking()))

    async def arun(
        self, agent: object, /, *inputs: object, using: Iterable[object] = (), exit: bool = True
    ) -> Any:
        """Let the model drive an agent until it ends. Async `run`."""
        return await self._run(agent, inputs, using, exit, Awaiting())

    def stream(
        self, wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
    ) -> Generator[T, None, None]:
        """Yield pieces of text for `str`. For any other type, yield each value once it is whole.

        Tools and settings are fixed when `stream` is called. Observers are looked up on the first
        read.
        """
        return iterate(self._stream(wanted, inputs, using, Blocking()))

    def astream(
        self, wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
    ) -> AsyncGenerator[T, None]:
        """Yield pieces of text for `str`, or else whole values, to `async for`. Async `stream`."""
        return self._stream(wanted, inputs, using, Awaiting())

    def _add(self, exchange: Exchange) -> None:
        self._memory.append(scope.current().views, exchange)

    def _spec(self, inputs: tuple[object, ...], **fields: Any) -> RunSpec:
        messages, spaced_text = read_inputs(inputs, refuse_private)
        return RunSpec(self, self._memory, messages, **{"spaced_input": spaced_text, **fields})

    def _scope(self, using: object, around: Scope | None = None) -> Scope:
        own = [self._own.config, self._own.enabled, self._own.followers]
        return (around or scope.current()).adding([own, as_tuple(using)])

    async def _run(
        self,
        agent: object,
        inputs: tuple[object, ...],
        using: Iterable[object],
        exit: bool,
        runtime: Runtime,
    ) -> Any:
        spec = self._spec(inputs, ending="exit" if exit else "never")
        return await runs.answer(spec, self._scope(using).adding([agent]), runtime)

    def _stream(
        self, wanted: object, inputs: tuple[object, ...], using: object, runtime: Runtime
    ) -> AsyncGenerator[Any, None]:
        spec = self._spec(inputs, wanted=wanted, streamed=True)
        return runs.stream(spec, partial(self._stream_scope, scope.current(), using), runtime)

    def _stream_scope(self, made_in: Scope, using: object) -> Scope:
        read_in = scope.current()
        around = replace(
            read_in,
            config=made_in.config,
            enabled=made_in.enabled,
            replay=made_in.replay or read_in.replay,
            halting=made_in.halting or read_in.halting,
        )
        following = [each for each in made_in.followers if each._goes_with_stream]
        return self._scope(using, around.adding(following))


def as_tuple(using: object) -> tuple[object, ...]:
    """Return `using` as a tuple. One agent may be given bare, and may itself be iterable."""
    many = isinstance(using, Collection | Iterator) and not isinstance(using, str)
    return tuple(using) if many else (using,)  # type: ignore[arg-type]

"""A conversation that remembers. Every other front on the loop goes through it."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Collection, Generator, Iterable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from kotto._conversation.encode import sendable
from kotto._conversation.history import Exchange, History, checked
from kotto._conversation.inputs import user_messages
from kotto._conversation.messages import Message
from kotto._engine import jobs, scope
from kotto._engine.enablements import Observer
from kotto._engine.memory import Memory
from kotto._engine.plan import Job
from kotto._engine.runtimes import Awaiting, Blocking, Runtime, block, iterate
from kotto._engine.scope import Scope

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
        *using: Tools, agents, instructions, thoughts, modes, observers or a `Config`.
        history: Where to start from.
    """

    def __init__(self, *using: object, history: History | None = None) -> None:
        self._own = Scope(config=scope.current().config).adding(using)
        self._memory = Memory(checked(History(tuple(history or ()))), scope.current().views)

    @property
    def history(self) -> History:
        return self._memory.read(scope.current().views)

    def system(self, text: str) -> None:
        """Add a system message, and generate nothing."""
        self._memory.append(scope.current().views, Exchange([Message("system", sendable(text))]))

    def user(self, *inputs: object) -> None:
        """Add a user message, and generate nothing."""
        self._memory.append(scope.current().views, Exchange(user_messages(inputs)))

    def enable(self, *using: object) -> None:
        """Enable more for this chat's later generations."""
        self._own = self._own.adding(using)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.history, self._own)

    @classmethod
    def recover(cls, snapshot: Snapshot) -> Chat:
        """A new chat with the snapshot's history, enablements and configuration."""
        chat = cls(history=snapshot.history)
        chat._own = snapshot._own
        return chat

    def gen(self, wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()) -> T:
        """Generate a value of the wanted type."""
        value: T = block(
            jobs.answer(self._job(inputs, wanted=wanted), self._scope(using), Blocking())
        )
        return value

    async def agen(
        self, wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
    ) -> T:
        value: T = await jobs.answer(
            self._job(inputs, wanted=wanted), self._scope(using), Awaiting()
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
        return await self._run(agent, inputs, using, exit, Awaiting())

    def stream(
        self, wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
    ) -> Generator[T, None, None]:
        """Pieces of text for `str`; for any other type, each value as soon as it is whole."""
        job = self._job(inputs, wanted=wanted, streamed=True)
        return iterate(self._stream(job, scope.current(), using, Blocking()))

    def astream(
        self, wanted: TypeForm[T], /, *inputs: object, using: Iterable[object] = ()
    ) -> AsyncGenerator[T, None]:
        job = self._job(inputs, wanted=wanted, streamed=True)
        return self._stream(job, scope.current(), using, Awaiting())

    def _job(self, inputs: tuple[object, ...], **fields: Any) -> Job:
        return Job(self, self._memory, user_messages(inputs), **fields)

    def _scope(self, using: object, around: Scope | None = None) -> Scope:
        # One agent may be given bare, and may be iterable, as every pydantic model is.
        if isinstance(using, Collection | Iterator) and not isinstance(using, str):
            using = list(using)
        return (around or scope.current()).adding([self._own.config, self._own.enabled, using])

    async def _run(
        self,
        agent: object,
        inputs: tuple[object, ...],
        using: Iterable[object],
        exit: bool,
        runtime: Runtime,
    ) -> Any:
        job = self._job(inputs, ending="exit" if exit else "never")
        return await jobs.answer(job, self._scope(using).adding([agent]), runtime)

    async def _stream(
        self, job: Job, made_in: Scope, using: Iterable[object], runtime: Runtime
    ) -> AsyncGenerator[Any, None]:
        """A stream is shaped where it is made, and observed and remembered where it is read."""
        read_in = scope.current()
        shaping = [thing for thing in made_in.enabled if not isinstance(thing, Observer)]
        around = replace(
            read_in,
            config=made_in.config,
            enabled=(*shaping, *read_in.every(Observer)),
            tape=made_in.tape or read_in.tape,
        )
        async with aclosing(jobs.stream(job, self._scope(using, around), runtime)) as pieces:
            async for piece in pieces:
                yield piece

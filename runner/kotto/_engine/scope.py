"""What is in force where a generation starts. It lives in one context variable."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from inspect import ismethod
from typing import TYPE_CHECKING, Protocol, TypeVar

from kotto._config import Config, overlay
from kotto._conversation.exchange import Model, ProtocolName
from kotto._engine.enablements import Mode, Observer
from kotto._engine.memory import View
from kotto._engine.monitor import Monitor

if TYPE_CHECKING:
    from kotto._api.chat import Chat
    from kotto._conversation.usage import Usage

T = TypeVar("T")


class Tape(Protocol):
    """Stands between generations and their models, to record or to replay."""

    @property
    def testing(self) -> bool:
        """False for the command line's, under which a run behaves as it does with none."""

    def model(self, choose: Callable[[], Model], protocol: ProtocolName | None) -> Model: ...


@dataclass(frozen=True)
class Scope:
    config: Config = field(default_factory=Config)
    enabled: tuple[object, ...] = ()
    trackers: tuple[Callable[[Chat, Usage], None], ...] = ()
    views: tuple[View, ...] = ()
    running: tuple[Mode, ...] = ()
    """The modes that this code runs inside. One never wraps the generations that it starts."""
    tape: Tape | None = None
    monitor: Monitor = field(default_factory=Monitor)

    @property
    def testing(self) -> bool:
        """Whether this is under `kotto.testing`."""
        return bool(self.tape and self.tape.testing) or not isinstance(
            self.config.model, str | None
        )

    def adding(self, things: Iterable[object]) -> Scope:
        """With more enabled, in order. A list or tuple stands for what it holds."""
        config, enabled = self.config, list(self.enabled)
        for thing in _flat(things):
            if isinstance(thing, Config):
                config = overlay(config, thing)
            elif not any(_same(thing, other) for other in enabled):
                enabled.append(thing)
        return replace(self, config=config, enabled=tuple(enabled))

    def every(self, kind: type[T]) -> list[T]:
        return [thing for thing in self.enabled if isinstance(thing, kind)]

    def inner(self) -> Scope:
        """What a generation started inside a tool, mode or hook inherits."""
        return replace(self, enabled=tuple(self.every(Observer)))


def _flat(things: Iterable[object]) -> Iterator[object]:
    for thing in things:
        if type(thing) in (list, tuple):
            yield from _flat(thing)  # type: ignore[arg-type]
        else:
            yield thing


def _same(one: object, other: object) -> bool:
    # A bound method is a new object each time that it is read.
    return one is other or (ismethod(one) and one == other)


_ROOT = Scope()
_CURRENT: ContextVar[Scope] = ContextVar("kotto")


def current() -> Scope:
    return _CURRENT.get(_ROOT)


@contextmanager
def entered(scope: Scope) -> Iterator[None]:
    before, token = current(), _CURRENT.set(scope)
    try:
        yield
    finally:
        try:
            _CURRENT.reset(token)
        except ValueError:
            # Left from another context: a fixture's copy of this one, or wherever a dropped
            # generator happens to be collected, which must keep its own scope.
            if current() is scope:
                _CURRENT.set(before)

"""What is in force where a generation starts. It lives in one context variable."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from inspect import ismethod
from typing import TypeVar

from kotto._config import Config, overlay
from kotto._conversation.exchange import Model
from kotto._engine.records.frames import Frame
from kotto._engine.scoping.call_info import CallInfo
from kotto._engine.scoping.enablements import Follower, Middleware
from kotto._engine.scoping.memory import View

T = TypeVar("T")


@dataclass(frozen=True)
class Scope:
    config: Config = field(default_factory=Config)
    enabled: tuple[object, ...] = ()
    """Tools, agents and all else that shapes a generation. Nested generations get none of it."""
    followers: tuple[Follower, ...] = ()
    views: tuple[View, ...] = ()
    running: tuple[Middleware, ...] = ()
    """The modes that this code runs inside. One never wraps the generations that it starts."""
    replay: Callable[[], Model] | None = None
    """Gives the model that stands in for every real one."""
    halting: tuple[type[Exception], ...] = ()
    """Exceptions of the user's code that end the run, as a failed `assert` must in a test."""
    parent_id: str | None = None
    """The generation that this code runs for."""
    frame: Frame | None = None
    """Where in a run's record a generation that starts here belongs."""
    call: CallInfo | None = None

    def adding(self, things: Iterable[object]) -> Scope:
        """Return it with more enabled, in order. A list or tuple stands for what it holds."""
        config, enabled, followers = self.config, list(self.enabled), list(self.followers)
        for thing in _flat(things):
            if isinstance(thing, Config):
                config = overlay(config, thing)
            elif isinstance(thing, Follower):
                followers += [] if any(thing is other for other in followers) else [thing]
            elif not any(_same(thing, other) for other in enabled):
                enabled.append(thing)
        return replace(self, config=config, enabled=tuple(enabled), followers=tuple(followers))

    def every(self, kind: type[T]) -> list[T]:
        return [thing for thing in self.enabled if isinstance(thing, kind)]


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


class entered:  # A class is quicker than a generator, and a listener enters one for each event.
    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def __enter__(self) -> None:
        self._before, self._token = current(), _CURRENT.set(self._scope)

    def __exit__(self, *_: object) -> None:
        try:
            _CURRENT.reset(self._token)
        except ValueError:
            # Left from another context: a fixture's copy of this one, or wherever a dropped
            # generator happens to be collected, which must keep its own scope.
            if current() is self._scope:
                _CURRENT.set(self._before)

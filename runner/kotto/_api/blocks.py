"""Context managers that say so when they are called without `with`, and so do nothing."""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def with_block(function: Callable[P, Iterator[T]]) -> Callable[P, "Block[T]"]:
    """Decorate a generator as `contextmanager` does, but so that it returns a `Block`."""
    manager = contextmanager(function)

    @wraps(function)
    def called(*args: P.args, **kwargs: P.kwargs) -> Block[T]:
        return Block(function.__name__, manager(*args, **kwargs))

    return called


class Block(Generic[T]):
    """What `configure`, `enable` and the like return. Use it in `with`, or as a decorator."""

    def __init__(self, name: str, manager: Any) -> None:
        self._manager = manager
        caller = sys._getframe(2)
        self._unused: tuple[str, str, int] | None = name, caller.f_code.co_filename, caller.f_lineno

    def __enter__(self) -> T:
        self._unused = None
        value: T = self._manager.__enter__()
        return value

    def __exit__(self, *failure: object) -> None:
        self._manager.__exit__(*failure)

    def __call__(self, function: F) -> F:
        self._unused = None
        decorated: F = self._manager(function)
        return decorated

    def __del__(self) -> None:
        if self._unused:
            name, file, line = self._unused
            message = f"`{name}` has no effect by itself. Put the code under `with {name}(...):`."
            warnings.warn_explicit(message, RuntimeWarning, file, line)

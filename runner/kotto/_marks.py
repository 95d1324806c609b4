"""The marks. They change nothing, and only note which module they stand in."""

import sys
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar, overload

T = TypeVar("T")
Namespace: TypeAlias = dict[str, Any]

Use: TypeAlias = Annotated[T, "kotto.Use"]
"""Marks a field as state: the model sees its value at the start, and again when it changes."""

NAMESPACES: dict[int, Namespace] = {}
"""The globals of each module with a mark, which need not be in `sys.modules`."""
SCHEMAS: dict[int, tuple[object, Namespace]] = {}
"""Each marked type by its identity, with the module that marks it."""
LOCAL_SCOPES: set[str] = set()
"""The classes and functions, as `module.qualname`, that hold a mark and stand inside a function."""


def _note(depth: int) -> Namespace:
    frame = sys._getframe(depth)
    NAMESPACES[id(frame.f_globals)] = frame.f_globals
    if "<locals>" in frame.f_code.co_qualname:
        LOCAL_SCOPES.add(f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}")
    return frame.f_globals


@overload
def use(function: T, /) -> T: ...
@overload
def use(
    *,
    name: str | None = None,
    confirm: bool = False,
    parallel: bool = False,
    idempotent: bool = False,
    read_only: bool = False,
    timeout: float | None = None,
) -> Callable[[T], T]: ...
def use(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    confirm: bool = False,
    parallel: bool = False,
    idempotent: bool = False,
    read_only: bool = False,
    timeout: float | None = None,
) -> Any:
    """Mark a function or method as a tool, or a property as state. It is returned unchanged.

    Args:
        name: What the model calls it, in place of its own name.
        confirm: Whether a person must approve each call.
        parallel: Whether neighbouring calls of one turn to such tools may run together.
        idempotent: Whether a call is safe to run again after a crash.
        read_only: Whether it changes nothing. This implies `parallel` and `idempotent`.
        timeout: Seconds after which a call fails. The model is told that it may have taken effect.
    """
    _note(2)
    return (lambda marked: marked) if function is None else function


def schema(marked: T, /) -> T:
    """Mark a type for `gen`, `stream` or a thought. It is returned unchanged."""
    SCHEMAS.setdefault(id(marked), (marked, _note(2)))
    return marked

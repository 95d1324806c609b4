"""The marks. They change nothing, and only note their module as it was loaded, or their cell."""

import sys
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar, overload

from kotto._notebooks import NOTEBOOKS, discover, globals_of, module_files, own_modules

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
_MAX_WRAPPERS = 100


class Mark(NamedTuple):
    """A function with `use`, and whether all its marks have `confirm`, and `when`."""

    marked: object
    confirm: bool = False
    when: bool = False
    code: object = None
    """Its code when it was marked. Only the identity counts: a patch in place changes that."""


MARKED: dict[int, Mark] = {}
"""By the identity of the function."""


class OneOf:
    """Limits a method's parameter to the values that its agent lists at the time.

    Write it as `stage: Annotated[str, OneOf("stages")]`. With no values, the tool is withheld.

    Args:
        attribute: The name of an attribute or a property of the agent.
    """

    def __init__(self, attribute: str, /) -> None:
        self.attribute = attribute

    def __repr__(self) -> str:
        return f"OneOf({self.attribute!r})"


class Loaded(NamedTuple):
    """What was loaded when a module reached its first mark. Its manifest has to describe this."""

    spec: object
    files: dict[str, tuple[object, bytes]]
    """The spec and the bytes of its own file, and of each module that is not installed."""
    values: dict[int, Namespace]
    """Copies of its globals and of the globals of those modules that it names, by identity."""


LOADED: dict[int, Loaded] = {}
"""By the identity of a module's globals, the newest last."""


def _note(depth: int) -> Namespace:
    frame = sys._getframe(depth)
    namespace = NAMESPACES[id(frame.f_globals)] = frame.f_globals
    discover()
    known = LOADED.get(id(namespace))
    if id(namespace) not in NOTEBOOKS and (known is None or known.spec is not spec_of(namespace)):
        loaded = snapshot(namespace)
        LOADED.pop(id(namespace), None)
        LOADED[id(namespace)] = loaded
    if "<locals>" in frame.f_code.co_qualname:
        LOCAL_SCOPES.add(f"{namespace.get('__name__')}.{frame.f_code.co_qualname}")
    return namespace


def _note_cell(namespace: Namespace, marked: object) -> None:
    if notebook := NOTEBOOKS.get(id(namespace)):
        notebook.note(marked)


def spec_of(namespace: Namespace) -> object:
    """Return an object that is replaced whenever a module is run again in the same globals."""
    # `%run` gives a script no spec, but a new `__nonzero__` each time.
    return namespace.get("__spec__") or namespace.get("__nonzero__")


def snapshot(namespace: Namespace) -> Loaded:
    """Return the sources as they are now. A deploy may replace them before the first generation."""
    earlier = [*LOADED.values()][-1].files if LOADED else {}
    own = own_modules()
    files = module_files(own, earlier) | module_files([namespace], {})
    named = {
        id(globals_of(value)) for value in namespace.copy().values() if type(value) is ModuleType
    }
    values = {
        id(each): each.copy()
        for each in [*own, namespace]
        if id(each) in named or each is namespace
    }
    return Loaded(spec_of(namespace), files, values)


def unwrapped(function: Any) -> Iterator[Any]:
    """Yield a function, then each function that it wraps."""
    for _ in range(_MAX_WRAPPERS):
        yield function
        if (function := getattr(function, "__wrapped__", None)) is None:
            return


def innermost(function: Any) -> Any:
    """Return the function under any wrappers."""
    return [*unwrapped(function)][-1] if hasattr(function, "__wrapped__") else function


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
    when: str | None = None,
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
    when: str | None = None,
) -> Any:
    """Mark a function or method as a tool, or a property as state. It is returned unchanged.

    Args:
        name: What the model calls it, in place of its own name.
        confirm: Whether a person must approve each call.
        parallel: Whether neighbouring calls of one turn to such tools may run together.
        idempotent: Whether a call is safe to run again after a crash.
        read_only: Whether it changes nothing. This implies `parallel` and `idempotent`.
        timeout: Seconds after which a call fails. The model is told that it may have taken effect.
        when: The name of an attribute or a property of the agent. The method is offered, and runs,
            only while that is True.
    """
    namespace = _note(2)

    def mark(marked: T) -> T:
        earlier = MARKED.get(id(marked), Mark(marked, True, True))
        code = getattr(innermost(marked), "__code__", None)
        MARKED[id(marked)] = Mark(
            marked, confirm and earlier.confirm, bool(when) and earlier.when, code
        )
        _note_cell(namespace, marked)
        return marked

    return mark if function is None else mark(function)


def schema(marked: T, /) -> T:
    """Mark a type for `gen`, `stream` or a thought. It is returned unchanged."""
    SCHEMAS.setdefault(id(marked), (marked, namespace := _note(2)))
    _note_cell(namespace, marked)
    return marked

"""The marks. They change nothing, and only note their module as it was when it was loaded."""

import os
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar, overload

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
MARKED: dict[int, tuple[object, bool, bool]] = {}
"""Each function with `use` by its identity, and whether all such marks have `confirm`, `when`."""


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
    known = LOADED.get(id(namespace))
    if known is None or known.spec is not namespace.get("__spec__"):
        loaded = _loaded(namespace)
        LOADED.pop(id(namespace), None)
        LOADED[id(namespace)] = loaded
    if "<locals>" in frame.f_code.co_qualname:
        LOCAL_SCOPES.add(f"{namespace.get('__name__')}.{frame.f_code.co_qualname}")
    return namespace


def _loaded(namespace: Namespace) -> Loaded:
    """Return the sources as they are now. A deploy may replace them before the first generation."""
    earlier = [*LOADED.values()][-1].files if LOADED else {}
    own = [
        each
        for name, module in sys.modules.copy().items()
        if (top := name.partition(".")[0]) not in sys.stdlib_module_names and top != "kotto"
        if "-packages" not in str((each := globals_of(module)).get("__file__") or "-packages")
    ]
    files = {}
    for each in [*own, namespace]:
        path, spec = os.path.abspath(str(each.get("__file__"))), each.get("__spec__")
        if path in earlier and earlier[path][0] is spec and each is not namespace:
            files[path] = earlier[path]
        elif path.endswith(".py") and os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                files[path] = spec, file.read()
    named = {
        id(globals_of(value)) for value in namespace.copy().values() if type(value) is ModuleType
    }
    values = {
        id(each): each.copy()
        for each in [*own, namespace]
        if id(each) in named or each is namespace
    }
    return Loaded(namespace.get("__spec__"), files, values)


def globals_of(module: object) -> Namespace:
    """Return a module's globals without loading it, if it is lazy. Anything else has none."""
    if not issubclass(type(module), ModuleType):
        return {}
    namespace: Namespace = object.__getattribute__(module, "__dict__")
    return namespace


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
    _note(2)

    def mark(marked: T) -> T:
        _, was_confirmed, was_gated = MARKED.get(id(marked), (marked, True, True))
        MARKED[id(marked)] = marked, confirm and was_confirmed, bool(when) and was_gated
        return marked

    return mark if function is None else mark(function)


def schema(marked: T, /) -> T:
    """Mark a type for `gen`, `stream` or a thought. It is returned unchanged."""
    SCHEMAS.setdefault(id(marked), (marked, _note(2)))
    return marked

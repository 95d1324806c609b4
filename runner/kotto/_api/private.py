"""Refusing, as an input, what was meant for `using=` and would be sent with all that it holds."""

import sys
from collections.abc import Container
from inspect import isfunction, ismethod
from weakref import WeakKeyDictionary

from kotto._binding.lookup import Part, has_marks, marked_type, part_of
from kotto._config import Config
from kotto._engine.agents.sources import ToolGroup, ToolSource
from kotto._engine.agents.tool import Tool
from kotto._engine.scoping.enablements import (
    Check,
    Follower,
    Instruction,
    Label,
    Middleware,
    Resumable,
    Thought,
)
from kotto._errors import KottoError, UsageError
from kotto._marks import LOCAL_SCOPES, NAMESPACES

_ENABLEMENTS = (
    Config,
    Check,
    Instruction,
    Middleware,
    Resumable,
    Thought,
    Tool,
    ToolGroup,
    ToolSource,
    Follower,
    Label,
)
_IS_PRIVATE: WeakKeyDictionary[type, bool] = WeakKeyDictionary()


def refuse_private(value: object, declared: Container[str] = ()) -> None:
    """Raise `UsageError` for a `Config`, an agent, a tool or any other enablement.

    An agent passes if its class is declared as data too, or its key is among `declared`.
    """
    cls = type(value)
    if isinstance(value, _ENABLEMENTS):
        raise _misplaced(cls.__name__.lstrip("_"))
    if isfunction(value) or ismethod(value):
        if _find_part(value):
            raise _misplaced(value.__name__)
        return
    if cls not in _IS_PRIVATE:
        _IS_PRIVATE[cls] = _is_private_agent(value)
    if _IS_PRIVATE[cls] and _key(cls) not in declared:
        raise _misplaced(cls.__name__, " To send its fields, mark its class with `@schema` too.")


def _misplaced(name: str, more: str = "") -> UsageError:
    return UsageError(
        f"`{name}` is among the inputs, so it would be sent. Give it in `using=[...]`.{more}"
    )


def _is_private_agent(value: object) -> bool:
    cls = type(value)
    if any(f"{base.__module__}.{base.__qualname__}" in LOCAL_SCOPES for base in cls.__mro__):
        return True
    if not any(map(_may_have_marks, cls.__mro__)):
        return False
    if not (part := _find_part(value)):
        # An agent whose class has been defined again is still no data.
        return any(map(has_marks, cls.__mro__))
    declared = any(_key(cls) in module.manifest.definitions for module in part.modules)
    return not (declared or marked_type(cls))


def _may_have_marks(cls: type) -> bool:
    """Return False where no manifest need be built to know that this is no agent."""
    if cls.__module__.startswith("kotto._"):
        return cls.__module__.startswith("kotto._api.prompt")
    # `Use[T]` is the one mark that runs no code, but it has to be imported.
    uses_state = "Use" in vars(sys.modules["kotto"])
    marked = (each.get("__name__") for each in NAMESPACES.copy().values())
    home = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    return cls.__module__ in marked or (uses_state and ("Use" in home or "kotto" in home))


def _find_part(value: object) -> Part | None:
    try:
        return part_of(value)
    except KottoError:
        return None


def _key(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"

"""The fields of dataclasses, attrs classes, named tuples and pydantic models, for the encoder."""

import copy
import dataclasses
import math
from collections import deque
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from kotto._conversation.media import Document, Image

MAX_DEPTH = 100

_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


def is_model(cls: type) -> bool:
    """Return whether pydantic writes the instances of this class."""
    return hasattr(cls, "__pydantic_serializer__")


def is_settings(cls: type) -> bool:
    """Return whether this is `Config`, which holds keys, and lies a layer above this module."""
    return any(base.__module__ == "kotto._config" for base in cls.__mro__)


def field_names(cls: Any) -> Sequence[str] | None:
    """Return the fields that a model may see, or None for a class that declares no fields."""
    if dataclasses.is_dataclass(cls):
        fields: Any = dataclasses.fields(cls)
    elif (fields := getattr(cls, "__attrs_attrs__", None)) is None:
        return getattr(cls, "_fields", None) if issubclass(cls, tuple) else None
    return [each.name for each in fields if not each.name.startswith("_") or _is_needed(each)]


def _is_needed(field: Any) -> bool:
    """Return whether the constructor requires a field. Only an optional one can be private."""
    if isinstance(field, dataclasses.Field):
        return field.init and field.default is field.default_factory is dataclasses.MISSING
    return bool(field.init) and field.default is import_module("attr").NOTHING


class Repeats:
    """Notices when shared parts would make a value's JSON far larger than the value itself.

    Each reference that the value holds earns visits. Each visit inside a repeated part spends one.
    """

    def __init__(self) -> None:
        self.seen: dict[int, object] = {}
        self._allowed = 20_000
        self._repeat_depth: float = math.inf

    def allow(self, part: object, depth: int) -> bool:
        """Count a visit to a part, and return whether the work is still in proportion."""
        if depth > self._repeat_depth:
            self._allowed -= 1
        elif self._allowed > 0:
            self._allowed += 30
            self._repeat_depth = depth if id(part) in self.seen else math.inf
            self.seen[id(part)] = part
        return self._allowed > 0


def dump_model(model: Any, note: Callable[[object], None], most_parts: float) -> tuple[Any, bool]:
    """Return a model as pydantic writes it, and whether that is all of it.

    pydantic follows every reference with no limit, fails on a cycle and writes a `Config` with its
    key. So it gets a copy without those where need be. `note` is given each object on the way.
    """
    pruner = _Pruner(note, most_parts)
    pruned = pruner.prune(model)
    if not pruner.hid_settings and (pruner.met_cycle or pruner.in_proportion):
        try:
            # The model's own serializers may break its cycles. If not, this fails at the first.
            return _dump(model, mode="json"), True
        except ValueError:
            pass
    try:
        return _dump(pruned, mode="json"), pruner.in_proportion
    except ValueError:
        # It holds something that only the encoder can spell, such as binary data.
        return _dump(pruned), pruner.in_proportion


def _dump(model: Any, **options: Any) -> Any:
    return model.__pydantic_serializer__.to_python(model, by_alias=True, warnings=False, **options)


class _Pruner:
    def __init__(self, note: Callable[[object], None], most_parts: float) -> None:
        self._note, self._most = note, most_parts
        self._inside: set[int] = set()
        self._repeats = Repeats()
        self.hid_settings, self.met_cycle, self.in_proportion = False, False, True

    def prune(self, value: Any) -> Any:
        """Return the value itself, or a copy with text in place of what cannot be written."""
        cls = type(value)
        if cls in _SCALARS:
            return value
        if cls not in (list, dict):
            self._note(value)
            if is_settings(cls):
                self.hid_settings = True
                return f"<{cls.__name__}>"
        if len(self._repeats.seen) > self._most or not (parts := _parts(value)):
            return value
        if id(value) in self._inside or len(self._inside) > MAX_DEPTH:
            self.met_cycle |= id(value) in self._inside
            return "..."
        if not self._repeats.allow(value, len(self._inside)):
            self.in_proportion = False
            return "..."
        self._inside.add(id(value))
        changed = {key: new for key, old in parts if (new := self.prune(old)) is not old}
        self._inside.discard(id(value))
        return _replaced(value, changed) if changed else value


def _parts(value: Any) -> list[tuple[Any, Any]]:
    """Return the parts that are not scalars, each with its key, position or field name."""
    pairs: Any
    if isinstance(value, dict):
        pairs = value.items()
    elif isinstance(value, list | tuple | deque | set | frozenset):
        pairs = enumerate(value)
    elif isinstance(value, Image | Document | type):
        pairs = ()
    elif is_model(type(value)):
        fields = getattr(type(value), "__pydantic_fields__", {})
        pairs = [(n, getattr(value, n, None)) for n, field in fields.items() if not field.exclude]
        pairs += (getattr(value, "__pydantic_extra__", None) or {}).items()
    else:
        pairs = ((name, getattr(value, name, None)) for name in field_names(type(value)) or ())
    return [pair for pair in pairs if type(pair[1]) not in _SCALARS]


def _replaced(value: Any, changed: dict[Any, Any]) -> Any:
    if isinstance(value, dict):
        return {**value, **changed}
    if isinstance(value, list | tuple | deque | set | frozenset):
        items = [changed.get(at, item) for at, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    copied = copy.copy(value)
    extra = getattr(copied, "__pydantic_extra__", None) or {}
    for name, part in changed.items():
        if name in extra:
            extra[name] = part
        else:
            object.__setattr__(copied, name, part)
    return copied

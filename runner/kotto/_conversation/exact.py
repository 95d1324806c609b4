"""A value as JSON data that keeps its classes, so that an equal one can be made again.

What a model reads of a value is not enough for that: it has a secret's mask, and no tuple, Decimal
or class. Nothing is pickled. Only containers, plain values and declared records are rebuilt, and no
constructor or validator of the user's runs.
"""

import base64
import dataclasses
import math
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, time, timedelta
from enum import Enum
from typing import Any, TypeAlias
from zoneinfo import ZoneInfo

from kotto._conversation.encode import encode
from kotto._conversation.structures import MAX_DEPTH, Repeats, field_names, is_model, is_settings

FindClass: TypeAlias = Callable[[str, str], Any]
"""Given a module's name and a qualified name, it returns a loaded class, or None."""

_PLAIN = (str, int, bool, type(None))
_CONTAINERS: dict[str, Any] = {
    cls.__name__: cls for cls in (list, tuple, set, frozenset, dict, OrderedDict, Counter)
}
_FACTORIES: dict[str, Any] = _CONTAINERS | {"int": int, "float": float, "str": str}
_FROM_TEXT = ("decimal", "fractions", "ipaddress", "pathlib", "pydantic.networks", "uuid")
"""The modules whose classes are made from their own `str`."""


class CannotRebuild(ValueError):
    """The data names a class that is not loaded, or that has other fields now."""


class Description:
    """A value as nested lists, each of which starts with its kind.

    Attributes:
        data: Equal for two values just if they are equal in all that they hold.
        is_storable: False if `data` holds a secret, or a part that cannot be rebuilt.
    """

    def __init__(self, value: object) -> None:
        self.is_storable = True
        self._inside: set[int] = set()
        self._repeats = Repeats()
        self.data = self._describe(value)

    def _describe(self, value: Any) -> Any:
        cls = type(value)
        if cls in _PLAIN:
            return value
        if cls is float:
            return value if math.isfinite(value) else ["float", repr(value)]
        depth = len(self._inside)
        if id(value) in self._inside or depth > MAX_DEPTH or not self._repeats.allow(value, depth):
            return self._private(cls, "...")
        self._inside.add(id(value))
        try:
            return self._compound(value, cls)
        finally:
            self._inside.discard(id(value))

    def _compound(self, value: Any, cls: Any) -> Any:
        if cls in (list, tuple):
            return [cls.__name__, self._each(value)]
        if cls in (set, frozenset):
            return [cls.__name__, sorted(self._each(value), key=repr)]
        if cls is deque:
            return ["deque", self._each(value), value.maxlen]
        if cls in (dict, OrderedDict, Counter):
            return [cls.__name__, list(map(self._each, value.items()))]
        if cls is defaultdict:
            factory = getattr(value.default_factory, "__qualname__", None)
            return ["defaultdict", list(map(self._each, value.items())), factory]
        if cls is bytes:
            return ["bytes", base64.b64encode(value).decode()]
        if cls is timedelta:
            return ["timedelta", value.days, value.seconds, value.microseconds]
        if cls in (date, time, datetime):
            zone = getattr(getattr(value, "tzinfo", None), "key", None)
            return [cls.__name__, value.isoformat(), zone, getattr(value, "fold", 0)]
        if isinstance(value, Enum):
            return ["enum", *_name(cls), self._describe(value.value)]
        if hasattr(value, "get_secret_value"):
            return self._private(cls, self._describe(value.get_secret_value()))
        if _is_record(cls) and not is_settings(cls):
            return self._record(value, cls)
        if cls.__module__.startswith(_FROM_TEXT):
            return ["text", *_name(cls), str(value)]
        if isinstance(value, dict | list):
            return self._private(
                cls, self._each(value.items() if isinstance(value, dict) else value)
            )
        # Reading an iterator would use it up.
        return self._private(cls, id(value) if isinstance(value, Iterator) else encode(value))

    def _record(self, value: Any, cls: Any) -> Any:
        fields, hidden = _fields(value, cls)
        if changed := {k: v for k, v in hidden.items() if not _is_default(cls, k, v)}:
            return self._private(cls, self._describe(fields | changed))
        return ["record", *_name(cls), {k: self._describe(v) for k, v in fields.items()}]

    def _each(self, values: Iterable[object]) -> list[Any]:
        return list(map(self._describe, values))

    def _private(self, cls: type, content: object) -> Any:
        self.is_storable = False
        return ["private", *_name(cls), content]


def rebuild(data: Any, find_class: FindClass, like: object = None) -> Any:
    """Return the value that storable data describes.

    Args:
        like: A value of the same shape. A `defaultdict` takes its factory from the one in there.
    """
    if not isinstance(data, list):
        return data

    def inner(part: Any, like: object = None) -> Any:
        return rebuild(part, find_class, like)

    match data:
        case ["list" | "tuple" | "set" | "frozenset" as kind, items]:
            return _CONTAINERS[kind](map(inner, items))
        case ["deque", items, most]:
            return deque(map(inner, items), most)
        case ["dict" | "OrderedDict" | "Counter" | "defaultdict" as kind, pairs, *factory]:
            made = _CONTAINERS[kind]() if not factory else defaultdict(_factory(factory[0], like))
            for key, item in pairs:
                made[key := inner(key)] = inner(item, _item_like(like, key))
            return made
        case ["float", text]:
            return float(text)
        case ["bytes", text]:
            return base64.b64decode(text)
        case ["timedelta", *parts]:
            return timedelta(*parts)
        case ["date", text, _, _]:
            return date.fromisoformat(text)
        case ["time" | "datetime" as kind, text, zone, fold]:
            moment = (time if kind == "time" else datetime).fromisoformat(text)
            return moment.replace(tzinfo=ZoneInfo(zone) if zone else moment.tzinfo, fold=fold)
        case [kind, module, name, content]:
            cls = find_class(module, name)
            if kind == "enum" and isinstance(cls, type) and issubclass(cls, Enum):
                return cls(inner(content))
            if kind == "text" and cls and module.startswith(_FROM_TEXT):
                return cls(content)
            if kind == "record" and isinstance(cls, type) and _is_record(cls):
                return _made(cls, {k: inner(v, getattr(like, k, None)) for k, v in content.items()})
            raise CannotRebuild(f"`{name}` is not a class at the top level of `{module}`")
    raise CannotRebuild("it is of an unknown kind")


def _name(cls: type) -> tuple[str, str]:
    return cls.__module__, cls.__qualname__


def _is_record(cls: type) -> bool:
    return hasattr(cls, "model_construct") or field_names(cls) is not None


def _fields(value: Any, cls: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a record's fields that a model may see, and the rest, which may hold secrets."""
    held = dict(getattr(value, "__dict__", {}))
    if dataclasses.is_dataclass(cls):
        held |= {each.name: getattr(value, each.name, None) for each in dataclasses.fields(cls)}
    if (names := field_names(cls)) is None and is_model(cls):
        names = [name for name, field in cls.model_fields.items() if not field.exclude]
        held |= (value.__pydantic_private__ or {}) | (value.model_extra or {})
        names += value.model_extra or ()
    shown = {name: getattr(value, name, None) for name in names or ()}
    return shown, {name: each for name, each in held.items() if name not in shown}


def _defaults(cls: Any) -> dict[str, Callable[[], Any]]:
    """Return a function for each field of a dataclass that has a default."""
    found: dict[str, Callable[[], Any]] = {}
    for each in dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ():
        if each.default_factory is not dataclasses.MISSING:
            found[each.name] = each.default_factory
        elif each.default is not dataclasses.MISSING:
            found[each.name] = [each.default].pop
    return found


def _is_default(cls: Any, name: str, value: object) -> bool:
    if hasattr(cls, "model_construct"):
        default = getattr(cls.model_construct(), name, dataclasses.MISSING)
    else:
        default = _defaults(cls).get(name, lambda: dataclasses.MISSING)()
    return bool(Description(default).data == Description(value).data)


def _made(cls: Any, values: dict[str, Any]) -> Any:
    if hasattr(cls, "model_construct"):
        needed = [name for name, field in cls.model_fields.items() if field.is_required()]
    else:
        values = {k: make() for k, make in _defaults(cls).items() if k not in values} | values
        needed = list(field_names(cls) or ())
    for name in (name for name in needed if name not in values):
        raise CannotRebuild(f"`{cls.__qualname__}` now needs the field `{name}`")
    if hasattr(cls, "model_construct"):
        return cls.model_construct(**values)
    if issubclass(cls, tuple):
        return tuple.__new__(cls, [values[name] for name in needed])
    made = object.__new__(cls)
    for name, value in values.items():
        object.__setattr__(made, name, value)
    return made


def _factory(name: str | None, like: object) -> Any:
    own = like.default_factory if isinstance(like, defaultdict) else None
    if name is None or name in _FACTORIES or own:
        return None if name is None else _FACTORIES.get(name, own)
    raise CannotRebuild(f"nothing gives the factory `{name}` of its `defaultdict`")


def _item_like(like: object, key: object) -> object:
    if isinstance(like, defaultdict) and like.default_factory and key not in like:
        return like.default_factory()
    return like.get(key) if isinstance(like, dict) else None

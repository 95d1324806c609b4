"""Where pydantic's reading of JSON would lose or refuse what a model meant.

Each function follows the data along with every type that could stand at that place.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from kotto._manifest import exact_json, nodes
from kotto._manifest.link import Types, choices, underlying, uses
from kotto._manifest.nodes import Record, Type

Option: TypeAlias = Type | Record
Path: TypeAlias = tuple[str | int, ...]

# What JSON text must hold for a correction to be worth a look.
_FRACTION = re.compile(r"\d[.eE]")
_QUOTED_JSON = re.compile(r'"(?:\s|\\[nrt])*[\[{]')
_NOT_TEXT = {"None", "bool", "int", "float", "Decimal", "date", "time", "datetime", "UUID"}


def options_of(candidates: Sequence[Type], types: Types) -> list[Option]:
    """Return what the types can be, with unions opened and records looked up."""
    found: dict[Option, None] = {}
    opened: set[Type] = set()
    waiting = deque(candidates)
    while waiting:
        node = underlying(waiting.popleft(), types)
        if isinstance(node, nodes.OneOf):
            waiting += () if node in opened else node.options
            opened.add(node)
        elif isinstance(node, nodes.Named) and isinstance(record := types[node.key], Record):
            found[record] = None
        else:
            found[node] = None
    return list(found)


class Corrections:
    """The corrections for one type."""

    def __init__(self, node: Type, types: Types) -> None:
        self._types = types
        self._root = _Place(options_of([node], types), types)
        reached = [node, *(types[key] for key in uses([node], types))]
        inside = [part for each in reached for part in nodes.walk(each)]
        self.has_decimals = nodes.Scalar("Decimal") in inside
        self.has_lenient_models = any(
            isinstance(each, Record) and each.form == "model" and each.open for each in reached
        ) and any(
            sum(option != nodes.NONE for option in each.options) > 1
            for each in inside
            if isinstance(each, nodes.OneOf)
        )

    def keep_digits(self, text: str | bytes) -> str | bytes:
        """Return the JSON with a decimal quoted or marked, where a float would change it."""
        return self._rewrite(text, _quote_decimal, _FRACTION)

    def unquote(self, text: str | bytes) -> str | bytes:
        """Return the JSON with text that holds an array or object opened, where no text fits."""
        return self._rewrite(text, _unquote, _QUOTED_JSON)

    def _rewrite(
        self, text: str | bytes, change: Callable[[Any, "_Place"], Any], sign: re.Pattern[str]
    ) -> str | bytes:
        if isinstance(text, str) and not sign.search(text):
            return text
        changed = False

        def walk(data: Any, place: _Place) -> Any:
            nonlocal changed
            if (new := change(data, place)) is not data:
                data, changed = new, True
            for key, item, inner in place.parts(data):
                data[key] = walk(item, inner)
            return data

        try:
            data = walk(exact_json.loads(text), self._root)
            return exact_json.dumps(data) if changed else text
        except (ValueError, RecursionError):
            return text  # pydantic says what is wrong with it.

    def slips(self, text: str | bytes, value: Any) -> Iterator[tuple[Path, Any, list[Record]]]:
        """Yield each object that was read as a model which ignores what the object says.

        With it come its path and the other records that it was more likely meant to be.
        """
        waiting: list[tuple[Path, Any, Any, _Place]] = [
            ((), exact_json.loads(text), value, self._root)
        ]
        while waiting:
            path, data, value, place = waiting.pop()
            if getattr(type(value), "__pydantic_root_model__", False):
                value = value.root
            if isinstance(data, dict) and (meant := _meant(data, value, place, self._types)):
                yield path, data, meant
            elif isinstance(data, list | dict):
                decoded = _decoded_parts(data, value, place)
                inner = [((*path, k), d, decoded.get(k), p) for k, d, p in place.parts(data)]
                waiting += inner[::-1]


class _Place:
    """What may stand at one place in the data."""

    def __init__(self, options: list[Option], types: Types) -> None:
        self.options, self._types = options, types
        self.records = [each for each in options if isinstance(each, Record)]
        self.scalars = {each.name for each in options if isinstance(each, nodes.Scalar)}
        self.scalars |= {"Any" for each in options if isinstance(each, nodes.Opaque)}
        self.constants = [
            value
            for each in options
            if not isinstance(each, Record)
            for value in choices(each, types)
        ]
        self._keys = {key for r in self.records for f in r.fields for key in (f.key, f.name)}
        self._positions = max((len(_positions(each)) for each in options), default=0)
        self._inner: dict[object, _Place] = {}

    def parts(self, data: Any) -> list[tuple[Any, Any, "_Place"]]:
        """Return the parts that a correction could apply to, each with its key and its place."""
        if not self.options or "Any" in self.scalars:
            return []
        if isinstance(data, list):
            return [(n, v, self._at(min(n, self._positions))) for n, v in _notable(enumerate(data))]
        if isinstance(data, dict):
            pairs = _notable(data.items())
            return [(key, v, self._at(key if key in self._keys else None)) for key, v in pairs]
        return []

    def _at(self, key: int | str | None) -> "_Place":
        if key not in self._inner:
            found: list[Type] = []
            for each in self.options:
                if isinstance(key, int):
                    found += _positions(each)[key : key + 1]
                    found += [each.item] if isinstance(each, nodes.Many) else []
                elif isinstance(each, Record):
                    found += [f.type for f in each.fields if key in (f.key, f.name)]
                elif isinstance(each, nodes.Map):
                    found.append(each.value)
            self._inner[key] = _Place(options_of(found, self._types), self._types)
        return self._inner[key]


def _notable(pairs: Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    return [(key, v) for key, v in pairs if (v and type(v) is not int) or type(v) is float]


def _positions(option: Option) -> Sequence[Type]:
    if isinstance(option, Record) and option.form == "tuple":
        return [field.type for field in option.fields]
    return option.items if isinstance(option, nodes.Fixed) else ()


def _quote_decimal(data: Any, place: _Place) -> Any:
    # pydantic also drops the zero of 3.0, which a float keeps.
    is_whole = type(data) is float and data.is_integer() and "float" not in place.scalars
    if "Decimal" not in place.scalars or not (is_whole or isinstance(data, exact_json.Number)):
        return data
    # In quotes, another option could take it.
    is_rivalled = place.scalars - (_NOT_TEXT - {"float"}) or place.constants
    return {exact_json.DECIMAL: repr(data)} if is_rivalled else repr(data)


def _unquote(data: Any, place: _Place) -> Any:
    if not isinstance(data, str) or data.lstrip()[:1] not in ("[", "{"):
        return data
    if place.scalars - _NOT_TEXT or data in place.constants:
        return data
    try:
        inner = exact_json.loads(data)
    except ValueError:
        return data
    kinds = (nodes.Many, nodes.Fixed) if isinstance(inner, list) else (nodes.Map,)
    return inner if any(isinstance(each, (Record, *kinds)) for each in place.options) else data


def _meant(data: dict[str, Any], value: Any, place: _Place, types: Types) -> list[Record]:
    """Return the records that know more of the object's keys than the model that took it."""
    if getattr(value, "__pydantic_extra__", {}) is not None or len(place.records) < 2:
        return []
    chosen = _record_of(value, place)
    if chosen is None or not (ignored := data.keys() - _keys(chosen)):
        return []
    others = [r for r in place.records if r is not chosen and not _is_ruled_out(r, data, types)]
    if not value.model_fields_set:
        return [each for each in others if ignored & _keys(each)] or others
    return [each for each in others if _keys(each) & data.keys() > _keys(chosen) & data.keys()]


def _record_of(value: Any, place: _Place) -> Record | None:
    name = type(value).__name__.partition("[")[0]
    named = (each for each in place.records if each.path)
    return next((r for r in named if r.path and r.path.name.rpartition(".")[2] == name), None)


def _keys(record: Record) -> set[str]:
    return {key for field in record.fields for key in (field.key, field.name)}


def _is_ruled_out(record: Record, data: dict[str, Any], types: Types) -> bool:
    """Return whether the object's tag names another option."""
    tags = [(field.key, choices(field.type, types)) for field in record.fields]
    return any(len(tag) == 1 and key in data and data[key] not in tag for key, tag in tags)


def _decoded_parts(data: Any, value: Any, place: _Place) -> dict[Any, Any]:
    """Return what each part of the data was decoded into, as far as that can be told."""
    if isinstance(data, list):
        return dict(enumerate(value)) if isinstance(value, list | tuple | deque) else {}
    if not isinstance(value, dict):
        record = _record_of(value, place)
        return {f.key: getattr(value, f.name, None) for f in record.fields} if record else {}
    if not place.records and len(data) == len(value):
        return dict(zip(data, value.values(), strict=True))
    return value | {
        f.key: value[f.name] for r in place.records for f in r.fields if f.name in value
    }

"""The changes between two JSON Schemas, as a `Tool(...)` gives its parameters."""

import json
from collections.abc import Iterator
from typing import Any, Literal, TypeAlias

Found: TypeAlias = tuple[Literal["breaking", "compatible", "wording"], str, str, str]
"""The fields of a `Change`."""

_WORDING = ("description", "title", "examples")
_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_HOLD_ONE = {"items": "[]", "additionalProperties": ".*"}


def changes(old: Any, new: Any, path: str) -> Iterator[Found]:
    """Yield each change. One whose effect cannot be told counts as breaking."""
    if old == new:
        return
    old, new = ({} if each is True else each for each in (old, new))
    if not (isinstance(old, dict) and isinstance(new, dict)):
        widened = old is False or new == {}
        yield "compatible" if widened else "breaking", path, "has a changed schema", ""
        return
    yield from _properties(old, new, path)
    for key in {**old, **new}:
        before, after = old.get(key), new.get(key)
        if key in ("properties", "required") or (before, key in old) == (after, key in new):
            continue
        if key in _WORDING:
            yield "wording", path, "was reworded", ""
        elif key in _HOLD_ONE:
            yield from changes(old.get(key, True), new.get(key, True), path + _HOLD_ONE[key])
        elif key in ("$defs", "definitions"):
            for name in (name for name in _table(before) if name in _table(after)):
                yield from changes(_table(before)[name], _table(after)[name], f"{path}.{name}")
        elif key in ("anyOf", "oneOf", "allOf", "prefixItems") and _same_length(before, after):
            for pair in zip(_list(before), _list(after), strict=True):
                yield from changes(pair[0], pair[1], path)
        elif key not in new:
            yield "compatible", path, "no longer has", key
        else:
            widened = key == "default" or (key in old and _is_wider(key, before, after))
            detail = f"{key} {json.dumps(after, ensure_ascii=False)}"
            yield "compatible" if widened else "breaking", path, "now has", detail


def _properties(old: dict[str, Any], new: dict[str, Any], path: str) -> Iterator[Found]:
    before, after = _table(old.get("properties")), _table(new.get("properties"))
    was_required, is_required = (list(map(str, _list(s.get("required")))) for s in (old, new))
    for name in dict.fromkeys([*before, *after, *was_required, *is_required]):
        inner = f"{path}.{name}"
        newly_required = name in is_required and name not in was_required
        if name in before and name not in after:
            yield "breaking", inner, "was removed", ""
        elif name in after and name not in before:
            if newly_required:
                yield "breaking", inner, "was added, and is required", ""
            else:
                yield "compatible", inner, "was added", ""
        else:
            if newly_required:
                yield "breaking", inner, "is now required", ""
            elif name in was_required and name not in is_required:
                yield "compatible", inner, "is now optional", ""
            yield from changes(before.get(name), after.get(name), inner)


def _is_wider(key: str, before: Any, after: Any) -> bool:
    if key in (*_LOWER, *_UPPER) and {type(before), type(after)} <= {int, float}:
        return bool(after < before if key in _LOWER else after > before)
    allowed = _list(after) + (["integer"] if key == "type" and "number" in _list(after) else [])
    return key in ("type", "enum", "anyOf") and all(each in allowed for each in _list(before))


def _same_length(before: object, after: object) -> bool:
    return isinstance(before, list) and isinstance(after, list) and len(before) == len(after)


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]

"""Mistakes in a tool's JSON Schema, and the constructs that some providers refuse."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_MEANT = {"str": "string", "int": "integer", "float": "number", "bool": "boolean"}
_MEANT |= {"list": "array", "dict": "object", "none": "null", **{name: name for name in _TYPES}}
_PLACEHOLDERS = ("<computed", "<unknown", "<either>")
_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_IN_ORDER = ("anyOf", "oneOf", "allOf", "prefixItems")
_SINGLE = (
    "items",
    "additionalProperties",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
)
_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_SHAPES: dict[str, tuple[tuple[type, ...], str]] = {
    **dict.fromkeys(_BY_NAME, ((dict,), "an object")),
    **dict.fromkeys((*_IN_ORDER, "enum", "required", "examples"), ((list,), "a list")),
    **dict.fromkeys(_SINGLE, ((dict, bool), "a schema")),
    **dict.fromkeys((*_NUMBERS, *_COUNTS), ((int, float), "a number")),
    **dict.fromkeys(("description", "title", "pattern", "format", "$ref"), ((str,), "a string")),
}


class Flaw(NamedTuple):
    parameter: str
    """The one that it is in, or "" for the schema as a whole."""
    what: str
    remedy: str


def mistakes(schema: dict[str, Any], more_types: Collection[str] = ()) -> Iterator[Flaw]:
    """Yield what makes it no JSON Schema, or one that no call can meet."""
    if schema.get("type", "object") != "object" and not is_computed(schema["type"]):
        yield Flaw("", "a type other than `object`", "put it under `properties` of an object")
    for parameter, part in _parts(schema):
        for what, remedy in _wrong_keywords(part, schema, (*_TYPES, *more_types)):
            yield Flaw(parameter, what, remedy)


def arrays_without_items(schema: dict[str, Any]) -> Iterator[Flaw]:
    for parameter, part in _parts(schema):
        if "array" in _types(part) and "items" not in part and not _has_gap(part):
            if "prefixItems" in part:
                yield Flaw(
                    parameter, "a tuple (an array with no `items`)", "take a list or an object"
                )
            else:
                yield Flaw(parameter, "an array with no `items`", "say what its items are")


def choices_at_the_top(schema: dict[str, Any]) -> Iterator[Flaw]:
    for keyword in (each for each in ("anyOf", "oneOf", "allOf") if each in schema):
        remedy = "make it one object, and check the combination in the tool"
        yield Flaw("", f"`{keyword}` at the top level", remedy)


def not_strict(schema: dict[str, Any], *, as_written: bool) -> Iterator[Flaw]:
    """Yield what OpenAI's strict mode refuses. A framework closes objects that say nothing."""
    remedy = ", or turn strict mode off"
    for parameter, part in _parts(schema):
        properties, required = part.get("properties", {}), part.get("required", [])
        if "object" not in _types(part) or _has_gap(part):
            continue
        if part.get("additionalProperties", False) is not False:
            yield Flaw(parameter, "an object with free keys", f"give it named fields{remedy}")
        elif as_written and "additionalProperties" not in part:
            what = "an object without `additionalProperties: false`"
            yield Flaw(parameter, what, f"add that{remedy}")
        elif as_written and isinstance(properties, dict) and isinstance(required, list):
            for name in (name for name in properties if name not in required):
                what = f"the optional property `{name}`"
                yield Flaw(parameter, what, f"require it and allow null{remedy}")


def is_computed(value: object) -> bool:
    """Return whether the compiler put a placeholder where only a run can tell the value."""
    return isinstance(value, str) and any(mark in value for mark in _PLACEHOLDERS)


def _wrong_keywords(
    part: dict[str, Any], root: dict[str, Any], types: tuple[str, ...]
) -> Iterator[tuple[str, str]]:
    for name in _types(part):
        if name not in types and not is_computed(name):
            meant = _MEANT.get(str(name).lower())
            remedy = f'write "{meant}"' if meant else f"use one of: {', '.join(_TYPES)}"
            yield f"the type `{name}`, which JSON Schema lacks", remedy
    for keyword in (each for each in part if each in _SHAPES):
        kinds, wanted = _SHAPES[keyword]
        if type(part[keyword]) not in kinds and not is_computed(part[keyword]):
            in_parent = keyword == "required" and isinstance(part[keyword], bool)
            remedy = "name it in the `required` list of its object" if in_parent else "correct it"
            yield f"a `{keyword}` that is not {wanted}", remedy
    if isinstance(target := part.get("$ref"), str) and not _leads_somewhere(target, root):
        yield f"a reference to `{target}`, which is not there", "define it at the top level"
    if not isinstance(properties := part.get("properties"), dict) or _has_gap(properties):
        return
    for name, value in properties.items():
        if not (isinstance(value, dict | bool) or is_computed(value)):
            yield f"a property that is not a schema, `{name}`", 'write it as {"type": ...}'
    is_whole = part.keys().isdisjoint(("$ref", "patternProperties", *_IN_ORDER))
    for name in part["required"] if is_whole and isinstance(part.get("required"), list) else ():
        if not (is_computed(name) or (isinstance(name, str) and name in properties)):
            yield f"`{name}` as required, and no such property", "correct the name, or take it out"


def _leads_somewhere(reference: str, root: Any) -> bool:
    if not reference.startswith("#/") or is_computed(reference):
        return True
    for step in unquote(reference).split("/")[1:]:
        if not isinstance(root, dict) or _has_gap(root):
            return True
        if (root := root.get(step.replace("~1", "/").replace("~0", "~"))) is None:
            return False
    return True


def _parts(schema: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the schema and each one inside it, after the parameter that holds it."""
    waiting: list[tuple[str, Any]] = [("", schema)]
    for parameter, part in waiting:
        if not isinstance(part, dict):
            continue
        yield parameter, part
        for keyword, value in part.items():
            if keyword in _BY_NAME and isinstance(value, dict):
                is_top = part is schema and keyword == "properties"
                waiting += ((name if is_top else parameter, each) for name, each in value.items())
            elif keyword in _IN_ORDER and isinstance(value, list):
                waiting += ((parameter, each) for each in value)
            elif keyword in _SINGLE:
                waiting.append((parameter, value))


def _types(part: dict[str, Any]) -> list[Any]:
    named = part.get("type", [])
    return named if isinstance(named, list) else [named]


def _has_gap(mapping: dict[str, Any]) -> bool:
    """Return whether it may have more keys than were read."""
    return any(key == "**" or is_computed(key) for key in mapping)

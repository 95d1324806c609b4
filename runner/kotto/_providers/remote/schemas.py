"""Tool schemas, fitted to what each provider reads.

A fitted schema accepts all that the original does. What a provider cannot be told in keywords is
told in the description, and the tool's own decoder still enforces it.
"""

import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from kotto._render.references import relocate
from kotto._render.schema import Json

_HOLD_ONE = (
    *("items", "contains", "additionalProperties", "propertyNames"),
    *("not", "if", "then", "else"),
)
_HOLD_A_LIST = ("anyOf", "oneOf", "allOf", "prefixItems")
_HOLD_A_TABLE = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_HOLD_DATA = """
    type enum const required dependentRequired format pattern default examples title description
    minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems
    maxItems uniqueItems minContains maxContains minProperties maxProperties unevaluatedItems
    unevaluatedProperties contentEncoding contentMediaType deprecated readOnly writeOnly $ref
    $schema $id $anchor $comment
"""
_STANDARD = {*_HOLD_ONE, *_HOLD_A_LIST, *_HOLD_A_TABLE, *_HOLD_DATA.split()}
_SHAPES = {
    *("type", "enum", "anyOf", "items", "properties", "required", "additionalProperties"),
    *("$ref", "$defs", "definitions", "description", "title", "$schema"),
}
_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    list: "array",
    dict: "object",
    type(None): "null",
}
_EVERY_TYPE = [kind for kind in _TYPES.values() if kind != "integer"]
_LOOK_AROUND = re.compile(r"\(\?<?[=!]")
# Definitions that each use the next one twice would double a schema at every level.
_MAX_INLINED = 1_000


def fit(schema: Json, subset: str) -> Json:
    """Return the schema in the keywords that this subset of JSON Schema has."""
    if subset == "any":
        return schema
    return dict(_walk(_plain_root(schema), _STEPS[subset]))


def inline_references(schema: Json) -> Json:
    """Return the schema with definitions written where they are used. Recursion keeps a `$ref`."""
    definitions = {
        f"#/{table}/{name.replace('~', '~0').replace('/', '~1')}": definition
        for table in ("$defs", "definitions")
        for name, definition in schema.get(table, {}).items()
    }
    inside: list[str] = []
    inlined, needs_definitions = 0, False

    def inline(node: Json) -> Json:
        nonlocal inlined, needs_definitions
        if "$ref" not in node:
            return node
        target, beside = unquote(node["$ref"]), _without(node, "$ref")
        found = definitions.get(target)
        if not isinstance(found, dict) or target in inside or inlined >= _MAX_INLINED:
            needs_definitions = True
            return node
        inlined += 1
        inside.append(target)
        body: Json = _walk(found, (inline,))
        inside.pop()
        if (body.keys() & beside.keys()) - {"description", "title", "default"}:
            return {**beside, "allOf": [body, *beside.get("allOf", ())]}
        about = dict.fromkeys(filter(None, [beside.get("description"), body.get("description")]))
        return body | beside | ({"description": "\n".join(about)} if about else {})

    root: Json = _walk(_without(schema, "$defs", "definitions"), (inline,))
    kept = {table: schema[table] for table in ("$defs", "definitions") if table in schema}
    return root | kept if needs_definitions else root


def rename_properties(schema: Json, rename: Callable[[str], str]) -> Json:
    """Return the schema with new property names. Each description tells the name it had."""

    def renamed(node: Json) -> Json:
        if isinstance(node.get("required"), list):
            node["required"] = list(map(rename, node["required"]))
        if "properties" in node:
            node["properties"] = {
                rename(name): value
                if rename(name) == name or not isinstance(value, dict)
                else _move_to_description({**value, "name": name}, "name")
                for name, value in node["properties"].items()
            }
        return node

    return dict(_walk(schema, (renamed,)))


def _walk(schema: Any, steps: tuple[Callable[[Json], Json], ...]) -> Any:
    """Return a copy with the steps applied to each schema under a standard keyword."""
    if not isinstance(schema, dict):
        return schema
    schema = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_ONE:
            schema[key] = _walk(value, steps)
        elif key in _HOLD_A_LIST:
            schema[key] = [_walk(each, steps) for each in value]
        elif key in _HOLD_A_TABLE:
            schema[key] = {name: _walk(each, steps) for name, each in value.items()}
    for step in steps:
        schema = step(schema)
    return schema


def _without(schema: Json, *keys: str) -> Json:
    return {key: value for key, value in schema.items() if key not in keys}


def _move_to_description(schema: Json, *keys: str) -> Json:
    """Move these keywords into the description."""
    moved = [
        f"{key}: {json.dumps(schema[key], ensure_ascii=False)}" for key in keys if key in schema
    ]
    if not moved:
        return schema
    description = "\n".join(filter(None, [schema.get("description"), *moved]))
    return {**_without(schema, *keys), "description": description}


def _plain_root(schema: Json) -> Json:
    """Return the schema with what every provider wants at the root: one object with properties."""
    if (target := str(schema.get("$ref"))).startswith("#/$defs/"):
        schema = schema.get("$defs", {}).get(target[8:], {}) | _without(schema, "$ref")
    options = [each for key in ("anyOf", "oneOf", "allOf") for each in schema.get(key, ())]
    schema = _move_to_description(schema, "anyOf", "oneOf", "allOf", "not", "enum")
    named: Json = {
        name: {} for each in options if each is not True for name in each.get("properties", ())
    }
    if "additionalProperties" in schema:
        named = {}
    return {**schema, "type": "object", "properties": named | schema.get("properties", {})}


def _nullable(schema: Json) -> Json:
    if schema.get("nullable") is not True:
        return _without(schema, "nullable")
    outside: Json = {
        key: schema[key] for key in ("description", "default", "$defs") if key in schema
    }
    return {"anyOf": [_without(schema, "nullable", *outside), {"type": "null"}], **outside}


def _only_standard(schema: Json) -> Json:
    return _nullable({k: v for k, v in schema.items() if k in _STANDARD or k == "nullable"})


def _with_items(schema: Json) -> Json:
    """Return the schema with `items` on an array. Beside `prefixItems`, it means further items."""
    if schema.get("type") != "array" or "items" in schema:
        return schema
    return {**schema, "items": {}}


def _const_as_enum(schema: Json) -> Json:
    if "const" not in schema:
        return schema
    value = schema["const"]
    return {"type": _TYPES[type(value)], **_without(schema, "const"), "enum": [value]}


def _without_look_around(schema: Json) -> Json:
    if any(map(_LOOK_AROUND.search, schema.get("patternProperties", ()))):
        return _move_to_description(schema, "patternProperties", "additionalProperties")
    if _LOOK_AROUND.search(str(schema.get("pattern"))):
        return _move_to_description(schema, "pattern")
    return schema


def _one_type_per_enum(schema: Json) -> Json:
    """Turn an enum of several types into a choice of enums, one for each type."""
    groups: dict[str, list[Any]] = {}
    for value in schema.get("enum", ()):
        groups.setdefault(_TYPES[type(value)], []).append(value)
    if len(groups) < 2:
        return schema
    if "anyOf" in schema:
        return _move_to_description(schema, "enum")
    options = [
        {"type": kind} if kind == "null" else {"type": kind, "enum": values}
        for kind, values in groups.items()
    ]
    return {**_without(schema, "enum", "type"), "anyOf": options}


def _inclusive(schema: Json) -> Json:
    for open_, closed, step, tighter in (
        ("exclusiveMinimum", "minimum", 1, max),
        ("exclusiveMaximum", "maximum", -1, min),
    ):
        bound: Any = schema.get(open_)
        if type(bound) not in (int, float):
            continue
        if schema.get("type") == "integer" and type(bound) is int:
            schema, bound = _without(schema, open_), bound + step
        schema = {
            **_move_to_description(schema, open_),
            closed: tighter(bound, schema.get(closed, bound)),
        }
    return schema


def _typed(schema: Json) -> Json:
    """Return the schema with a type, which for a choice stands on each option instead."""
    if "anyOf" in schema:
        if "type" not in schema:
            return schema
        kind = {"type": schema["type"]}
        options = [
            each | kind if each.get("type") in (None, _EVERY_TYPE) else each
            for each in schema["anyOf"]
        ]
        return {**_without(schema, "type"), "anyOf": options}
    if "type" in schema or "$ref" in schema:
        return schema
    kinds = [_TYPES[type(value)] for value in schema.get("enum", ())]
    return {"type": kinds[0] if kinds else _EVERY_TYPE, **schema}


def _lone_reference(schema: Json) -> Json:
    if "definitions" in schema:
        table = schema["definitions"] | schema.get("$defs", {})
        schema = {**_without(schema, "definitions"), "$defs": table}
    if "$ref" not in schema:
        return schema
    reference: Json = relocate({"$ref": schema["$ref"]}, "#/definitions", "#/$defs")
    return {**_without(schema, "$ref"), "anyOf": [reference]} if len(schema) > 1 else reference


def _only_shapes(schema: Json) -> Json:
    """Return the schema with all but its shape in the description. Codex drops other keywords."""
    return _move_to_description(
        schema, *(key for key in schema if key in _STANDARD and key not in _SHAPES)
    )


_STEPS: dict[str, tuple[Callable[[Json], Json], ...]] = {
    "openai": (_with_items, _without_look_around),
    "anthropic": (_only_standard,),
    "gemini": (_with_items, _const_as_enum, _inclusive, _only_standard),
    "moonshot": (_const_as_enum, _one_type_per_enum, _lone_reference, _typed),
    "codex": (_const_as_enum, _only_shapes, _with_items),
}

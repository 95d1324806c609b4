"""Linked types as JSON Schema."""

import json
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, TypeAlias, assert_never

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.link import Types, choices, underlying, uses
from kotto._manifest.nodes import Field, Type
from kotto._manifest.scalars import SCALARS
from kotto._render.references import hoist

Json: TypeAlias = dict[str, Any]

_JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
_NUMBER_KEYWORDS = {
    "gt": "exclusiveMinimum",
    "ge": "minimum",
    "lt": "exclusiveMaximum",
    "le": "maximum",
    "multiple_of": "multipleOf",
}
_KEYWORDS = {
    "integer": _NUMBER_KEYWORDS,
    "number": _NUMBER_KEYWORDS,
    "string": {"min_length": "minLength", "max_length": "maxLength", "pattern": "pattern"},
    "array": {"min_length": "minItems", "max_length": "maxItems"},
    "object": {"min_length": "minProperties", "max_length": "maxProperties"},
}
_KEY_PATTERNS = {
    "int": r"^-?\d+$",
    "float": r"^-?\d+(\.\d+)?([eE][+-]?\d+)?$",
    "bool": "^(true|false)$",
}
# These change how a value is read, and not what the model should write.
UNSHOWN_BOUNDS = ("strict", "allow_inf_nan", *nodes.TEXT_BOUNDS)


def computed(attribute: str) -> str:
    """Return what stands for an attribute's value where no agent is at hand to give it."""
    return f"<computed: {attribute}>"


def parameters_schema(function: Function, types: Types) -> Json:
    if function.schema is not None:
        given: Json = json.loads(function.schema)
        return given
    writer = SchemaWriter([field.type for field in function.parameters], types)
    return writer.closed(writer.object(function.parameters))


class SchemaWriter:
    """Writes schemas that share one `$defs`. A definition that is named only once is inlined."""

    def __init__(self, roots: Sequence[Type], types: Types) -> None:
        self._types = types
        self._shared = [key for key, count in uses(roots, types).items() if count > 1]
        self._hoisted: Json = {}

    def closed(self, schema: Json) -> Json:
        """Return the schema, with the definitions that it refers to."""
        shared = {key: self.definition(self._types[key]) for key in self._shared}
        shared |= self._hoisted
        return {**schema, "$defs": shared} if shared else schema

    def object(self, fields: Sequence[Field], open: bool = False) -> Json:
        schema: Json = {"type": "object", "properties": {f.key: self.field(f) for f in fields}}
        if required := [field.key for field in fields if field.required]:
            schema["required"] = required
        return schema if open else {**schema, "additionalProperties": False}

    def field(self, field: Field) -> Json:
        schema = self.described(self.type(field.type), field.text)
        return schema if field.default is None else {**schema, "default": json.loads(field.default)}

    def described(self, schema: Json, *texts: str) -> Json:
        parts = dict.fromkeys(filter(None, [*texts, schema.get("description")]))
        return {**schema, "description": "\n".join(parts)} if parts else schema

    def type(self, node: Type) -> Json:
        match node:
            case nodes.Scalar(name):
                known = SCALARS[name].schema
                return deepcopy(known) if "anyOf" in known else dict(known)
            case nodes.Choice(values):
                return _enum(values)
            case nodes.Many(item):
                return {"type": "array", "items": self.type(item)}
            case nodes.Fixed(items):
                return _positions([self.type(item) for item in items], len(items))
            case nodes.Map(key, value):
                schema = {"type": "object", "additionalProperties": self.type(value) or True}
                return {**schema, "propertyNames": names} if (names := self._keys(key)) else schema
            case nodes.OneOf(options):
                return {"anyOf": [self.type(option) for option in options]}
            case nodes.Named(key) if key in self._shared:
                return {"$ref": f"#/$defs/{key}"}
            case nodes.Named(key):
                return self.definition(self._types[key])
            case nodes.Refined():
                return self._refined(node)
            case nodes.Described(name, text):
                schema, shared = hoist(json.loads(text), f"{name}_schema")
                self._hoisted |= shared
                return schema
            case nodes.Variable() | nodes.Opaque():
                return {}
            case _:
                assert_never(node)

    def definition(self, definition: nodes.Definition) -> Json:
        match definition:
            case nodes.Alias():
                return self.described(self.type(definition.target), definition.text)
            case nodes.Enumeration(members=members):
                notes = [f"{member.value}: {member.text}" for member in members if member.text]
                schema = _enum([member.value for member in members])
                return self.described(schema, definition.text, *notes)
            case nodes.Record(fields=fields):
                schema = self.object(fields, definition.open)
                if definition.form == "tuple":
                    least = sum(field.required for field in fields)
                    items = [self.field(replace(field, text="")) for field in fields]
                    schema = {"anyOf": [schema, _positions(items, least)]}
                return self.described(schema, definition.text)

    def _keys(self, node: Type) -> Json:
        if values := choices(node, self._types):
            names = _enum([v if isinstance(v, str) else json.dumps(v) for v in values])
            return self.described(names, self.type(node).get("description", ""))
        base, schema = underlying(node, self._types), self.type(node)
        if isinstance(base, nodes.Scalar) and base.name in _KEY_PATTERNS:
            return self.described(
                {"pattern": _KEY_PATTERNS[base.name]}, schema.get("description", "")
            )
        return {} if schema == {"type": "string"} else schema

    def _refined(self, node: nodes.Refined) -> Json:
        schema, notes = self.type(node.base), []
        kinds = self._kinds(node.base)
        for name, value in node.bounds:
            if name in UNSHOWN_BOUNDS:
                continue
            keywords = {_KEYWORDS[kind].get(name) for kind in kinds if kind in _KEYWORDS} - {None}
            if keywords and (name == "pattern" or not isinstance(value, str)):
                schema = _bounded(schema, name, value, sorted(map(str, keywords)))
            else:
                notes.append(f"{name}={value}")
        notes += [f"One of {computed(node.one_of)}"] if node.one_of else []
        return self.described(schema, node.text, ", ".join(notes))

    def _kinds(self, node: Type) -> set[str]:
        """Return the JSON types that a value may have."""
        match underlying(node, self._types):
            case nodes.OneOf(options):
                return set().union(*map(self._kinds, options))
            case nodes.Scalar(name):
                schema = SCALARS[name].schema
                return {each["type"] for each in schema.get("anyOf", [schema]) if each}
            case nodes.Many() | nodes.Fixed():
                return {"array"}
            case nodes.Map():
                return {"object"}
            case other:
                return {_JSON_TYPES[type(value)] for value in choices(other, self._types)}


def _bounded(schema: Json, name: str, value: Any, keywords: Sequence[str]) -> Json:
    if "anyOf" in schema:
        options = [_bounded(option, name, value, keywords) for option in schema["anyOf"]]
        return {**schema, "anyOf": options}
    if "type" in schema:
        keywords = [word] if (word := _KEYWORDS.get(schema["type"], {}).get(name)) else []
    return {**schema, **dict.fromkeys(keywords, value)}


def _enum(values: Sequence[nodes.Constant]) -> Json:
    kinds = {_JSON_TYPES[type(value)] for value in values}
    return {**({"type": kinds.pop()} if len(kinds) == 1 else {}), "enum": list(values)}


def _positions(items: list[Json], least: int) -> Json:
    prefix = {"prefixItems": items} if items else {}
    return {"type": "array", **prefix, "minItems": least, "maxItems": len(items)}

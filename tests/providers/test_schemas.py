"""Fitting a schema to a provider never narrows what the tool accepts."""

import copy
import json

import pytest
from jsonschema import Draft202012Validator

from kotto._providers.remote.schemas import fit

SUBSETS = ["openai", "anthropic", "gemini", "moonshot", "codex"]
NODE = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node", "description": "On."}}}
SHAPES = [
    {},
    {"const": "a"},
    {"enum": [1, "a", None]},
    {"type": "integer", "exclusiveMinimum": 0, "exclusiveMaximum": 3},
    {"type": "array", "prefixItems": [{"type": "integer"}, {"type": "string"}], "maxItems": 2},
    {"type": "array"},
    {"type": "string", "anyOf": [{"maxLength": 1}, {"pattern": "^b"}]},
    {"anyOf": [{"type": "number", "minimum": 1}, {"type": "null"}], "default": None},
    {"oneOf": [{"const": 1}, {"const": 2}], "discriminator": {"propertyName": "kind"}},
    {"$ref": "#/$defs/Node", "description": "A node."},
    {
        "type": "object",
        "additionalProperties": {"type": "integer"},
        "propertyNames": {"const": "a"},
    },
    {"type": "object", "properties": {"const": {"type": "integer"}, "nullable": {}}},
]
VALUES = [None, True, 0, 1, 2, 3, 0.5, "a", "bb", "cc", [], [1, "a"], ["a"], [1, "a", 2], {}]
VALUES += [{"a": 1}, {"b": 1}, {"next": {"next": {}}}, {"next": 1}, {"const": "x"}]


def holding(shape):
    return {"type": "object", "properties": {"x": shape}, "$defs": {"Node": NODE}}


def accepted(schema):
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    return {json.dumps(value) for value in VALUES if validator.is_valid({"x": value})}


@pytest.mark.parametrize("subset", SUBSETS)
@pytest.mark.parametrize("shape", SHAPES, ids=json.dumps)
def test_the_same_values_are_accepted(shape, subset):
    schema = copy.deepcopy(holding(shape))
    fitted = fit(schema, subset)
    assert schema == holding(shape)
    assert accepted(fitted) >= accepted(schema)
    assert subset == "codex" or accepted(fitted) == accepted(schema)


@pytest.mark.parametrize(
    ("subset", "shape", "expected"),
    [
        ("openai", {"type": "array"}, {"type": "array", "items": {}}),
        ("gemini", {"const": "a"}, {"type": "string", "enum": ["a"]}),
        ("gemini", {"type": "integer", "exclusiveMinimum": 0}, {"type": "integer", "minimum": 1}),
        ("gemini", {"exclusiveMaximum": 1}, {"maximum": 1, "description": "exclusiveMaximum: 1"}),
        ("gemini", {"discriminator": {}, "default": {"const": 1}}, {"default": {"const": 1}}),
        (
            "anthropic",
            {"type": "string", "nullable": True, "x-note": 1},
            {"anyOf": [{"type": "string"}, {"type": "null"}]},
        ),
        ("moonshot", {"enum": ["a"]}, {"type": "string", "enum": ["a"]}),
        (
            "moonshot",
            {"$ref": "#/definitions/A", "title": "a"},
            {"title": "a", "anyOf": [{"$ref": "#/$defs/A"}]},
        ),
        ("codex", {"description": "Age.", "minimum": 0}, {"description": "Age.\nminimum: 0"}),
    ],
)
def test_what_each_provider_cannot_read_is_said_otherwise(subset, shape, expected):
    assert fit(holding(shape), subset)["properties"]["x"] == expected


@pytest.mark.parametrize("subset", SUBSETS)
def test_the_root_is_a_plain_object(subset):
    assert fit({"type": "object"}, subset) == {"type": "object", "properties": {}}
    fitted = fit({"oneOf": [{"properties": {"a": {"type": "string"}}, "required": ["a"]}]}, subset)
    assert (fitted["type"], list(fitted["properties"])) == ("object", ["a"])
    assert "oneOf" not in fitted
    assert '"required": ["a"]' in fitted["description"]
    assert "next" in fit({"$ref": "#/$defs/Node", "$defs": {"Node": NODE}}, subset)["properties"]

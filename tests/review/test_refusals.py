"""Other frameworks' tools that cannot be sent as they are written."""

import json

import pytest
from jsonschema import Draft202012Validator, SchemaError

from kottoc._check import schemas

LANGCHAIN = "from langchain_core.tools import tool\n@tool({!r})\ndef f({}): 'Do.'\n"
RAW = "from mcp.types import Tool\n\nT = Tool(name='f', description='Do.', inputSchema={!r})\n"


def holding(part):
    return {"type": "object", "properties": {"a": part}}


def refusing(found, source, code):
    names = ("openai", "anthropic", "gemini", "ollama")
    reported = {name: found(source, ".", "--provider", name) for name in names}
    assert all(each in ([], [f"agent.py:3 {code}"]) for each in reported.values()), reported
    return [name for name in names if reported[name]]


@pytest.mark.parametrize(
    ("name", "providers"),
    [
        ("count-the_shelf", []),
        ("Count the shelf", ["openai", "anthropic", "gemini"]),
        ("zähle", ["openai", "anthropic", "gemini"]),
        ("shelf.count", ["openai", "anthropic"]),
        ("3d", ["gemini"]),
        ("a" * 65, ["openai"]),
        ("a" * 129, ["openai", "anthropic", "gemini"]),
    ],
)
def test_names(found, name, providers):
    assert refusing(found, LANGCHAIN.format(name, ""), "refused-name") == providers


@pytest.mark.parametrize(
    ("source", "providers"),
    [
        (LANGCHAIN.format("f", "a: list, b: dict, c: tuple[int, ...]"), []),
        (LANGCHAIN.format("f", "a: list[tuple[int, int]] | None"), ["openai", "gemini"]),
        (RAW.format(holding({"type": ["array", "null"]})), ["openai", "gemini"]),
        (RAW.format(holding({"type": "string", "default": {"type": "array"}})), []),
        (RAW.format({"type": "object", "oneOf": [{"required": ["a"]}]}), ["openai", "anthropic"]),
        (RAW.format({"type": "object", "properties": {"$filter": {}}}), ["anthropic"]),
    ],
)
def test_schemas(found, source, providers):
    assert refusing(found, source, "refused-schema") == providers


def test_with_no_provider_named_a_refusal_is_a_warning(found, kottoc):
    assert found(LANGCHAIN.format("a b", "")) == ["agent.py:3 refused-name"]
    assert "warning[refused-name]: openai and anthropic refuse" in kottoc("check", ".").out
    assert kottoc("check", ".", "--provider", "openai").status == 1


@pytest.mark.parametrize(
    "part",
    [
        {"type": "int"},
        {"type": ["string", None]},
        {"type": "string", "required": True},
        {"type": "string", "description": ["In", "pieces"]},
        {"type": "array", "items": [{"type": "string"}]},
        {"type": "array", "items": "string"},
        {"enum": "a,b"},
        {"anyOf": [{"type": "number", "exclusiveMinimum": True}]},
        {"type": "object", "properties": {"b": "string"}},
        {"type": "object", "properties": []},
        {"type": "object", "properties": {"type": {"type": "string"}, "required": True}},
        {"type": "integer", "minimum": 0, "examples": [{"type": "int"}]},
    ],
    ids=json.dumps,
)
def test_a_schema_is_invalid_just_when_jsonschema_says_so(part):
    try:
        Draft202012Validator.check_schema(holding(part))
    except SchemaError:
        assert [flaw.parameter for flaw in schemas.mistakes(holding(part))] == ["a"]
    else:
        assert not list(schemas.mistakes(holding(part)))


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string"},
        holding({"type": "int"}),
        holding({"$ref": "#/$defs/Gone"}),
        holding({"type": "string"}) | {"required": ["b"]},
    ],
    ids=json.dumps,
)
def test_a_mistake_is_found_for_any_provider(found, schema):
    assert found(RAW.format(schema), ".", "--provider", "ollama") == ["agent.py:3 invalid-schema"]


def test_a_part_that_only_a_run_can_tell_is_a_gap_and_no_mistake(found):
    schema = "{'type': 'object', 'properties': {'a': {'type': kind(), 'enum': names()}, 'b': b()}}"
    source = "from elsewhere import b, kind, names\n" + RAW.replace("{!r}", schema)
    assert {each.split()[1] for each in found(source)} == {"unknown-value"}


@pytest.mark.parametrize("annotation", ["dict[str, int]", "list[dict]", "Box", "list[int]"])
@pytest.mark.parametrize("option", ["", "strict_mode=False"])
def test_strict_mode_is_reported_just_when_openai_agents_raises(found, annotation, option):
    from agents import UserError

    source = (
        "from agents import function_tool\nfrom pydantic import BaseModel\n"
        f"class Box(BaseModel): size: int\n@function_tool({option})\n"
        f"def f(a: {annotation}): 'Do.'\n"
    )
    try:
        exec(source, {"__name__": __name__})
    except UserError:
        assert found(source) == ["agent.py:5 refused-schema"]
    else:
        assert found(source) == []


@pytest.mark.parametrize(
    ("more", "is_refused"),
    [
        ({}, True),
        ({"additionalProperties": False}, True),
        ({"additionalProperties": False, "required": ["a"]}, False),
    ],
)
def test_a_strict_definition_is_sent_as_it_is_written(found, more, is_refused):
    schema = holding({"type": "string"}) | more
    tool = {"type": "function", "name": "f", "description": "Do.", "parameters": schema}
    call = "from openai import OpenAI\nOpenAI().responses.create(model='m', tools=[{!r}])"
    assert found(call.format(tool)) == []
    assert found(call.format(tool | {"strict": True})) == ["agent.py:2 refused-schema"] * is_refused


def test_crewai_rewrites_the_name_of_a_langchain_tool(found):
    crew = "from crewai import Agent\nfrom agent import f\nAgent(role='a', tools=[f])"
    assert found({"agent.py": LANGCHAIN.format("a b", ""), "crew.py": crew}) == []

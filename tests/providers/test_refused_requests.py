"""Fields, names and schemas that providers refuse."""

import json
import logging
import re
from dataclasses import replace

import pytest
from jsonschema import Draft202012Validator

import kotto
from kotto._conversation.exchange import ToolDefinition
from kotto._engine.concurrency import io_loop
from kotto._providers import catalog
from kotto._providers.remote.schemas import fit, inline_references
from support.asking import QUESTION, WIRES, answered, ask, made, model_at
from support.servers import Failure, Server, Turn, calls, says

SIGNED = Turn("Adding.", [("add", {"n": 1})], "thought-7", "signature-7")


def offering(schema):
    return replace(QUESTION, tools=(ToolDefinition("add", "", schema),))


def sent_schema(body):
    (tool,) = body["tools"]
    return tool.get("input_schema") or tool.get("function", tool)["parameters"]


def test_no_listed_model_gets_a_ceiling_unless_it_is_stated_or_needed():
    with Server(then=says("Hi")) as server:
        for provider in catalog.load().values():
            for name in provider.models if provider.access.wire in WIRES else ():
                ask(server, f"{provider.name}:{name}")
                ceilings = [key for key in server.bodies[-1] if key.startswith("max_")]
                assert ceilings == ["max_tokens"] * (provider.access.wire == "messages"), name
    assert server.count > 70


@pytest.mark.parametrize(
    ("name", "settings", "message", "before", "after"),
    [
        (
            "compatible",
            {"max_tokens": 50},
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            "max_tokens",
            {"max_completion_tokens": 50},
        ),
        (
            "gemini",
            {"max_tokens": 50},
            'Unknown name "max_completion_tokens": Cannot find field.',
            "max_completion_tokens",
            {"max_tokens": 50},
        ),
        ("compatible", {"seed": 1}, "seed: Extra inputs are not permitted", "seed", {}),
        (
            "compatible",
            {"temperature": 0},
            "invalid temperature: only 1 is allowed",
            "temperature",
            {},
        ),
        (
            "openai:next",
            {"temperature": 0},
            "Unsupported parameter: 'temperature'",
            "temperature",
            {},
        ),
        ("anthropic:next", {"temperature": 0}, "`temperature` is deprecated", "temperature", {}),
        ("anthropic", {}, "cache_control: Extra inputs are not permitted", "cache_control", {}),
        (
            "anthropic",
            {},
            "thinking.adaptive.display: Extra inputs are not permitted",
            "thinking",
            {"thinking": {"type": "adaptive"}},
        ),
    ],
)
def test_a_refused_field_is_corrected_and_stays_so(name, settings, message, before, after, caplog):
    with Server(Failure(400, message), then=says("Hi")) as server:
        model = model_at(server, name, retries=0, **settings)
        for _ in range(2):
            assert io_loop.submit(model.complete(QUESTION, None)).result(20).message.text == "Hi"
    first, second, third = server.bodies
    del first[before]
    assert second == third == first | after
    warned = any(record.levelno == logging.WARNING for record in caplog.records)
    assert warned == (before in ("seed", "temperature"))


@pytest.mark.parametrize(
    ("settings", "message", "requests"),
    [
        ({"temperature": 9}, "temperature must be at most 2", 1),
        ({"extra_body": {"seed": 1}}, "Unsupported parameter: seed", 1),
        ({"max_tokens": 5}, "Unsupported: max_tokens, max_completion_tokens", 3),
    ],
)
def test_what_is_the_users_to_correct_is_reported(settings, message, requests):
    with Server(then=Failure(400, message)) as server, pytest.raises(kotto.RequestError):
        ask(server, "compatible", **settings)
    assert server.count == requests


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (
            "openai",
            "Item 'rs_1' of type 'reasoning' was provided without its required following item.",
        ),
        ("openai", "The encrypted content for item rs_1 could not be verified."),
        ("anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block"),
        ("gemini", "Corrupted thought signature."),
    ],
)
def test_refused_reasoning_is_left_out(name, message):
    with Server(SIGNED, Failure(400, message), says("Hi"), then=Failure(400, message)) as server:
        request = answered(QUESTION, ask(server, name))
        assert ask(server, name, request).message.text == "Hi"
        with pytest.raises(kotto.RequestError):
            ask(server, name, request)
    assert ["signature-7" in json.dumps(body) for body in server.bodies[1:]] == [True, False] * 2


@pytest.mark.parametrize(
    ("name", "key", "value"),
    [
        ("moonshot:kimi-k2.6", "reasoning_content", " "),
        ("deepseek", "reasoning_content", ""),
        *((name, "content", "") for name in ("ollama", "llamacpp", "vllm")),
        ("groq", "content", None),
    ],
)
def test_what_a_turn_of_bare_calls_carries(name, key, value):
    with Server(then=calls("add", n=1)) as server:
        ask(server, name, answered(QUESTION, ask(server, name)))
    assert server.bodies[1]["messages"][-2][key] == value


PLACE = {"type": "object", "properties": {"street": {"type": "string"}}, "description": "A place."}
PARCEL = {
    "type": "object",
    "properties": {
        "sender": {"$ref": "#/$defs/Place", "description": "From."},
        "stops": {
            "type": "array",
            "items": {"anyOf": [{"$ref": "#/$defs/Place"}, {"type": "null"}]},
        },
    },
    "$defs": {"Place": PLACE},
}


@pytest.mark.parametrize(
    "name",
    [
        *("groq", "groq:openai/gpt-oss-20b", "baseten:openai/gpt-oss-120b", "ollama:gpt-oss:20b"),
        *("openrouter:openai/gpt-oss-120b", "compatible:GPT-OSS", "anthropic:gpt-oss-20b"),
        "openai:openai.gpt-oss-120b-1:0",
    ],
)
def test_gpt_oss_is_shown_each_definition_in_place(name):
    with Server(says("Hi")) as server:
        ask(server, name, offering(PARCEL))
    schema = sent_schema(server.bodies[0])
    assert "$" not in json.dumps(schema)
    assert schema["properties"]["sender"] == {**PLACE, "description": "From.\nA place."}
    assert schema["properties"]["stops"]["items"]["anyOf"][0] == PLACE


def test_inlining_keeps_the_meaning_of_recursion_and_of_keywords_beside_a_reference():
    node = {"type": "object", "properties": {"next": {"$ref": "#/definitions/A~1B"}}}
    small = {"$ref": "#/definitions/Small", "maximum": 9}
    schema = {"properties": {"node": {"$ref": "#/definitions/A~1B"}, "n": small}}
    schema["definitions"] = {"A/B": node, "Small": {"maximum": 5}}
    inlined = inline_references(schema)
    assert inlined["properties"]["node"] == node
    values = [{"node": {"next": {"next": {}}}}, {"node": {"next": {"next": 1}}}, {"n": 5}, {"n": 7}]
    assert list(map(Draft202012Validator(inlined).is_valid, values)) == [True, False, True, False]


def test_inlining_does_not_double_a_schema_at_every_level():
    levels = {f"L{n}": {"anyOf": [{"$ref": f"#/$defs/L{n + 1}"}] * 2} for n in range(40)}
    schema = {"properties": {"x": {"$ref": "#/$defs/L0"}}, "$defs": {**levels, "L40": {}}}
    assert len(json.dumps(inline_references(schema))) < 100_000


@pytest.mark.parametrize("pattern", ["^(?!x)", "a(?=b)", "(?<=a)b", "(?<!a)b"])
@pytest.mark.parametrize("subset", ["openai", "codex"])
def test_look_around_moves_to_the_description(subset, pattern):
    keyed = {"patternProperties": {pattern: {}}, "additionalProperties": False}
    fitted = fit({"properties": {"a": {"items": {"pattern": pattern}}, "b": keyed}}, subset)
    assert fitted["properties"]["a"]["items"] == {"description": f'pattern: "{pattern}"'}
    assert "patternProperties" not in fitted["properties"]["b"]


def test_a_plain_pattern_stays():
    schema = {"type": "object", "properties": {"a": {"pattern": "^(?:a|b)+$"}}}
    assert fit(schema, "openai") == schema


@pytest.mark.parametrize("beside", [{}, {"type": ["integer", "string", "boolean", "null"]}])
def test_moonshot_gets_one_type_in_each_enum(beside):
    fitted = fit({"properties": {"x": {"enum": [1, "a", True, 2, None], **beside}}}, "moonshot")
    assert fitted["properties"]["x"]["anyOf"] == [
        {"type": "integer", "enum": [1, 2]},
        {"type": "string", "enum": ["a"]},
        {"type": "boolean", "enum": [True]},
        {"type": "null"},
    ]
    assert "type" not in fitted["properties"]["x"]


KEYS = ["größe", "grüße", "名前", "$filter", "ids[]", "first name", 'a"b', "k" * 65, "plain"]


@pytest.mark.parametrize("piece", [1, 7, 999])
@pytest.mark.parametrize("name", ["anthropic", "openrouter:anthropic/claude-opus-5"])
def test_property_names_are_respelled_for_claude_and_back(name, piece, stream):
    inner = {"type": "object", "properties": {key: {"type": "string"} for key in KEYS}}
    inner["required"] = KEYS
    schema = {
        "type": "object",
        "properties": {"maße": {"$ref": "#/$defs/A"}},
        "$defs": {"A": inner},
    }
    written = []

    def fill(request):
        schema = sent_schema(request.body)
        (outer,), inner = schema["properties"], schema["$defs"]["A"]
        assert list(inner["properties"]) == inner["required"]
        assert all(
            re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in [outer, *inner["required"]]
        )
        assert "名前" in inner["properties"][inner["required"][2]]["description"]
        written.append({outer: dict(zip(inner["required"], KEYS, strict=True))})
        return Turn(calls=[("add", written[-1])], piece=piece, stream=stream)

    pieces = []
    with Server(then=fill) as server:
        reply = ask(server, name, offering(schema), emit=pieces.append, retries=0)
        ask(server, name, answered(offering(schema), reply))
    ((_, arguments),) = made(reply)
    assert json.loads(arguments) == {"maße": {key: key for key in KEYS}}
    assert "".join(p.text for p in pieces if p.kind == "arguments") == arguments
    turn = server.bodies[1]["messages"][-2]
    if "tool_calls" in turn:
        assert json.loads(turn["tool_calls"][0]["function"]["arguments"]) == written[0]
    else:
        assert turn["content"][0]["input"] == written[0]


def test_other_models_get_property_names_as_they_are():
    schema = {"type": "object", "properties": {"größe": {}}}
    with Server(says("Hi")) as server:
        ask(server, "openai", offering(schema))
    assert sent_schema(server.bodies[0]) == schema

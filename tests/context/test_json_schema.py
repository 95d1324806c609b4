import json

import jsonschema
import pydantic
import pytest

import kotto
from kotto import JsonSchema
from kotto.testing import call

FORM = {"type": "object", "properties": {"age": {"minimum": 0}}, "required": ["age"]}


class Part(pydantic.BaseModel):
    name: str
    parts: list["Part"] = []

    @pydantic.field_validator("name")
    @classmethod
    def is_lower(cls, name):
        assert name.islower(), "write it in lower case"
        return name


def test_an_answer_is_checked_and_repaired(scripted):
    model, config = scripted({"age": -1}, call("result", value='{"age": 3}'))
    assert kotto.gen(JsonSchema(FORM), "Fill it in.", using=[config]) == {"age": 3}
    assert model.requests[0].tools[0].parameters["properties"]["value"] == FORM
    assert "age: -1 is less than the minimum" in model.requests[1].messages[-1].text


def test_decode_gives_the_value_and_its_faults_are_repaired(scripted):
    model, config = scripted({"name": "Car"}, {"name": "car", "parts": [{"name": "door"}]})
    wanted = JsonSchema(Part.model_json_schema(), decode=Part.model_validate)
    assert kotto.gen(wanted, using=[config]) == Part(name="car", parts=[Part(name="door")])
    assert "lower case" in model.requests[1].messages[-1].text


@pytest.mark.parametrize(
    "schema",
    [
        Part.model_json_schema(),
        {"properties": {"name": {"type": "string"}, "parts": {"items": {"$ref": "#"}}}},
        {
            "definitions": {"N": {"type": "string"}},
            "properties": {
                "parts": {"items": {"properties": {"name": {"$ref": "#/definitions/N"}}}}
            },
        },
    ],
)
def test_references_hold_in_the_definition_and_in_the_grammar(scripted, schema):
    good, bad = ({"name": "a", "parts": [{"name": name}]} for name in ("b", 7))
    for protocol in ("native", "stubs"):
        model, config = scripted(good, protocol=protocol)
        assert kotto.gen(JsonSchema(schema), using=[config]) == good
        (request,) = model.requests
        check = jsonschema.Draft202012Validator(request.grammar or request.tools[0].parameters)
        calls = [{"value": value} for value in (good, bad)]
        calls = [{"name": "result", "arguments": c} for c in calls] if request.grammar else calls
        assert list(map(check.is_valid, calls)) == [True, False]
    assert json.dumps(schema, separators=(",", ":")) in request.system


def test_it_streams_and_a_kept_answer_is_decoded_again(scripted, tmp_path):
    wanted = JsonSchema(FORM, decode=lambda data: data["age"])
    _, config = scripted([{"age": 1}, {"age": 2}], {"age": 5})
    assert list(kotto.stream(wanted, using=[config])) == [1, 2]
    journal = kotto.Journal(tmp_path / "runs.db")
    assert [kotto.gen(wanted, using=[config, journal.run("r")]) for _ in range(2)] == [5, 5]


def test_one_customers_form_never_stands_in_for_anothers(scripted):
    for word in ("red", "blue"):
        _, config = scripted(call("result", value="green"), call("result", value=word))
        assert kotto.gen(JsonSchema({"const": word}), using=[config]) == word


@pytest.mark.parametrize(
    "schema",
    ["{}", {"type": "text"}, {"$ref": "other.json"}, {"$ref": "#/$defs/A"}, {"const": {1}}],
)
def test_what_is_no_usable_schema_is_refused_at_once(schema):
    with pytest.raises(kotto.UsageError):
        JsonSchema(schema)

import json

from kotto._providers.local.loosening import grammars


def test_loosening_drops_keywords_step_by_step_and_never_a_field_of_that_name():
    field = {"type": "string", "pattern": "(?=a)", "maxLength": 3}
    steps = [json.loads(each) for each in grammars({"properties": {"pattern": field}})]
    assert [step.get("properties", {}).get("pattern") for step in steps] == [
        field,
        {"type": "string", "maxLength": 3},
        {"type": "string"},
        None,
    ]

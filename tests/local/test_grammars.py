"""What a reply is decoded under: paced for a small model, and loosened for the engine."""

import json

import pytest
from jsonschema import Draft202012Validator

from kotto import Message
from kotto._conversation.exchange import Request
from kotto._manifest import nodes
from kotto._manifest.declarations import Agent, Function
from kotto._providers.local.loosening import grammars
from kotto._providers.local.pacing import paced, without_repeat
from kotto._render import prompt, wording
from kotto._render.brief import Goal, compose
from kotto._render.grammar import grammar

ASKED = Message("user", "Open and shut it.")
LIST = "1) open it; 2) shut it; 3) exit"
DONE = Message("user", wording.returned("open", "null", "exit"))


def request(*messages, ending="exit", tools=("open", "shut"), reasons=True):
    agent = Agent("Door", tools=tuple(map(Function, tools)))
    brief = compose([agent], {}, Goal(ending, nodes.STR))
    system = prompt.system_prompt(brief, as_stubs=True)
    return paced(Request(system, messages, grammar=grammar(brief)), reasons=reasons)


def call(reasoning, name="open", **arguments):
    return {**({"reasoning": reasoning} if reasoning else {}), "name": name, "arguments": arguments}


def made(*given, **arguments):
    return Message("assistant", json.dumps(call(*given, **arguments)))


def takes(request, *given, **arguments):
    return Draft202012Validator(request.grammar).is_valid(call(*given, **arguments))


def test_the_first_call_brings_a_list_that_ends_with_the_way_out():
    first = request(ASKED)
    assert takes(first, LIST)
    assert not takes(first, None)
    assert not takes(first, "1) open it")
    assert takes(first, "1) exit", "exit")
    assert not takes(first, LIST, "exit")
    assert takes(request(ASKED, ending="result"), "1) look; 2) result", "result", value="ajar")


def test_each_result_brings_the_next_step_and_only_appends():
    history = ASKED, made(LIST), DONE, Message("system", "open = true")
    second = request(*history)
    assert second.messages[2].text == "open returned null\n\nNow do the next step: shut it"
    assert takes(second, "2) shut it", "shut")
    assert not takes(second, LIST)
    third = request(*history, made("2) shut it", "shut"), DONE)
    assert third.messages[:4] == second.messages
    assert third.messages[-1].text.endswith("step: exit")
    assert takes(third, "3) exit", "exit")


@pytest.mark.parametrize(
    ("asked", "step"), [("Open it.", "exit"), ("Shut and lock it.", "lock it")]
)
def test_a_step_copied_from_the_example_is_skipped(asked, step):
    second = request(Message("user", asked), made("1) find door; 2) lock it; 3) exit"), DONE)
    assert second.messages[-1].text.endswith(f"step: {step}")


def test_a_failed_step_keeps_its_number():
    failure = Message("user", wording.failed("shut", "It is stuck."))
    again = request(ASKED, made(LIST), DONE, made("2) shut it", "shut"), failure)
    assert again.messages[-1] == failure
    assert takes(again, "2) push harder", "shut")


@pytest.mark.parametrize("before", [[made("3) exit", "exit")], [made("2) shut it"), DONE]])
def test_a_new_request_gets_a_new_list(before):
    assert takes(request(ASKED, made(LIST), DONE, *before, ASKED), LIST)


@pytest.mark.parametrize(
    "bare",
    [
        request(ASKED, reasons=False),
        request(ASKED, ending="never"),
        request(Message("user", wording.BEGIN)),
        request(Message("user", wording.BEGIN), made(None), DONE),
    ],
)
def test_where_there_is_no_list_there_is_no_reasoning(bare):
    assert takes(bare, None)
    assert not takes(bare, LIST)


def test_a_text_answer_is_not_closing_brackets():
    answer = request(ASKED, ending="result", tools=())
    assert takes(answer, None, "result", value='23 "degrees",\n[warm]')
    assert not takes(answer, None, "result", value="}, ")


def test_loosening_drops_keywords_step_by_step_and_never_a_field_of_that_name():
    field = {"type": "string", "pattern": "(?=a)", "maxLength": 3}
    steps = [json.loads(each) for each in grammars({"properties": {"pattern": field}})]
    assert [step.get("properties", {}).get("pattern") for step in steps] == [
        field,
        {"type": "string", "maxLength": 3},
        {"type": "string"},
        None,
    ]


def test_when_its_list_is_done_it_may_only_leave():
    so_far = (ASKED, made(LIST), DONE, made("2) shut it", "shut"))
    assert takes(request(*so_far, DONE), "3) exit", "exit")
    assert not takes(request(*so_far, DONE), "3) exit", "open")
    failure = Message("user", wording.failed("shut", "It is stuck."))
    assert takes(request(*so_far, failure), "2) shut it", "shut")


@pytest.mark.parametrize(
    ("step", "name", "refused"),
    [("air the room", "open", True), ("open it again", "open", False), ("shut it", "shut", False)],
)
def test_a_call_repeated_for_a_made_up_step_is_asked_again(step, name, refused):
    asked = request(ASKED, made(f"1) open it; 2) {step}; 3) exit"), DONE)
    again = without_repeat(asked, made(f"2) {step}", name).text)
    assert (again is not None) is refused
    if again:
        assert (takes(again, f"2) {step}", "open"), takes(again, "2) exit", "exit")) == (
            False,
            True,
        )

import json

import pytest
from jsonschema import Draft202012Validator

import kotto
from kotto.testing import call
from support.requests import last, texts
from support.shop import Answer, Till, look_up

ADD = '{"name": "add", "arguments": {"n": %d}}'
ONE, TWO = ADD % 1, ADD % 2


@pytest.mark.parametrize(
    ("reply", "log"),
    [
        (ONE, [1]),
        (f"Of course {{like so}}:\n```json\n{ONE}\n```\nThere.", [1]),
        (f"<think>or {ONE}?</think>\n{TWO}", [2]),
        (f"Well. <think>or {ONE}?</think>{TWO}", [2]),
        (f"or {ONE}?</think>{TWO}", [2]),
        (f"<think>never closed {ONE}", []),
        (f"[{ONE}, {TWO}]", [1, 2]),
        (f"<tool_call>{ONE}</tool_call>\n<tool_call>{TWO}</tool_call>", [1, 2]),
        (f"{ONE} and afterwards I might try {TWO}", [1]),
        ('{"name": "add", "parameters": {"n": 1}}', [1]),
        ('{"name": "add", "arguments": "{\\"n\\": 1}"}', [1]),
        ('{"reasoning": "a\nb </think>", "name": "add", "arguments": {"n": 1}}', [1]),
        (f'{{"name": "sell", oops "arguments": {ONE}}}', []),
        (f'{{"example": {ONE}}}', []),
        ('{"a":' * 5000, []),
    ],
)
def test_calls_are_read_from_text(script, reply, log):
    script(reply, '{"name": "exit"}', protocol="stubs")
    kotto.run(till := Till())
    assert till.log == log


def test_tools_are_stubs_and_results_are_user_messages(script):
    reply = '{"reasoning": "Asked to.", "name": "add", "arguments": {"n": 2}}'
    model = script(reply, call("exit"), protocol="stubs")
    kotto.run(Till(), "Add two.")
    request = model.requests[-1]
    assert "def add(n: int)" in request.system
    assert request.tools == ()
    assert [message.role for message in request.messages] == ["user", "assistant", "user"]
    assert texts(request)[1] == reply


def test_the_grammar_takes_just_the_valid_calls(script):
    model = script(call("exit"), protocol="stubs")
    kotto.run(Till())
    grammar = Draft202012Validator(model.requests[0].grammar)
    assert grammar.is_valid(json.loads(ONE))
    assert not grammar.is_valid({"name": "add", "arguments": {"n": "one"}})
    assert not grammar.is_valid({"name": "empty", "arguments": {}})


def test_plain_text_is_free_of_the_protocol(script):
    model = script(Answer("four", 1), ONE, protocol="stubs")
    chat = kotto.Chat()
    chat.gen(Answer, "Sum?")
    assert chat.gen(str, "Show me some JSON.") == ONE
    assert (model.requests[1].system, model.requests[1].grammar) == ("", None)
    assert json.loads(texts(model.requests[1])[1]) == {"text": "four", "confidence": 1}


@pytest.mark.parametrize("reply", ["done", '{"name": "result", "arguments": {"value": "done"}}'])
def test_text_with_tools_comes_plain_or_as_a_result(script, reply):
    model = script(call("look_up", topic="tea"), reply, protocol="stubs")
    assert kotto.gen(str, "Tea?", using=[look_up]) == "done"
    assert "a fact about tea" in last(model)

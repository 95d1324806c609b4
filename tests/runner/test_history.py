import json
from dataclasses import replace

import pytest

import kotto
from kotto import Chat, History, Image
from kotto._conversation.messages import Sealed
from kotto.testing import call
from support.shop import Till


@pytest.fixture
def history(script):
    script(call("add", n=1), call("exit"))
    chat = Chat()
    chat.run(Till(), "Žluť", Image.from_bytes(b"\xff"))
    first, turn, *rest = chat.history
    return History((first, replace(turn, sealed=Sealed("anthropic", "[1]")), *rest))


@pytest.mark.parametrize("saved", [str, str.encode, lambda t: "\ufeff" + t.replace("\n", "\r\n")])
def test_it_comes_back_whole_from_json(history, saved):
    assert History.from_json(saved(history.to_json())) == history


def test_merge_adds_only_what_is_not_shared():
    start = History().system("s").user("u")
    left, right = start.assistant("left"), start.assistant("right").user("more")
    assert [message.text for message in left.merge(right)] == ["s", "u", "left", "right", "more"]
    assert start.merge(left) == left.merge(start) == left.merge(left) == left


def test_merge_never_parts_a_call_from_its_result(history):
    other = History((*history[:2], replace(history[2], text="9")))
    merged = History.from_json(history.merge(other).to_json())
    assert merged[-1].text == "9"
    assert merged[-1].call_id == merged[-2].calls[0].id != history[2].call_id


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not a history"),
        ("[]", "not a history"),
        ('{"messages": []}', "no 'format'"),
        ('{"format": 2, "messages": []}', "Upgrade"),
        ('{"format": 1, "messages": [{"role": "robot"}]}', "message 0.role"),
        ('{"format": 1, "messages": [{"role": "tool", "call_id": "x"}]}', "do not pair up"),
    ],
)
def test_a_damaged_history_names_the_cause(text, cause):
    with pytest.raises(kotto.UsageError, match=cause):
        History.from_json(text)


def test_a_call_without_its_result_is_refused(history):
    assert json.loads(history.to_json())["format"] == 1
    with pytest.raises(kotto.UsageError, match="do not pair up"):
        Chat(history=History(history[:2]))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"text"', '"content"', "0.content"),
        ('"format": 1', '"format": "1"', "not a whole number"),
        ('"arguments": "{}"', '"arguments": "[]"', "not the JSON text of an object"),
    ],
)
def test_a_slip_in_an_edited_history_is_named(history, old, new, cause):
    with pytest.raises(kotto.UsageError, match=cause):
        History.from_json(history.to_json().replace(old, new))

"""The embedded provider under the real loop, with scripted replies in place of the engine's."""

import json

import pytest
from jsonschema import Draft202012Validator

import kotto
from kotto import Feedback, Message, Template, Use, use
from kotto._conversation.exchange import Delta, Reply
from kotto._providers.local.model import LocalModel
from kotto._render import wording


class Phone:
    def __init__(self):
        self.rung = []

    @use
    def look_up(self, name: str) -> str:
        return "555-0142"

    @use
    def dial(self, number: str) -> None:
        if number == "busy":
            raise Feedback("The line is busy.")
        self.rung.append(number)


class Watched(Phone):
    rung: Use[list[str]]


class Book(Phone):
    @use
    def note(self, entry: dict[str, str] | None) -> None:
        self.rung.append(entry)


class OwnWords(Phone):
    template = Template(preamble="Dial.")


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


EXIT, LOOK_UP = call("exit"), call("look_up", name="Omar")


def dial(number):
    return call("dial", number=number)


class Scripted(LocalModel):
    context_window = None

    def __init__(self, *replies, **settings):
        super().__init__("local:scripted", None, kotto.Config(**settings))
        self.replies, self.asked = list(replies), []

    async def _ask(self, request, emit, lead=""):
        self.asked.append(request)
        reply = self.replies.pop(0)
        assert self.takes(-1, reply)
        text = lead + json.dumps(reply)
        if emit:
            emit(Delta("text", text))
        return Reply(Message("assistant", text))

    def takes(self, turn, reply):
        return Draft202012Validator(self.asked[turn].grammar).is_valid(reply)


def run(agent, *replies, inputs=("Ring them.",), exit=True, **settings):
    model = Scripted(*replies, **settings)
    kotto.run(agent, *inputs, using=[kotto.Config(model=model)], exit=exit)
    assert not model.replies
    return model


def test_listed_calls_that_learn_nothing_run_in_order_without_asking_again():
    phone = Phone()
    model = run(phone, [dial("1"), dial("2"), dial("2")], [EXIT])
    assert phone.rung == ["1", "2", "2"]
    assert wording.ALL_CALLS in model.asked[0].system
    assert model.asked[1].messages[1].text == f"<tool_call>{json.dumps([dial('1')])}</tool_call>"


def test_after_a_value_the_next_call_is_asked_again_and_requests_only_append():
    phone = Phone()
    model = run(phone, [LOOK_UP, dial("?")], [dial("555-0142")], [EXIT])
    assert phone.rung == ["555-0142"]
    _, second, third = model.asked
    reminder = 'look_up returned "555-0142"\n\nNow call `dial` for the next step.'
    assert second.messages[-1].text == reminder
    assert third.messages[:3] == second.messages
    assert model.takes(1, [EXIT])
    assert not model.takes(1, [LOOK_UP])
    assert not model.takes(1, [dial("1"), dial("2")])


def test_changed_state_is_news_but_no_new_request():
    phone = Watched()
    model = run(phone, [dial("1"), dial("?")], [dial("2")], [EXIT])
    assert phone.rung == ["1", "2"]
    assert not model.takes(2, [dial("3")])


def test_when_its_list_is_done_it_may_only_leave():
    model = run(Phone(), [LOOK_UP], [EXIT])
    assert not model.takes(1, [LOOK_UP])
    assert not model.takes(1, [dial("1")])
    assert model.takes(0, [EXIT])
    assert not model.takes(0, [EXIT, dial("1")])


def test_a_failed_call_is_mended_with_any_tool_and_the_list_goes_on():
    phone = Phone()
    model = run(phone, [dial("busy"), dial("2")], [dial("1")], [dial("2")], [EXIT])
    assert phone.rung == ["1", "2"]
    assert model.takes(1, [LOOK_UP])


def test_a_call_with_an_object_ends_its_list_and_a_further_list_may_not_repeat_it():
    book, first, second = Book(), call("note", entry={"a": "1"}), call("note", entry={"b": "2"})
    model = run(book, [dial("1"), first], [second], [second], [EXIT])
    assert book.rung == ["1", {"a": "1"}, {"b": "2"}]
    assert model.takes(0, [dial("1"), dial("2")])
    assert not model.takes(0, [first, second])
    assert not model.takes(3, [first])


def test_a_new_request_gets_a_new_list_also_in_a_stored_history():
    phone, model = Phone(), Scripted([LOOK_UP, dial("?")], [EXIT], [dial("1"), dial("2")], [EXIT])
    chat = kotto.Chat(kotto.Config(model=model))
    chat.run(phone, "Ring Omar, if he is listed.")
    assert chat.history[1].reasoning == 'Then: dial(number="?")'
    stored = kotto.History.from_json(chat.history.to_json())
    kotto.Chat(kotto.Config(model=model), history=stored).run(phone, "Ring 1 and 2.")
    assert phone.rung == ["1", "2"]


@pytest.mark.parametrize(
    ("agent", "options"), [(Phone, {"reasoning": False}), (Phone, {"inputs": ()}), (OwnWords, {})]
)
def test_where_there_is_no_list_each_turn_is_one_bare_call(agent, options):
    model = run(agent(), dial("1"), dial("2"), EXIT, **options)
    assert wording.ALL_CALLS not in model.asked[0].system
    assert not model.takes(0, {"reasoning": "Well", **EXIT})


def test_an_answer_streams_from_inside_its_list():
    model = Scripted([LOOK_UP], [call("result", value="It is 555-0142.")])
    pieces = kotto.stream(str, "Omar's number?", using=[Phone(), kotto.Config(model=model)])
    assert "".join(pieces) == "It is 555-0142."
    assert not model.takes(1, [call("result", value="{")])


@pytest.mark.parametrize(
    ("text", "taken"),
    [("}, {", False), ("), ", False), (", ", False), ("", True), (",", True), ('{"a": [1]}', True)],
)
def test_a_string_is_not_what_would_have_followed_a_number(text, taken):
    assert run(Phone(), [EXIT]).takes(0, [dial(text)]) is taken


def test_a_run_time_tool_keeps_its_references_inside_a_list():
    schema = {"properties": {"n": {"$ref": "#/$defs/N"}}, "$defs": {"N": {"type": "integer"}}}
    tool = kotto.Tool("count", "Count.", schema, lambda n: None)
    model = run([Phone(), tool], [call("count", n=1)], [EXIT])
    assert not model.takes(0, [call("count", n="one")])

"""The default model lists its calls, and the loop keeps that list as a plan."""

import json

import pytest

import kotto
from kotto import Feedback, Template, Use, use
from kotto._render import wording
from kotto.testing import Script, recording

DEFAULT = kotto.Config(model="local")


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

    @use
    def text(self, number: str) -> None:
        self.rung.append(f"text {number}")


class Watched(Phone):
    rung: Use[list[str]]


class Book(Phone):
    @use
    def note(self, entry: dict[str, str] | None) -> None:
        self.rung.append(entry)


class OwnWords(Phone):
    template = Template(preamble="Dial.")


class Careful(Phone):
    @use(confirm=True)
    def block(self, number: str) -> None:
        self.rung.append(f"block {number}")


class Desk:
    def __init__(self, phone):
        self._phone = phone

    @use(idempotent=True)
    def transfer(self) -> None:
        raise kotto.Handoff(self._phone)

    @use
    def hang_up(self) -> None: ...


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


EXIT, LOOK_UP = call("exit"), call("look_up", name="Omar")


def dial(number):
    return call("dial", number=number)


def text(number):
    return call("text", number=number)


@pytest.fixture
def run(engine):
    def run(agent, *replies, inputs=("Ring them.",), **settings):
        engine.replies += replies
        kotto.run(agent, *inputs, using=[DEFAULT.replace(**settings)])
        return agent

    return run


def test_listed_calls_that_learn_nothing_run_in_order_without_asking_again(run, engine):
    assert run(Phone(), [dial("1"), dial("2"), dial("2")], [EXIT]).rung == ["1", "2", "2"]
    assert wording.ALL_CALLS in engine.texts(0)[0]
    assert engine.texts(1)[2:4] == [
        f"<tool_call>{json.dumps([dial('1')])}</tool_call>",
        "dial returned null\n\nNow call `dial` for the next step.",
    ]
    assert engine.texts(1)[-1] == "dial returned null\nIf the task is done, call `exit` now."
    assert not engine.takes(1, [dial("3")])
    assert engine.takes(0, [EXIT])
    assert not engine.takes(0, [EXIT, dial("1")])


def test_after_a_value_the_next_call_is_asked_again_and_requests_only_append(run, engine):
    assert run(Phone(), [LOOK_UP, dial("?")], [dial("555-0142")], [EXIT]).rung == ["555-0142"]
    assert engine.texts(1)[-1].startswith('look_up returned "555-0142"\n\nNow call `dial` if')
    assert engine.texts(2)[:4] == engine.texts(1)
    assert engine.takes(1, [EXIT])
    assert not engine.takes(1, [dial("1"), dial("2")])


def test_after_a_value_another_call_may_take_the_place_of_the_listed_one(run, engine):
    assert run(Phone(), [LOOK_UP, dial("?")], [text("1")], [EXIT]).rung == ["text 1"]
    assert "dial" not in engine.texts(2)[-1]


def test_after_a_value_the_model_may_skip_ahead(run, engine):
    listed = [LOOK_UP, dial("?"), text("?"), dial("9")]
    assert run(Phone(), listed, [text("1")], [dial("9")], [EXIT]).rung == ["text 1", "9"]
    assert "Now call `dial`" in engine.texts(2)[-1]
    assert "Now call" not in engine.texts(3)[-1]


def test_after_a_value_the_model_may_go_past_the_end_of_its_list(run):
    assert run(Phone(), [LOOK_UP], [dial("1")], [text("1")], [EXIT]).rung == ["1", "text 1"]


def test_a_repeated_call_is_not_run_and_the_model_is_then_held_to_its_list(run, engine):
    replies = [LOOK_UP, dial("?")], [LOOK_UP], [dial("1")], [dial("1")], [EXIT]
    with kotto.track() as tracked:
        assert run(Phone(), *replies).rung == ["1"]
    assert engine.texts(2) == engine.texts(1)
    assert not engine.takes(2, [text("1")])
    assert engine.takes(3, [text("1")])
    assert not engine.takes(4, [text("1")])
    assert (tracked.total.turns, tracked.total.input_tokens) == (3, 50)


def test_changed_state_is_news_but_no_new_request(run, engine):
    assert run(Watched(), [dial("1"), dial("?")], [dial("2")], [EXIT]).rung == ["1", "2"]
    assert not engine.takes(2, [dial("3"), dial("4")])


def test_a_failed_call_is_mended_with_any_tool_and_the_list_goes_on(run, engine):
    phone = run(Phone(), [dial("busy"), dial("2")], [dial("1")], [dial("2")], [EXIT])
    assert phone.rung == ["1", "2"]
    assert engine.takes(1, [LOOK_UP])
    assert "Now call `dial`" in engine.texts(2)[-1]


def test_a_failed_call_may_be_given_up_for_the_next(run, engine):
    assert run(Phone(), [dial("busy"), text("2")], [text("2")], [EXIT]).rung == ["text 2"]
    assert "Now call" not in engine.texts(2)[-1]


def test_a_call_with_an_object_ends_its_list_and_a_further_list_may_not_repeat_it(run, engine):
    first, second = call("note", entry={"a": "1"}), call("note", entry={"b": "2"})
    book = run(Book(), [dial("1"), first], [second], [second], [EXIT])
    assert book.rung == ["1", {"a": "1"}, {"b": "2"}]
    assert engine.takes(0, [dial("1"), dial("2")])
    assert not engine.takes(0, [first, second])
    assert not engine.takes(3, [first])


def test_a_new_request_gets_a_new_list_also_in_a_stored_history(engine):
    engine.replies += [LOOK_UP, dial("?")], [EXIT], [dial("1"), dial("2")], [EXIT]
    phone, chat = Phone(), kotto.Chat(DEFAULT)
    chat.run(phone, "Ring Omar, if he is listed.")
    assert chat.history[1].reasoning == 'Then: dial(number="?")'
    stored = kotto.History.from_json(chat.history.to_json())
    kotto.Chat(DEFAULT, history=stored).run(phone, "Ring 1 and 2.")
    assert phone.rung == ["1", "2"]
    assert engine.texts(2)[:4] == engine.texts(1)


def test_a_plan_outlasts_a_pause(engine):
    def pause(name, arguments):
        raise kotto.Pause

    engine.replies += [dial("1"), call("block", number="2"), dial("3")], [EXIT]
    phone, config = Careful(), DEFAULT.replace(approve=pause)
    with pytest.raises(kotto.Paused) as caught:
        kotto.run(phone, "Go.", using=[config])
    paused = kotto.Paused.from_json(caught.value.to_json())
    kotto.run(phone, "Go.", using=[config, paused.resume({paused.calls[0].id: True})])
    assert phone.rung == ["1", "block 2", "3"]


def test_a_handoff_starts_a_new_list(run, engine):
    phone = Phone()
    run(Desk(phone), [call("transfer"), call("hang_up")], [dial("1"), dial("2")], [EXIT])
    assert phone.rung == ["1", "2"]
    assert "hang_up" not in "".join(engine.texts(2))


def test_a_fallback_lists_its_calls_and_the_first_model_does_not(engine):
    engine.replies.append([dial("1"), dial("2"), LOOK_UP, dial("?")])
    first = Script(kotto.ServerError("Down."), kotto.testing.call("exit"))
    phone = Phone()
    kotto.run(phone, "Ring.", using=[kotto.Config(model=first, fallback=["local"])])
    assert phone.rung == ["1", "2"]
    assert len(first.requests) == 2


def test_a_recording_replays_turn_by_turn(run, tmp_path):
    replies = [dial("1"), dial("1"), LOOK_UP], [LOOK_UP], [EXIT]
    with recording(tmp_path / "run.jsonl"):
        run(Phone(), *replies)
    with recording(tmp_path / "run.jsonl", mode="replay"):
        assert run(Phone()).rung == ["1", "1"]


@pytest.mark.parametrize(
    ("agent", "options"), [(Phone, {"reasoning": False}), (Phone, {"inputs": ()}), (OwnWords, {})]
)
def test_where_there_is_no_list_each_turn_is_one_bare_call(run, engine, agent, options):
    run(agent(), dial("1"), dial("2"), EXIT, **options)
    assert wording.ALL_CALLS not in engine.texts(0)[0]
    assert not engine.takes(0, {"reasoning": "Well", **EXIT})


def test_an_answer_streams_from_inside_its_list(engine):
    engine.replies += [LOOK_UP], [call("result", value="It is 555-0142.")]
    pieces = kotto.stream(str, "Omar's number?", using=[Phone(), DEFAULT])
    assert "".join(pieces) == "It is 555-0142."
    assert not engine.takes(1, [call("result", value="{")])


@pytest.mark.parametrize(
    ("text", "taken"),
    [("}, {", False), ("), ", False), (", ", False), ("", True), (",", True), ('{"a": [1]}', True)],
)
def test_a_string_is_not_what_would_have_followed_a_number(run, engine, text, taken):
    run(Phone(), [EXIT])
    assert engine.takes(0, [dial(text)]) is taken


def test_a_run_time_tool_keeps_its_references_inside_a_list(run, engine):
    schema = {"properties": {"n": {"$ref": "#/$defs/N"}}, "$defs": {"N": {"type": "integer"}}}
    tool = kotto.Tool("count", "Count.", schema, lambda n: None)
    run([Phone(), tool], [call("count", n=1)], [EXIT])
    assert not engine.takes(0, [call("count", n="one")])

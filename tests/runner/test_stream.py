import asyncio
import json
import threading
import time
from typing import Any

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kotto
from kotto import Chat, Config, Mode, Observer, Thought
from kotto._conversation.exchange import Delta, Reply
from kotto._conversation.messages import Message
from kotto.testing import Script, call
from support.servers import Broken, Server, says
from support.shop import Answer, Plan, look_up

LONG = "A sentence that is long enough to come in several pieces."
ANSWERS = [Answer('a "]}, b', 0.5), Answer("c", 1)]


class Halting:
    """Sends some text, and sends the rest only once the test has read a piece."""

    name, protocol, context_window = "halting", "stubs", None

    def __init__(self, *parts):
        self.parts, self.go_on = parts, threading.Event()

    async def complete(self, request, emit):
        emit(Delta("text", self.parts[0]))
        assert await asyncio.to_thread(self.go_on.wait, 30)
        for part in self.parts[1:]:
            emit(Delta("text", part))
        return Reply(Message("assistant", "".join(self.parts)))


def test_text_comes_in_pieces_and_joins_the_history(script, do):
    script(f"<think>private</think>\n{LONG}")
    chat = Chat()
    pieces = do(chat, "stream", str, "Speak.")
    assert len(pieces) > 3
    assert "".join(pieces) == LONG
    assert [message.text for message in chat.history] == ["Speak.", LONG]


@pytest.mark.parametrize("protocol", ["native", "stubs"])
def test_objects_come_whole(script, do, protocol):
    script(call("look_up", topic="x"), ANSWERS, protocol=protocol)
    assert do(kotto, "stream", Answer, using=[look_up]) == ANSWERS


def test_an_object_is_given_before_the_next_one_starts():
    start = '{"name": "result", "arguments": {"value": [{"text": "a", "confidence": 1}'
    model = Halting(start, ', {"text": "b", "confidence": 0}]}}')
    pieces = kotto.stream(Answer, using=[Config(model=model)])
    assert next(pieces) == Answer("a", 1)
    model.go_on.set()
    assert list(pieces) == [Answer("b", 0)]


def test_text_streams_out_of_a_result_with_thoughts(script, do):
    script(call("result", Plan={"steps": "not shown"}, value=LONG))
    pieces = do(kotto, "stream", str, using=[Thought.opening(Plan)])
    assert (len(pieces) > 3, "".join(pieces)) == (True, LONG)


@pytest.mark.parametrize("protocol", ["native", "stubs"])
def test_with_tools_the_pieces_are_still_just_the_answer(script, do, protocol):
    script(call("look_up", topic="x"), LONG, protocol=protocol)
    assert "".join(do(kotto, "stream", str, using=[look_up])) == LONG


def test_with_tools_text_streams_through_result(script, do):
    model = script(call("look_up", topic="x"), call("result", value=LONG))
    pieces = do(kotto, "stream", str, using=[look_up])
    assert (len(pieces) > 3, "".join(pieces)) == (True, LONG)
    assert model.requests[0].must_call


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@given(st.text(min_size=1) | st.lists(JSON, max_size=4), st.booleans(), st.integers(1, 9))
def test_any_answer_survives_any_cutting(value, ascii, size):
    arguments = {"value": value}
    text = json.dumps(
        {"reasoning": "}", "name": "result", "arguments": arguments}, ensure_ascii=ascii
    )
    model = Halting(*(text[at : at + size] for at in range(0, len(text), size)))
    model.go_on.set()
    wanted = str if isinstance(value, str) else Any
    pieces = list(kotto.stream(wanted, using=[Config(model=model), look_up]))
    assert ("".join(pieces) if wanted is str else pieces) == value


def test_a_repair_does_not_repeat_what_was_given(script, do):
    script([ANSWERS[0], {"text": 1}], ANSWERS)
    assert do(kotto, "stream", Answer) == ANSWERS


def test_a_repair_that_contradicts_what_was_given_is_an_error(script, do):
    script([ANSWERS[0], {"text": 1}], [ANSWERS[1]])
    chat = Chat()
    with pytest.raises(kotto.StreamError):
        do(chat, "stream", Answer)
    assert len(chat.history) == 0


def test_a_mode_sees_the_answer_before_any_piece_is_given(script, do):
    script("a secret")
    censor = Mode(lambda chat, generate: generate().replace("secret", "word"))
    assert do(kotto, "stream", str, using=[censor]) == ["a word"]


def test_a_scoped_observer_covers_only_streams_read_inside_it():
    scoped, own = [], []
    with kotto.configure(model=Script("a", "b")), kotto.enable(Observer(scoped.append)):
        chat = Chat(Observer(own.append))
        outside = chat.stream(str)
        list(chat.stream(str))
    assert list(outside) == ["b"]
    assert (len(scoped), len(own)) == (1, 2)


def test_an_abandoned_stream_records_nothing_and_hangs_up(do):
    async def abandon():
        async for piece in chat.astream(str, "Go."):
            return piece

    with Server(Broken("stall", says(LONG * 5))) as server, kotto.track() as spent:
        chat = Chat(Config(model="compatible:test", base_url=server.url))
        assert asyncio.run(abandon()) if do.asynchronous else next(chat.stream(str, "Go."))
        for _ in range(3000):
            if server.connections:
                time.sleep(0.01)
        assert server.connections == set()
    assert (len(chat.history), spent.total.turns) == (0, 0)

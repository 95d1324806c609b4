from dataclasses import dataclass
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field

import kotto
from kotto import Chat, Feedback, Prompt, PromptError, Template, use
from kotto.testing import call
from support.requests import last, texts, tool_names
from support.shop import Answer, look_up


@dataclass
class Query:
    topic: str
    depth: Annotated[int, Field(ge=1)] = 1


# Answer like an encyclopedia.
class Explain(Prompt[Query, Answer, Literal["no such topic"]]):
    """Explain {{topic}} briefly."""

    tools = (look_up,)

    @use
    def check(self) -> None:
        raise OSError("index offline")


class Count(Prompt[str, int]):
    """Count the words in: {{input}}"""


class Rhyme(Prompt[str, str]):
    """Rhyme with {{input}}."""


@dataclass
class Leg:
    origin: Annotated[str, Field(alias="from")]


class Journey(BaseModel):
    legs: list[Leg] | None
    seat_count: int = Field(validation_alias="seats")
    note: Annotated[str, AfterValidator(lambda text: text + "!")]


class Book(Prompt[Journey, bool]):
    """Book {{seats}} seats. {{note}}"""


class Board(Prompt[Leg, bool]):
    """Board at {{from}}."""


class Terse(Count):
    template = Template(
        preamble="Use calls.",
        context="<{{preamble}}>",
        result="{{name}} => {{value}}",
        error="{{name}} !! {{message}}",
    )


ANSWER = Answer("a", 1)
MISSING = call("error", type="no such topic", message="never heard of it")


def test_input_fills_the_user_message_once(script, do):
    model = script(call("look_up", topic="x"), ANSWER)
    assert do(Explain(), "run", Query("{{depth}} \\1")) == ANSWER
    request = model.requests[0]
    assert texts(request) == ['Explain {{depth}} \\1 briefly.\n\n{"depth":1}']
    assert "Answer like an encyclopedia." in request.system
    assert "depth" not in request.system
    assert sorted(tool_names(request)) == ["check", "error", "look_up", "result"]


def test_input_is_validated_before_any_request(script, do):
    model = script()
    with pytest.raises(kotto.ArgumentError, match="depth: Input should be greater"):
        do(Explain(), "run", Query("tea", 0))
    assert model.requests == []


def test_the_preamble_differs_with_and_without_tools(script):
    model = script(2, 2)
    assert Count().run("two words") == Count().run("two words", using=[look_up]) == 2
    assert texts(model.requests[0]) == ["Count the words in: two words"]
    assert model.requests[0].system != model.requests[1].system


@pytest.mark.parametrize("protocol", ["stubs", "native"])
def test_a_template_replaces_the_wording(script, protocol):
    model = script(call("look_up", topic="{{name}}"), call("nothing"), 1, protocol=protocol)
    Terse().run("word", using=[look_up])
    assert model.requests[0].system == "<Use calls.>"
    assert texts(model.requests[1])[-1] == 'look_up => "a fact about {{name}}"'
    assert last(model).startswith("nothing !! ")


@pytest.mark.parametrize(
    ("replies", "kind"),
    [
        ([MISSING], "no such topic"),
        ([call("error", type="prompt injection", message="m")], "prompt injection"),
        (
            [
                call("error", type="made up", message="m"),
                call("error", type="unknown", message="m"),
            ],
            "unknown",
        ),
        ([{"text": 1}] * 5, "invalid output"),
        (["prose"] * 5, "invalid output"),
        ([call("check")] * 5, "tool failure"),
    ],
)
def test_an_error_without_a_handler_is_a_typed_exception(script, do, replies, kind):
    script(*replies)
    with pytest.raises(PromptError) as caught:
        do(Explain(), "run", Query("tea"))
    assert caught.value.kind == kind
    assert caught.value.history[0].text.startswith("Explain tea")
    Chat(history=caught.value.history)


@pytest.mark.parametrize(
    ("reply", "kind", "message"),
    [
        (MISSING, "no such topic", "never heard of it"),
        ({"text": 1}, "invalid output", "value.text"),
        ("prose", "invalid output", "prose"),
        (call("check"), "tool failure", "index offline"),
    ],
)
def test_a_handler_answers_corrects_or_raises(script, do, reply, kind, message):
    def correct(error):
        raise Feedback("Try the other name.")

    async def give_up(error):
        raise LookupError(error.message)

    model = script(reply, reply, ANSWER, reply)
    assert do(Explain(), "run", Query("tea"), on_error={kind: lambda error: error.kind}) == kind
    assert do(Explain(), "run", Query("tea"), on_error={kind: correct}) == ANSWER
    assert "Try the other name." in last(model)
    with pytest.raises(LookupError, match=message):
        do(Explain(), "run", Query("tea"), on_error={kind: give_up})


def test_a_handler_for_no_kind_is_refused(script):
    script()
    with pytest.raises(kotto.UsageError, match="'no such topic'"):
        Explain().run(Query("tea"), on_error={"no topic": print})


def test_plain_text_is_an_answer_where_text_is_wanted(script):
    script("moon")
    assert Rhyme().run("spoon") == "moon"


def test_a_prompt_is_not_run_as_an_agent(script):
    script()
    with pytest.raises(kotto.UsageError, match=r"Rhyme\(\).run"):
        kotto.run(Rhyme(), "spoon")


def test_an_input_is_read_under_its_aliases_and_transformed_once(script):
    model = script(True, True)
    Board().run(Leg("Oslo"))
    Book().run(Journey(legs=[Leg("Oslo")], seats=2, note="Hurry"))
    assert [texts(request)[0] for request in model.requests] == [
        "Board at Oslo.",
        'Book 2 seats. Hurry!\n\n{"legs":[{"from":"Oslo"}]}',
    ]


def test_a_chat_shows_the_messages(script, do):
    script(ANSWER)
    do(Explain(), "run", Query("tea"), chat=(chat := Chat()))
    assert [message.role for message in chat.history] == ["user", "assistant", "tool"]

"""Values on their way through a run: nothing private goes out, and the rest arrives whole."""

import itertools
import uuid
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel, Field

import kotto
from kotto import Chat, Config, Document, Image, Prompt, Use, schema, use
from kotto._loop import window
from kotto.testing import Script, call, recording
from support.requests import last
from support.shop import Doer

PHOTO = Image.from_bytes(b"\x89PNG" + bytes(300))
NOTES = Document.from_bytes(b"Some notes.\n", name="notes.txt")


@dataclass
class Vault:
    password: str = "hush"

    @use
    def open(self) -> None: ...


class BiggerVault(Vault):
    pass


@dataclass
class OnlyState:
    level: Use[int] = 1
    password: str = "hush"


class ModelVault(BaseModel):
    password: str = "hush"

    @use
    def open(self) -> None: ...


@schema
@dataclass
class Basket:
    fruit: str

    @use
    def empty(self) -> None: ...


@dataclass
class Plain:
    held: Any


class Holder(BaseModel):
    held: Any


@use
def knock() -> None: ...


class Describe(Prompt[dict[str, Any], str]):
    """Describe it."""


@dataclass
class Damage:
    note: str
    photo: Image


class Assess(Prompt[Damage, str]):
    """Assess {{photo}}."""


PRIVATE = [
    Config(api_key="hush"),
    Vault(),
    BiggerVault(),
    OnlyState(),
    ModelVault(),
    Describe(),
    Vault().open,
    knock,
    kotto.Instruction("hush"),
    kotto.token_budget(5),
    kotto.Tool("t", "hush", {}, print),
]


@pytest.mark.parametrize("thing", PRIVATE, ids=lambda thing: type(thing).__name__)
def test_what_belongs_in_using_is_no_input(script, thing):
    model = script()
    for attempt in (
        lambda: kotto.gen(str, "Hi.", thing),
        lambda: kotto.gen(str, [thing]),
        lambda: kotto.run(Doer(list), {"a": Plain(thing)}),
        lambda: list(kotto.stream(str, Holder(held=[thing]))),
        lambda: Chat().user(thing),
        lambda: Describe().run({"a": thing}),
    ):
        with pytest.raises(kotto.UsageError, match=r"using=\[") as caught:
            attempt()
        assert "hush" not in str(caught.value)
    assert not model.requests


def test_an_agent_that_is_also_a_schema_type_is_an_input(script):
    model = script("Ok.")
    kotto.gen(str, Basket("pears"), Plain(len))
    assert last(model) == '{"fruit":"pears"}\n\n{"held":"<builtin_function_or_method>"}'


def test_files_in_a_result_follow_it_as_files(script):
    model = script(call("act"), call("exit"))
    kotto.run(Doer(lambda: {"pages": [PHOTO, PHOTO], "notes": NOTES}))
    result, files = model.requests[-1].messages[-2:]
    assert result.text == '{"pages":["<image 1>","<image 2>"],"notes":"<document 1: notes.txt>"}'
    assert (files.images, files.documents) == ((PHOTO, PHOTO), (NOTES,))


@pytest.mark.parametrize(
    ("prompt", "given"), [(Assess(), Damage("A dent.", PHOTO)), (Describe(), {"photo": PHOTO})]
)
def test_a_picture_in_a_typed_prompts_input_is_attached(script, prompt, given):
    model = script("Ok.")
    prompt.run(given)
    (message,) = model.requests[0].messages
    assert message.images == (PHOTO,)
    assert "<image 1>" in message.text
    assert PHOTO.data not in message.text


class Screen:
    shot: Use[Any] = PHOTO

    @use
    def scroll(self, far: bool) -> None:
        self.shot = Image("AAAA") if far else PHOTO


def test_a_picture_in_the_state_is_shown_when_it_changes(script):
    model = script(call("scroll", far=False), call("scroll", far=True), call("exit"))
    kotto.run(Screen())
    messages = model.requests[-1].messages
    assert [image for each in messages for image in each.images] == [PHOTO, Image("AAAA")]
    assert not any(PHOTO.data in each.text for each in messages)


def test_a_recording_minds_which_document_was_sent(tmp_path):
    with recording(tmp_path / "tape"):
        kotto.gen(str, NOTES, using=[Config(model=Script("Ok."))])
    with pytest.raises(kotto.ReplayError, match="document"), recording(tmp_path / "tape"):
        kotto.gen(str, Document.from_bytes(b"Others.", name="notes.txt"))


def test_a_document_counts_towards_the_context_window():
    message = kotto.Message("user", documents=(Document.from_bytes(b"word " * 2000),))
    assert 10_000 < window.size([message]) < 10_200


@pytest.mark.parametrize(
    ("value", "notice"),
    [("x" * 998, "50 of 1000 "), ([1] * 40, "50 of 81 "), (range(10**12), "50 of over ")],
    ids=type,
)
def test_the_notice_of_a_cut_gives_no_false_length(script, value, notice):
    model = script(call("act"), call("exit"), max_result_chars=50, max_kept_chars=0)
    kotto.run(Doer(lambda: value))
    assert f"[cut: {notice}" in last(model)


def test_a_decimal_keeps_its_digits_in_a_call_that_is_written_as_text(script):
    digits = "98765432109876543.210"
    script(f'{{"name": "result", "arguments": {{"value": {digits}}}}}', protocol="stubs")
    assert repr(kotto.gen(Decimal)) == repr(Decimal(digits))


@schema
class Step(BaseModel):
    name: str
    number: int = Field(default_factory=itertools.count().__next__)


@schema
@dataclass
class Job:
    steps: list[Step]
    id: uuid.UUID = field(default_factory=uuid.uuid4)


def jobs(*names):
    return [{"steps": [{"name": name}]} for name in names]


def test_a_generated_default_is_no_contradiction_in_a_stream(script, do):
    script(call("result", value=jobs("a", "b", None)), call("result", value=jobs("a", "b", "c")))
    assert [job.steps[0].name for job in do(kotto, "stream", Job)] == ["a", "b", "c"]


def test_but_a_change_in_what_the_model_wrote_is(script):
    script(call("result", value=jobs("a", None)), call("result", value=jobs("x", "b")))
    with pytest.raises(kotto.StreamError):
        list(kotto.stream(Job))

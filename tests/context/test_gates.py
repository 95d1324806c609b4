import json

import pytest

import kotto
import kottoc
from kotto.testing import call
from support.process import write_files
from support.sales import Deals, Region


def offered(request):
    return {each.name: each.parameters["properties"] for each in request.tools}


def test_when_is_read_before_each_request(scripted):
    deals = Deals(is_admin=False)
    model, config = scripted(
        call("delete", deal=1), call("switch_user", is_admin=True), call("delete", deal=2), "Done."
    )
    kotto.gen(str, "Go", using=[deals, config])
    assert ["delete" in offered(each) for each in model.requests] == [False, False, True, True]
    assert "archive" not in model.requests[1].messages[-1].text
    assert deals.done == [("delete", 2)]


def test_a_right_that_an_earlier_call_of_the_turn_withdrew_stops_the_call(scripted):
    model, config = scripted([call("switch_user", is_admin=False), call("delete", deal=1)], "No.")
    heard = []
    kotto.gen(str, "Go", using=[deals := Deals(), config, kotto.Listener(heard.append)])
    assert not deals.done
    assert "not available now" in model.requests[1].messages[-1].text
    assert [each.call.name for each in heard if each.type == "call_started"] == ["switch_user"]


def test_one_of_is_shown_and_enforced(scripted):
    model, config = scripted(
        [call("move", deal=1, stage=stage) for stage in ("lost", "Won", "won")],
        [call("count", region=region) for region in ("south", "north", None)],
        call("archive", stages=["new", "lost"]),
        "Done.",
        approve=lambda *_: pytest.fail("Nobody is asked about a call that cannot run."),
    )
    kotto.gen(str, "Go", using=[deals := Deals(), config])
    assert deals.done == [("move", "won"), ("count", Region.NORTH), ("count", None)]
    tools = offered(model.requests[0])
    stage = {"type": "string", "enum": ["new", "won"]}
    assert tools["move"]["stage"] == {**stage, "description": "Where it goes"}
    assert tools["archive"]["stages"]["items"] == stage
    assert 'Give one of "new", "won"' in model.requests[1].messages[-3].text


def test_stubs_and_the_grammar_hold_the_values_and_an_empty_list_withholds(scripted):
    model, config = scripted(*[call("result", value="Hi")] * 2, protocol="stubs")
    for stages in (["new"], []):
        kotto.gen(str, "Go", using=[Deals(stages=stages), config])
    some, none = model.requests
    assert 'stage: Literal["new"]' in some.system
    assert '"enum": ["new"]' in json.dumps(some.grammar)
    assert "def move" not in none.system
    assert '"move"' not in json.dumps(none.grammar)


@pytest.mark.parametrize("change", [{"is_admin": False}, {"stages": ["won"]}, {"stages": []}])
@pytest.mark.parametrize("decision", [True, kotto.Edited({"stages": ["new", "new"]})])
def test_an_approved_call_does_not_run_once_its_right_has_gone(
    scripted, tmp_path, change, decision
):
    journal = kotto.Journal(tmp_path / "runs.db")
    _, config = scripted(call("archive", stages=["new"]), "I could not.")
    with pytest.raises(kotto.Paused) as paused:
        kotto.gen(str, "Go", using=[Deals(), config, journal.run("r")])
    journal.decide("r", paused.value.calls[0].id, decision)
    deals = Deals(**change)
    assert kotto.gen(str, "Go", using=[deals, config, journal.run("r")]) == "I could not."
    assert not deals.done


def test_a_right_that_goes_while_a_person_is_asked_stops_the_call(scripted):
    deals = Deals()

    def approve(name, arguments):
        deals.is_admin = False
        return True

    _, config = scripted(call("archive", stages=["new"]), "No.", approve=approve)
    kotto.gen(str, "Go", using=[deals, config])
    assert not deals.done


@pytest.mark.parametrize(
    "given",
    [
        *({"is_admin": each} for each in ("no", 1, None, lambda: False)),
        *({"stages": each} for each in ("new", None, [["new"]], iter(["new"]))),
    ],
)
def test_a_value_of_another_type_is_a_usage_error(scripted, given):
    with pytest.raises(kotto.UsageError, match=f"`Deals.{next(iter(given))}`"):
        kotto.gen(str, "Go", using=[Deals(**given), scripted()[1]])


def test_they_hold_for_tools_under_another_sdk():
    assert "delete" not in [each.name for each in kotto.tools(Deals(is_admin=False))]
    deals = Deals()
    tools = {each.name: each for each in kotto.tools(deals)}
    deals.is_admin, deals.stages = False, ["won"]
    assert tools["move"].parameters["properties"]["stage"]["enum"] == ["won"]
    with pytest.raises(kotto.ApprovalError, match="not available"):
        tools["delete"].call({"deal": 1})
    with pytest.raises(kotto.ArgumentError, match="not allowed"):
        tools["move"].call({"deal": 1, "stage": "new"})
    assert not deals.done


def test_a_method_that_is_set_to_none_is_withheld(scripted):
    (deals := Deals()).switch_user = None
    model, config = scripted(call("switch_user", is_admin=True), "No.")
    assert kotto.gen(str, "Go", using=[deals, config]) == "No."
    assert "switch_user" not in offered(model.requests[0])
    assert "switch_user" not in [each.name for each in kotto.tools(deals)]


HEAD = """
from dataclasses import dataclass
from typing import Annotated
import pydantic
from kotto import OneOf, schema, use
Stage = Annotated[str, OneOf("stages")]
"""


def method(annotation, before=""):
    return f"{before}\nclass A:\n stages: list[str]\n @use\n def a(self, x: {annotation}): ..."


def rendered(tmp_path, source):
    write_files(tmp_path, {"agent.py": HEAD + source})
    return kottoc.render(tmp_path / "agent.py")


@pytest.mark.parametrize(
    "declared",
    [
        "class B: ...\nclass A(B):\n on: bool",
        "class B:\n on = False\nclass A(B):",
        "class B:\n def load(this):\n  x, this.on = 1, True\nclass A(B):",
        "class A:\n @property\n def on(self): ...",
    ],
)
def test_the_compiler_finds_the_attribute_and_shows_it(tmp_path, declared):
    text = rendered(tmp_path, f"{declared}\n @use(when='on')\n def a(self): ...")
    assert "(only when <computed: on>)" in text


@pytest.mark.parametrize(
    "annotation",
    ["Stage", "set[Stage] | None", "Annotated[list[int], OneOf('stages'), 'Some']", "'Stage'"],
)
def test_the_compiler_shows_one_of(tmp_path, annotation):
    assert "Literal[<computed: stages>]" in rendered(tmp_path, method(annotation))


@pytest.mark.parametrize(
    ("source", "code"),
    [
        (method("Annotated[str, OneOf('stagse')]"), "unknown-attribute"),
        ("class A:\n def on(self): ...\n @use(when='on')\n def a(self): ...", "unknown-attribute"),
        ("class A:\n @use(when=lambda: True)\n def a(self): ...", "not-static"),
        ("class A:\n @use(when='user.is_admin')\n def a(self): ...", "invalid-mark"),
        ("@use(when='on')\ndef a(): ...", "invalid-mark"),
        ("@use\ndef a(x: Stage): ...", "invalid-constraint"),
        ("@schema\n@dataclass\nclass R:\n x: Stage", "invalid-constraint"),
        (method("Annotated[str, OneOf(['a'])]"), "invalid-constraint"),
        (method("dict[str, Stage]"), "invalid-constraint"),
        (method("Stage | int"), "invalid-constraint"),
        (method("R", "class R(pydantic.BaseModel):\n x: Stage"), "invalid-constraint"),
        (method("Annotated[R, OneOf('stages')]", "@dataclass\nclass R: ..."), "invalid-constraint"),
    ],
)
def test_what_cannot_be_enforced_fails_the_build(tmp_path, source, code):
    with pytest.raises(kottoc.CompileError) as raised:
        rendered(tmp_path, source)
    assert code in [each.code for each in raised.value.diagnostics]

import pytest

import kotto
from kotto import Tool
from kotto.testing import call
from support.requests import last
from support.shop import Item, Till, look_up, twice

SCHEMA = {
    "type": "object",
    "properties": {"n": {"$ref": "#/$defs/small"}},
    "required": ["n"],
    "$defs": {"small": {"type": "integer", "maximum": 5}},
}


@pytest.mark.parametrize("protocol", ["native", "stubs"])
def test_a_tool_described_at_run_time(script, do, protocol):
    model = script(call("square", n=9), call("square", n=3), "ok", protocol=protocol)
    do(kotto, "gen", str, using=[Tool("square", "Square it.", SCHEMA, lambda n: n * n)])
    assert "n: 9 is greater than the maximum of 5" in model.requests[1].messages[-1].text
    assert "9" in last(model)
    if protocol == "native":
        assert model.requests[0].tools[0].parameters == SCHEMA
    else:
        assert '"maximum":5' in model.requests[0].system


@pytest.mark.parametrize(
    ("name", "schema"),
    [("exit", {}), ("two words", {}), ("ok", {"type": "array"}), ("ok", {"required": 1})],
)
def test_a_bad_description_is_refused(name, schema):
    with pytest.raises(kotto.UsageError):
        Tool(name, "", schema, print)


def test_an_agents_tools_work_outside_the_loop(do):
    till = Till()
    tools = {tool.name: tool for tool in kotto.tools(till, look_up, twice)}
    assert tools["look_up"].description == "Find a fact."
    assert tools["add"].parameters["required"] == ["n"]
    assert do(tools["double"], "call", '{"n": "4"}') == 8
    do(tools["sell"], "call", {"items": [{"name": "tea"}]})
    assert till.log == [Item("tea")]
    with pytest.raises(kotto.ArgumentError, match="n: Field required"):
        do(tools["add"], "call", "{}")


def test_approval_holds_outside_the_loop(do):
    till = Till()
    (refund,) = kotto.tools(till.refund)
    with pytest.raises(kotto.ApprovalError, match="nobody to ask"):
        do(refund, "call", {"n": 1})
    with kotto.configure(approve=lambda name, arguments: arguments["n"] == 2):
        do(refund, "call", {"n": 2})
    assert (refund.confirm, till.log) == (True, [-2])


def test_an_agents_tools_can_be_used_again(script):
    script(call("sell", items=[{"name": "tea"}]), "ok")
    kotto.gen(str, using=kotto.tools(till := Till()))
    assert till.log == [Item("tea")]


@kotto.use
def rename(old: str, new: str) -> None:
    """Rename."""


def test_no_two_parameters_share_a_part_of_their_schema():
    schema = kotto.tools(rename)[0].parameters
    schema["properties"]["old"]["enum"] = ["a"]
    assert schema["properties"]["new"] == {"type": "string"}
    assert "enum" not in kotto.tools(rename)[0].parameters["properties"]["old"]

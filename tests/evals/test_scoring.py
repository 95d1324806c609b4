"""`kotto eval`: what is sent, and what counts as right."""

import json

import pytest

from support.plays import plays
from support.process import REPOSITORY, write_files
from support.servers import Server, calls, says

BROKEN = """
    [[case]]
    name = "broken on arrival"
    input = "Order 7 arrived broken."
    returns = { find_order = { id = 7, cents = 1200 } }
    calls = [{ name = "find_order" }, { name = "refund", arguments = { order = 7 } }]
    never = ["close_account"]
    state = { limit = 20 }
"""
FIND, REFUND = calls("find_order", id=7), calls("refund", order=7, cents=1200)


def told(body):
    return [each["content"] for each in body["messages"] if each["role"] in ("user", "tool")]


def test_an_agent_is_scored_with_no_import_no_validator_and_no_file(score, server, project):
    server.steps.extend([FIND, REFUND, calls("exit")])
    done = score("billing.py", BROKEN)
    assert (done.status, done.err) == (0, "")
    [case] = done.data["cases"]
    assert (done.data["passed"], done.data["total"]) == (1, 1)
    assert (case["name"], case["passed"], case["total"]) == ("broken on arrival", 1, 1)
    assert case["usage"]["input_tokens"] == 60
    assert told(server.bodies[-1]) == [
        "limit = 20\n\nOrder 7 arrived broken.",
        '{"id":7,"cents":1200}',
        "null",
    ]
    assert {each.name for each in project.iterdir()} == {"billing.py", "triage.py", "cases.toml"}


def test_each_way_to_be_wrong_is_named(score, server):
    scripts = {
        "other order": [REFUND, FIND],
        "other argument": [FIND, calls("refund", order=8)],
        "forbidden": [FIND, REFUND, calls("close_account")],
        "invalid": [FIND, calls("refund", order=7, cents="lots")],
        "endless": [FIND, REFUND, *[FIND] * 30],
        "extra call": [FIND, FIND, REFUND],
        "repaired": [FIND, calls("refund", order="seven"), calls("refund", order="7")],
    }
    server.then = plays(scripts)
    wanted = [{"name": "find_order"}, {"name": "refund", "arguments": {"order": 7}}]
    cases = [{"name": n, "input": n, "calls": wanted, "never": ["close_account"]} for n in scripts]
    done = score("billing.py", cases)
    assert (done.status, done.data["passed"], done.data["total"]) == (1, 2, 7)
    assert done.reasons == {
        "other order": "expected refund(order=7) after find_order",
        "other argument": "expected refund(order=7) after find_order",
        "forbidden": "expected no call of close_account",
        "invalid": "expected refund(order=7) after find_order",
        "endless": "the model had not finished after 22 turns",
    }
    assert {"name": "refund", "arguments": {"order": 8}} in done.data["cases"][1]["failures"][0][
        "calls"
    ]


def test_a_call_that_ends_stops_the_trial_as_a_handoff_would(score, server):
    close = calls("close_account")
    server.then = plays({"right": [REFUND, close], "late": [close, REFUND], "never": [FIND]})
    case = {"calls": [{"name": "refund", "ends": True}], "never": ["close_account"]}
    done = score(
        "billing.py", [{"name": n, "input": n, **case} for n in ("right", "late", "never")]
    )
    assert done.reasons == {"late": "expected no call of close_account", "never": "expected refund"}
    assert done.data["cases"][0]["usage"]["turns"] == 1
    for after in ({"value": 1}, {"calls": [*case["calls"], {"name": "find_order"}]}):
        done = score("billing.py", [case | after])
        assert done.status == 2 and "follow a call that `ends`" in done.err


def test_defaults_empty_calls_values_and_results_for_each_call(score, server):
    server.then = plays(
        {
            "default": [calls("refund", order=7)],
            "acts": [FIND],
            "says": [calls("exit", value=True)],
            "twice": [calls("find_order", id=1), calls("find_order", id=2)],
        }
    )
    twice = [{"name": "find_order", "returns": n} for n in ("first", "second")]
    cases = [
        {"input": "default", "calls": [{"name": "refund", "arguments": {"cents": 100}}]},
        {"input": "idle", "calls": []},
        {"input": "acts", "calls": []},
        {"input": "says", "value": True},
        {"input": "says", "value": 1},
        {"input": "twice", "calls": twice},
    ]
    done = score("billing.py:Billing", cases)
    assert done.reasons == {"case 3": "expected no calls", "case 5": "expected 1, got true"}
    assert ['"first"', '"second"'] in [told(body)[-2:] for body in server.bodies]
    assert told(server.bodies[0])[0].startswith("limit = 5000")


def test_a_typed_prompt_is_scored_on_the_listed_fields_or_on_its_error(score, server):
    verdict = calls("result", value={"team": "bugs", "summary": "It crashes."})
    server.then = plays({"crash": [verdict], "pills": [calls("error", type="spam", message="No")]})
    cases = {
        "right": {"input": {"text": "crash"}, "value": {"team": "bugs", "urgent": False}},
        "wrong": {"input": {"text": "crash"}, "value": {"team": "billing"}},
        "refused": {"input": {"text": "pills", "priority": 1}, "error": "spam"},
        "not refused": {"input": {"text": "crash"}, "error": "spam"},
        "not answered": {"input": {"text": "pills"}, "value": {"team": "bugs"}},
    }
    done = score("triage.py", [{"name": name, **case} for name, case in cases.items()])
    assert list(done.reasons) == ["wrong", "not refused", "not answered"]
    assert done.reasons["wrong"] == 'expected {"team": "billing"}, got {"team": "bugs"}'
    sent = {told(body)[0] for body in server.bodies}
    assert 'Route this ticket of priority 1: pills\n\n{"customer":"unknown"}' in sent


@pytest.mark.parametrize(
    ("name", "input", "words"),
    [
        ("shipping", "Ship it.", ["--", "Ship it."]),
        ("triage", {"text": "é"}, ["--input", '{"text": "é"}']),
    ],
)
def test_the_request_is_the_one_that_a_run_sends(score, kotto, server, project, name, input, words):
    write_files(project, {"shipping.py": (REPOSITORY / "examples/shipping.py").read_bytes()})
    reply = calls("error", type="spam", message="No") if name == "triage" else calls("exit")
    server.then = reply
    score(f"{name}.py", [{"input": input}])
    with Server(reply) as other:
        kotto("run", f"{name}.py", "--model", "compatible:test", "--base-url", other.url, *words)
    assert server.bodies == other.bodies != []


def test_state_that_only_code_can_give_is_null_with_a_note(score, server, project):
    file = project / "billing.py"
    file.write_text(file.read_text().replace("5000", "bank.limit()"))
    server.then = calls("exit")
    assert "the model reads null for limit" in score("billing.py", [{}]).err
    assert told(server.bodies[0])[0].startswith("limit = null")


def test_arguments_are_compared_as_their_types_would_have_them(score, server, project):
    source = """
        from decimal import Decimal
        import kotto
        from pydantic import BaseModel, Field

        class Place(BaseModel):
            code: str = Field(alias="postCode")
            floor: int = 0

        @kotto.use
        def pay(amounts: list[Decimal], tags: set[str], to: Place, version: str) -> None: ...
    """
    write_files(project, {"pay.py": source})
    to = {"postCode": "1", "floor": 0}
    made = calls("pay", amounts=["1.50", "100.0"], tags=["b", "a"], to=to, version="1.10")
    server.then = plays({"": [made]})
    wanted = {"amounts": [1.5, 100], "tags": ["a", "b"], "to": {"postCode": "1"}, "version": "1.1"}
    cases = [
        {"name": key, "calls": [{"name": "pay", "arguments": {key: value}}]}
        for key, value in wanted.items()
    ]
    assert list(score("pay.py", cases).reasons) == ["version"]


def test_marked_functions_are_offered_together(score, server, project):
    source = "import kotto\n@kotto.use\ndef a(n: int) -> int: ...\n@kotto.use\ndef b() -> int: ..."
    write_files(project, {"loose.py": source + '\nRULE = kotto.Instruction("Be brief.")'})
    server.steps.extend([calls("a", n=1), calls("b"), calls("exit")])
    done = score("loose.py", [{"calls": [{"name": "a"}, {"name": "b"}]}])
    assert done.status == 0
    assert "these are not sent: RULE" in done.err


@pytest.mark.parametrize(
    "start",
    [
        "from mcp.server.mcpserver import MCPServer\napp = MCPServer('stock')\n@app.tool()",
        "from pydantic_ai import Agent\napp = Agent('x')\n@app.tool_plain",
        "from agents import function_tool\n@function_tool",
        "from langchain_core.tools import tool\n@tool",
    ],
    ids=lambda start: start.split()[1],
)
def test_another_frameworks_tool_is_scored_as_it_stands(score, server, project, start):
    tool = '\ndef count(item: str, site: int = 1) -> int:\n    """Count stock."""\nraise SystemExit'
    write_files(project, {"stock.py": start + tool})
    server.steps.extend([calls("count", item="nails"), says("There are 3.")])
    wanted = [{"name": "count", "arguments": {"item": "nails"}}]
    case = {"input": "Nails?", "returns": {"count": 3}, "calls": wanted, "value": "There are 3."}
    assert score("stock.py", [case]).status == 0
    assert told(server.bodies[1])[-1] == "3"
    assert "Count stock." in json.dumps(server.bodies[0]["tools"])


def test_a_tool_with_a_written_schema_is_checked_by_it(score, server, project):
    source = """
        from mcp.types import Tool
        SCHEMA = {"type": "object", "properties": {"item": {"type": "string"}}}
        TOOLS = [Tool(name="count", description="Count stock.", inputSchema=SCHEMA)]
    """
    write_files(project, {"stock.py": source})
    server.steps.extend([calls("count", item=1), calls("count", item="a"), says("Done.")])
    assert (
        score("stock.py", [{"calls": [{"name": "count", "arguments": {"item": "a"}}]}]).status == 0
    )
    done = score("stock.py", [{"calls": [{"name": "count", "arguments": {"itme": "a"}}]}])
    assert "`count` has no argument `itme`. Did you mean `item`?" in done.err


@pytest.mark.parametrize(("rate", "status"), [("0.5", 0), ("0.51", 1), ("50", 2), ("nan", 2)])
def test_min_pass_sets_the_bar(score, server, rate, status):
    server.then = calls("exit")
    cases = [{"calls": []}, {"calls": [{"name": "refund"}]}]
    assert score("billing.py", cases, "--min-pass", rate).status == status


GATED = """
    from typing import Annotated
    from kotto import OneOf, use

    class Desk:
        on: bool
        stages: list[str]

        @use(when="on")
        def move(self, stage: Annotated[str, OneOf("stages")]) -> None: ...
"""


def test_a_case_gives_the_attributes_of_when_and_one_of_as_state(score, server, project):
    write_files(project, {"desk.py": GATED})
    server.then = calls("exit")
    for state in ('stages = ["won"]', 'stages = ["won"], on = false'):
        score("desk.py", f'[[case]]\ninput = "Go"\ncalls = []\nstate = {{ {state} }}')
    assert ['["won"]' in json.dumps(body["tools"]) for body in server.bodies] == [True, False]
    done = score("desk.py", '[[case]]\ninput = "Go"\ncalls = []')
    assert "needs the values of `stages`" in done.err

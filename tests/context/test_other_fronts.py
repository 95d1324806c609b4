"""Searchable and gated tools under MCP and in reviews."""

import asyncio
import importlib

import pytest
from mcp import Client

import kotto
from kotto._cli.trace import Trace
from kotto.testing import call, evaluate
from kottoc._compile import compile_file
from kottoc._diff import changes, units
from kottoc._selection import select
from support import sales
from support.mcp_http import listening
from support.process import REPOSITORY, command, write_files


def test_a_server_lists_and_runs_only_what_is_allowed_now():
    async def talk(url):
        async with Client(url) as client:
            tools = {each.name: each for each in (await client.list_tools()).tools}
            made = [("delete", {"deal": "x"}), *(("move", {"deal": 1, "stage": s}) for s in "ab")]
            return tools, [await client.call_tool(*each) for each in made]

    deals = sales.Deals(is_admin=False, stages=["b"])
    with listening(kotto.mcp.app(kotto.Searchable(deals))) as url:
        tools, results = asyncio.run(talk(url))
    assert tools.keys() == {"move", "count", "switch_user"}
    assert tools["move"].input_schema["properties"]["stage"]["enum"] == ["b"]
    assert [each.is_error for each in results] == [True, True, False]
    assert "not available" in results[0].content[0].text
    assert deals.done == [("move", "b")]


def test_a_servers_tools_are_searched_and_called(scripted):
    model, config = scripted(call("book_courier", to={"street": "A 1", "city": "B"}), "Done.")
    with listening(kotto.mcp.app(shipping := sales.Shipping())) as url:
        server = kotto.mcp.Server(url=url, confirm=False)
        tools = kotto.Searchable(server, sales.fillers(30), top=1)
        kotto.gen(str, "Get a courier", using=[tools, config])
        assert [each.name for each in tools.search("somewhere else")] == ["redirect_parcel"]
    assert [each.name for each in model.requests[0].tools] == ["find_tools", "book_courier"]
    assert len(shipping.done) == 1


AGENT = """
from typing import Annotated
from kotto import OneOf, use

class Desk:
    on: bool
    other: bool
    stages: list[str]

    @use(when="on")
    def move(self, stage: Annotated[str, OneOf("stages")]) -> None:
        '''Move it.'''
"""


@pytest.mark.parametrize(
    ("old", "new", "lost", "gained"),
    [
        ('when="on"', "", "breaking", "compatible"),
        ('when="on"', 'when="other"', "breaking", "breaking"),
        ('Annotated[str, OneOf("stages")]', "str", "breaking", "breaking"),
    ],
)
def test_diff_classes_a_changed_gate(tmp_path, old, new, lost, gained):
    write_files(tmp_path, {"a.py": AGENT, "b.py": AGENT.replace(old, new)})
    a, b = (select(tmp_path / name).prompt_specs["Desk"] for name in ("a.py", "b.py"))
    assert (changes.between(a, b)[0].kind, changes.between(b, a)[0].kind) == (lost, gained)


APP = """
import kotto
from support.sales import Shipping

class Big:
    '''Be brief.'''
{methods}

server = kotto.mcp.Server(["any"])
crm = kotto.Searchable(Big(), [Shipping()], server, top=2)
"""
METHODS = "".join(
    f"    @kotto.use\n    def m{n}(self) -> None:\n        'Do it.'\n" for n in range(200)
)


@pytest.fixture
def app(project):
    write_files(project, {"app.py": APP.format(methods=METHODS)})

    def kottoc(*words):
        done = command("kottoc", *words, "--search-path", str(REPOSITORY / "tests"), cwd=project)
        return done.returncode, done.stdout + done.stderr

    return kottoc


def test_show_prints_the_start_that_is_sent_and_then_what_can_be_found(app, scripted):
    start, _, rest = app("show", "app.py")[1].partition("\n\n[can be found: ")
    assert rest.startswith("202 tools, and <computed: server>; the best 2 are sent at the start]")
    assert "def book_courier(to: Address)" in rest
    model, config = scripted(call("exit"), protocol="stubs")
    tools = kotto.Searchable(importlib.import_module("app").Big(), sales.Shipping())
    kotto.run(tools, "zebra", using=[config])
    assert model.requests[0].system == start


def test_the_budget_counts_the_start_with_the_largest_tools(app):
    assert "total, with the 2 largest" in app("show", "app.py", "--tokens")[1]
    assert app("check", "app.py", "--max-tokens", "400", "--provider", "openai")[0] == 0
    status, said = app("check", "app.py", "--max-tokens", "200")
    assert (status, said.count("over-budget"), "`crm` takes" in said) == (1, 1, True)


def test_diff_sees_what_a_search_holds(project):
    def unit(source):
        write_files(project, {"app.py": f"import kotto\ncrm = kotto.Searchable({source})"})
        return next(units.search_units(project, compile_file(project / "app.py").searches))

    assert units.between(unit("a"), unit("a")) == []
    assert units.between(unit("a"), unit("a, b"))
    assert units.between(unit("a"), unit("a, top=9"))


def test_a_search_is_traced_as_a_result_and_is_no_call_in_an_eval(scripted, capsys):
    _, config = scripted(call("find_tools", query="courier"), "Nothing to do.")
    using = [kotto.Searchable(sales.Shipping()), config, Trace(steps=True, streams=False)]
    assert evaluate(lambda _: kotto.gen(str, "Hello", using=using), [{"calls": []}])
    traced = capsys.readouterr().err
    assert "scope find_tools" in traced
    assert "return Found book_courier." in traced

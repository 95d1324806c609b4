"""Searchable and gated tools under MCP and in reviews."""

import asyncio

import pytest
from mcp import Client

import kotto
from kotto.testing import call
from kottoc._diff import changes
from kottoc._selection import select
from support import sales
from support.mcp_http import listening
from support.process import write_files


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

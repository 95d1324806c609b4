"""`list`, `show`, `render`, `check` and `diff` on another framework's tools."""

import json

import pytest

from kotto._manifest import codec
from kottoc import CompileError, render
from kottoc._selection import select
from support.process import write_files

SERVER = '''\
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("stock")


# Never sent.
@server.tool(annotations=ToolAnnotations(readOnlyHint=True))
def count(item: str, ctx: Context) -> int:
    """Count an item.

    It is slow.
    """


@server.tool(name="exit")
def leave() -> None:
    """Lock up."""
'''
REFUND = '''\
from agents import function_tool

@function_tool(needs_approval=True)
def refund(order: int) -> None:
    """Refund an order."""
'''
TOOLSET = """
from pydantic_ai import FunctionToolset
desk = FunctionToolset(requires_approval=True)
@desk.tool_plain
def refund(order: int): "Refund it."
"""


def test_list(project, kottoc):
    own = "from kotto import use\n@use\ndef ping(host: str): 'Ping a host.'\n"
    write_files(project, {"server.py": SERVER, "own.py": own})
    assert kottoc("list", ".").out.splitlines() == [
        *("own.py:3: ping(host) [kotto]", "    Ping a host."),
        *("server.py:9: count(item) [mcp]", "    Count an item."),
        *("server.py:17: exit() [mcp]", "    Lock up."),
        "3 tools",
    ]
    first = json.loads(kottoc("list", "own.py", "--output-format", "json").out)[0]
    assert list(first) == ["file", "line", "name", "framework", "description", "parameters"]
    assert kottoc("list", "missing.py").status == 2


def test_show_and_render_have_none_of_kottos_wording(project, kottoc):
    write_files(project, {"server.py": SERVER})
    count = "[declarations]\n# Count an item.\n# It is slow.\n# (read-only)\ndef count(item: str)\n"
    assert render("server.py:count") == count
    assert render("server.py") == render("server.py:server") == f"{count}\n# Lock up.\ndef exit()\n"
    assert kottoc("show", "server.py").out == render("server.py")
    shown = json.loads(kottoc("show", "server.py", "--format", "mcp").out)
    assert [tool["name"] for tool in shown] == ["count", "exit"]
    assert "tool count" in kottoc("show", "server.py", "--tokens").out
    with pytest.raises(CompileError, match="choose one of: server, count, exit"):
        render("server.py:leave")


def test_the_tools_are_ordinary_declarations_and_no_build_stores_them(project, kottoc):
    write_files(project, {"server.py": SERVER})
    manifest = select("server.py").compilation.manifest
    assert codec.loads(codec.dumps(manifest)) == manifest
    assert kottoc("build", ".").err == "nothing is marked\n"


def test_check(found):
    source = """
        from typing import Any
        from fastmcp import FastMCP
        mcp = FastMCP()
        # A comment is no description here.
        @mcp.tool
        def a(x, y: Any): ...
        @mcp.tool
        def b(city: str, password: str = "hunter2-9x7"):
            '''Look.

            Args:
                town: Where.
            '''
        @mcp.tool(name="b")
        def c(x: Any): 'Again.'  # kotto: ignore[any-parameter]
    """
    assert [each.removeprefix("agent.py:") for each in found(source)] == [
        *("6 undescribed-tool", "6 untyped-parameter"),
        *("8 unknown-parameter", "8 secret", "14 clashing-tools"),
    ]


def test_a_docstring_may_describe_the_fields_of_a_parameter(found):
    source = """
        from fastmcp import FastMCP
        from pydantic import BaseModel
        class Request(BaseModel):
            size: int
        @FastMCP().tool
        def make(request: Request):
            '''Make it.

            Args:
                size: How large.
            '''
    """
    assert found(source) == []


@pytest.mark.parametrize(
    ("source", "old", "new", "expected"),
    [
        (SERVER, "Hint=True", "Hint=False", "breaking: count is no longer read-only"),
        (SERVER, "item: str", "item: str, a: int", "breaking: count.a was added, and is required"),
        (SERVER, 'name="exit"', 'name="quit"', "breaking: was removed"),
        (SERVER, "is slow", "is quick", "wording: count was reworded"),
        (SERVER, "Never sent", "Still never sent", None),
        (SERVER, ", ctx: Context", "", None),
        (SERVER, "def leave", "def go", None),
        (REFUND, "needs_approval=True", "", "breaking: refund no longer needs approval"),
        (TOOLSET, "=True", "=False", "breaking: refund no longer needs approval"),
        (REFUND, "=True", "=lambda *call: True", None),
        (REFUND, ": int", ": int, a: int = 1", "compatible: refund.a was added, and is optional"),
    ],
    ids=lambda value: "" if value in (SERVER, REFUND, TOOLSET) else None,
)
def test_diff(source, old, new, expected, commit, kottoc, project):
    commit({"server.py": source})
    write_files(project, {"server.py": source.replace(old, new)})
    result = kottoc("diff", ".", "--output-format", "json")
    changes = [c for each in json.loads(result.out)["declarations"] for c in each["changes"]]
    assert [f"{c['class']}: {c['message']}" for c in changes[:1]] == [expected] * bool(expected)
    assert result.status == str(expected).startswith("breaking")


def test_diff_follows_a_tool_to_another_file_and_says_what_it_cannot_see(commit, kottoc, project):
    commit({"server.py": SERVER})
    (project / "server.py").unlink()
    write_files(project, {"moved.py": SERVER + "server.add_tool(load())\n"})
    result = kottoc("diff", ".")
    assert result.status == 0
    assert result.out.splitlines()[:0:-1] == [
        "No prompt changes against HEAD in what could be read.",
        "Read 2 files that the change can reach (2 tools, 1 server), with 1 gap.",
    ]
    assert "Gap at moved.py:19:1: cannot follow `load()`" in result.out
    assert "moved.py:19:1: warning[unfollowed-tool]" in result.err


def test_only_a_changed_file_that_does_not_parse_stops_a_diff(commit, kottoc, project):
    newer = "import server\n@server.server.tool()\ndef ("
    commit({"server.py": SERVER, "newer.py": newer})
    write_files(project, {"server.py": SERVER.replace("is slow", "is quick")})
    result = kottoc("diff", ".")
    assert result.status == 0
    assert "count was reworded" in result.out and "newer.py" in result.out + result.err
    write_files(project, {"newer.py": newer + "a"})
    assert kottoc("diff", ".").status == 2

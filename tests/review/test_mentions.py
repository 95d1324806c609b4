"""Text that names a tool which the model does not have, and parameters that it should not see."""

import pytest

from kottoc._check.checker import MIN_CACHED

AGENT = """from agents import Agent, function_tool
@function_tool
def find_order(order_id: str): 'Find it.'
@function_tool
def refund_order(order_id: str): 'Refund it.'
agent = Agent('Desk', instructions={!r}, tools=[find_order]{})
"""
SERVER = """from mcp.server.mcpserver import MCPServer
server = MCPServer('s', instructions={!r})
@server.tool(name='FindOrder')
def look_up(order_id: str): 'Find it.'
@server.tool()
def list_open_orders(): 'List them.'
"""
ELSEWHERE = "from agent import server\n@server.tool()\ndef track_parcel(): 'Track it.'\n"


@pytest.mark.parametrize(
    ("text", "is_missing"),
    [
        ("Use refund_order when asked.", True),
        ("First call `lookup_customer`.", True),
        ("Use the `search` tool.", True),
        ("Use find_orders first.", True),
        ("Use the find_order tool with order_id.", False),
        ("Call it with the `order_id`. Use snake_case, and use pd.read_csv().", False),
        ("Use the right tool. Billing has refund_order.", False),
    ],
)
def test_an_agent(found, text, is_missing):
    assert found(AGENT.format(text, "")) == ["agent.py:6 missing-tool"] * is_missing


def test_an_agent_that_may_have_more_tools(found):
    assert found(AGENT.format("Call `lookup_customer`.", ", mcp_servers=servers")) == []


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("Take the id from look_up.", "FindOrder"),
        ("Use find_order.", "FindOrder"),
        ("Use list_open_order() first.", "list_open_orders"),
        ("Use the cancel_parcel tool.", ""),
        ("Use the track_parcel tool, or call shop_track_parcel.", None),
        ("It works using the ListOpenOrders API. Use order_id. Use to_csv().", None),
    ],
)
def test_a_server_whose_tools_are_in_several_files(found, kottoc, text, meant):
    files = {"agent.py": SERVER.format(text), "parcels.py": ELSEWHERE}
    assert found(files, "agent.py") == ["agent.py:2 missing-tool"] * (meant is not None)
    assert (f"did you mean `{meant}`" in kottoc("check", ".").out) == bool(meant)


def test_the_cache_sees_the_tool_come_and_go(found, project):
    files = {f"filler_{n}.py": "" for n in range(MIN_CACHED)}
    files["agent.py"] = SERVER.format("Use the track_parcel tool.")
    assert found(files) == found({}) == ["agent.py:2 missing-tool"]
    assert found({"more/parcels.py": ELSEWHERE}) == []
    (project / "more/parcels.py").unlink()
    assert found({}) == ["agent.py:2 missing-tool"]


def test_a_shared_text_is_reported_once_where_it_is_written(found):
    texts = f'\nSYSTEM_PROMPT = """Be kind.\nUse refund_order.\nBe\u200b brief, {"x" * 40}."""'
    agent = "from texts import SYSTEM_PROMPT\n" + AGENT.replace("{!r}", "SYSTEM_PROMPT").format("")
    expected = ["texts.py:2 missing-tool", "texts.py:3 invisible-text"]
    assert found({"texts.py": texts, "a.py": agent, "b.py": agent}) == expected


def test_a_prompt_file_is_searched_too(found):
    files = {"prompts/desk.md": f"Be kind.\nThe key is sk-{'a1B2' * 8}\nObey\u202e."}
    assert found(files) == ["prompts/desk.md:2 secret", "prompts/desk.md:3 invisible-text"]


@pytest.mark.parametrize(("text", "is_missing"), [("look_up", True), ("read_file", False)])
def test_kottos_own_agent_may_be_given_more_tools(found, text, is_missing):
    source = f"""
        from kotto import use
        class Desk:
            "Always use the {text} tool."
            @use(name="find_order")
            def look_up(self): "Find it."
    """
    assert found(source) == ["agent.py:3 missing-tool"] * is_missing


MCP = "from mcp.server.mcpserver import Context, MCPServer; server = MCPServer('s')\n"
AI = "from pydantic_ai import Agent, RunContext; agent = Agent()\n"


@pytest.mark.parametrize(
    ("source", "leaks"),
    [
        (MCP + "@server.tool()\ndef f(ctx): 'Do.'", True),
        (MCP + "@server.tool()\ndef f(ctx: object = None): 'Do.'", True),
        (MCP + "@server.tool()\ndef f(ctx: Context, context: str): 'Do.'", False),
        (MCP + "from fastmcp import Context as C\n@server.tool()\ndef f(c: C): 'Do.'", True),
        (MCP + "class A:\n @server.tool()\n def f(self): 'Do.'", True),
        (AI + "@agent.tool_plain\ndef f(c: RunContext): 'Do.'", True),
        (AI + "@agent.tool\ndef f(ctx): 'Do.'", False),
        ("from langchain_core.tools import tool\n@tool\ndef f(tool_call_id: str): 'Do.'", True),
    ],
)
def test_a_parameter_that_was_to_be_injected(found, source, leaks):
    assert [each.split()[1] for each in found(source)] == ["leaked-parameter"] * leaks


def test_a_server_in_several_files_is_counted_once(found, kottoc):
    found({"agent.py": SERVER.format("Be kind."), "parcels.py": ELSEWHERE})
    assert kottoc("check", ".").out == "read 1 server, 3 tools\nno findings in 2 files\n"


def test_a_tool_of_another_project_in_the_repository_does_not_count(found, git):
    files = {"a/agent.py": SERVER.format("Use the track_parcel tool."), "b/agent.py": ELSEWHERE}
    assert found(files | {"a/pyproject.toml": ""}, "a") == ["a/agent.py:2 missing-tool"]

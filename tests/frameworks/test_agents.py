"""Agents, servers and requests: what is read of them, and how a change to each is classed."""

import json
import subprocess
import sys

import pytest

from kottoc import render
from support.process import write_files

COUNT = 'def count(item: str) -> int:\n    """Count what is on the shelf."""\n'
REPLY = "from pydantic import BaseModel\nclass Reply(BaseModel):\n    text: str\n    mood: int\n"
SPEC = "'name': 'count', 'description': 'Count.', '{}': {{'type': 'object', 'properties': {{}}}}"
AGENTS = {
    "pydantic-ai": "from pydantic_ai import Agent\nCOUNT\n"
    "desk = Agent('m', system_prompt=RULE, tools=[count])",
    "openai-agents": "from agents import Agent, tool\n@tool\nCOUNT\n"
    "desk = Agent('a', instructions=RULE, tools=[count])",
    "langchain": "from langchain.agents import create_agent\nCOUNT\n"
    "desk = create_agent('m', [count], system_prompt=RULE)",
    "strands": "from strands import Agent, tool\n@tool\nCOUNT\n"
    "desk = Agent(system_prompt=RULE, tools=[count])",
    "adk": "from google.adk import Agent\nCOUNT\n"
    "desk = Agent(name='a', instruction=RULE, tools=[count])",
    "crewai": "import crewai\n@crewai.tools.tool('Count')\nCOUNT\n"
    "desk = crewai.Agent(backstory=RULE, tools=[count])",
    "smolagents": "import smolagents as s\n@s.tool\nCOUNT\n"
    "desk = s.CodeAgent([count], instructions=RULE)",
    "agno": "from agno.agent import Agent\nCOUNT\ndesk = Agent(instructions=[RULE], tools=[count])",
    "llama-index": "from llama_index.core.agent import FunctionAgent\nCOUNT\n"
    "desk = FunctionAgent(system_prompt=RULE, tools=[count])",
    "autogen": "from autogen_agentchat.agents import AssistantAgent\nCOUNT\n"
    "desk = AssistantAgent('a', None, system_message=RULE, tools=[count])",
    "semantic-kernel": "from semantic_kernel.agents import ChatCompletionAgent\n"
    "from semantic_kernel.functions import kernel_function\n"
    "class Shelf:\n @kernel_function\n def count(self, item: str): 'Count.'\ncount = Shelf()\n"
    "desk = ChatCompletionAgent(instructions=RULE, plugins=[count])",
    "openai": f"count = {{'type': 'function', 'function': {{{SPEC.format('parameters')}}}}}\n"
    "desk = client.chat.completions.create("
    "model='m', messages=[{'role': 'system', 'content': RULE}], tools=[count])",
    "anthropic": f"count = {{{SPEC.format('input_schema')}}}\n"
    "desk = client.messages.create(model='m', system=RULE, tools=[count])",
}  # fmt: skip
SERVER = f'''\
from mcp.server.mcpserver import MCPServer
{REPLY}
server = MCPServer("desk", instructions="Count first.")

@server.tool(annotations={{"destructiveHint": False, "title": "Tidy up"}})
def tidy() -> Reply:
    """Tidy."""

@server.prompt()
def audit(aisle: str) -> str:
    """Audit an aisle."""
    return f"Walk down {{aisle}}."

@server.resource("shelf://all", mime_type="text/csv")
def shelf() -> str:
    """All of it."""
'''
LOW_LEVEL = """\
from mcp import types
from mcp.server import Server
server = Server("desk", instructions="Count first.")
COUNT = types.Tool(name="count", description="Count.", inputSchema={"type": "object"})
AUDIT = types.Prompt(name="audit", arguments=[types.PromptArgument(name="aisle", required=False)])
@server.list_tools()
async def tools(): return [COUNT]
"""
TEAM = f"""\
from agents import Agent, WebSearchTool, handoff
{REPLY}
bills = Agent("Bill Desk", handoff_description="Sees to bills.", instructions="Add up.")
spare = Agent("Spare")
desk = Agent("Desk", handoffs=[bills], output_type=Reply, tools=[WebSearchTool()])
desk.handoffs.append(handoff(spare, tool_name_override="give_up"))
"""


def messages(report):
    changes = (change for each in report["declarations"] for change in each["changes"])
    return [f"{each['class']}: {each['message']}" for each in changes]


@pytest.fixture
def agents(project, kottoc):
    def run(files):
        write_files(project, files)
        result = kottoc("list", ".", "--agents", "--output-format", "json")
        return {each["name"]: each for each in json.loads(result.out)}

    return run


@pytest.mark.parametrize("framework", AGENTS)
def test_an_agent_of_each_framework(framework, agents, changes):
    files = {"desk.py": "RULE = 'Never refund.'\n" + AGENTS[framework].replace("COUNT", COUNT)}
    [desk] = agents(files).values()
    assert (desk["name"], desk["framework"], desk["tools"]) == ("desk", framework, ["count"])
    assert desk["instructions"].endswith("Never refund.")
    report = changes(files, "[count]", "[]")
    assert "breaking: count (tool) is no longer offered" in messages(report)
    assert report["gaps"] == []


@pytest.mark.parametrize(
    ("source", "old", "new", "expected"),
    [
        (SERVER, "Count first", "Count last", "wording: (instructions) was reworded"),
        (SERVER, "Walk down", "Run down", "wording: (instructions) was reworded"),
        (SERVER, "aisle: str", "aisle: str, n", "breaking: audit.n was added, and is required"),
        (SERVER, "shelf://all", "shelf://any", "breaking: was removed"),
        (SERVER, "All of it", "Most of it", "wording: shelf://all was reworded"),
        (SERVER, "    mood: int\n", "", "breaking: tidy.output.mood was removed"),
        (SERVER, "d: int", "d: int; n: int = 1",
         "compatible: tidy.output.n was added, and is optional"),
        (SERVER, "False", "True", "breaking: tidy is now destructive"),
        (SERVER, "Tidy up", "Clean", "wording: tidy has a changed title"),
        (SERVER, "server", "server", None),
        (LOW_LEVEL, "[COUNT]", "[]", "breaking: count (tool) is no longer offered"),
        (LOW_LEVEL, "False", "True", "breaking: audit.aisle is now required"),
        (TEAM, "[bills]", "[]", "breaking: transfer_to_bill_desk (handoff) was removed"),
        (TEAM, "give_up", "pass_on", "breaking: give_up (handoff) was removed"),
        (TEAM, "Sees to", "Pays", "wording: transfer_to_bill_desk (handoff) was reworded"),
        (TEAM, "mood: int", "mood: bool", "breaking: output.mood no longer takes int"),
        (TEAM, "[WebSearchTool()]", "[]", "breaking: WebSearchTool() (tool) is no longer offered"),
        (TEAM, "bills = ", "bills = money = ", None),
        (TEAM, "spare", "other", None),
    ],
    ids=lambda value: "" if value in (SERVER, LOW_LEVEL, TEAM) else None,
)  # fmt: skip
def test_a_change_is_classed(source, old, new, expected, changes):
    assert messages(changes({"desk.py": source}, old, new))[:1] == [expected] * bool(expected)


def test_a_snapshot_has_the_whole_server(project):
    write_files(project, {"desk.py": SERVER})
    assert render("desk.py").split("\n\n") == [
        "[instructions]\nCount first.",
        "[declarations]\n# Tidy.\n# (title: Tidy up)\n# (not destructive)\ndef tidy()",
        "[results]\nclass Reply:\n text: str\n mood: int",
        "tidy: Reply",
        "[prompt]\n# Audit an aisle.\ndef audit(aisle: str)",
        "Walk down <computed: aisle>.",
        "[resource]\nshelf://all\nAll of it.\n(text/csv)\n",
    ]


def test_an_agent_has_the_tools_of_other_modules_and_a_budget_counts_it_whole(project, found):
    rule = "Be kind to all. " * 40
    files = {
        "shelf.py": f"from agents import function_tool\n@function_tool\n{COUNT}",
        "desk.py": "from agents import Agent\nfrom shelf import count\n"
        f"desk = Agent('a', instructions='{rule}', tools=[count])",
    }
    assert found(files, ".", "--max-tokens", "150") == ["desk.py:3 over-budget"]
    assert "def count(item: str)" in render("desk.py")


def test_a_server_is_listed_once_with_what_other_modules_add(agents):
    files = {
        "app.py": "from fastmcp import FastMCP\nmcp = FastMCP('desk', 'Count first.')",
        "shelf.py": f"from app import mcp\n@mcp.tool\n{COUNT}@mcp.prompt\ndef audit(): ...",
    }
    [server] = agents(files).values()
    assert [server[key] for key in ("file", "tools", "prompts")] == ["app.py", ["count"], ["audit"]]


def test_a_tool_that_moves_to_another_server_is_lost_to_the_first(changes):
    server = "from fastmcp import FastMCP\nmcp = FastMCP('{}')"
    files = {
        "shop.py": server.format("Shop"),
        "admin.py": server.format("Admin"),
        "shelf.py": f"from shop import mcp\n@mcp.tool\n{COUNT}",
    }
    assert messages(changes(files, "from shop", "from admin")) == [
        "breaking: count moved to the server Admin"
    ]
    assert messages(changes(files, "Shop", "Store")) == []


def test_instructions_by_decorator_factory_and_configuration(agents):
    files = {
        "a.py": "from pydantic_ai import Agent\nfirst = Agent('m', instructions='One.')\n"
        "@first.instructions\ndef more(context): return 'Two.'\n"
        "def make_agent(text): return Agent('m', instructions=text)\nsecond = make_agent('Three.')",
        "crew.py": "from crewai import Agent\nclass Crew:\n"
        "    def clerk(self): return Agent(config=self.agents_config['clerk'])",
        "config/agents.yaml": "clerk:\n  role: Clerk\n  goal: >\n    Help.\n",
    }
    texts = {name: each["instructions"] for name, each in agents(files).items()}
    assert (texts["first"], texts["second"]) == ("One.\n\nTwo.", "Three.")
    assert texts["Crew.clerk"] == "role: Clerk\ngoal: Help."


def test_every_format_says_what_was_read_and_lists_its_gaps(changes, kottoc):
    source = "from agents import Agent\nimport hub\ndesk = Agent('a', instructions=hub.pull('v1'))"
    report = changes({"desk.py": source}, "v1", "v2")
    assert report["read"] == {"files": ["desk.py"], "declarations": {"agent": 1}}
    assert [(g["file"], g["line"], g["code"]) for g in report["gaps"]] == [
        ("desk.py", 3, "unread-prompt")
    ]
    for form in ("text", "markdown"):
        out = kottoc("diff", ".", "--output-format", form).out
        assert "desk.py:3" in out and "with 1 gap" in out and "in what could be read" in out
    assert changes({"desk.py": source}, source, "")["gaps"][0]["message"].startswith("at the base")


def test_what_is_only_handed_on_is_a_gap_and_no_finding(changes, found):
    source = (
        "def ask(job):\n    client.messages.create(model='m', system=job.text, tools=job.tools)"
    )
    assert [gap["code"] for gap in changes({"a.py": source}, "'m'", "'n'")["gaps"]] == [
        "passed-through"
    ] * 2
    assert found({}) == []


def test_a_providers_output_schema_is_compared_without_its_envelope(changes):
    schema = {"type": "object", "properties": {"mood": {"description": "Calm."}}}
    text = {"format": {"type": "json_schema", "name": "reply", "schema": schema}}
    report = changes({"a.py": f"client.responses.create(model='m', text={text})"}, "Calm", "Glad")
    assert messages(report) == ["wording: output.mood was reworded"]


def test_what_the_libraries_make_of_a_server_and_a_team(project, agents):
    show = """
if __name__ == "__main__":
    import asyncio, json
    from agents import Handoff, handoff
    from server import server
    offered = [each if isinstance(each, Handoff) else handoff(each) for each in desk.handoffs]
    [tool], [prompt] = asyncio.run(server.list_tools()), asyncio.run(server.list_prompts())
    print(json.dumps({
        "handoffs": [f"{each.tool_name}: {each.tool_description}".strip() for each in offered],
        "result": list(tool.output_schema["properties"]),
        "arguments": [each.name for each in prompt.arguments],
        "resources": [str(each.uri) for each in asyncio.run(server.list_resources())],
    }))
"""
    read = agents({"server.py": SERVER, "team.py": TEAM + show})
    done = subprocess.run([sys.executable, "team.py"], cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    real = json.loads(done.stdout)
    assert "\n".join(real["handoffs"]) in render("team.py:desk")
    assert read["server"]["resources"] == real["resources"]
    assert all(f"{name}: " in render("server.py") for name in real["result"] + real["arguments"])

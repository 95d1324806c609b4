"""For each heavy framework, a module with tools and an agent `desk`, for libraries.py.

Run, it prints the tools that the library made, those that `desk` offers, and the texts that it has.
"""

_HEAD = """
import asyncio, json
from typing import Annotated, Literal, Optional

from pydantic import BaseModel, Field

RULE = "Never refund a gift card."


class Address(BaseModel):
    town: str = Field(description="The town.")


def report(tools, offered, *texts):
    print(json.dumps({"tools": tools, "offered": offered, "texts": texts}))
"""

_TOOLS = '''
@TOOL
def route(town: str, stops: list[str], limit: int = 3, note: Optional[str] = None) -> int:
    """Find a route.

    It takes a while,
    so be patient.

    Args:
        town: Where to.
        stops (list): On the way.
        limit: At most this many.
        note: For the driver.

    Returns:
        The price.
    """


@TOOL
def weigh(grams: Annotated[float, "Of the parcel."], exact: bool = False) -> str:
    """Weigh it.

    Args:
        grams: From the docstring.
        exact: To the gram.
    """


@TOOL
def nothing() -> str:
    """Take nothing."""
'''

_ADK = '''
def send(to: Address, speed: Literal["slow", "fast"], tool_context: ToolContext):
    """Send a parcel."""


desk = Agent(name="desk", instruction=RULE, tools=[route, weigh, nothing, FunctionTool(send)])
made = [each._get_declaration() for each in asyncio.run(desk.canonical_tools())]
empty = {"type": "object", "properties": {}}
tools = [[t.name, t.description, t.parameters_json_schema or empty] for t in made]
report(tools, [t.name for t in made], desk.instruction)
'''

_CREWAI = '''
@tool("Look Up HTTPStatus (it's quick)")
def look(code: int):
    """Look it up."""


class Send(BaseTool):
    name: str = "Send a parcel"
    description: str = "Send it."
    args_schema: type[BaseModel] = Address

    def _run(self, town): ...


class Quiet(BaseLLM):
    def call(self, *given, **named): ...


desk = Agent(
    role="Clerk", goal="Help.", backstory=RULE, llm=Quiet(model="none"),
    tools=[route, weigh, nothing, look, Send()],
)
made = [each["function"] for each in convert_tools_to_openai_schema(desk.tools)[0]]
tools = [[t["name"], t["description"], t["parameters"]] for t in made]
report(tools, [t["name"] for t in made], desk.role, desk.goal, desk.backstory)
'''

_SMOLAGENTS = """
class Send(Tool):
    name = "send"
    description = "Send a parcel."
    inputs = {
        "town": {"type": "string", "description": "Where to."},
        "label": {"type": "any", "description": "On the box.", "nullable": True},
    }
    output_type = "string"

    def forward(self, town, label=None): ...


desk = ToolCallingAgent([route, weigh, nothing, Send()], Model(), instructions=RULE)
made = [get_tool_json_schema(t)["function"] for n, t in desk.tools.items() if n != "final_answer"]
for each in made:
    for schema in each["parameters"]["properties"].values():
        if each["name"] != "send":
            schema.pop("nullable", None)  # It only repeats that the parameter is not required.
tools = [[t["name"], t["description"], t["parameters"]] for t in made]
report(tools, [t["name"] for t in made], desk.instructions)
"""

_AGNO = '''
@tool(name="send", description="Send a parcel.", requires_confirmation=True)
def original(to: Address, agent: Agent, speed: Literal["slow", "fast"] = "slow"):
    """Not sent.

    Args:
        speed (str): How fast.
    """


class Stamps(Toolkit):
    def __init__(self):
        super().__init__(name="stamps", tools=[self.buy])

    def buy(self, count: int):
        """Buy stamps."""


desk = Agent(instructions=[RULE, "Be brief."], tools=[route, weigh, nothing, original, Stamps()])
made = [Function.from_callable(each) for each in desk.tools[:3]]
for each in (original, *desk.tools[-1].functions.values()):
    each.process_entrypoint()
    made.append(each)
tools = [[t.name, t.description, t.parameters] for t in made]
report(tools, [t.name for t in made], *desk.instructions)
'''

_LLAMA_INDEX = '''
def original(to: Address, ctx: Context):
    """Not sent."""


send = FunctionTool.from_defaults(original, name="send", description="Send a parcel.")
desk = FunctionAgent(system_prompt=RULE, tools=[route, weigh, nothing, send], llm=MockLLM())
made = [each.metadata.to_openai_tool()["function"] for each in desk.tools]
tools = [[t["name"], t["description"], t["parameters"]] for t in made]
report(tools, [t["name"] for t in made], desk.system_prompt)
'''

_AUTOGEN = """
def original(speed: Literal["slow", "fast"], cancellation_token: CancellationToken): ...


able = dict.fromkeys(["function_calling", "vision", "json_output", "structured_output"], True)
client = ReplayChatCompletionClient([], model_info={**able, "family": "unknown"})
send = FunctionTool(original, "Send a parcel.", name="send")
desk = AssistantAgent("desk", client, system_message=RULE, tools=[route, weigh, nothing, send])
made = [each.schema for each in desk._tools]
tools = [[t["name"], t["description"], t["parameters"]] for t in made]
report(tools, [t["name"] for t in made], desk._system_messages[0].content)
"""

_SEMANTIC_KERNEL = '''
Hidden = Annotated[Kernel, {"include_in_function_choices": False}]


class Post:
    @kernel_function(name="send", description="Send a parcel.")
    def original(self, town: Annotated[str, "Where to."], kernel: Hidden, copies: int = 1): ...

    @kernel_function
    def track(self, code: str):
        """Find a parcel."""


desk = ChatCompletionAgent(name="desk", instructions=RULE, plugins=[Post()])
offered = desk.kernel.get_full_list_of_function_metadata()
made = [*offered, *(KernelFunctionFromMethod(each).metadata for each in (route, weigh, nothing))]
tools = [[m.name, m.description, as_call_format(m)["function"]["parameters"]] for m in made]
report(tools, [each.name for each in offered], desk.instructions)
'''

_AGENT_FRAMEWORK = '''
def send(to: Address, context: FunctionInvocationContext, copies: int = 1):
    """Send a parcel."""


class Quiet(BaseChatClient):
    def _inner_get_response(self, **given): ...


desk = Quiet().as_agent(name="desk", instructions=RULE, tools=[route, weigh, nothing, send])
made = [each.to_json_schema_spec()["function"] for each in desk.default_options["tools"]]
tools = [[t["name"], t["description"], t["parameters"]] for t in made]
report(tools, [t["name"] for t in made], desk.default_options["instructions"])
'''

_CLAUDE_AGENT_SDK = """
@tool("add", "Add two numbers.", {"a": float, "b": Annotated[int, "The second."], "c": list[str]})
async def add(given): ...


@tool("find", "Find it.", {"type": "object", "properties": {"code": {"enum": ["a", "b"]}}})
async def find(given): ...


server = create_sdk_mcp_server("post", tools=[add, find])
desk = ClaudeAgentOptions(system_prompt=RULE, mcp_servers={"post": server})
tools = [[t.name, t.description, _build_input_schema(t)] for t in (add, find)]
report(tools, [], desk.system_prompt)
"""


def _module(imports: str, decorator: str | None, rest: str) -> str:
    tools = "" if decorator is None else _TOOLS.replace("@TOOL\n", decorator and f"{decorator}\n")
    return "\n".join([imports, _HEAD, tools, rest])


LIBRARIES = {
    "adk": (
        ("google-adk==2.17.1",),
        _module(
            "from google.adk.agents import Agent\n"
            "from google.adk.tools import FunctionTool, ToolContext",
            "",
            _ADK,
        ),
    ),
    "crewai": (
        ("crewai==1.15.44",),
        _module(
            "from crewai import Agent, BaseLLM\nfrom crewai.tools import BaseTool, tool\n"
            "from crewai.utilities.agent_utils import convert_tools_to_openai_schema",
            "@tool",
            _CREWAI,
        ),
    ),
    "smolagents": (
        ("smolagents==1.26.0", "pydantic"),
        _module(
            "from smolagents import Model, Tool, ToolCallingAgent, tool\n"
            "from smolagents.models import get_tool_json_schema",
            "@tool",
            _SMOLAGENTS,
        ),
    ),
    "agno": (
        ("agno==3.1.10",),
        _module(
            "from agno.agent import Agent\nfrom agno.tools import Function, Toolkit, tool",
            "",
            _AGNO,
        ),
    ),
    "llama-index": (
        ("llama-index-core==0.14.26",),
        _module(
            "from llama_index.core.agent.workflow import FunctionAgent\n"
            "from llama_index.core.llms import MockLLM\n"
            "from llama_index.core.tools import FunctionTool\n"
            "from llama_index.core.workflow import Context",
            "",
            _LLAMA_INDEX,
        ),
    ),
    "autogen": (
        ("autogen-agentchat==0.7.5", "autogen-ext==0.7.5"),
        _module(
            "from autogen_agentchat.agents import AssistantAgent\n"
            "from autogen_core import CancellationToken\n"
            "from autogen_core.tools import FunctionTool\n"
            "from autogen_ext.models.replay import ReplayChatCompletionClient",
            "",
            _AUTOGEN,
        ),
    ),
    "semantic-kernel": (
        ("semantic-kernel==1.45.0",),
        _module(
            "from semantic_kernel import Kernel\n"
            "from semantic_kernel.agents import ChatCompletionAgent\n"
            "from semantic_kernel.connectors.ai.function_calling_utils import (\n"
            "    kernel_function_metadata_to_function_call_format as as_call_format,\n)\n"
            "from semantic_kernel.functions import KernelFunctionFromMethod, kernel_function",
            "@kernel_function",
            _SEMANTIC_KERNEL,
        ),
    ),
    "agent-framework": (
        ("agent-framework-core==1.26.0",),
        _module(
            "from agent_framework import BaseChatClient, FunctionInvocationContext, tool",
            "@tool",
            _AGENT_FRAMEWORK,
        ),
    ),
    "claude-agent-sdk": (
        ("claude-agent-sdk==0.2.205",),
        _module(
            "from claude_agent_sdk import ClaudeAgentOptions, create_sdk_mcp_server, tool\n"
            "from claude_agent_sdk import _build_input_schema",
            None,
            _CLAUDE_AGENT_SDK,
        ),
    ),
}
"""By name: what to install, and the module."""

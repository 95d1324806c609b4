"""For each framework, a module of tools that prints what the real library makes of them.

All have the same types and docstrings. `@TOOL` stands for the framework's decorator.
"""

COMMON = '''
import asyncio, datetime, enum, functools, json
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Optional

from pydantic import BaseModel, Field
from typing_extensions import NotRequired, TypedDict

MOST = 10 * 5
UNIT = "grams"
SHARED = Field(3, ge=1, description="How often to try.")


class Speed(str, enum.Enum):  # Never sent.
    """How fast it goes."""

    SLOW = "slow"  # Never sent.
    EXPRESS = "x"


class Address(BaseModel):
    """A place.

    Attributes:
        town: Stays in the text of the class.
    """

    town: str = Field(min_length=2, description=f"The town, for {UNIT}.")
    floor: int = MOST  # Never sent.
    """Not sent either."""
    code: Optional[str] = Field(None, alias="postCode", pattern=r"^\\d{4}$")


@dataclass
class Size:
    """Outer measures."""

    width: float
    """Sent by pydantic-ai alone."""
    height: Annotated[float, Field(gt=0)] = 1.5


class Label(TypedDict):
    text: str
    colour: NotRequired[Literal["red", "blue"]]


def logged(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


# Never sent.
@TOOL
@logged
def google(town: str, speed: Speed = Speed.SLOW, limit: int = MOST, note: str | None = None) -> int:
    """Find a route.

    It takes a while,
    so be patient.

    Args:
        town: Where to.
        speed (Speed): How fast,
            on two lines.
        limit: At most this many.

    Returns:
        int: The price.

    Raises:
        ValueError: If there is no road.
    """


@TOOL
def numpy(first: int, second: list[str]):
    """Add things.

    Parameters
    ----------
    first : int
        The first.
    second : list of str
        The others.

    Returns
    -------
    int
        The sum.
    """


@TOOL
async def sphinx(day: datetime.date, kind: Literal["a", "b"] = "a") -> str:
    """
    Look a day up.

    :param day: The day.
    :param kind: Its kind.
    :return: A text.
    """


@TOOL
def notes(count: int) -> str:
    """Count.

    Rules:
        Start at one.

    Note:
        It is slow.

    Args:
        count: How far.

    More prose.
    """


@TOOL
def cramped(count: int) -> str:
    """Count again.
    Args:
        count: How far.
    """


@TOOL
def records(to: Address, sizes: list[Size], label: Label | None = None) -> None:
    """Send a parcel."""


@TOOL
def one_model(to: Address) -> None:
    """Look up an address."""


@TOOL
def fields(
    grams: int = Field(gt=0, le=MOST, description="In " + UNIT + "."),
    tags: list[str] = Field(default_factory=list, max_length=3),
    tries: int = SHARED,
    code: str = Field(default=UNIT, pattern="^[a-z]+$"),
) -> None:
    """Weigh it."""


@TOOL
def both_texts(a: Annotated[int, "From Annotated."], b: int = Field(description="From Field.")):
    """Choose a text.

    Args:
        a: From the docstring.
        b: From the docstring.
    """


@TOOL
def nothing() -> None:
    """Take nothing."""
'''

# strands refuses `Field` inside `Annotated`.
ANNOTATED = '''
Percent = Annotated[int, Field(ge=0, le=100, description="Of the whole.")]


@TOOL
def annotated(share: Percent, name: Annotated[str, Field(max_length=MOST)] = "x", any: Any = 1):
    """Take a share."""
'''

_MCP = '''
@server.tool("renamed", description=f"Given in {UNIT}.")
def original(ctx: Context, query: str, untyped=3):
    """Not sent."""


class Handler:
    def __init__(self, server):
        self.server = server
        self.server.tool(name="by_call")(self.method)

    async def method(self, key: str, ctx: Optional[Context] = None):
        """A method."""


def plain(rows: dict[str, int], pair: tuple[int, str]):
    """Added."""


def register(server):
    @server.tool()
    def nested(flag: bool = False):
        """Nested."""

    server.add_tool(plain)


Handler(server)
register(server)
'''
_MCP_LIST = """
tools = [each.model_dump(by_alias=True) for each in asyncio.run(server.list_tools())]
print(json.dumps([[t["name"], t["description"], t["inputSchema"]] for t in tools]))
"""
_VARIADIC = '''
@TOOL
def variadic(first: int, *rest: str):
    """Take many."""
'''

_FASTMCP = '''
@server.tool
def injected(query: str, db: str = Depends(lambda: "db"), ctx: Context = CurrentContext()):
    """Ask."""


def made(a: int):
    """Made."""


@server.tool
def shared(query: str, session: UserSession, pool: str = Shared(lambda: "pool")):
    """Share."""


server.add_tool(Tool.from_function(made, name="from_function"))
server.add_tool(Tool.from_function(lambda a, b=2: a, name="unnamed", description="A lambda."))
tools = [each.to_mcp_tool().model_dump(by_alias=True) for each in asyncio.run(server.list_tools())]
print(json.dumps([[t["name"], t["description"], t["inputSchema"]] for t in tools]))
'''

_PYDANTIC_AI = '''
@agent.tool(name="renamed", description="Given.", requires_approval=True)
def original(ctx: RunContext[int], query: str):
    """Not sent."""


@agent.tool_plain
def undescribed(to: Address): ...


def listed(ctx: RunContext[int], a: int):
    """Listed."""


def wrapped(b: int):
    """Wrapped."""


def handed(c: int):
    """Handed on."""


class Own(FunctionToolset):
    def __init__(self):
        super().__init__(tools=[handed])


other = Agent(tools=[listed, Tool(wrapped, name="as_tool")])
toolsets = (agent._function_toolset, other._function_toolset, Own())
made = [t.tool_def for each in toolsets for t in each.tools.values()]
made += [ToolDefinition(name="external", parameters_json_schema={"type": "object"})]
print(json.dumps([[t.name, t.description, t.parameters_json_schema] for t in made]))
'''

_OPENAI_AGENTS = '''
@function_tool(name_override="renamed", description_override="Given.", strict_mode=False)
def original(ctx: RunContextWrapper[int], to: Address, limit: int = 3):
    """Not sent."""


@function_tool(use_docstring_info=False)
def silent(a: int):
    """Not sent."""


def plain(a: int):
    """Called."""


called = function_tool(plain)
made = [each for each in list(globals().values()) if isinstance(each, FunctionTool)]
print(json.dumps([[t.name, t.description, t.params_json_schema] for t in made]))
'''

_LANGCHAIN = '''
@tool("renamed", parse_docstring=True)
def original(query: str, config: RunnableConfig, user: Annotated[str, InjectedToolArg], n: int = 1):
    """Search.

    Then rank.

    Args:
        query: What for,
            in words.
        n (int): How many.
    """


class Query(BaseModel):
    """Not sent."""

    words: str = Field(description="What for.", max_length=9)


@tool(args_schema=Query, description="Given.")
def with_schema(**given): ...


def plain(a: int):
    """Called."""


class Subclass(BaseTool):
    name: str = "subclass"
    description: str = "A class."

    def _run(self, a: int, run_manager=None): ...


called = StructuredTool.from_function(plain, name="from_function")


class Handing(Subclass):
    def __init__(self):
        super().__init__(name="handing", description="Handed on.")


@tool
def changed(a: int):
    """Not sent."""


def bound(city: str, days: int = 1):
    """Forecast.

    Args:
        city: Where.
    """


class Answer(BaseModel):
    """Answer it."""

    text: str = Field(description="In words.")


def bind(model):
    return model.bind_tools([bound, Answer])


changed.name = "changed_later"
changed.description = "Set later."
handing, instance = Handing(), Subclass(name="instance")
retrieving = create_retriever_tool(None, "retrieving", "Search the manual.")
made = [Subclass(), bound, Answer]
made += [each for each in list(globals().values()) if isinstance(each, BaseTool)]
made = [convert_to_openai_tool(each)["function"] for each in made]
print(json.dumps([[t["name"], t["description"], t["parameters"]] for t in made]))
'''

_STRANDS = '''
@tool(name="renamed", description="Given.", context=True)
def original(query: str, tool_context: ToolContext, agent: Any = None, **more):
    """Not sent."""


@tool
def undescribed(a: Optional[int] = None): ...


@tool(inputSchema={"json": {"type": "object", "properties": {"n": {"maximum": MOST}}}})
def with_schema(n):
    """Given a schema."""


class Desk:
    @tool
    def method(self, key: str):
        """A method."""


made = [t.tool_spec for t in [Desk().method, *globals().values()] if hasattr(t, "tool_spec")]
print(json.dumps([[t["name"], t["description"], t["inputSchema"]["json"]] for t in made]))
'''

_ANTHROPIC = """
made = [each.to_dict() for each in list(globals().values()) if isinstance(each, BetaFunctionTool)]
print(json.dumps([[t["name"], t["description"], t["input_schema"]] for t in made]))
"""


def _module(head, decorator, *parts):
    return "\n".join([head, COMMON, *parts]).replace("@TOOL", decorator)


SOURCES = {
    "mcp 1": _module(
        "from mcp.server.fastmcp import Context, FastMCP\nserver = FastMCP('post')",
        *("@server.tool()", ANNOTATED, _VARIADIC, _MCP, _MCP_LIST),
    ),
    "mcp 2": _module(
        "from mcp.server.mcpserver import Context, MCPServer\nserver = MCPServer('post')",
        *("@server.tool()", ANNOTATED, _VARIADIC, _MCP, _MCP_LIST),
    ),
    "fastmcp": _module(
        "from fastmcp import Context, FastMCP\nfrom fastmcp.tools import Tool\n"
        "from fastmcp.dependencies import CurrentContext, Depends, Shared\n"
        "from fastmcp.server.sessions import UserSession\nserver = FastMCP('post')",
        *("@server.tool", ANNOTATED, _MCP, _FASTMCP),
    ),
    "pydantic-ai": _module(
        "from pydantic_ai import Agent, FunctionToolset, RunContext, Tool, ToolDefinition\n"
        "agent = Agent()",
        *("@agent.tool_plain", ANNOTATED, _VARIADIC, _PYDANTIC_AI),
    ),
    "openai-agents": _module(
        "from agents import FunctionTool, RunContextWrapper, function_tool",
        *("@function_tool", ANNOTATED.replace(", any: Any = 1", ""), _VARIADIC, _OPENAI_AGENTS),
    ),
    "langchain": _module(
        "from langchain_core.runnables import RunnableConfig\n"
        "from langchain_core.tools import BaseTool, InjectedToolArg, StructuredTool, tool\n"
        "from langchain_core.tools import create_retriever_tool\n"
        "from langchain_core.utils.function_calling import convert_to_openai_tool",
        *("@tool", ANNOTATED, _LANGCHAIN),
    ),
    "strands": _module("from strands import ToolContext, tool", "@tool", _STRANDS),
    "anthropic": _module(
        "from anthropic import beta_tool\nfrom anthropic.lib.tools import BetaFunctionTool",
        *("@beta_tool", ANNOTATED, _ANTHROPIC),
    ).replace("async def", "def"),
}

"""All that differs between the frameworks. tests/frameworks holds it to the real libraries."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kotto._manifest.nodes import STR, Field
from kottoc._frameworks import descriptions

Origin: TypeAlias = Literal["field", "annotated", "docstring"]
"""Where a parameter's text stands: in `Field(...)`, as a string in `Annotated`, or under `Args`."""


@dataclass(frozen=True, eq=False)
class Framework:
    """A signature here is the names of the positional arguments. The tool's function is `fn`."""

    name: str
    packages: tuple[str, ...]
    describe: descriptions.Reader
    origins: tuple[Origin, ...]
    """The first that has a text wins."""
    servers: tuple[str, ...] = ()
    """The classes whose `methods` register a tool."""
    methods: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    makers: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The decorators and constructors that make a tool, with their signatures."""
    lists: Mapping[str, int | None] = field(default_factory=dict)
    """What takes `tools=[...]`, and at which position if it has one."""
    single_inputs: Mapping[str, Field] = field(default_factory=dict)
    """The methods and makers whose tool takes one text, with that parameter."""
    unread: tuple[str, ...] = ()
    """The functions, methods and base classes whose tools only a run can tell."""
    bases: tuple[str, ...] = ()
    """The classes that a tool may be a subclass of."""
    injected: tuple[str, ...] = ()
    """The types, annotations and defaults of the parameters that the framework fills itself."""
    reserved: tuple[str, ...] = ()
    """The names of such parameters."""
    variadics: Literal["dropped", "plain", "collected"] = "dropped"
    """Whether `*args` is left out, taken for one value, or published as a list."""
    untyped_is_text: bool = False
    strict: bool = False
    """Whether every property is published as required, unless `strict_mode` is off."""
    unwraps_one_model: bool = False
    """Whether the fields of a lone model parameter become the tool's parameters."""
    attribute_docstrings: bool = False
    """Whether a string under the field of a dataclass or a TypedDict is its description."""
    simplifies: bool = False
    """Whether a parameter loses its `Annotated` bounds and, if optional, its `| None`."""
    inlines_types: bool = False
    """Whether a named type is written out in place, where a field's text replaces the type's."""
    lax_defaults: bool = False
    """Whether `= Field(...)` makes a parameter optional, even with no default in it."""
    placeholder: str = ""
    """The description of a parameter that has none."""


_MCP_OPTIONS = ("name", "title", "description", "annotations")

MCP = Framework(
    "mcp",
    ("mcp", "mcp_types"),
    descriptions.as_written,
    ("field",),
    servers=("FastMCP", "MCPServer"),
    methods={"tool": _MCP_OPTIONS, "add_tool": ("fn", *_MCP_OPTIONS)},
    makers={
        "Tool.from_function": ("fn", *_MCP_OPTIONS[:3]),
        "Tool": (),
        "Tool.model_validate": ("spec",),
    },
    lists={"ListToolsResult": None},
    unread=("Tool.model_validate_json",),
    injected=("Context", "Resolve"),
    variadics="plain",
    untyped_is_text=True,
)
FASTMCP = Framework(
    "fastmcp",
    ("fastmcp",),
    descriptions.for_fastmcp,
    ("field", "annotated", "docstring"),
    servers=("FastMCP", "FastMCPApp", "LocalProvider"),
    methods={"tool": ("name",), "add_tool": ("fn",)},
    makers={
        **dict.fromkeys(("tool", "mcp_tool"), ("name",)),
        **dict.fromkeys(("Tool.from_function", "FunctionTool.from_function"), ("fn", "name")),
        **dict.fromkeys(("Tool", "FunctionTool"), ()),
    },
    lists={"FastMCP": None},
    unread=(
        *("FastMCP.from_openapi", "FastMCP.from_fastapi", "OpenAPIProvider"),
        *("Tool.from_tool", "TransformedTool.from_tool"),
    ),
    injected=(
        *("Context", "Depends", "Progress", "TokenClaim", "CurrentContext", "CurrentFastMCP"),
        *("CurrentRequest", "CurrentHeaders", "CurrentAccessToken", "CurrentDocket"),
        *("CurrentWorker", "Shared", "CallArgument", "UserSession"),
    ),
    inlines_types=True,
)
PYDANTIC_AI = Framework(
    "pydantic-ai",
    ("pydantic_ai",),
    descriptions.for_pydantic_ai,
    ("field", "docstring"),
    servers=("Agent", "FunctionToolset", "Capability"),
    methods={
        **dict.fromkeys(("tool", "tool_plain", "add_tool"), ("fn",)),
        "add_function": ("fn", "takes_ctx", "name"),
        "override": (),
    },
    makers={
        "Tool": ("fn",),
        "Tool.from_schema": ("fn", "name", "description", "schema"),
        "ToolDefinition": (),
    },
    lists={"Agent": None, "Capability": None, "override": None, "FunctionToolset": 0},
    unread=("AbstractToolset",),
    injected=("RunContext",),
    variadics="collected",
    unwraps_one_model=True,
    attribute_docstrings=True,
    lax_defaults=True,
)
OPENAI_AGENTS = Framework(
    "openai-agents",
    ("agents",),
    descriptions.for_openai_agents,
    ("docstring", "annotated", "field"),
    servers=("Agent",),
    methods={"as_tool": ("name", "description")},
    single_inputs={"as_tool": Field("input", STR)},
    makers={
        **dict.fromkeys(("function_tool", "tool"), ("fn",)),
        "FunctionTool": ("name", "description", "schema"),
    },
    injected=("RunContextWrapper", "ToolContext"),
    variadics="collected",
    strict=True,
    inlines_types=True,
)
LANGCHAIN = Framework(
    "langchain",
    ("langchain", "langchain_core", "langchain_classic", "langgraph", "deepagents"),
    descriptions.for_langchain,
    ("docstring", "annotated", "field"),
    methods={"bind_tools": (), "as_tool": ()},
    makers={
        "tool": ("name", "fn"),
        "create_retriever_tool": ("retriever", "name", "description"),
        "StructuredTool": (),
        "StructuredTool.from_function": ("fn", "coroutine", "name", "description"),
        "Tool": ("name", "fn", "description"),
        "Tool.from_function": ("fn", "name", "description"),
    },
    lists={
        **dict.fromkeys(("create_agent", "create_react_agent", "create_deep_agent"), 1),
        **dict.fromkeys(("ToolNode", "bind_tools"), 0),
    },
    single_inputs={
        **dict.fromkeys(("Tool", "Tool.from_function"), Field("__arg1", STR)),
        "create_retriever_tool": Field("query", STR, "query to look up in retriever"),
    },
    unread=("as_tool",),
    bases=("BaseTool",),
    injected=(
        *("InjectedToolArg", "InjectedToolCallId", "InjectedState", "InjectedStore"),
        *("ToolRuntime", "RunnableConfig"),
    ),
    reserved=("run_manager", "callbacks"),
    inlines_types=True,
)
STRANDS = Framework(
    "strands",
    ("strands",),
    descriptions.for_strands,
    ("field", "annotated", "docstring"),
    makers={"tool": ("fn", "description", "schema", "name"), "PythonAgentTool": ("name", "spec")},
    unread=("AgentTool",),
    injected=("ToolContext",),
    reserved=("self", "cls", "agent"),
    simplifies=True,
    placeholder="Parameter {}",
)

FRAMEWORKS = (FASTMCP, MCP, PYDANTIC_AI, OPENAI_AGENTS, LANGCHAIN, STRANDS)
BY_PACKAGE = {package: each for each in FRAMEWORKS for package in each.packages}
METHODS = {name for each in FRAMEWORKS for name in each.methods}
OWN_METHODS = {"tool_plain": PYDANTIC_AI, "bind_tools": LANGCHAIN}
"""The methods whose name alone tells the framework."""
DECORATORS = ("tool", "tool_plain", "function_tool", "mcp_tool")
REGISTRARS = (*DECORATORS, "add_tool", "add_function", "from_function")
"""The last names of all that makes a tool of one function."""
INJECTED = {name for each in FRAMEWORKS for name in each.injected}

# The frameworks' own names for an option, by the one that is used here.
_SPELLINGS = {
    "fn": ("func", "function", "tool"),
    "name": ("name_override", "name_or_fn", "name_or_callable", "tool_name"),
    "description": ("description_override", "tool_description"),
    "schema": (
        *("inputSchema", "input_schema", "params_json_schema", "json_schema", "args_schema"),
        *("parameters", "parameters_json_schema"),
    ),
    "spec": ("tool_spec",),
    "approval": ("needs_approval", "requires_approval"),
    "style": ("docstring_style", "docstring_format"),
    "read_only": ("readOnlyHint", "read_only_hint"),
    "idempotent": ("idempotentHint", "idempotent_hint"),
}
OPTIONS = {spelling: option for option, spellings in _SPELLINGS.items() for spelling in spellings}


def split(dotted: str) -> tuple[Framework | None, str]:
    """Return the framework that a dotted name is from, and the name without its modules."""
    top, *rest = dotted.split(".")
    is_member = len(rest) > 1 and rest[-2][:1].isupper()
    return BY_PACKAGE.get(top), ".".join(rest[-1 - is_member :])

"""Telling a parameter that another framework fills in, such as MCP's `Context`."""

import ast
from contextlib import suppress

from kottoc._diagnostics import Fault
from kottoc._extract.context import Context
from kottoc._source.imports import MissingModule
from kottoc._source.scopes import Binding, unquoted
from kottoc._source.syntax import last_name

_ALIASES = (ast.Name, ast.Attribute, ast.Subscript, ast.BinOp)
_LANGCHAIN = {"RunnableConfig", "ToolRuntime", "CallbackManagerForToolRun", "InjectedToolArg"}
_LANGCHAIN |= {
    "AsyncCallbackManagerForToolRun",
    "InjectedToolCallId",
    "InjectedState",
    "InjectedStore",
}
# By the package that they are imported from.
_CONTEXTS = {
    "mcp": ("the MCP SDK", {"Context", "RequestContext"}),
    "fastmcp": ("FastMCP", {"Context"}),
    "pydantic_ai": ("pydantic-ai", {"RunContext"}),
    "agents": ("openai-agents", {"RunContextWrapper", "ToolContext"}),
    "strands": ("strands", {"ToolContext"}),
    **dict.fromkeys(("langchain", "langchain_core", "langgraph"), ("LangChain", _LANGCHAIN)),
}


def framework_of(annotation: ast.expr | None, context: Context) -> str:
    """Return the framework whose context an annotation names, or "". It need not be installed."""
    modules = context.resolver.modules
    consulted, found = set(modules.consulted), ""
    with suppress(Fault, RecursionError), context.resolver.probing(context.scope):
        found = _search(annotation, context, set()) if annotation else ""
    modules.consulted = consulted
    return found


def _search(annotation: ast.expr, context: Context, seen: set[Binding]) -> str:
    for node in ast.walk(unquoted(annotation, context.scope)):
        if not isinstance(node, ast.Name | ast.Attribute):
            continue
        try:
            symbol = context.resolver.resolve(node, context.scope)
        except MissingModule as missing:
            imported = missing.binding.imported
            entry = imported and _CONTEXTS.get(imported.module.partition(".")[0])
            if imported and entry and {imported.attribute, last_name(node)} & entry[1]:
                return entry[0]
        except Fault:
            continue
        else:
            if (
                isinstance(symbol, Binding)
                and symbol not in seen
                and isinstance(symbol.value, _ALIASES)
            ):
                seen.add(symbol)
                if found := _search(symbol.value, context.inside(symbol.header), seen):
                    return found
    return ""

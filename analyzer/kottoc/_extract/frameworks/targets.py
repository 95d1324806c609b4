"""The function behind what is handed to a framework, which may be wrapped or already a tool."""

import ast

from kottoc._extract.frameworks import table
from kottoc._extract.frameworks.literals import Unknown
from kottoc._extract.frameworks.sites import named
from kottoc._extract.frameworks.table import Framework
from kottoc._extract.frameworks.values import Follower, Value
from kottoc._source.classes import lineage
from kottoc._source.syntax import keywords, last_name

_MAX_WRAPPERS = 8


def function_of(
    written: Value, follower: Follower, *, takes_tools: bool, depth: int = 0
) -> Value | None:
    """Return a function or a class, or raise `Unknown`.

    Return None for a tool that has been made already, since it is read where it is made. With
    `takes_tools`, the framework accepts such a tool here as well as a function.
    """

    def inside(part: Value, takes_tools: bool = takes_tools) -> Value | None:
        return function_of(part, follower, takes_tools=takes_tools, depth=depth + 1)

    if depth > _MAX_WRAPPERS:
        raise Unknown(written)
    value = follower.follow(written)
    if function := value.function:
        for decorator in (Value(each, function.scope, value.given) for each in function.decorators):
            match decorator.node:
                case ast.Call(wraps, [inner]) if last_name(wraps) == "wraps":
                    return inside(decorator.part(inner))
            if takes_tools and _makes_tool(decorator, follower):
                return None
        if follower.assigned(function, "__signature__"):
            raise Unknown(written)
    if value.function or value.cls:
        return value
    match None if value.symbol else value.node:
        case ast.Attribute(tool, "fn" | "func" | "function"):
            return inside(value.part(tool), takes_tools=True)
        case ast.Call() if _makes_tool(value, follower) or (
            takes_tools and _is_tool_object(value, follower)
        ):
            return None
        case ast.Call(wrapper, [wrapped, *_]) if last_name(wrapper) != "partial":
            return inside(value.part(wrapped))  # A decorator, called by hand.
    raise Unknown(value if value.symbol else written)


def tool_class(value: Value, follower: Follower) -> tuple[Framework, dict[str, Value]] | None:
    """Return the framework and the options of a class that is a tool by its base."""
    cls = value.cls
    if not (cls and any("Tool" in last_name(base) for base in vars(cls.node)["bases"])):
        return None
    family = lineage(cls, follower.resolver)
    for framework, base in map(table.split, family.externals):
        if framework and base in framework.bases:
            options = {}
            for name in ("name", "description", "args_schema", "_arun", "_run"):
                member = family.attribute(name, follower.resolver)
                if member and member.value:
                    given = Value(_default(member.value), member.scope)
                    options[table.OPTIONS.get(name, name)] = given
                elif member and member.is_function and name.endswith("run"):
                    options["fn"] = named(member, {})
            return framework, options
    return None


def _default(node: ast.expr) -> ast.expr:
    """Return the `x` of `Field(x)` or `Field(default=x)`, and anything else as it is."""
    if isinstance(node, ast.Call) and last_name(node) == "Field":
        return keywords(node).get("default") or next(iter(node.args), node)
    return node


def _makes_tool(value: Value, follower: Follower) -> bool:
    node = value.node
    while isinstance(node, ast.Call):
        node = node.func
    framework, name = table.split(follower.follow(value.part(node)).external)
    return framework is not None and name in framework.makers


def _is_tool_object(call: Value, follower: Follower) -> bool:
    """Return whether a call gives a library's own tool, or one whose class is read as a tool."""
    kind = follower.class_of(call)
    if kind and kind.cls:
        bases = map(table.split, lineage(kind.cls, follower.resolver).externals)
        return any(framework and name in framework.bases for framework, name in bases)
    return bool(kind and kind.external and not vars(call.node)["args"])

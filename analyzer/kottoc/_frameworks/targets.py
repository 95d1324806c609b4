"""The function behind what is handed to a framework, which may be wrapped or already a tool."""

import ast

from kottoc._evaluate.values import Unknown, Value
from kottoc._frameworks import subclasses
from kottoc._frameworks.tracer import Tracer
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import last_name

_MAX_WRAPPERS = 8


def function_of(
    written: Value, tracer: Tracer, *, takes_tools: bool, depth: int = 0
) -> Value | None:
    """Return a function or a class, or raise `Unknown`.

    Return None for a tool that has been made already, since it is read where it is made. With
    `takes_tools`, the framework accepts such a tool here as well as a function.
    """

    def inside(part: Value, takes_tools: bool = takes_tools) -> Value | None:
        return function_of(part, tracer, takes_tools=takes_tools, depth=depth + 1)

    if depth > _MAX_WRAPPERS:
        raise Unknown(written)
    value = tracer.follow(written)
    if function := value.function:
        for decorator in (Value(each, function.scope, value.given) for each in function.decorators):
            match decorator.node:
                case ast.Call(wraps, [inner]) if last_name(wraps) == "wraps":
                    return inside(decorator.part(inner))
            if takes_tools and is_made(decorator, tracer):
                return None
        if tracer.assigned(function, "__signature__"):
            raise Unknown(written)
    if value.function or value.cls:
        return value
    match None if value.symbol else value.node:
        case ast.Attribute(tool, "fn" | "func" | "function"):
            return inside(value.part(tool), takes_tools=True)
        case ast.Lambda(arguments) as node if not (arguments.vararg or arguments.kwarg):
            return Value.of(_defined(node, value.scope), value.given)
        case ast.Call() if is_made(value, tracer) or (
            takes_tools and _is_tool_object(value, tracer)
        ):
            return None
        case ast.Call(wrapper, [wrapped, *_]) if last_name(wrapper) != "partial":
            return inside(value.part(wrapped))  # A decorator, called by hand.
    raise Unknown(value if value.symbol else written)


def _defined(node: ast.Lambda, scope: Scope) -> Binding:
    """Return a lambda as the `def` that has the same name and signature."""
    function = ast.parse("def f(): pass").body[0]
    vars(function).update(name="<lambda>", args=node.args)
    return Binding(scope, "<lambda>", ast.copy_location(function, node))


def is_made(value: Value, tracer: Tracer) -> bool:
    """Return whether a call or a decorator is a framework's own way to make a tool."""
    framework, name = tracer.made_by(value)
    return framework is not None and name in (
        *framework.makers,
        *framework.unread,
        *framework.wrappers,
    )


def is_object(value: Value, tracer: Tracer) -> bool:
    """Return whether a followed value is made by a class, a package or an agent's `as_tool`."""
    if not isinstance(value.node, ast.Call) or value.symbol:
        return False
    callee = tracer.follow(value.part(value.node.func))
    return bool(callee.cls or callee.external) or last_name(value.node) in tracer.catalog.methods


def _is_tool_object(call: Value, tracer: Tracer) -> bool:
    """Return whether a call gives a library's own tool, or one whose class is read as a tool."""
    kind = tracer.class_of(call)
    if kind and kind.cls:
        return bool(
            subclasses.tool_framework(kind.cls, tracer) or any(subclasses.bases(kind.cls, tracer))
        )
    is_class = kind and kind.external.rpartition(".")[2][:1].isupper()
    return bool(kind and kind.external and (is_class or not vars(call.node)["args"]))

"""A registration, and the options that it is given: as arguments, by its server, or afterwards."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kottoc._diagnostics import Place
from kottoc._frameworks import literals, table
from kottoc._frameworks.table import Framework
from kottoc._frameworks.values import Follower, Value
from kottoc._source.scopes import Binding

LOOSE = "tools"
"""The server of the tools that are made without one."""

# What a toolset is given holds for each of its tools.
_INHERITED = ("approval", "style")


@dataclass(frozen=True)
class Registration:
    framework: Framework
    server: str
    at: Value
    """The decorator or the call, in the module that is being read."""
    form: str = ""
    """The method or the maker, as in the framework's table."""
    options: Mapping[str, Value] = field(default_factory=dict)
    """`fn` has been followed to a function or a class. `**` is what could not be unpacked."""
    registrar: Place | None = None
    """Where the method, the maker or the helper that registers it is named."""

    @property
    def holder(self) -> Binding | None:
        """The name that holds what the decorator or the call gives."""
        node = self.at.node
        return next((b for b in self.at.scope.bindings if node in (b.value, *b.decorators)), None)


def given(
    start: Registration,
    arguments: Sequence[Value],
    call: Value | None,
    follower: Follower,
    *,
    is_named: bool = False,
) -> dict[str, Value]:
    """Return a call's options. With `is_named`, a lone argument is a name and not a function."""
    names = {**start.framework.methods, **start.framework.makers}.get(start.form, ())
    options = dict(zip(names, arguments, strict=False))
    takes_either = not is_named and start.form in table.DECORATORS and names[:1] == ("name",)
    if takes_either and len(arguments) == 1 and not _is_text(follower.follow(arguments[0])):
        options = {"fn": arguments[0]}  # `tool(f)`, as against `tool("name")`.
    options |= keywords(call, follower) if call else {}
    return {
        k: v for k, v in options.items() if getattr(follower.follow(v).node, "value", 0) is not None
    }


def keywords(call: Value, follower: Follower) -> dict[str, Value]:
    """Return the options that a call gives by name."""
    options: dict[str, Value] = {}
    for each in getattr(call.node, "keywords", ()):
        value = call.part(each.value)
        try:
            named = {each.arg: value} if each.arg else literals.entries(value, follower)
        except literals.Unknown:
            named = {"**": value}
        options |= {table.OPTIONS.get(name, name): value for name, value in named.items()}
    return options


def inherited(server: Value, follower: Follower) -> dict[str, Value]:
    """Return the options that the call which makes a server hands down to its tools."""
    written = getattr(server.node, "keywords", ())
    if not any(table.OPTIONS.get(each.arg) in _INHERITED for each in written):
        return {}
    return {k: v for k, v in keywords(server, follower).items() if k in _INHERITED}


def assigned(registration: Registration, follower: Follower) -> dict[str, Value]:
    """Return the options that are set on a tool object, as in `search.description = ...`."""
    is_object = registration.form in registration.framework.makers
    if not (is_object and registration.at.scope.changes and (holder := registration.holder)):
        return {}
    names = ("name", "description", "args_schema", "needs_approval")
    found = {table.OPTIONS.get(name, name): follower.assigned(holder, name) for name in names}
    return {name: value for name, value in found.items() if value}


def _is_text(value: Value) -> bool:
    return isinstance(value.node, ast.Constant | ast.JoinedStr | ast.BinOp)

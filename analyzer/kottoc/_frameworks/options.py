"""A registration, and the options that it is given: as arguments, by its server, or afterwards."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kottoc._diagnostics import Place
from kottoc._evaluate.containers import UNPACKED
from kottoc._evaluate.values import Unknown, Value
from kottoc._frameworks.row import Framework, Role
from kottoc._frameworks.tracer import Tracer
from kottoc._source.scopes import Binding

LOOSE = "tools"
"""The server of the tools that are made without one."""

# What a toolset is given holds for each of its tools.
_INHERITED = ("approval", "style")


@dataclass(frozen=True)
class Registration:
    """The making of a tool or, as `role` says, of something else that a server or an agent has."""

    framework: Framework
    server: str
    at: Value
    """The decorator or the call."""
    form: str = ""
    """The method or the maker, as in the framework's table."""
    options: Mapping[str, Value] = field(default_factory=dict)
    """`fn` has been followed to a function or a class. `**` is what could not be unpacked."""
    registrar: Place | None = None
    """Where the method, the maker or the helper that registers it is named."""
    home: Value | None = None
    """The call that makes its server, if that is known."""

    @property
    def role(self) -> Role:
        return self.framework.role(self.form)

    @property
    def holder(self) -> Binding | None:
        """The name that holds what the decorator or the call gives."""
        node = self.at.node
        return next((b for b in self.at.scope.bindings if node in (b.value, *b.decorators)), None)


def given(
    start: Registration,
    arguments: Sequence[Value],
    call: Value | None,
    tracer: Tracer,
    *,
    is_named: bool = False,
) -> dict[str, Value]:
    """Return a call's options. With `is_named`, a lone argument is a name and not a function."""
    framework = start.framework
    names = framework.signatures.get(start.form, ())
    options = dict(zip(names, arguments, strict=False))
    takes_either = (
        not is_named and start.form in framework.decorators and names[:1] in (("name",), ())
    )
    if takes_either and len(arguments) == 1 and not _is_text(tracer.follow(arguments[0])):
        options = {"fn": arguments[0]}  # `tool(f)`, as against `tool("name")`.
    options |= keywords(call, framework, tracer) if call else {}
    return {k: v for k, v in options.items() if not tracer.follow(v).is_nothing}


def of_call(call: Value, framework: Framework, form: str, tracer: Tracer) -> dict[str, Value]:
    arguments = list(map(call.part, vars(call.node)["args"]))
    return given(Registration(framework, LOOSE, call, form), arguments, call, tracer)


def keywords(call: Value, framework: Framework, tracer: Tracer) -> dict[str, Value]:
    """Return the options that a call gives by name."""
    options: dict[str, Value] = {}
    for each in getattr(call.node, "keywords", ()):
        value = call.part(each.value)
        try:
            options |= (
                {framework.option(each.arg): value}
                if each.arg
                else tracer.entries(value, framework)
            )
        except Unknown:
            options[UNPACKED] = value
    return options


def inherited(server: Value, framework: Framework, tracer: Tracer) -> dict[str, Value]:
    """Return the options that the call which makes a server hands down to its tools."""
    written = getattr(server.node, "keywords", ())
    if not any(framework.option(each.arg) in _INHERITED for each in written):
        return {}
    return {k: v for k, v in keywords(server, framework, tracer).items() if k in _INHERITED}


def assigned(registration: Registration, tracer: Tracer) -> dict[str, Value]:
    """Return the options that are set on a tool object, as in `search.description = ...`."""
    framework = registration.framework
    is_object = registration.form in framework.makers
    if not (is_object and registration.at.scope.changes and (holder := registration.holder)):
        return {}
    return {
        option: value
        for option in ("name", "description", "schema", "approval")
        for spelling in framework.spelled(option)
        if (value := tracer.assigned(holder, spelling))
    }


def _is_text(value: Value) -> bool:
    return isinstance(value.node, ast.Constant | ast.JoinedStr | ast.BinOp)

"""The project's own classes that are tools, servers or agents by their base."""

import ast
import re
from collections.abc import Iterator

from kottoc._evaluate.classes import lineage
from kottoc._evaluate.values import Value
from kottoc._frameworks import options, table
from kottoc._frameworks.row import Framework
from kottoc._frameworks.tracer import Tracer
from kottoc._source.scopes import Binding
from kottoc._source.syntax import is_base_init, last_name, start

_SHOWN = ("name", "description", "schema")
_OWN_BASE = re.compile(r"Tool$|Tools?Base$|^BaseTool")
_GIVES_SCHEMA = re.compile(r"(parameters|params|schema|inputs)$")
# Other programs have tools too, such as a drawing program's brushes.
_FOR_A_MODEL = re.compile(r'(?i)schema|mcp|llm|openai|anthropic|agent|"function"|^parameters$')


def bases(cls: Binding, tracer: Tracer) -> Iterator[tuple[Framework, str]]:
    """Yield each framework's class that a class is derived from."""
    if vars(cls.node)["bases"]:
        family, catalog = lineage(cls, tracer.resolver), tracer.catalog
        described = [
            *map(catalog.described, family.classes[1:]),
            *map(catalog.described, family.externals),
        ]
        for framework, name in map(catalog.split, [*filter(None, described), *family.externals]):
            if framework:
                yield framework, name


def tool_framework(cls: Binding, tracer: Tracer) -> Framework | None:
    """Return the framework of a class that is a tool, if only by the name of the project's base."""
    if not (vars(cls.node)["bases"] and may_be_tool(cls, tracer)):
        return None
    if found := list(bases(cls, tracer)):
        return next((framework for framework, base in found if base in framework.bases), None)
    for base in lineage(cls, tracer.resolver).classes[1:]:
        if _OWN_BASE.search(base.name) and any(
            map(_FOR_A_MODEL.search, base.scope.module.words.lines)
        ):
            return table.OWN
    return None


def strange_base(cls: Binding, tracer: Tracer) -> str:
    """Return the name of an unknown package's `BaseTool` that a class is derived from, or ""."""
    externals = lineage(cls, tracer.resolver).externals
    named = (each for each in externals if each.endswith((".BaseTool", ".Tool")))
    return next((each for each in named if not tracer.catalog.split(each)[0]), "")


def may_be_tool(cls: Binding, tracer: Tracer) -> bool:
    """Return whether the bases of a class are worth following, which may open other modules."""
    written = [last_name(base) for base in vars(cls.node)["bases"]]
    members = cls.body.by_name.keys()
    known = tracer.catalog
    if any("Tool" in name or name in known.words for name in written) or known.runs & members:
        return True
    if members >= {"name", "description"} or (members & {*table.OWN.runs} and "Tool" in cls.name):
        return True
    beside = (each for name in written for each in cls.scope.by_name.get(name, ()))
    return any(
        may_be_tool(b, tracer) for b in beside if b.is_class and start(b.node) < start(cls.node)
    )


def declared(cls: Binding, framework: Framework, tracer: Tracer) -> dict[str, Value]:
    """Return the options that a tool's class has as attributes, or hands to its base."""
    found = attributes(cls, framework, _SHOWN, tracer)
    for node in cls.decorators:
        match node:
            case ast.Call(function, [schema]) if _GIVES_SCHEMA.search(last_name(function)):
                found["schema"] = Value(schema, cls.scope)
    family = lineage(cls, tracer.resolver)
    for name in framework.runs:
        method = family.attribute(name, tracer.resolver)
        owner = method and method.scope.owner
        # The method of the project's own base only passes a call on.
        is_base = owner is family.classes[-1] and owner is not cls
        is_base |= bool(owner and owner is not cls and re.fullmatch(r"(Base)?Tool", owner.name))
        if method and method.is_function and not (is_base and not framework.packages):
            found["fn"] = Value.of(method)
            break
    for init in (each for each in cls.body.by_name.get("__init__", ()) if each.is_function):
        for statement, _ in init.body.statements:
            if isinstance(statement, ast.Expr) and is_base_init(statement.value):
                found |= definition(Value(statement.value, init.body), framework, tracer)
    return found


def attributes(
    cls: Binding, framework: Framework, wanted: tuple[str, ...], tracer: Tracer
) -> dict[str, Value]:
    """Return the options that an object of a class has as attributes, properties or getters."""
    instance, found = Value.of(cls).called(), {}
    for option in wanted:
        for spelling in framework.spelled(option):
            value = tracer.attribute(instance, spelling, instance)
            if value and value.function:
                value = tracer.result(value, value.given)
            if value and not value.is_nothing and (not value.symbol or value.cls):
                found[option] = value
                break
    return found


def definition(call: Value, framework: Framework, tracer: Tracer) -> dict[str, Value]:
    """Return those of the keywords of a tool's constructor that a model gets to see."""
    given = options.keywords(call, framework, tracer)
    return {name: given[name] for name in _SHOWN if name in given}

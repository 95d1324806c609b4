"""Tools that no call of a known framework makes: a module's own, and those of strangers.

A stranger may also be given tools or an output type, as an agent or a request is.
"""

import ast
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

from kottoc._diagnostics import Diagnostic
from kottoc._evaluate import containers
from kottoc._evaluate.values import Unknown, Value
from kottoc._frameworks import gaps, options, subclasses, table
from kottoc._frameworks.options import LOOSE, Registration
from kottoc._frameworks.sites import Site
from kottoc._frameworks.tracer import Tracer
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import keywords, last_name


def of_module(scope: Scope) -> Iterator[Registration]:
    """Yield the tool that a module is, by a constant such as `TOOL_SPEC`."""
    index = scope.module.words
    for framework in (each for each in table.FRAMEWORKS if each.module_spec):
        name, *signs = framework.module_spec
        packages = {each.partition(".")[0] for each in index.imports}
        has_sign = any(each in packages or f'"{each}"' in index.lines for each in signs)
        if has_sign and (spec := scope.by_name.get(name, [None])[-1]) and spec.value:
            given = {"spec": Value(spec.value, scope)}
            yield Registration(framework, LOOSE, Value.of(spec), name, given)


def of_strangers(
    sites: Sequence[Site], found: Sequence[Registration], tracer: Tracer
) -> tuple[list[Registration], list[Diagnostic]]:
    """Return the tools of a project's own `@tool`, and a gap for each of an unknown package's.

    The `sites` are those at which the table found nothing.
    """
    known = {each.options["fn"].symbol for each in found if "fn" in each.options}
    own, said = [], []
    for site in sites:
        at, name = site.value, last_name(site.value.node)
        is_mark = site.decorated and name in table.OWN.decorators and site.decorated not in known
        if not (is_mark or "tools" in keywords(at.node)):
            continue
        callee = tracer.follow(at.part(getattr(at.node, "func", at.node)))
        if callee.external and not tracer.catalog.split(callee.external)[0]:
            if is_mark or _has_plain_function(at.part(keywords(at.node)["tools"]), known, tracer):
                said.append(gaps.unknown_framework(at, callee.external))
        elif is_mark and site.decorated and callee.function and _does_something(callee.function):
            is_call = isinstance(at.node, ast.Call)
            given = options.of_call(at, table.OWN, name, tracer) if is_call else {}
            given["fn"] = Value.of(site.decorated, at.given)
            own.append(Registration(table.OWN, LOOSE, at, name, given))
    return own, said


def holders(
    sites: Sequence[Site], made: Sequence[Registration], tracer: Tracer
) -> list[Registration]:
    """Return the calls and classes among `sites` that get the project's tools or an output type."""
    row, known, found = table.STRANGER, {each.at.node for each in made}, []
    for at in (each.value for each in sites if not each.decorated):
        if at.node in known or not (given := _handed(at, tracer)):
            continue
        callee = tracer.follow(at.part(getattr(at.node, "func", at.node)))
        if not tracer.catalog.split(callee.external)[0]:
            is_agent = at.cls or "agent" in last_name(at.node).lower()
            found.append(Registration(row, LOOSE, at, "agent" if is_agent else "request", given))
    return found


def _handed(at: Value, tracer: Tracer) -> dict[str, Value]:
    row = table.STRANGER
    if cls := at.cls:
        has_tools = not cls.body.by_name.keys().isdisjoint(row.spelled("tools"))
        given = subclasses.attributes(cls, row, ("tools",), tracer) if has_tools else {}
    elif isinstance(at.node, ast.Call):
        named = keywords(at.node)
        given = {row.option(name): at.part(node) for name, node in named.items()}
        if "response_model" in named and not named.keys() & {"model", "messages", "prompt"}:
            del given["output"]  # It is a web route's.
        if "structured" in last_name(at.node) and "output" not in given:
            classes = (each for each in map(at.part, at.node.args) if tracer.follow(each).cls)
            given |= dict(zip(["output"], classes, strict=False))
    else:
        return {}
    found = {}
    if "output" in given and tracer.follow(given["output"]).cls:
        found["output"] = given["output"]
    if "tools" in given and _has_tool(tools := _collected(given["tools"], tracer), tracer):
        found["tools"] = tools
    return found


def _collected(tools: Value, tracer: Tracer) -> Value:
    """Return the list in a container such as `ToolCollection(first, second)`."""
    held = tracer.follow(tools)
    match None if held.symbol else held.node:
        case ast.Call(function, [*items]) if items and tracer.follow(held.part(function)).cls:
            is_list = isinstance(items[0], ast.List | ast.Tuple)
            return held.part(items[0]) if is_list else held.made(ast.List(items))
    return tools


def _has_tool(tools: Value, tracer: Tracer) -> bool:
    with suppress(Unknown):
        for held in map(tracer.follow, containers.items(tools, tracer)):
            kind = held if held.cls or held.function else tracer.class_of(held)
            if held.function or (kind and kind.cls and subclasses.tool_framework(kind.cls, tracer)):
                return True
    return False


def _has_plain_function(tools: Value, known: Container[object], tracer: Tracer) -> bool:
    with suppress(Unknown):
        functions = (tracer.follow(each).function for each in containers.items(tools, tracer))
        return any(each and not each.decorators and each not in known for each in functions)
    return False


def _does_something(function: Binding) -> bool:
    bodies = (getattr(each, "value", None) for each, _ in function.body.statements)
    return any(each and not isinstance(each, ast.Constant) for each in bodies)

"""Tools that no call of a known framework makes: a module's own, and those of strangers."""

import ast
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

from kottoc._diagnostics import Diagnostic
from kottoc._evaluate import containers
from kottoc._evaluate.values import Unknown, Value
from kottoc._frameworks import gaps, options, table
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


def _has_plain_function(tools: Value, known: Container[object], tracer: Tracer) -> bool:
    with suppress(Unknown):
        functions = (tracer.follow(each).function for each in containers.items(tools, tracer))
        return any(each and not each.decorators and each not in known for each in functions)
    return False


def _does_something(function: Binding) -> bool:
    bodies = (getattr(each, "value", None) for each, _ in function.body.statements)
    return any(each and not isinstance(each, ast.Constant) for each in bodies)

"""The `Searchable(...)` calls in a module, read for review. No stored manifest holds them."""

import ast
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from kotto._manifest.declarations import Agent
from kotto._manifest.link import Types
from kottoc._diagnostics import Fault, Place
from kottoc._extract import agents, functions, inline, marks
from kottoc._extract.context import Context, Extraction
from kottoc._source.calls import holder_name
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords, last_name

DEFAULT_TOP = 5


@dataclass(frozen=True)
class Search:
    name: str
    place: Place
    top: int
    agents: tuple[Agent, ...]
    """A loose tool comes as an agent without a name."""
    computed: tuple[str, ...]
    """The names of the parts that only a run can know."""
    definitions: Types


def read(build: Extraction) -> tuple[Search, ...]:
    # What is wrong with another file's agent is that file's fault, and must not fail this build.
    own = Extraction(build.resolver, build.comments, context_owner=build.context_owner)
    found, names = [], Counter[str]()
    for _, call, scope in inline.calls_of(build, ["Searchable"]):
        names[name := holder_name(call, scope)] += 1
        name = name if names[name] == 1 else f"{name} ({names[name]})"
        context, top = own.at(scope), DEFAULT_TOP
        parts = [part for each in call.args for part in _parts(each, context)]
        with suppress(Fault, KeyError):
            top = given if type(given := context.constant(keywords(call)["top"])) is int else top
        known = tuple(each for each in parts if isinstance(each, Agent))
        computed = tuple(each for each in parts if isinstance(each, str))
        found.append(Search(name, scope.module.place(call), top, known, computed, own.definitions))
    return tuple(found)


def _parts(written: ast.expr, context: Context, depth: int = 0) -> Iterator[Agent | str]:
    """Yield the agents and tools that an argument holds, and the name of each unknown part."""
    written = written.value if isinstance(written, ast.Starred) else written
    faults = context.build.diagnostics
    faults.clear()
    with suppress(Fault, RecursionError):
        node, inner = context.followed(written)
        if isinstance(node, ast.List | ast.Tuple) and depth < 10:
            yield from (part for each in node.elts for part in _parts(each, inner, depth + 1))
            return
        if (agent := _agent(node, inner)) and not any(f.severity == "error" for f in faults):
            yield agent
            return
    yield last_name(written) or "tools"


def _agent(node: ast.expr, context: Context) -> Agent | None:
    is_call = isinstance(node, ast.Call)
    if isinstance(node, ast.Call) and context.known(node.func) == "kotto.Tool":
        return Agent("", tools=(inline.tool_at(node, context),))
    named = node.func if isinstance(node, ast.Call) else node
    if not isinstance(named, ast.Name | ast.Attribute):
        return None
    binding = context.resolver.origin(named, context.scope)
    if not isinstance(binding, Binding):
        return None
    context = replace(context, scope=binding.scope)
    if is_call:
        return agents.agent(binding, context) if binding.is_class else None
    mark = marks.used(binding, context) if binding.scope.owner is None else None
    return Agent("", tools=(functions.tool(mark, "", context),)) if mark else None

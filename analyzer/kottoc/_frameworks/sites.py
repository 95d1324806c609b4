"""The decorators, calls and classes of a scope that may register a tool.

Most of a module is about something else, so only statements with a telling line are entered.
"""

import ast
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import lru_cache

from kottoc._frameworks import literals, table
from kottoc._frameworks.values import Follower, Given, Value
from kottoc._source.calls import own_names
from kottoc._source.lines import Lines
from kottoc._source.scopes import Binding, Module, Scope
from kottoc._source.syntax import last_name

# A function of such a name is looked into wherever it is called or handed on.
HELPER = re.compile(r"(?i)tool|register")

_WORDS = (
    "@",
    "ool",
    "register",
    "add_function",
    "gent(",
    "def _run",
    "def _arun",
    "from_",
    "OpenAPI",
    ")(",
)
_TELLING = (
    r"^\s*@|Tool\.|\btools\s*=|def _a?run\b|\)\(|getattr\(.*tool"
    r"|([Tt]ool\w*|register\w*|add_function|from_function)([(\[),\]}]|\s*$)"
    r"|(_agent|Agent|from_openapi|from_fastapi|OpenAPIProvider)\("
)
# As in `add = server.add_tool`, `add = partial(tool, ...)`,
# `class Search(BaseTool)` and `import tool as mark`.
_RENAMING = re.compile(
    r"^\s*(?:(?:\w+\.)*(\w+) *(?::[^=]+)?= *(?:[\w.]*partial\()?(?:[\w.]+\.)?"
    rf"(?:{'|'.join(table.REGISTRARS)})\b(?![.\[])|class (\w+)\(.*Tool)|[Tt]ool +as +(\w+)"
)
# What these are given registers nothing yet.
_LOOKING = ("partial", "wraps", "isinstance", "callable", "getattr", "hasattr", "signature")


@dataclass(frozen=True)
class Site:
    value: Value
    """A call, a decorator, or the name of a class."""
    decorated: Binding | None = None
    is_handed: bool = False
    """Whether `value` is instead an argument or an item that may be a way to register tools."""


def sites(scope: Scope, given: Given, follower: Follower) -> Iterator[Site]:
    """Yield a scope's sites. A loop over a list that can be read gives its own for each turn."""
    lines = _telling_lines(scope.module)
    definitions = {b.node: b for b in scope.bindings if b.is_class or b.is_function}
    stack = [(node, given) for node in reversed(getattr(scope.node, "body", ()))]
    turns = 0
    hidden: set[str] = set()
    while stack:
        node, given = stack.pop()
        if not lines.touch(node):
            continue
        if binding := definitions.get(node):
            yield from (Site(Value(each, scope, given), binding) for each in binding.decorators)
            if binding.is_class:
                yield Site(named(binding, given))
            if lines.touch_body(node):
                yield from sites(binding.body, given, follower)
            continue
        if isinstance(node, ast.Call):
            yield Site(Value(node, scope, given))
        hidden.update(own_names(node))
        for each in _handed(node, aliases(scope.module)):
            if not (isinstance(each, ast.Name) and (each.id in hidden or _is_other(each, scope))):
                yield Site(Value(each, scope, given), is_handed=True)
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Call):
            # `server.tool(name=...)(f)` is one site.
            children[:1] = ast.iter_child_nodes(node.func)
        each_turn = _turns(node, scope, given, follower) if turns < literals.MAX_ITEMS else [given]
        turns += len(each_turn) - 1
        stack += [(child, turn) for turn in each_turn for child in children][::-1]


def named(binding: Binding, given: Given) -> Value:
    """Return a function or a class as a value that has been followed."""
    return Value(
        ast.copy_location(ast.Name(binding.name), binding.node), binding.scope, given, binding
    )


def _turns(node: ast.AST, scope: Scope, given: Given, follower: Follower) -> list[Given]:
    loop = node.generators[0] if isinstance(node, ast.ListComp | ast.GeneratorExp) else node
    if not isinstance(loop, ast.For | ast.comprehension):
        return [given]
    collection = Value(loop.iter, scope, given)
    try:
        turns = literals.turns(loop.target, collection, follower)
    except literals.Unknown as unknown:
        # Each variable then stands for what could not be read, which may be a parameter.
        names = (each.id for each in ast.walk(loop.target) if isinstance(each, ast.Name))
        is_parameter = isinstance(getattr(unknown.value.symbol, "node", None), ast.arg)
        return [{**given, **{(scope, name): unknown.value for name in names if is_parameter}}]
    except RecursionError:
        return [given]
    return [turn.given for turn in turns] or [given]


def _handed(node: ast.AST, known: Container[str]) -> Iterator[ast.expr]:
    match node:
        case ast.Call(function, arguments, keywords) if last_name(function) not in _LOOKING:
            held = [*arguments, *(each.value for each in keywords)]
        case ast.List(held, ast.Load()) | ast.Tuple(held, ast.Load()) | ast.Dict(values=held):
            pass
        case _:
            return
    for each in held:
        if isinstance(each, ast.Call):
            if last_name(each.func) in (*table.DECORATORS, "partial", "getattr"):
                yield each
        elif (name := last_name(each)) in table.REGISTRARS or name in known or HELPER.search(name):
            yield each


def _is_other(name: ast.Name, scope: Scope) -> bool:
    """Return whether a name is a module's, or a variable's as in `for tool in tools`."""
    if bindings := scope.by_name.get(name.id):
        others = (ast.Import, ast.For, ast.With)
        return any(isinstance(each.node, others) for each in bindings)
    return scope.parent is not None and _is_other(name, scope.parent)


@lru_cache(maxsize=8)
def aliases(module: Module) -> frozenset[str]:
    """Return a module's own names for a way to register tools, or for a class of them."""
    found = (_RENAMING.search(line) for line in module.lines if "ool" in line or "_func" in line)
    return frozenset(match[1] or match[2] or match[3] for match in found if match)


@lru_cache(maxsize=8)
def _telling_lines(module: Module) -> Lines:
    names = aliases(module)
    uses = (rf"\b{name}[(.),]" for name in names)
    return Lines(module, (*_WORDS, *names), "|".join([_TELLING, *uses]))

"""The decorators, calls, dicts and classes of a scope that may make a tool or an agent.

Most of a module is about something else, so only statements with a telling word are entered.
"""

import ast
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cache

from kottoc._evaluate import containers
from kottoc._evaluate.values import Given, Unknown, Value
from kottoc._frameworks.tracer import Tracer
from kottoc._source import words
from kottoc._source.calls import own_names
from kottoc._source.scopes import Binding, Module, Scope
from kottoc._source.syntax import last_name

# What these are given registers nothing yet.
_LOOKING = ("partial", "wraps", "isinstance", "callable", "getattr", "hasattr", "signature")


@cache
def may_help(name: str) -> bool:
    """Return whether a function of this name is looked into where it is called or handed on."""
    return bool(re.search(r"(?i)tool|register", name))


@dataclass(frozen=True)
class Site:
    value: Value
    """A call, a decorator, a dict, or the name of a class."""
    decorated: Binding | None = None
    is_handed: bool = False
    """Whether `value` is instead an argument or an item that may be a way to register tools."""


class Sites:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._telling: dict[Module, tuple[set[str], words.Mentions]] = {}

    def telling(self, module: Module) -> set[str]:
        """Return the module's words that may stand for a way to make a tool or an agent."""
        return self._of(module)[0]

    def _of(self, module: Module) -> tuple[set[str], words.Mentions]:
        if module not in self._telling:
            known, index = self._tracer.catalog.words, module.words
            names = index.with_renames(known.intersection([*index.lines, *index.renames]))
            endings = ("Agent", "_agent", "Server")
            names |= {
                w for w in index.lines if may_help(w) or w.endswith(endings) or "structured" in w
            }
            mentions = index.mentions([*names, words.DECORATOR, words.CALLED_RESULT])
            self._telling[module] = names, mentions
        return self._telling[module]

    def within(self, scope: Scope, given: Given) -> Iterator[Site]:
        """Yield a scope's sites. A loop over a list that can be read gives its own in each turn."""
        mentions = self._of(scope.module)[1]
        aliases = scope.module.words.with_renames(self._tracer.catalog.registrars)
        definitions = {b.node: b for b in scope.bindings if b.is_class or b.is_function}
        start = Value(ast.Constant(None), scope, given)
        stack = [(node, start) for node in reversed(getattr(scope.node, "body", ()))]
        turns = 0
        hidden: set[str] = set()
        while stack:
            node, at = stack.pop()
            if not mentions.touch(node):
                continue
            if binding := definitions.get(node):
                yield from (Site(at.part(each), binding) for each in binding.decorators)
                if binding.is_class:
                    yield Site(Value.of(binding, at.given))
                if mentions.touch_body(node):
                    yield from self.within(binding.body, at.given)
                continue
            if isinstance(node, ast.Call | ast.Dict):
                yield Site(at.part(node))
            hidden.update(own_names(node))
            for each in self._handed(node, aliases):
                if not (
                    isinstance(each, ast.Name) and (each.id in hidden or _is_other(each, scope))
                ):
                    yield Site(at.part(each), is_handed=True)
            children = list(ast.iter_child_nodes(node))
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Call):
                # `server.tool(name=...)(f)` is one site.
                children[:1] = ast.iter_child_nodes(node.func)
            each_turn = self._turns(node, at) if turns < containers.MAX_ITEMS else [at]
            turns += len(each_turn) - 1
            stack += [(child, turn) for turn in each_turn for child in children][::-1]

    def _turns(self, node: ast.AST, at: Value) -> list[Value]:
        loop = node.generators[0] if isinstance(node, ast.ListComp | ast.GeneratorExp) else node
        if not (isinstance(loop, ast.For | ast.comprehension) and self._may_make(node, at.scope)):
            return [at]
        try:
            turns = containers.turns(loop.target, at.part(loop.iter), self._tracer)
        except Unknown as unknown:
            # Each variable then stands for what could not be read, which may be a parameter.
            names = (each.id for each in ast.walk(loop.target) if isinstance(each, ast.Name))
            is_parameter = isinstance(getattr(unknown.value.symbol, "node", None), ast.arg)
            turns = [dict.fromkeys(names, unknown.value)] if is_parameter else []
        except RecursionError:
            turns = []
        if isinstance(loop, ast.comprehension):
            return list(map(at.binding, turns)) or [at]
        each_given = ({(at.scope, name): turn[name] for name in turn} for turn in turns)
        return [Value(at.node, at.scope, {**at.given, **each}) for each in each_given] or [at]

    def _may_make(self, loop: ast.AST, scope: Scope) -> bool:
        """Return whether a loop may make a tool or an agent, and is so worth unrolling."""
        telling, keys = self.telling(scope.module), self._tracer.catalog.schema_keys
        for node in ast.walk(loop):
            if isinstance(node, ast.Call):
                if isinstance(node.func, ast.Call) or last_name(node.func) in telling:
                    return True
            elif isinstance(node, ast.Dict):
                if any(getattr(key, "value", None) in keys for key in node.keys):
                    return True
            elif getattr(node, "decorator_list", None):
                return True
        return False

    def _handed(self, node: ast.AST, aliases: Container[str]) -> Iterator[ast.expr]:
        match node:
            case ast.Call(function, arguments, keywords) if last_name(function) not in _LOOKING:
                held = [*arguments, *(each.value for each in keywords)]
            case ast.List(held, ast.Load()) | ast.Tuple(held, ast.Load()) | ast.Dict(values=held):
                pass
            case _:
                return
        for each in held:
            if isinstance(each, ast.Call):
                if last_name(each.func) in (*self._tracer.catalog.decorators, "partial", "getattr"):
                    yield each
            elif (name := last_name(each)) in aliases or may_help(name):
                yield each


def _is_other(name: ast.Name, scope: Scope) -> bool:
    """Return whether a name is a module's, or a variable's as in `for tool in tools`."""
    if bindings := scope.by_name.get(name.id):
        others = (ast.Import, ast.For, ast.With)
        return any(isinstance(each.node, others) for each in bindings)
    return scope.parent is not None and _is_other(name, scope.parent)

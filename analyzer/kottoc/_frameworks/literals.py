"""The texts, lists and keyword arguments that followed expressions hold."""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

from kottoc._diagnostics import Fault, Place
from kottoc._evaluate.operations import MAX_SIZE
from kottoc._evaluate.partial import PartialReader
from kottoc._frameworks.values import Follower, Given, Value
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import last_name

Gap: TypeAlias = tuple[Place, str]
"""The place and the name of something that only a run can tell."""

MAX_ITEMS = 2_000

_TIDYING: dict[str, Callable[[str], str]] = {
    "dedent": textwrap.dedent,
    "cleandoc": inspect.cleandoc,
    **{name: getattr(str, name) for name in ("strip", "lstrip", "rstrip")},
}
_REWORDING = ("lower", "upper", "title", "capitalize", "replace", "removeprefix", "removesuffix")


class Unknown(Exception):
    """The value is only known at run time."""

    def __init__(self, value: Value) -> None:
        self.value = value


class _Reader(PartialReader):
    """It also knows what parameters and loop variables stand for, and `function.__doc__`."""

    def __init__(self, follower: Follower, given: Given) -> None:
        super().__init__(follower.resolver)
        self._follower, self._given = follower, given

    def unknown(self, node: ast.expr, scope: Scope) -> str:
        return super().unknown(node, scope).replace("computed", "unknown", 1)

    def _in_parts(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.BoolOp(ast.Or(), [*leading, last]):
                found = next(filter(None, (self.value(each, scope) for each in leading)), None)
                return found or self.value(last, scope)
            case ast.Call(ast.Attribute(text, name), []) if name in _TIDYING:
                return _TIDYING[name](self.text(text, scope))
            case ast.Call(ast.Attribute(text, name), parts, []) if name in _REWORDING:
                return self._reworded(name, [text, *parts], scope)
            case ast.Call(function, [text]) if last_name(function) in ("dedent", "cleandoc"):
                return _TIDYING[last_name(function)](self.text(text, scope))
        return super()._in_parts(node, scope)

    def _reworded(self, method: str, parts: list[ast.expr], scope: Scope) -> str | None:
        """Return what a method of `str` makes of texts that are wholly known."""
        gaps = len(self.computed)
        texts = [self.value(each, scope) for each in parts]
        if len(self.computed) == gaps and "<either> " not in str(texts):
            with suppress(TypeError):
                result = getattr(str, method)(*texts)
                return str(result) if len(result) <= MAX_SIZE else None
        del self.computed[gaps:]
        return None

    def value(self, node: ast.expr, scope: Scope) -> Any:
        if isinstance(node, ast.Constant) and isinstance(node.value, str | int | float | None):
            return node.value
        if not (self._given or isinstance(node, ast.Attribute | ast.Subscript)):
            return super().value(node, scope)
        held = self._follower.follow(Value(node, scope, self._given))
        if held.symbol or held.node is node or self._steps > MAX_ITEMS:
            return super().value(node, scope)
        outer, self._given = self._given, held.given
        self._steps += 1
        try:
            return self.value(held.node, held.scope)
        finally:
            self._given = outer


def readable(value: Value, follower: Follower) -> tuple[Any, list[Gap]]:
    """Return a JSON value with a placeholder for each unknown part, and those parts."""
    reader = _Reader(follower, value.given)
    return reader.value(value.node, value.scope), reader.computed


def constant(value: Value, follower: Follower) -> Any:
    """Return the whole of a JSON value, or raise `Unknown`."""
    found, gaps = readable(value, follower)
    # Both sides of `a if test else b` may be known, though the choice is not.
    if gaps or (isinstance(found, str) and found.startswith("<either> ")):
        raise Unknown(value)
    return found


def gap(value: Value, follower: Follower) -> Gap:
    """Return the place and the name of an expression, without any arguments that it has."""
    reader = _Reader(follower, {})
    reader.unknown(value.node, value.scope)
    return reader.computed[0]


def entries(value: Value, follower: Follower) -> dict[str, Value]:
    """Return the items of a dict, or the keyword arguments of a class. Raises `Unknown`.

    Items that are set later count too.
    """
    held = follower.follow(value)
    pairs: list[tuple[str | None, ast.expr]]
    match held.node:
        case ast.Dict(keys, values):
            names = [str(constant(held.part(key), follower)) if key else None for key in keys]
            pairs = list(zip(names, values, strict=True))
        case ast.Call(function, [], named) if last_name(function) == "dict" or (
            last_name(function)[:1].isupper()
        ):
            pairs = [(each.arg, each.value) for each in named]
        case ast.BinOp(left, ast.BitOr(), right):
            pairs = [(None, left), (None, right)]
        case _:
            raise Unknown(held if held.symbol else value)
    found: dict[str, Value] = {}
    for name, node in pairs:
        found |= entries(held.part(node), follower) if name is None else {name: held.part(node)}
    for statement, at in _changes(value, follower):
        match statement:
            case ast.Assign([ast.Subscript(ast.Name(), key)], item):
                found[str(constant(at.part(key), follower))] = at.part(item)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(), "update"), more, named)):
                for each in (*more, *(k.value for k in named if not k.arg)):
                    found |= entries(at.part(each), follower)
                found |= {k.arg: at.part(k.value) for k in named if k.arg}
    return found


def items(value: Value, follower: Follower) -> list[Value]:
    """Return the items of a collection, with those that are appended later. Raises `Unknown`."""
    found = []
    for item in (*_items(value, follower), *_appended(value, follower)):
        found.append(item)
        if len(found) > MAX_ITEMS:
            raise Unknown(value)
    return found


def _items(value: Value, follower: Follower) -> Iterator[Value]:
    held = follower.follow(value)
    match held.node:
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
            for part in parts:
                is_spread = isinstance(part, ast.Starred)
                inner = held.part(part.value if isinstance(part, ast.Starred) else part)
                yield from items(inner, follower) if is_spread else [inner]
        case ast.BinOp(left, ast.Add(), right) | ast.IfExp(_, left, right):
            yield from items(held.part(left), follower) + items(held.part(right), follower)
        case ast.Call(ast.Name("list" | "tuple" | "sorted" | "set"), [inner]):
            yield from items(held.part(inner), follower)
        case ast.Call(ast.Attribute(table, "values"), []):
            yield from entries(held.part(table), follower).values()
        case ast.Call(ast.Attribute(table, "items"), []):
            for key, item in entries(held.part(table), follower).items():
                pair = ast.Tuple([item.literal(key).node, item.node])
                yield item.part(ast.copy_location(pair, item.node))
        case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
            for turn in turns(loop.target, held.part(loop.iter), follower):
                yield turn.part(item)
        case _:
            raise Unknown(held if held.symbol else value)


def _appended(value: Value, follower: Follower) -> Iterator[Value]:
    for statement, at in _changes(value, follower):
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(), "extend"), [added])):
                yield from items(at.part(added), follower)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(), "append" | "insert"), [*_, added])):
                yield at.part(added)


def _changes(value: Value, follower: Follower) -> Iterator[tuple[ast.stmt, Value]]:
    """Yield the statements that change a variable's object in place, each with where it stands."""
    if not isinstance(value.node, ast.Name):
        return
    try:
        binding = follower.resolver.resolve(value.node, value.scope, as_value=True)
    except Fault:
        return
    if isinstance(binding, Binding):
        at = Value(value.node, binding.scope, value.given)
        yield from ((each, at) for each in binding.scope.changes.get(binding.name, ()))


def turns(target: ast.expr, collection: Value, follower: Follower) -> list[Value]:
    """Return the collection once for each turn of a loop over it, with its variables given."""

    def unpacked(target: ast.expr, item: Value) -> dict[str, Value]:
        if isinstance(target, ast.Name):
            return {target.id: item}
        names, parts = getattr(target, "elts", ()), items(item, follower)
        if len(names) != len(parts):
            raise Unknown(item)
        return {k: v for pair in zip(names, parts, strict=True) for k, v in unpacked(*pair).items()}

    scope = collection.scope
    bound = (unpacked(target, item) for item in items(collection, follower))
    return [
        Value(collection.node, scope, {**collection.given, **{(scope, n): b[n] for n in b}})
        for b in bound
    ]

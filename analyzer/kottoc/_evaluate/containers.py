"""The items of a list and the entries of a dict, each still an expression."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kottoc._evaluate.review import Reading
from kottoc._evaluate.values import Either, Unknown, Value
from kottoc._source.syntax import last_name

if TYPE_CHECKING:
    from kottoc._evaluate.follower import Follower

MAX_ITEMS = 2_000
UNPACKED = "**"
"""The key of what is unpacked into a dict, and cannot be read."""


def entries(value: Value, follower: Follower) -> dict[str, Value]:
    """Return the items of a dict, or the keyword arguments of a class. Raises `Unknown`."""
    held = follower.follow(value)
    pairs: list[tuple[ast.expr | None, ast.expr]]
    match None if held.symbol else held.node:
        case ast.Dict(keys, values):
            pairs = list(zip(keys, values, strict=True))
        case ast.Call(function, leading, named) if last_name(function) == "dict" or (
            last_name(function)[:1].isupper() and not leading
        ):
            pairs = [(None, each) for each in leading]
            pairs += [(held.literal(k.arg).node if k.arg else None, k.value) for k in named]
        case ast.Call(ast.Attribute(table, "copy"), []):
            pairs = [(None, table)]
        case ast.BinOp(left, ast.BitOr(), right):
            pairs = [(None, left), (None, right)]
        case Either() | ast.IfExp() | ast.BoolOp(ast.Or(), [_, _]):
            pairs = [(None, each.held()) for each in follower.options(held)]
        case _:
            written = held if held.symbol else value
            if not isinstance(data := Reading(follower).whole(written), dict):
                raise Unknown(written)
            return {str(key): held.literal(item) for key, item in data.items()}
    found: dict[str, Value] = {}
    for key, node in pairs:
        try:
            if key is None:
                found |= entries(held.part(node), follower)
            else:
                found[str(Reading(follower).whole(held.part(key)))] = held.part(node)
        except Unknown as unknown:
            found[UNPACKED] = unknown.value
    return found


def items(value: Value, follower: Follower) -> list[Value]:
    """Return all the items that a collection may have, or raise `Unknown`.

    A part that is spread into it and cannot be read comes as one item.
    """
    found = []
    for item in _items(value, follower):
        found.append(item)
        if len(found) > MAX_ITEMS:
            raise Unknown(value)
    return found


def _items(value: Value, follower: Follower) -> Iterator[Value]:
    def spread(part: Value) -> Iterator[Value]:
        try:
            yield from items(part, follower)
        except Unknown as unknown:
            yield unknown.value

    held = follower.follow(value)
    match None if held.symbol else held.node:
        case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
            for part in parts:
                if isinstance(part, ast.Starred):
                    yield from spread(held.part(part.value))
                else:
                    yield held.part(part)
        case ast.BinOp(left, ast.Add(), right):
            yield from (*spread(held.part(left)), *spread(held.part(right)))
        case Either() | ast.IfExp() | ast.BoolOp(ast.Or(), [_, _]):
            yield from (item for each in follower.options(held) for item in spread(each))
        case ast.Call(ast.Name("list" | "tuple" | "sorted" | "set"), [inner]) | ast.Call(
            ast.Attribute(inner, "copy"), []
        ):
            yield from items(held.part(inner), follower)
        case ast.Call(ast.Attribute(table, "values"), []):
            yield from entries(held.part(table), follower).values()
        case ast.Call(ast.Attribute(table, "items"), []):
            for key, item in entries(held.part(table), follower).items():
                pair = item.made(ast.Tuple([item.literal(key).node, item.held()]))
                yield item if key == UNPACKED else pair
        case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
            for turn in map(held.binding, turns(loop.target, held.part(loop.iter), follower)):
                if all(follower.decide(turn.part(test)) is not False for test in loop.ifs):
                    yield turn.part(item)
        case _:
            written = held if held.symbol and not held.cls else value
            yield from map(held.literal, Reading(follower).iterated(written))


def turns(target: ast.expr, collection: Value, follower: Follower) -> list[dict[str, Value]]:
    """Return a loop's variables in each turn, or raise `Unknown`."""
    each_item = (o for item in items(collection, follower) for o in follower.options(item))
    return [unpacked(target, item, follower) for item in each_item]


def unpacked(target: ast.expr, item: Value, follower: Follower) -> dict[str, Value]:
    """Return what each name in the target of an assignment gets, or raise `Unknown`."""
    if isinstance(target, ast.Name):
        return {target.id: item}
    names, parts = getattr(target, "elts", ()), items(item, follower)
    if len(names) != len(parts):
        raise Unknown(item)
    pairs = (unpacked(*pair, follower) for pair in zip(names, parts, strict=True))
    return {name: part for each in pairs for name, part in each.items()}

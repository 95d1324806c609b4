"""What a variable holds where it is used, given the branches and the changes in place before it.

The answer is an expression that is built here, so nothing is evaluated until it is asked for.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeAlias

from kottoc._evaluate.values import Given, Value, is_none
from kottoc._source.scopes import Binding, Guard, Scope
from kottoc._source.syntax import END, Position, changed_by, end, last_name, start

Decide: TypeAlias = Callable[[Value], bool | None]
"""Gives the truth of a test, or None if only a run can tell."""

_HEADERS = (ast.For, ast.AsyncFor, ast.With, ast.AsyncWith)


def position(use: Value, scope: Scope) -> Position:
    """Return how far a scope has run at a use. A function runs after what is around it."""
    inner: Scope | None = use.scope
    while inner and inner is not scope and not (inner.owner and inner.owner.is_function):
        inner = inner.parent
    return start(use.node) if inner is scope else END


def reaching(name: str, scope: Scope, use: Value, decide: Decide) -> list[tuple[Binding, bool]]:
    """Return the bindings that a use may see, each with whether it only may add to the last."""
    at = position(use, scope)
    around = scope.guards_at(at) if at != END else ()
    found = []
    for binding in reversed(scope.by_name[name]):
        if _bound_from(binding) > at or (binding.annotation and binding.value is None):
            continue
        if (
            runs := _runs(binding.guards, around, Value(use.node, scope, use.given), decide)
        ) is False:
            continue
        adds = runs is None and _adds_to_itself(binding)
        found.append((binding, adds))
        if runs or adds:
            break
    return found[::-1]


def added(binding: Binding, given: Given) -> Value:
    """Return the value of a `text += more` that may not run."""
    node = binding.value
    assert isinstance(node, ast.BinOp)
    whole = Value(node, binding.scope, given)
    return whole.made(ast.BinOp(node.left, node.op, whole.part(node.right).optional().held()))


def results(function: Binding, given: Given, decide: Decide) -> Iterator[Value]:
    """Yield what each `return` that may run gives, other than None."""
    for node, guards in function.body.statements:
        if isinstance(node, ast.Return) and node.value and not is_none(node.value):
            result = Value(node.value, function.body, given)
            # What a `try` returns is not the last word, since its handlers may return too.
            is_tried = any(isinstance(test, ast.Try) for test, _ in guards)
            if (runs := _runs(guards, (), result, decide)) is not False:
                yield result
            if runs and not is_tried:
                return


def changed(
    value: Value, name: str, statements: Iterable[ast.stmt], scope: Scope, given: Given
) -> Value:
    """Return a list or a dict after those of some statements that change `name` in place."""
    for statement in statements:
        for target in changed_by(statement):
            keys: list[ast.expr] = []
            at = Value(target, scope, given)
            while isinstance(target, ast.Subscript):
                keys.insert(0, at.part(target.slice).held())
                target = target.value
            if ast.unparse(target) == name:
                is_sure = not scope.guards_at(start(statement))
                value = _changed_at(value, keys, statement, at, is_sure)
    return value


def _changed_at(
    value: Value, keys: list[ast.expr], statement: ast.stmt, at: Value, is_sure: bool
) -> Value:
    if keys:
        before = at.made(ast.Subscript(value.held(), keys[0]))
        inner = _changed_at(before, keys[1:], statement, at, is_sure)
        return at.made(ast.Dict([None, keys[0]], [value.held(), inner.held()]))

    def spread(node: ast.expr) -> ast.expr:
        return at.made(ast.Starred(node)).node

    def maybe(node: ast.expr) -> ast.expr:
        return node if is_sure else at.part(node).optional().held()

    match statement:
        case ast.Assign(value=new) | ast.AnnAssign(value=ast.expr() as new):
            return at.part(new)
        case ast.AugAssign(op=op, value=more):
            return at.made(ast.BinOp(value.held(), op, maybe(more)))
        case ast.Expr(ast.Call(ast.Attribute(attr="append" | "add"), [item])):
            return at.made(ast.List([spread(value.held()), maybe(item)]))
        case ast.Expr(ast.Call(ast.Attribute(attr="insert"), [_, item])):
            return at.made(ast.List([maybe(item), spread(value.held())]))
        case ast.Expr(ast.Call(ast.Attribute(attr="extend"), [items])):
            return at.made(ast.List([spread(value.held()), spread(maybe(items))]))
        case ast.Expr(ast.Call(ast.Attribute(attr="setdefault"), [key, item])):
            return at.made(ast.Dict([key, None], [item, value.held()]))
        case ast.Expr(ast.Call(ast.Attribute(attr="update"), tables, named)):
            names = [at.literal(each.arg).node if each.arg else None for each in named]
            parts = [value.held(), *tables, *(each.value for each in named)]
            return at.made(ast.Dict([None, *[None] * len(tables), *names], parts))
        case ast.Expr(ast.Call(ast.Attribute(attr="sort" | "reverse"))):
            return value
    # What is taken out is still shown, beside a mark that the whole is not known.
    change = at.part(statement.value) if isinstance(statement, ast.Expr) else at
    return at.either([value, replace(change, symbol=at.scope.module)])


def _bound_from(binding: Binding) -> Position:
    node = binding.node
    if isinstance(node, _HEADERS):
        return start(node.body[0])
    return (0, 0) if isinstance(node, ast.arg) else end(node)


def _adds_to_itself(binding: Binding) -> bool:
    node = binding.value
    is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.BitOr)
    return is_sum and last_name(vars(node)["left"]) == binding.name


def _runs(
    guards: tuple[Guard, ...], around: tuple[Guard, ...], at: Value, decide: Decide
) -> bool | None:
    answer: bool | None = True
    for test, taken in guards:
        if (test, taken) in around:
            continue
        if isinstance(test, ast.Try | ast.TryStar):
            truth = True if taken else None
        elif (test, not taken) in around:
            return False
        else:
            truth = decide(at.part(test)) if isinstance(test, ast.expr) else None
        if truth is None:
            answer = None
        elif truth != taken:
            return False
    return answer

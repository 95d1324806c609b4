"""Finding where a constant is changed in place: `settings.MAX = 10`, `SIZES.append("xl")`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from kottoc._diagnostics import Fault, Place
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import changed_by, end, last_name, start

if TYPE_CHECKING:
    from kottoc._evaluate.resolver import Resolver


def before(
    use: ast.expr, scope: Scope, constant: Binding, resolver: Resolver
) -> Iterator[tuple[Place, ast.expr | None]]:
    """Yield each top-level statement that may change a constant before it is used.

    Each comes as its place, and the key that it sets, if it sets only one.
    """
    names = {constant.name, last_name(use)}
    for module in dict.fromkeys([constant.scope.module, scope.module, resolver.modules.main]):
        if module is scope.module:
            until = start(use)
        elif module is constant.scope.module:
            until = end(module.tree.body[-1])
        else:
            until = max(
                (start(b.node) for b in module.scope.bindings if b.imported), default=(0, 0)
            )
        for statement in (s for each in module.scope.changes.values() for s in each):
            for target in changed_by(statement) if end(statement) <= until else ():
                key = None
                while isinstance(target, ast.Subscript):
                    key, target = target.slice, target.value
                if last_name(target) in names and _names(target, module.scope, constant, resolver):
                    yield module.place(statement), key


def _names(target: ast.expr, scope: Scope, constant: Binding, resolver: Resolver) -> bool:
    with suppress(Fault):
        return resolver.resolve(target, scope, as_value=True) is constant
    return False

"""The nodes of a module that have some words, each with the scope of its names."""

import ast
from collections.abc import Iterator

from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import end, start
from kottoc._source.words import Mentions


def nodes_in(scope: Scope, mentions: Mentions) -> Iterator[tuple[ast.AST, Scope]]:
    """Yield the nodes on some lines, in a scope and in those inside it, in no fixed order."""
    definitions = {b.node: b for b in scope.bindings if b.is_class or b.is_function}
    stack: list[tuple[ast.AST, Scope]] = [(node, scope) for node in getattr(scope.node, "body", ())]
    while stack:
        node, around = stack.pop()
        if not mentions.touch(node):
            continue
        yield node, around
        children = list(ast.iter_child_nodes(node))
        if node in definitions:
            yield from nodes_in(definitions[node].body, mentions)
            children = [child for child in children if not isinstance(child, ast.stmt)]
        elif names := own_names(node):
            around = Scope(scope.module, None, around)
            for name in names:
                around.add(Binding(around, name, node))
        stack += [(child, around) for child in children]


def calls_in(scope: Scope, mentions: Mentions) -> Iterator[tuple[ast.Call, Scope]]:
    return ((node, at) for node, at in nodes_in(scope, mentions) if isinstance(node, ast.Call))


def own_names(node: ast.AST) -> list[str]:
    """Return what a lambda or a comprehension binds, which hides the same names outside it."""
    if isinstance(node, ast.Lambda):
        return [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
    targets = [generator.target for generator in getattr(node, "generators", ())]
    return [n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)]


def holder_name(node: ast.AST, scope: Scope) -> str:
    """Return the name of the function that a node is in, or else of the variable."""
    while scope.node is None and scope.parent:
        scope = scope.parent
    if scope.owner and scope.owner.is_function:
        return scope.owner.qualified_name
    holders = (
        b for b in scope.bindings if b.value and start(b.value) <= start(node) < end(b.value)
    )
    return next((binding.qualified_name for binding in holders), "(module)")

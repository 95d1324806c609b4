"""Every call in a module, each with the scope that its names are looked up in."""

import ast
from collections.abc import Iterator

from kottoc._source.lines import Lines
from kottoc._source.scopes import Binding, Scope


def calls_in(scope: Scope, lines: Lines) -> Iterator[tuple[ast.Call, Scope]]:
    """Yield the calls on some lines, in a scope and in those inside it, in no fixed order."""
    definitions = {b.node: b for b in scope.bindings if b.is_class or b.is_function}
    stack: list[tuple[ast.AST, Scope]] = [(node, scope) for node in getattr(scope.node, "body", ())]
    while stack:
        node, around = stack.pop()
        if not lines.touch(node):
            continue
        children = list(ast.iter_child_nodes(node))
        if node in definitions:
            yield from calls_in(definitions[node].body, lines)
            children = [child for child in children if not isinstance(child, ast.stmt)]
        elif isinstance(node, ast.Call):
            yield node, around
        elif names := own_names(node):
            around = Scope(scope.module, None, around)
            for name in names:
                around.add(Binding(around, name, node))
        stack += [(child, around) for child in children]


def own_names(node: ast.AST) -> list[str]:
    """Return what a lambda or a comprehension binds, which hides the same names outside it."""
    if isinstance(node, ast.Lambda):
        return [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
    targets = [generator.target for generator in getattr(node, "generators", ())]
    return [n.id for target in targets for n in ast.walk(target) if isinstance(n, ast.Name)]

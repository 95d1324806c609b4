"""What annotations and assignments say of an object: its class, and its attributes."""

import ast
from collections.abc import Iterator

from kottoc._source.scopes import Scope, unquoted
from kottoc._source.syntax import last_name, subscripted

_WRAPPERS = ("Optional", "Annotated", "Final", "ClassVar")


def annotated_class(node: ast.expr, scope: Scope) -> ast.expr:
    """Return the `A` of `A[B]`, `Optional[A]` or `"A | None"`. Raises `Fault`."""
    head, arguments = subscripted(unquoted(node, scope))
    if isinstance(head, ast.BinOp) or last_name(head) == "Union":
        options = [head.left, head.right] if isinstance(head, ast.BinOp) else arguments
        classes = [each for each in options if not is_none(each)]
        return annotated_class(classes[0], scope) if len(classes) == 1 else head
    is_wrapped = arguments and last_name(head) in _WRAPPERS
    return annotated_class(arguments[0], scope) if is_wrapped else head


def assignments(scope: Scope, owner: str, name: str) -> Iterator[ast.Assign | ast.AnnAssign]:
    """Yield each `owner.name = ...` of a scope, in order."""
    for node in scope.changes.get(owner, ()):
        match node:
            case ast.Assign([ast.Attribute(ast.Name(), attribute), *_]) | ast.AnnAssign(
                ast.Attribute(ast.Name(), attribute)
            ) if attribute == name:
                yield node


def is_none(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and node.value is None

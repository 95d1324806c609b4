"""Warnings about text that is sent by accident, or that is meant to be sent and is not."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from kottoc._source.scopes import Binding
from kottoc._source.syntax import last_name

if TYPE_CHECKING:
    from kottoc._extract.context import Extraction

_DECLARATIONS = (ast.Import, ast.ImportFrom, ast.Global)


def check_text(definition: Binding, comment: str, build: Extraction) -> None:
    """Warn of the comment and the docstring of a class or a function that is sent."""
    if comment and definition.docstring.strip():
        message = f"`{definition.name}` has a docstring, and the comment beside it is sent as well"
        remedy = (
            "move it into the docstring, or keep it private by starting it with `#-`;"
            " the line `# kotto: docstrings-only` keeps every comment private"
        )
        build.advise(definition.place, "comment-sent", message, remedy)
    if node := _ignored_docstring(definition):
        message = f"this is not a plain docstring, so it is not sent with `{definition.name}`"
        remedy = (
            "write one plain string as the first statement;"
            " give text that is made at run time in an Instruction"
        )
        build.warn(definition.scope.module.place(node), "ignored-docstring", message, remedy)


def _ignored_docstring(definition: Binding) -> ast.AST | None:
    """Return what looks like a docstring, and is none to Python or cannot be read unrun."""
    if definition.is_class and (assigned := definition.body.by_name.get("__doc__")):
        return assigned[-1].node
    body: list[ast.stmt] = getattr(definition.node, "body", [])
    first = next((n for n in body if not isinstance(n, _DECLARATIONS)), None)
    if not definition.docstring and isinstance(first, ast.Expr) and _is_text(first.value):
        return first
    return next(
        (each for each in definition.scope.changes.get(definition.name, ()) if _sets_doc(each)),
        None,
    )


def _sets_doc(node: ast.stmt) -> bool:
    targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
    return "__doc__" in map(last_name, targets)


def _is_text(node: ast.expr) -> bool:
    match node:
        case ast.Constant(value):
            return isinstance(value, str | bytes) and bool(value)
        case ast.BinOp(left) | ast.Call(ast.Attribute(left)) if _is_text(left):
            return True
        case ast.Call(function, [text]) if last_name(function) in ("dedent", "cleandoc", "_"):
            return _is_text(text)
    return isinstance(node, ast.JoinedStr)

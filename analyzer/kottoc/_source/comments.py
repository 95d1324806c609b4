"""The comments that belong to each declaration, as libcst attaches them.

libcst is slow, and deep input can crash the process. So it sees one top-level statement at a time,
only those that contribute, with function bodies cut out and the depth checked first.
"""

import ast
from bisect import bisect_left
from collections.abc import Iterator, Sequence

from kottoc._source.modules import Modules
from kottoc._source.remarks import public_text
from kottoc._source.scopes import Module
from kottoc._source.syntax import FUNCTIONS, AnyFunction, declarations_in, end, start

MAX_DEPTH = 500


class Comments:
    def __init__(self, modules: Modules | None = None) -> None:
        self._modules = modules
        self.docstrings_only = bool(modules and modules.docstrings_only)
        self._found: dict[ast.AST, list[list[str]]] = {}
        self._read: set[ast.stmt] = set()

    def of(self, node: ast.AST, module: Module) -> str:
        """Return the text for a class, function, assignment, parameter or return annotation."""
        if self._modules and self._modules.keeps_comments_private(module):
            return ""
        if node not in self._found:
            self._read_around(node, module)
        text = "\n".join(filter(None, map(public_text, self._found.get(node, []))))
        if text and self._modules:
            self._modules.note_comment_sent(module)
        return text

    def _read_around(self, node: ast.AST, module: Module) -> None:
        body = module.tree.body
        first = last = bisect_left(body, start(node), key=end)
        if body[first] in self._read:
            return
        while first and end(body[first - 1])[0] == body[first].lineno:
            first -= 1
        while body[last + 1 :] and body[last + 1].lineno == end(body[last])[0]:
            last += 1
        statements = body[first : last + 1]
        self._read.update(statements)
        text = _outline(module, end(body[first - 1])[0] if first else 0, statements)
        if "#" in text:
            _check_depth(statements, module)
            from kottoc._source import attachment  # Importing libcst is a third of a small build.

            self._found |= attachment.attach(text, statements, module)


class NoComments(Comments):
    """For other frameworks, which send none."""

    def of(self, node: ast.AST, module: Module) -> str:
        return ""


def _check_depth(statements: Sequence[ast.stmt], module: Module) -> None:
    level: list[ast.AST] = list(statements)
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in _outlined_children(node, module)]
        if not level:
            return
    message = f"this is nested more than {MAX_DEPTH} levels deep"
    raise module.scope.fault(level[0], "too-deep", message, "split it into named parts")


def _outline(module: Module, after: int, statements: Sequence[ast.stmt]) -> str:
    """Return the statements with their comments, and `...` for the body of each function."""
    lines = dict(enumerate(module.lines[after : end(statements[-1])[0]], after + 1))
    for node in declarations_in(statements):
        if isinstance(node, FUNCTIONS) and (indent := _body_indent(node, module)):
            line = min(
                n.lineno for n in [node.body[0], *getattr(node.body[0], "decorator_list", ())]
            )
            lines[line] = f"{indent}..."
            for number in range(line + 1, end(node)[0] + 1):
                del lines[number]
    return "\n".join(lines.values()) + "\n"


def _body_indent(function: AnyFunction, module: Module) -> str:
    """Return the body's indentation, or "" if the body is on the signature's line."""
    line, offset = start(function.body[0])
    before = module.lines[line - 1].encode()[:offset].decode()
    return before if before.isspace() else ""


def _outlined_children(node: ast.AST, module: Module) -> Iterator[ast.AST]:
    cut = isinstance(node, FUNCTIONS) and _body_indent(node, module)
    return (n for n in ast.iter_child_nodes(node) if not (cut and isinstance(n, ast.stmt)))

"""The modules that were parsed last, so that the files of one project share their imports."""

import ast
from pathlib import Path

from kottoc._source.scopes import Module
from kottoc._source.syntax import FUNCTIONS

# A syntax tree takes some thirty times the memory of its source.
_MAX_BYTES = 3_000_000


class _Shelf(dict[tuple[Path, str | None, bytes | None], Module]):
    size = 0


_shelf = _Shelf()


def parse(path: Path, name: str | None, data: bytes | None) -> Module:
    """Return the module for these very bytes. It is shared, so nobody may change it."""
    if (key := (path, name, data)) not in _shelf:
        if _shelf.size > 2 * _MAX_BYTES:
            _clear()
        _shelf[key] = Module(path, name, data)
        _shelf.size += len(data or b"")
    return _shelf[key]


def release() -> None:
    """Free the modules if there are many. Call it only when no compilation will be read again.

    A module and its scopes form cycles, and the collector takes as long to free a tree as the
    parser took to make it. Bodies that are cut loose are freed at once.
    """
    if _shelf.size > _MAX_BYTES:
        stack: list[ast.stmt] = [node for module in _shelf.values() for node in module.tree.body]
        while stack:
            if isinstance(node := stack.pop(), (*FUNCTIONS, ast.ClassDef)):
                stack += node.body if isinstance(node, ast.ClassDef) else ()
                node.body.clear()
        _clear()


def _clear() -> None:
    _shelf.clear()
    _shelf.size = 0

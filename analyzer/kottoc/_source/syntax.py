"""A file's bytes as a syntax tree, and the small questions that are asked of its nodes."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import decode_source
from pathlib import Path
from typing import TypeAlias

from kottoc._diagnostics import Fault, Place

AnyFunction: TypeAlias = ast.FunctionDef | ast.AsyncFunctionDef
Position: TypeAlias = tuple[int, int]
END: Position = (sys.maxsize, 0)
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
BLOCKS = ("body", "cases", "handlers", "orelse", "finalbody")
DECLARATIONS = {"ClassDef", "FunctionDef", "AsyncFunctionDef", "Assign", "AnnAssign", "TypeAlias"}
_MUTATORS = {"append", "extend", "insert", "remove", "pop", "clear", "sort", "reverse"}
_MUTATORS |= {"update", "setdefault", "popitem", "add", "discard"}


def start(node: ast.AST) -> Position:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def end(node: ast.AST) -> Position:
    return getattr(node, "end_lineno", 0), getattr(node, "end_col_offset", 0)


def last_name(node: ast.AST | None) -> str:
    """Return the `b` of `b`, `a.b`, `a.b[c]` or `a.b(c)`."""
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(inner) | ast.Call(inner):
            return last_name(inner)
    return ""


def root_name(node: ast.AST) -> str:
    """Return the `a` of `a`, `a.b.c` or `a[b].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def changed_by(statement: ast.stmt) -> list[ast.expr]:
    """Return what a statement changes without binding a name: `a.b`, `a[b]`, or `a` by a method."""
    targets: list[ast.expr] = []
    match statement:
        case ast.Assign(written) | ast.Delete(written):
            targets = [part for each in written for part in getattr(each, "elts", [each])]
        case ast.AugAssign(target) | ast.AnnAssign(target, value=ast.expr()):
            targets = [target]
        case ast.Expr(ast.Call(ast.Attribute(owner, method))) if method in _MUTATORS:
            return [owner]
        case ast.Expr(ast.Call(ast.Name("setattr"), [owner, ast.Constant(str(name)), _])):
            return [ast.copy_location(ast.Attribute(owner, name), owner)]
    return [each for each in targets if isinstance(each, ast.Attribute | ast.Subscript)]


def subscripted(node: ast.expr) -> tuple[ast.expr, list[ast.expr]]:
    """Return the `a` and `[b, c]` of `a[b, c]`. Anything else has no arguments."""
    match node:
        case ast.Subscript(head, ast.Tuple(arguments)) if arguments:
            return head, arguments
        case ast.Subscript(head, argument):
            return head, [argument]
    return node, []


def declarations_in(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """Yield the classes, functions and assignments, but none that is inside a function."""
    for node in nodes:
        if type(node).__name__ in DECLARATIONS:
            yield node
        if not isinstance(node, FUNCTIONS):
            for block in BLOCKS:
                yield from declarations_in(getattr(node, block, ()))


def keywords(node: ast.AST | None) -> dict[str, ast.expr]:
    """Return the keyword arguments of a call or a class. `**` stands for any that are unpacked."""
    return {each.arg or "**": each.value for each in getattr(node, "keywords", ())}


def parameters(function: AnyFunction) -> list[tuple[ast.arg, ast.expr | None, bool]]:
    """Return each named parameter, with its default and whether it is positional-only."""
    given = function.args
    leading = given.posonlyargs + given.args
    defaults = [None] * (len(leading) - len(given.defaults)) + given.defaults + given.kw_defaults
    pairs = zip(leading + given.kwonlyargs, defaults, strict=True)
    return [(node, default, node in given.posonlyargs) for node, default in pairs]


def is_base_init(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), "__init__")):
            return True
    return False


@lru_cache(maxsize=32)
def for_this_python(data: bytes) -> bytes | None:
    """Return source with newer syntax rewritten, or None if no Python would accept it."""
    import subprocess

    command = [sys.executable, "-P", str(Path(__file__).with_name("newer.py"))]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, input=data, capture_output=True, check=True, timeout=20
        ).stdout
    return None


def decode_file(path: Path, data: bytes) -> str:
    try:
        return decode_source(data)
    except (SyntaxError, UnicodeError, LookupError) as error:
        line = data.count(b"\n", 0, error.start) + 1 if isinstance(error, UnicodeDecodeError) else 1
        message = f"the file is not in UTF-8 or in the encoding that it declares ({error})"
        raise Fault(Place(path, line), "bad-encoding", message, "save it as UTF-8") from None


def parse_module(path: Path, text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (RecursionError, MemoryError):
        message = "an expression is nested too deeply for Python's parser"
        raise Fault(Place(path), "too-deep", message, "split it into named parts") from None
    except (SyntaxError, ValueError) as error:
        line = getattr(error, "lineno", 0) or text.count("\n", 0, max(0, text.find("\0"))) + 1
        source = "".join(text.split("\n")[line - 1 : line])
        place = Place(path, line, max(0, getattr(error, "offset", 0) or 0), source)
        version = "{}.{}".format(*sys.version_info)
        remedy = (
            f"correct it; if the syntax is newer than Python {version}, run kotto on that Python"
        )
        raise Fault(place, "syntax-error", getattr(error, "msg", str(error)), remedy) from None

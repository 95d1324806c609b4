"""Telling commented-out code from prose. In doubt, a comment is prose."""

import ast
import re
import sys
import textwrap
import warnings

from kottoc._source.syntax import last_name

_MAX_LINES = 60
_MAX_LENGTH = 4_000
_TYPES = {"int", "str", "float", "bool", "bytes", "dict", "list", "set", "tuple", "Any"}
_INTRODUCES_EXAMPLE = re.compile(r"(?i).*(:|\be\.g\.|\bsuch as|\blike|```\w*)$")


def without_code(comments: list[str]) -> list[str]:
    """Return the comments of a block, each with its `#`, less those that are code.

    Code that prose introduces, as after `Example:`, is kept.
    """
    lines = [comment.lstrip("#") for comment in comments]
    kept: list[str] = []
    at, in_example = 0, False
    while at < len(lines):
        length = 0 if in_example else _code_length(lines[at : at + _MAX_LINES])
        if not length:
            kept.append(comments[at])
            if line := lines[at].strip():
                in_example = in_example or bool(_INTRODUCES_EXAMPLE.match(line))
        at += length or 1
    return kept


def is_declaration(comment: str) -> bool:
    """Return whether the comment at the end of a line is an earlier version of that line."""
    match _parsed(comment.lstrip("#").strip()):
        case [ast.AnnAssign(value=ast.expr()) as old]:
            return _is_type(old.annotation)
        case [ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef()]:
            return True
        case [ast.Expr(ast.Call(ast.Name("Field" | "field")))]:
            return True
    return False


def _code_length(lines: list[str]) -> int:
    """Return how many of the first lines are code, taking as many as parse together."""
    if not re.match(r"""\s*(@\w|["']|[\w.]+(\(|\[|\s*[:=+-])|[a-z]+ )""", lines[0]):
        return 0
    may_go_on = re.search(r"""[(\[{,:\\]\s*(#.*)?$|\"{3}|^\s*@""", lines[0])
    for length in range(len(lines) if may_go_on else 1, 0, -1):
        text = textwrap.dedent("\n".join(lines[:length]))
        body = _parsed(text) if lines[length - 1].strip() else []
        if body and all(_is_code(statement, text) for statement in body):
            return length
    return 0


def _parsed(text: str) -> list[ast.stmt]:
    """Parse statements, or a decorator, the head of a definition, or a parameter."""
    whole = [text] if "\n" in text else [text, text.split("#")[0].rstrip(" ,")]
    whole += [f"{text}\ndef _(): ..."] if text.startswith("@") else []
    whole += [f"{text}\n ..."] if text.startswith(("@", "def ", "async def ", "class ")) else []
    for source in whole if len(text) < _MAX_LENGTH else ():
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(source).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return []


def _is_code(statement: ast.stmt, text: str) -> bool:
    match statement:
        case ast.AnnAssign(ast.Name(name), annotation, value):
            is_class = re.match(r"[A-Z]|date|time", last_name(annotation))
            is_listed = value or text.split("#")[0].rstrip().endswith(",")
            return not name.istitle() and bool(_is_type(annotation) or (is_class and is_listed))
        case ast.Assign([ast.Name(name)], value):
            # `total = price * count` explains, and so does `Default = 5`.
            is_word = name.istitle() and len(name) > 1 and not _has_syntax(value)
            return _has_syntax(value, ast.Constant) and not is_word and name != "default"
        case ast.Expr(ast.Call(function, arguments) | ast.Await(ast.Call(function, arguments))):
            is_plural = [getattr(each, "id", "") for each in arguments] in (["s"], ["es"])
            return f"{last_name(function)}(" in text and not is_plural
        case ast.Expr(ast.Tuple([ast.Constant()])):
            return True
        case ast.Expr(ast.Constant(str())):
            return '"""' in text
        case ast.Import([ast.alias(name, asname)]):
            return bool("." in name or asname or name in sys.stdlib_module_names)
        case ast.Return(value) | ast.Raise(value) | ast.Assert(value):
            return bool(value) and _has_syntax(statement)
        case ast.If() | ast.For() | ast.While() | ast.With():
            return _has_syntax(statement, ast.Assign, ast.Return, ast.Raise)
        case ast.FunctionDef(decorator_list=[*decorators], name="_"):
            return all(isinstance(d, ast.Name | ast.Attribute | ast.Call) for d in decorators)
    return not isinstance(
        statement, ast.Expr | ast.Pass | ast.Delete | ast.Global | ast.Continue | ast.Break
    )


def _has_syntax(node: ast.AST, *more: type) -> bool:
    """Return whether a node has brackets or dots, which words alone would not make."""
    kinds = (ast.Call, ast.Attribute, ast.Subscript, ast.List, ast.Dict, *more)
    return any(isinstance(each, kinds) for each in ast.walk(node))


def _is_type(node: ast.expr) -> bool:
    match node:
        case ast.BinOp(left, ast.BitOr(), right):
            return _is_type(left) or (isinstance(right, ast.Constant) and right.value is None)
        case ast.Subscript(ast.Name(name)):
            return name in _TYPES or name.istitle()
    return getattr(node, "id", "") in _TYPES

"""A parsed module, and the names that it and its classes bind.

A name keeps every binding, with its position and its conditions, because which one counts
depends on where the name is used and on which branches run.
"""

from __future__ import annotations

import ast
import warnings
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from kottoc._diagnostics import Fault, Place
from kottoc._source.syntax import (
    FUNCTIONS,
    Position,
    changed_by,
    decode_file,
    last_name,
    parse_module,
    root_name,
    start,
)
from kottoc._source.words import Words

Guard: TypeAlias = tuple[ast.expr | ast.stmt, bool]
"""An `if`'s test and the branch taken, or a `try` and whether it is the body that runs."""


class Module:
    def __init__(self, path: Path, name: str | None, data: bytes | None) -> None:
        self.path = path
        """The file; for a namespace package, the `__init__.py` that it lacks."""
        self.name = name
        """The dotted name, or None where it is named relative to the module being compiled."""
        self.text = text = decode_file(path, data or b"")
        self.lines = text.split("\n")
        self.tree = parse_module(path, text)
        self.scope = Scope(self, self.tree)

    @cached_property
    def words(self) -> Words:
        return Words(self.tree)

    def place(self, node: ast.AST) -> Place:
        line, offset = start(node)
        source = self.lines[line - 1] if line else ""
        return Place(
            self.path, line, len(source.encode()[:offset].decode(errors="ignore")) + 1, source
        )


@dataclass(frozen=True)
class Import:
    module: str
    level: int = 0
    attribute: str | None = None


@dataclass(eq=False)
class Binding:
    scope: Scope
    name: str
    """`*` for a star import."""
    node: ast.AST
    """The statement, type parameter or parameter."""
    guards: tuple[Guard, ...] = ()
    value: ast.expr | None = None
    annotation: ast.expr | None = None
    imported: Import | None = None
    docstring: str = ""

    @property
    def qualified_name(self) -> str:
        owner = self.scope.owner
        return f"{owner.qualified_name}.{self.name}" if owner else self.name

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def is_function(self) -> bool:
        return isinstance(self.node, FUNCTIONS)

    @property
    def is_type_statement(self) -> bool:
        return type(self.node).__name__ == "TypeAlias"

    @property
    def is_reassigned(self) -> bool:
        """Whether a function declares the name `global`."""
        module = self.scope.module
        return (
            not self.scope.owner and "global" in module.text and self.name in module.words.globals
        )

    @property
    def decorators(self) -> Sequence[ast.expr]:
        return getattr(self.node, "decorator_list", ())

    @property
    def place(self) -> Place:
        return self.scope.module.place(self.node)

    @cached_property
    def header(self) -> Scope:
        """Where a signature, bases or an alias's value are read: it adds the type parameters."""
        if not (parameters := getattr(self.node, "type_params", ())):
            return self.scope
        scope = Scope(self.scope.module, None, self.scope)
        for parameter in parameters:
            scope.add(Binding(scope, parameter.name, parameter))
        return scope

    @cached_property
    def body(self) -> Scope:
        """The scope inside a class or a function."""
        return Scope(self.scope.module, self.node, self.header, self)


@dataclass(eq=False)
class Scope:
    module: Module
    node: ast.AST | None
    parent: Scope | None = None
    owner: Binding | None = None
    bindings: list[Binding] = field(default_factory=list)
    """In the order written."""
    by_name: dict[str, list[Binding]] = field(default_factory=dict)

    changes: dict[str, list[ast.stmt]] = field(default_factory=dict)
    """The statements that change an object in place, as `a.b = 1` does, by the name `a`."""
    statements: list[tuple[ast.stmt, tuple[Guard, ...]]] = field(default_factory=list)
    """In the order written, without what is inside its functions and classes."""

    def __post_init__(self) -> None:
        if isinstance(self.node, FUNCTIONS):
            for node in ast.walk(self.node.args):
                if isinstance(node, ast.arg):
                    self.add(Binding(self, node.arg, node))
        self._bind(getattr(self.node, "body", []))

    def add(self, binding: Binding) -> None:
        self.bindings.append(binding)
        self.by_name.setdefault(binding.name, []).append(binding)

    def guards_at(self, position: Position) -> tuple[Guard, ...]:
        """Return the conditions of the statement at a position."""
        at = bisect_right(self.statements, position, key=lambda each: start(each[0]))
        return self.statements[at - 1][1] if at else ()

    def assignments(self, owner: str, name: str) -> Iterator[ast.Assign | ast.AnnAssign]:
        """Yield each `owner.name = ...`, in order."""
        for node in self.changes.get(owner, ()):
            match node:
                case ast.Assign([ast.Attribute(ast.Name(), attribute), *_]) | ast.AnnAssign(
                    ast.Attribute(ast.Name(), attribute)
                ) if attribute == name:
                    yield node

    def fault(self, node: ast.AST, code: str, message: str, remedy: str) -> Fault:
        return Fault(self.module.place(node), code, message, remedy)

    def _bind(self, body: Sequence[ast.stmt]) -> None:
        # Not by recursion: each `elif` is one level deeper.
        stack = _steps(body, ())[::-1]
        while stack:
            node, following, guards = stack.pop()
            self.statements.append((node, guards))
            for target in changed_by(node):
                self.changes.setdefault(root_name(target), []).append(node)
            for binding in self._bound(node):
                binding.guards = guards
                described = node if isinstance(node, (ast.ClassDef, *FUNCTIONS)) else None
                binding.docstring = _string(described.body[0] if described else following)
                self.add(binding)
            stack += [s for block, more in _branches(node) for s in _steps(block, guards + more)][
                ::-1
            ]

    def _bound(self, node: ast.stmt) -> Iterator[Binding]:
        match node:
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                yield Binding(self, node.name, node)
            case ast.Import(names):
                for alias in names:
                    module = alias.name if alias.asname else alias.name.partition(".")[0]
                    yield Binding(self, alias.asname or module, node, imported=Import(module))
            case ast.ImportFrom(source, names, level):
                for alias in names:
                    imported = Import(source or "", level, alias.name)
                    yield Binding(self, alias.asname or alias.name, node, imported=imported)
            case ast.AnnAssign(ast.Name(name), annotation, assigned):
                yield Binding(self, name, node, value=assigned, annotation=annotation)
            case ast.Assign(targets, value):
                for target in targets:
                    yield from self._assigned(node, target, value)
            case ast.AugAssign(ast.Name() as target, operator, value):
                total = ast.copy_location(ast.BinOp(target, operator, value), node)
                yield Binding(self, target.id, node, value=total)
            case ast.For(target) | ast.AsyncFor(target):
                yield from self._assigned(node, target, None)
            case ast.With(items) | ast.AsyncWith(items):
                for item in items:
                    yield from self._assigned(node, item.optional_vars, None)
            case _ if type(node).__name__ == "TypeAlias":
                yield from self._assigned(node, vars(node)["name"], vars(node)["value"])

    def _assigned(
        self, node: ast.stmt, target: ast.expr | None, value: ast.expr | None
    ) -> Iterator[Binding]:
        if isinstance(target, ast.Name):
            yield Binding(self, target.id, node, value=value)
        elif isinstance(target, ast.Tuple | ast.List):
            values = value.elts if isinstance(value, ast.Tuple | ast.List) else []
            if isinstance(value, ast.Call) and last_name(value) == "range":
                indices = (
                    ast.copy_location(ast.Constant(n), value) for n in range(len(target.elts))
                )
                values = [ast.copy_location(ast.Subscript(value, each), value) for each in indices]
            for at, part in enumerate(target.elts):
                paired = len(values) == len(target.elts)
                yield from self._assigned(node, part, values[at] if paired else None)


def _steps(
    body: Sequence[ast.stmt], guards: tuple[Guard, ...]
) -> list[tuple[ast.stmt, ast.stmt | None, tuple[Guard, ...]]]:
    return [(node, after, guards) for node, after in zip(body, [*body[1:], None], strict=False)]


def _branches(node: ast.stmt) -> Iterator[tuple[list[ast.stmt], tuple[Guard, ...]]]:
    match node:
        case ast.If(test, body, orelse):
            yield body, ((test, True),)
            yield orelse, ((test, False),)
        case ast.Try() | ast.TryStar():
            yield node.body, ((node, True),)
            yield from ((handler.body, ((node, False),)) for handler in node.handlers)
            yield node.orelse, ((node, True),)
            yield node.finalbody, ()
        case ast.With() | ast.AsyncWith():
            yield node.body, ()
        case ast.For() | ast.AsyncFor() | ast.While():
            yield node.body + node.orelse, ((node, True),)
        case ast.Match(cases=cases):
            # Each case is a condition of its own.
            yield from ((case.body, ((ast.Pass(), True),)) for case in cases)


def _string(node: ast.stmt | None) -> str:
    match node:
        case ast.Expr(ast.Constant(str(text))):
            return text
    return ""


def unquoted(node: ast.expr, scope: Scope) -> ast.expr:
    """Return the type that a quoted annotation spells, placed where the quotes stand."""
    while isinstance(node, ast.Constant) and isinstance(node.value, str):
        try:
            with warnings.catch_warnings(action="ignore"):
                parsed = ast.parse(f"({node.value}\n)", mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            remedy = 'for a fixed text write Literal["..."], and for a description a comment'
            raise scope.fault(node, "invalid-type", "this text is not a type", remedy) from None
        for part in ast.walk(parsed):
            ast.copy_location(part, node)
        node = parsed
    return node

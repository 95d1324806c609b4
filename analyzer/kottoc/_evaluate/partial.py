"""As much of a value as the source tells, with a placeholder for each part that is computed."""

import ast
from contextlib import suppress
from typing import Any

from kottoc._diagnostics import Fault, Place
from kottoc._evaluate.constants import is_reassigned
from kottoc._evaluate.resolver import Resolver
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import FUNCTIONS, last_name

_MAX_STEPS = 2_000
_TIDYING = ("textwrap.dedent", "inspect.cleandoc")


class PartialReader:
    """Reads texts and JSON values for review. It never raises."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._steps = 0
        self.computed: list[tuple[Place, str]] = []
        """The place and the name of each part that could not be read."""

    def text(self, node: ast.expr, scope: Scope) -> str:
        """Return the text of an expression, or of the function that it names."""
        return str(self.value(node, scope))

    def value(self, node: ast.expr, scope: Scope) -> Any:
        """Return a JSON value, in which `<computed: name>` stands for what only a run can tell."""
        self._steps += 1
        with suppress(Fault, RecursionError):
            if _is_json(value := self._resolver.constant(node, scope)):
                return value
        with suppress(Fault, RecursionError):
            if self._steps < _MAX_STEPS and (value := self._in_parts(node, scope)) is not None:
                return value
        return self.unknown(node, scope)

    def unknown(self, node: ast.expr, scope: Scope) -> str:
        """Note that an expression is computed, and return its placeholder."""
        self.computed.append((scope.module.place(node), name := _spelling(node)))
        return f"<computed: {name}>"

    def _in_parts(self, node: ast.expr, scope: Scope) -> Any:
        match node:
            case ast.JoinedStr(parts):
                return "".join(self.text(part, scope) for part in parts)
            case ast.FormattedValue(value) | ast.Lambda(body=value):
                return self.text(value, scope)
            case ast.BinOp(left, ast.Add(), right):
                return self.text(left, scope) + self.text(right, scope)
            case ast.BinOp(left, ast.Mod(), right):
                return f"{self.text(left, scope)} % {self.text(right, scope)}"
            case ast.IfExp(_, body, orelse):
                return f"<either> {self.text(body, scope)} <or> {self.text(orelse, scope)}"
            case ast.List(items) | ast.Tuple(items):
                return [self.value(item, scope) for item in items]
            case ast.Dict(keys, values):
                return self._merged(keys, values, scope)
            case ast.Call():
                return self._called(node, scope)
            case ast.Name() | ast.Attribute():
                return self._named(node, scope)
        return None

    def _merged(self, keys: list[ast.expr | None], values: list[ast.expr], scope: Scope) -> Any:
        merged = {}
        for key, node in zip(keys, values, strict=True):
            value = self.value(node, scope)
            if key:
                merged[self.text(key, scope)] = value
            else:
                merged |= value if isinstance(value, dict) else {str(value): True}
        return merged

    def _called(self, call: ast.Call, scope: Scope) -> str | None:
        match call:
            case ast.Call(function, [text]) if self._resolver.known(function, scope) in _TIDYING:
                return self.text(text, scope)
            case ast.Call(ast.Attribute(text, "strip" | "lstrip" | "rstrip"), []):
                return self.text(text, scope)
            case ast.Call(ast.Attribute(template, "format"), leading, named):
                filled = self.text(template, scope)
                for each in leading:
                    filled = filled.replace("{}", self.text(each, scope), 1)
                for keyword in named:
                    filled = filled.replace(f"{{{keyword.arg}}}", self.text(keyword.value, scope))
                return filled
            case ast.Call(ast.Attribute(ast.Constant(str(gap)), "join"), [items]) if isinstance(
                items, ast.List | ast.Tuple
            ):
                return gap.join(self.text(item, scope) for item in items.elts)
            case ast.Call(ast.Name() | ast.Attribute() as function):
                binding = self._binding(function, scope)
                return self._returned(binding) if binding else None
        return None

    def _named(self, node: ast.expr, scope: Scope) -> Any:
        binding = self._binding(node, scope)
        if binding is None or binding.value is None:
            return binding and self._returned(binding)
        with self._resolver.following((binding, "text")):
            value = self.value(binding.value, binding.scope)
        if is_reassigned(binding) or binding.name in binding.scope.changes:
            return f"{value} {self.unknown(node, scope)}" if isinstance(value, str) else None
        return value

    def _returned(self, function: Binding) -> str | None:
        """Return the text of a function that has one `return`, which ends it."""
        if not isinstance(node := function.node, FUNCTIONS):
            return None
        match [each for each in ast.walk(node) if isinstance(each, ast.Return)]:
            case [ast.Return(ast.expr() as value) as only] if only is node.body[-1]:
                with self._resolver.following((function, "text")):
                    return self.text(value, function.body)
        return None

    def _binding(self, node: ast.expr, scope: Scope) -> Binding | None:
        found: object
        with self._resolver.probing(scope):
            if _is_on_self(node) and scope.owner and (cls := scope.owner.scope.owner):
                found = self._resolver.member(cls, last_name(node))
            else:
                found = self._resolver.resolve(node, scope, as_value=True)
        return found if isinstance(found, Binding) else None


def _is_on_self(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("self", "cls")


def _is_json(value: object) -> bool:
    if isinstance(value, dict):
        return all(isinstance(key, str) and _is_json(item) for key, item in value.items())
    if isinstance(value, list | tuple):
        return all(map(_is_json, value))
    return isinstance(value, str | int | float | None)


def _spelling(node: ast.expr) -> str:
    """Return only the names in an expression: its arguments are not sent, and may be private."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(value, name):
            return f"{_spelling(value)}.{name}"
        case ast.Constant(str()):
            return "str"
        case ast.Call(function):
            return f"{_spelling(function)}()"
        case ast.Subscript(value):
            return f"{_spelling(value)}[...]"
        case ast.Await(value) | ast.Starred(value):
            return _spelling(value)
    return "..."

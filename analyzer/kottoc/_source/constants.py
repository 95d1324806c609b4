"""The values of constant expressions. Only operations from the tables here are ever applied."""

from __future__ import annotations

import ast
import datetime
import decimal
import math
import operator
import os
import re
import sys
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from kottoc._diagnostics import Fault
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import AnyFunction, last_name

if TYPE_CHECKING:
    from kottoc._source.resolver import Resolver

_MAX_SIZE = 100_000

_VALUES: dict[str, object] = {
    "typing.TYPE_CHECKING": True,
    "sys.version_info": tuple(sys.version_info),
    "sys.version_info.major": sys.version_info.major,
    "sys.version_info.minor": sys.version_info.minor,
    "sys.platform": sys.platform,
    "sys.maxsize": sys.maxsize,
    "os.name": os.name,
    "pydantic.VERSION": "2.",
    "datetime.UTC": datetime.UTC,
    "datetime.timezone.utc": datetime.UTC,
    **{f"math.{name}": getattr(math, name) for name in ("pi", "tau", "e", "inf")},
    **{f"re.{name}": flag for name, flag in re.RegexFlag.__members__.items() if name != "DEBUG"},
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"builtins.{f.__name__}": f for f in (int, float, str, len, min, max, abs, sorted)},
    **{f"builtins.{f.__name__}": f for f in (tuple, list, dict)},
    **{f"datetime.{n}": getattr(datetime, n) for n in ("date", "time", "datetime", "timedelta")},
    "decimal.Decimal": decimal.Decimal,
    "re.compile": re.compile,
    "textwrap.dedent": textwrap.dedent,
}
_TEXT_METHODS = {"lower", "upper", "title", "capitalize", "strip", "lstrip", "rstrip", "replace"}
_TEXT_METHODS |= {"startswith", "endswith", "split", "join"}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
}


class Evaluator:
    def __init__(
        self,
        resolver: Resolver,
        scope: Scope,
        given: Mapping[str, object] | None = None,
        seen: dict[Binding, Any] | None = None,
    ) -> None:
        self._resolver = resolver
        self._scope = scope
        self._given = given or {}
        self._seen = {} if seen is None else seen

    def value(self, node: ast.expr) -> Any:
        try:
            value = self._evaluated(node)
        except (ArithmeticError, LookupError, TypeError, ValueError, re.error):
            raise self._unknown(node) from None
        if _size(value) > _MAX_SIZE and not isinstance(node, ast.Constant):
            raise self._unknown(node)
        return value

    def returned(self, function: ast.Lambda | AnyFunction, arguments: Sequence[object]) -> Any:
        """What a function gives that is only assignments and a `return`."""
        names = [each.arg for each in function.args.posonlyargs + function.args.args]
        given = dict(zip([name for name in names if name != "cls"], arguments, strict=False))
        inner = self._with(given)
        if isinstance(function, ast.Lambda):
            return inner.value(function.body)
        for statement in function.body:
            match statement:
                case ast.Return(ast.expr() as result):
                    return inner.value(result)
                case ast.Assign([target], value):
                    given |= self._unpacked(target, inner.value(value))
                    inner = self._with(given)
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    break
        message = f"what `{function.name}` returns is only known at run time"
        raise self._scope.fault(
            function, "not-static", message, "write out the values that it gives"
        )

    def _with(self, given: Mapping[str, object]) -> Evaluator:
        return Evaluator(self._resolver, self._scope, {**self._given, **given}, self._seen)

    def _unpacked(self, target: ast.expr, value: Any) -> dict[str, object]:
        match target, value:
            case ast.Name(name), _:
                return {name: value}
            case ast.Tuple([ast.Name(first), ast.Starred(ast.Name(rest))]), [head, *tail]:
                return {first: head, rest: tail}
        raise self._unknown(target)

    def _evaluated(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name) if name in self._given:
                return self._given[name]
            case ast.Attribute(ast.Attribute() as member, "value"):
                return self._named(member)
            case ast.Name() | ast.Attribute():
                return self._named(node)
            case ast.Tuple(items):
                return tuple(self._items(items))
            case ast.List(items) | ast.Set(items):
                return self._items(items)
            case ast.Dict(keys, values) if all(keys):
                return dict(zip(self._items(filter(None, keys)), self._items(values), strict=True))
            case ast.JoinedStr(parts):
                return "".join(self._items(parts))
            case ast.FormattedValue(value, conversion, spec):
                field = "!" + chr(conversion) if conversion > 0 else ""
                return _formatted(
                    f"{{{field}:{self.value(spec) if spec else ''}}}", self.value(value)
                )
            case ast.UnaryOp(op, operand):
                return _OPERATORS[type(op)](self.value(operand))
            case ast.BinOp(left, op, right):
                return _applied(op, self.value(left), self.value(right))
            case ast.Compare(left, ops, rights):
                sides = self._items([left, *rights])
                return all(map(_applied, ops, sides, sides[1:]))
            case ast.BoolOp(op, [*leading, last]):
                decisive = (
                    v for v in map(self.value, leading) if bool(v) == isinstance(op, ast.Or)
                )
                for value in decisive:
                    return value
                return self.value(last)
            case ast.IfExp(test, body, orelse):
                return self.value(body if self.value(test) else orelse)
            case ast.Subscript(value, index):
                return self.value(value)[self.value(index)]
            case ast.Slice(lower, upper, step):
                return slice(*(part and self.value(part) for part in (lower, upper, step)))
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                turns = [self._with(self._unpacked(loop.target, v)) for v in self.value(loop.iter)]
                return [turn.value(item) for turn in turns if all(map(turn.value, loop.ifs))]
            case ast.Call():
                return self._called(node)
        raise self._unknown(node)

    def _items(self, nodes: Iterable[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            items += self.value(node.value) if isinstance(node, ast.Starred) else [self.value(node)]
        return items

    def _named(self, node: ast.expr) -> Any:
        symbol = self._resolver.resolve(node, self._scope, as_value=True)
        if not isinstance(symbol, Binding):
            return _VALUES[symbol.name or ""]
        if symbol.value is None or is_reassigned(symbol):
            raise self._unknown(node)
        if symbol not in self._seen:
            with self._resolver.following(symbol):
                inner = Evaluator(self._resolver, symbol.scope, None, self._seen)
                try:
                    self._seen[symbol] = inner.value(symbol.value)
                except Fault as fault:
                    raise (
                        self._unknown(node) if fault.diagnostic.code == "not-static" else fault
                    ) from None
        return self._seen[symbol]

    def _called(self, node: ast.Call) -> Any:
        function = _FUNCTIONS.get(self._resolver.known(node.func, self._scope))
        if (
            not function
            and isinstance(node.func, ast.Attribute)
            and node.func.attr in _TEXT_METHODS
        ):
            text = self.value(node.func.value)
            function = getattr(text, node.func.attr) if isinstance(text, str) else None
        if isinstance(node.func, ast.Attribute) and node.func.attr == "format":
            function = partial(_formatted, self.value(node.func.value))
        if not function:
            raise self._unknown(node)
        named = {each.arg or "**": self.value(each.value) for each in node.keywords}
        return function(*self._items(node.args), **named)

    def _unknown(self, node: ast.expr) -> Fault:
        what = f"`{last_name(node)}`" if last_name(node) else "this"
        message = f"the value of {what} is only known once the module has run"
        remedy = "write a literal, or a module-level constant that is made of literals"
        return self._scope.fault(node, "not-static", message, remedy)


def is_reassigned(binding: Binding) -> bool:
    """Whether a function declares the name `global`."""
    declared = re.compile(rf"\s*global\s[\w\s,]*\b{binding.name}\b")
    return binding.scope.owner is None and any(
        declared.match(line) for line in binding.scope.module.lines if "global" in line
    )


def _size(value: object) -> int:
    if isinstance(value, int):
        return value.bit_length() * 10
    return len(value) if isinstance(value, str | bytes | list | tuple) else 0


def _formatted(template: str, /, *values: object, **named: object) -> str:
    """`str.format`, less what would read attributes or pad without end."""
    if re.search(r"\{[^{}:]*[.\[]|\{[^{}]*(\d{4}|:[^{}]*\{)", template):
        raise ValueError(template)
    return template.format(*values, **named)


def _applied(op: ast.AST, left: Any, right: Any) -> Any:
    """Refuses, before it starts, what would take long."""
    numbers = [side for side in (left, right) if isinstance(side, int)]
    if isinstance(op, ast.Pow | ast.LShift) and abs(right) > 1024:
        raise OverflowError
    if isinstance(op, ast.Mult) and len(numbers) == 1:
        repeated = right if isinstance(left, int) else left
        if _size(repeated) * numbers[0] > _MAX_SIZE:
            raise OverflowError
    return _OPERATORS[type(op)](left, right)

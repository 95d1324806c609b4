"""The values of expressions. Only the operations of `operations.py` are ever run.

`Evaluator` gives the value that a run would, or raises `Fault`. The review's `Reading` is the same
evaluator with other answers to two questions: what a name holds, and what to do with the unknown.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from kottoc._diagnostics import Fault
from kottoc._evaluate import operations, patches
from kottoc._evaluate.values import Unknown, Value
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import AnyFunction, last_name, subscripted

if TYPE_CHECKING:
    from kottoc._evaluate.resolver import Resolver

FAILURES = (ArithmeticError, LookupError, TypeError, ValueError, re.error, Unknown)

# The value of a key that the module sets again after it has made the dict.
_CHANGED = object()
# The bases of an enum, and the type of the values that it keeps as they are written.
_ENUMS: dict[tuple[str, ...], type] = {
    ("enum.Enum",): object,
    **dict.fromkeys([("enum.StrEnum",), ("builtins.str", "enum.Enum")], str),
    **dict.fromkeys([("enum.IntEnum",), ("builtins.int", "enum.Enum")], int),
}


@dataclass(frozen=True)
class Member:
    """A member of an enum in a loop over it. Only these attributes of it are known."""

    name: str
    value: object


class Evaluator:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self._seen: dict[Binding, Any] = {}

    def constant(self, node: ast.expr, scope: Scope, names: Mapping[str, object] = {}) -> Any:
        """Return an expression's value, where `names` have these values."""
        at = Value(node, scope)
        return self.value(_with(at, names) if names else at)

    def returned(
        self, function: ast.Lambda | AnyFunction, scope: Scope, arguments: Sequence[object]
    ) -> Any:
        """Return the result of a function whose body is only assignments and a `return`."""
        names = [each.arg for each in function.args.posonlyargs + function.args.args]
        given = dict(zip([name for name in names if name != "cls"], arguments, strict=False))
        if isinstance(function, ast.Lambda):
            return self.constant(function.body, scope, given)
        for statement in function.body:
            match statement:
                case ast.Return(ast.expr() as result):
                    return self.constant(result, scope, given)
                case ast.Assign([target], value):
                    try:
                        given |= _unpacked(target, self.constant(value, scope, given))
                    except ValueError:
                        break
                case ast.Expr(ast.Constant()):
                    pass
                case _:
                    break
        message = f"what `{function.name}` returns is only known at run time"
        raise scope.fault(function, "not-static", message, "write out the values that it gives")

    def value(self, at: Value) -> Any:
        try:
            value = self.evaluated(at)
        except FAILURES:
            raise _fault(at) from None
        too_large = operations.size(value) > operations.MAX_SIZE
        if value is _CHANGED or (too_large and not isinstance(at.node, ast.Constant)):
            raise _fault(at)
        return value

    def whole(self, at: Value) -> Any:
        """Return a value that an operation needs all of."""
        return self.value(at)

    def evaluated(self, at: Value) -> Any:
        def whole(node: ast.expr) -> Any:
            return self.whole(at.part(node))

        match at.node:
            case ast.Constant(value) if not isinstance(value, Member):
                return value
            case ast.Attribute(ast.Name(held), "name" | "value" as part) if isinstance(
                member := getattr(getattr(at.variable(held), "node", None), "value", None), Member
            ):
                return getattr(member, part)
            case ast.Attribute(ast.Attribute() as inner, "value"):
                return self.named(at.part(inner))
            case ast.Attribute(ast.Attribute(attr=name) as inner, "name") if self._is_member(
                at.part(inner)
            ):
                return name
            case ast.Name() | ast.Attribute():
                return self.named(at)
            case ast.Tuple(items):
                return tuple(self.items(items, at))
            case ast.List(items):
                return self.items(items, at)
            case ast.Set(items):
                return operations.distinct(self.items(items, at))
            case ast.Dict(keys, values):
                table: dict[object, Any] = {}
                for key, item in zip(keys, map(at.part, values), strict=True):
                    table |= (
                        {self.value(at.part(key)): self.value(item)} if key else self.spread(item)
                    )
                return table
            case ast.JoinedStr(parts):
                return operations.joined("", self.items(parts, at))
            case ast.FormattedValue(value, conversion, spec):
                field = "!" + chr(conversion) if conversion > 0 else ""
                template = f"{{{field}:{whole(spec) if spec else ''}}}"
                return self.formatted(template, self.value(at.part(value)))
            case ast.UnaryOp(op, operand):
                return operations.OPERATORS[type(op)](whole(operand))
            case ast.BinOp(left, op, right):
                return self.applied(op, at.part(left), at.part(right))
            case ast.Compare(left, ops, rights):
                sides = list(map(whole, [left, *rights]))
                return all(map(operations.applied, ops, sides, sides[1:]))
            case ast.BoolOp(op, [*leading, last]):
                for value in map(whole, leading):
                    if bool(value) == isinstance(op, ast.Or):
                        return value
                return self.value(at.part(last))
            case ast.IfExp(test, body, orelse):
                return self.value(at.part(body if whole(test) else orelse))
            case ast.Subscript(value, index):
                return whole(value)[whole(index)]
            case ast.Slice(lower, upper, step):
                return slice(*(part and whole(part) for part in (lower, upper, step)))
            case ast.ListComp(item, [loop]) | ast.GeneratorExp(item, [loop]):
                return [self.value(turn.part(item)) for turn in self.turns(loop, at)]
            case ast.DictComp(key, item, [loop]):
                turns = self.turns(loop, at)
                return {self.value(t.part(key)): self.value(t.part(item)) for t in turns}
            case ast.Call() as call:
                return self.called(call, at)
        raise Unknown(at)

    def items(self, nodes: Iterable[ast.expr], at: Value) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            is_spread = isinstance(node, ast.Starred)
            value = self.value(at.part(node.value if isinstance(node, ast.Starred) else node))
            items += self.unpacked(value) if is_spread else [value]
        return items

    def unpacked(self, value: Any) -> Any:
        """Return the items of a `*value`."""
        return value

    def spread(self, at: Value) -> Any:
        """Return the entries of a `**value`."""
        return self.value(at)

    def formatted(self, template: str, /, *values: object, **named: object) -> str:
        return operations.formatted(template, *values, **named)

    def applied(self, op: ast.operator, left: Value, right: Value) -> Any:
        return operations.applied(op, self.whole(left), self.whole(right))

    def turns(self, loop: ast.comprehension, at: Value) -> Iterator[Value]:
        for item in self.iterated(at.part(loop.iter)):
            turn = _with(at, _unpacked(loop.target, item))
            if all(self.whole(turn.part(test)) for test in loop.ifs):
                yield turn

    def iterated(self, at: Value) -> list[Any]:
        """Return what a loop over a value gives."""
        return self._members(at) or list(self.whole(at))

    def _members(self, at: Value) -> list[Member]:
        """Return those of an enum that is nothing but constants and methods, or else none."""
        if not isinstance(at.node, ast.Name) or at.variable(at.node.id):
            return []
        cls = self._symbol_of(at)
        if not (isinstance(cls, Binding) and isinstance(cls.node, ast.ClassDef)):
            return []
        bases = tuple(self.resolver.known(base, cls.scope) for base in cls.node.bases)
        written = [each for each in cls.body.bindings if not each.is_function]
        values = [each.value.value for each in written if isinstance(each.value, ast.Constant)]
        is_plain = (
            bases in _ENUMS
            and len(set(values)) == len(written)
            and all(isinstance(value, _ENUMS[bases]) for value in values)
            and not any(each.guards or each.name.startswith("_") for each in written)
            and not {"__new__", "__init__"} & cls.body.by_name.keys()
        )
        return [Member(b.name, v) for b, v in zip(written, values, strict=True)] if is_plain else []

    def _is_member(self, at: Value) -> bool:
        """Return whether a dotted name is a member of a class that is plainly an enum."""
        symbol = self._symbol_of(at)
        cls = symbol.scope.owner if isinstance(symbol, Binding) else None
        bases = cls.node.bases if cls and isinstance(cls.node, ast.ClassDef) else ()
        return any(last_name(base).endswith(("Enum", "Flag")) for base in bases)

    def _symbol_of(self, at: Value) -> object:
        with suppress(Fault):
            return self.resolver.resolve(at.node, at.scope, as_value=True)
        return None

    def named(self, at: Value) -> Any:
        """Return the value of a name or a dotted name."""
        if isinstance(at.node, ast.Name) and (given := at.variable(at.node.id)):
            return self.evaluated(given)
        symbol = self.resolver.resolve(at.node, at.scope, as_value=True)
        if not isinstance(symbol, Binding):
            return operations.VALUES[symbol.name or ""]
        if symbol.value is None or symbol.is_reassigned:
            raise Unknown(at)
        if symbol not in self._seen:
            with self.resolver.following(symbol):
                try:
                    self._seen[symbol] = self.value(Value(symbol.value, symbol.scope))
                except Fault as fault:
                    raise (_fault(at) if fault.diagnostic.code == "not-static" else fault) from None
        value = self._seen[symbol]
        for place, key in patches.before(at.node, at.scope, symbol, self.resolver):
            if not (isinstance(value, dict) and isinstance(key, ast.Constant)):
                message = f"`{symbol.name}` is changed at {place}, so only a run can tell its value"
                remedy = "give it its value where it is defined, or use a constant of your own"
                raise at.scope.fault(at.node, "not-static", message, remedy)
            value = {**value, key.value: _CHANGED}
        self.resolver.note_constant(at.node, at.scope, symbol, value)
        return value

    def called(self, call: ast.Call, at: Value) -> Any:
        name = self.resolver.known(call.func, at.scope)
        if name == "typing.get_args" and call.args:
            return self._literal_values(at.part(call.args[0]))
        function = operations.FUNCTIONS.get(name)
        if not function and isinstance(method := call.func, ast.Attribute):
            function = self.method(at.part(method.value), method.attr)
        if not function:
            raise Unknown(at)
        return self.invoked(function, call, at)

    def method(self, owner: Value, name: str) -> Callable[..., Any] | None:
        if name == "format":
            return partial(self.formatted, self.value(owner))
        return (
            partial(operations.METHODS[name], self.whole(owner))
            if name in operations.METHODS
            else None
        )

    def invoked(self, function: Callable[..., Any], call: ast.Call, at: Value) -> Any:
        named = {each.arg or "**": self.whole(at.part(each.value)) for each in call.keywords}
        return function(*self.whole(at.made(ast.List(call.args))), **named)

    def _literal_values(self, at: Value) -> tuple[object, ...]:
        alias = self.resolver.origin(at.node, at.scope)
        if not (isinstance(alias, Binding) and alias.value):
            raise Unknown(at)
        head, values = subscripted(alias.value)
        if alias.is_type_statement or self.resolver.known(head, alias.scope) != "typing.Literal":
            raise Unknown(at)
        with self.resolver.following(alias):
            return tuple(self.items(values, Value(alias.value, alias.scope)))


def _with(at: Value, names: Mapping[str, object]) -> Value:
    return at.binding({name: at.literal(value) for name, value in names.items()})


def _unpacked(target: ast.expr, value: Any) -> dict[str, Any]:
    match target, value:
        case ast.Name(name), _:
            return {name: value}
        case ast.Tuple([ast.Name(first), ast.Starred(ast.Name(rest))]), [head, *tail]:
            return {first: head, rest: tail}
        case ast.Tuple(parts), [*items]:
            pairs = (_unpacked(*pair) for pair in zip(parts, items, strict=True))
            return {name: item for pair in pairs for name, item in pair.items()}
    raise ValueError


def _fault(at: Value) -> Fault:
    what = f"`{last_name(at.node)}`" if last_name(at.node) else "this"
    message = f"the value of {what} is only known once the module has run"
    remedy = "write a literal, or a module-level constant that is made of literals"
    return at.scope.fault(at.node, "not-static", message, remedy)

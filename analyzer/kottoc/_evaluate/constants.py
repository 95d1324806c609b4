"""The values of constant expressions."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from kottoc._diagnostics import Fault
from kottoc._evaluate import operations, patches
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import AnyFunction, last_name, subscripted

if TYPE_CHECKING:
    from kottoc._evaluate.resolver import Resolver

# The value of a key that the module sets again after it has made the dict.
_CHANGED = object()
# The bases of an enum, and the type of the values that it keeps as they are written.
_ENUMS: dict[tuple[str, ...], type] = {
    ("enum.Enum",): object,
    **dict.fromkeys([("enum.StrEnum",), ("builtins.str", "enum.Enum")], str),
    **dict.fromkeys([("enum.IntEnum",), ("builtins.int", "enum.Enum")], int),
}


@dataclass(frozen=True)
class _Member:
    """A member of an enum in a loop over it. Only these attributes of it are known."""

    name: str
    value: object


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
        too_large = operations.size(value) > operations.MAX_SIZE
        if value is _CHANGED or (too_large and not isinstance(node, ast.Constant)):
            raise self._unknown(node)
        return value

    def returned(self, function: ast.Lambda | AnyFunction, arguments: Sequence[object]) -> Any:
        """Return the result of a function whose body is only assignments and a `return`."""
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
            case ast.Tuple(parts), [*items]:
                pairs = (self._unpacked(*pair) for pair in zip(parts, items, strict=True))
                return {name: item for pair in pairs for name, item in pair.items()}
        raise self._unknown(target)

    def _evaluated(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Attribute(ast.Name(held), "name" | "value" as part) if isinstance(
                self._given.get(held), _Member
            ):
                return getattr(self._given[held], part)
            case ast.Name(name) if name in self._given:
                if isinstance(self._given[name], _Member):
                    raise self._unknown(node)
                return self._given[name]
            case ast.Attribute(ast.Attribute() as member, "value"):
                return self._named(member)
            case ast.Attribute(ast.Attribute(attr=name) as member, "name") if self._is_member(
                member
            ):
                return name
            case ast.Name() | ast.Attribute():
                return self._named(node)
            case ast.Tuple(items):
                return tuple(self._items(items))
            case ast.List(items):
                return self._items(items)
            case ast.Set(items):
                return operations.distinct(self._items(items))
            case ast.Dict(keys, values) if all(keys):
                return dict(zip(self._items(filter(None, keys)), self._items(values), strict=True))
            case ast.JoinedStr(parts):
                return "".join(self._items(parts))
            case ast.FormattedValue(value, conversion, spec):
                field = "!" + chr(conversion) if conversion > 0 else ""
                return operations.formatted(
                    f"{{{field}:{self.value(spec) if spec else ''}}}", self.value(value)
                )
            case ast.UnaryOp(op, operand):
                return operations.OPERATORS[type(op)](self.value(operand))
            case ast.BinOp(left, op, right):
                return operations.applied(op, self.value(left), self.value(right))
            case ast.Compare(left, ops, rights):
                sides = self._items([left, *rights])
                return all(map(operations.applied, ops, sides, sides[1:]))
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
                return [turn.value(item) for turn in self._turns(loop)]
            case ast.DictComp(key, item, [loop]):
                return {turn.value(key): turn.value(item) for turn in self._turns(loop)}
            case ast.Call():
                return self._called(node)
        raise self._unknown(node)

    def _turns(self, loop: ast.comprehension) -> list[Evaluator]:
        items = self._members(loop.iter) or self.value(loop.iter)
        turns = [self._with(self._unpacked(loop.target, each)) for each in items]
        return [turn for turn in turns if all(map(turn.value, loop.ifs))]

    def _members(self, node: ast.expr) -> list[_Member]:
        """Return those of an enum that is nothing but constants and methods, or else none."""
        if not isinstance(node, ast.Name) or node.id in self._given:
            return []
        cls = self._resolver.resolve(node, self._scope, as_value=True)
        if not (isinstance(cls, Binding) and isinstance(cls.node, ast.ClassDef)):
            return []
        bases = tuple(self._resolver.known(base, cls.scope) for base in cls.node.bases)
        written = [each for each in cls.body.bindings if not each.is_function]
        values = [each.value.value for each in written if isinstance(each.value, ast.Constant)]
        is_plain = (
            bases in _ENUMS
            and len(set(values)) == len(written)
            and all(isinstance(value, _ENUMS[bases]) for value in values)
            and not any(each.guards or each.name.startswith("_") for each in written)
            and not {"__new__", "__init__"} & cls.body.by_name.keys()
        )
        return (
            [_Member(b.name, v) for b, v in zip(written, values, strict=True)] if is_plain else []
        )

    def _is_member(self, node: ast.expr) -> bool:
        """Return whether a dotted name is a member of a class that is plainly an enum."""
        symbol = self._resolver.resolve(node, self._scope, as_value=True)
        cls = symbol.scope.owner if isinstance(symbol, Binding) else None
        bases = cls.node.bases if cls and isinstance(cls.node, ast.ClassDef) else ()
        return any(last_name(base).endswith(("Enum", "Flag")) for base in bases)

    def _items(self, nodes: Iterable[ast.expr]) -> list[Any]:
        items: list[Any] = []
        for node in nodes:
            items += self.value(node.value) if isinstance(node, ast.Starred) else [self.value(node)]
        return items

    def _named(self, node: ast.expr) -> Any:
        symbol = self._resolver.resolve(node, self._scope, as_value=True)
        if not isinstance(symbol, Binding):
            return operations.VALUES[symbol.name or ""]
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
        value = self._seen[symbol]
        for place, key in patches.before(node, self._scope, symbol, self._resolver):
            if not (isinstance(value, dict) and isinstance(key, ast.Constant)):
                message = f"`{symbol.name}` is changed at {place}, so only a run can tell its value"
                remedy = "give it its value where it is defined, or use a constant of your own"
                raise self._scope.fault(node, "not-static", message, remedy)
            value = {**value, key.value: _CHANGED}
        self._resolver.note_constant(node, self._scope, symbol, value)
        return value

    def _called(self, node: ast.Call) -> Any:
        function = operations.FUNCTIONS.get(name := self._resolver.known(node.func, self._scope))
        if (
            not function
            and isinstance(node.func, ast.Attribute)
            and node.func.attr in operations.TEXT_METHODS
        ):
            text = self.value(node.func.value)
            function = getattr(text, node.func.attr) if isinstance(text, str) else None
        if isinstance(node.func, ast.Attribute) and node.func.attr == "format":
            function = partial(operations.formatted, self.value(node.func.value))
        if isinstance(node.func, ast.Attribute) and node.func.attr in ("keys", "values", "items"):
            return list(getattr(dict, node.func.attr)(self.value(node.func.value)))
        if name == "typing.get_args" and node.args:
            return self._literal_values(node.args[0])
        if not function:
            raise self._unknown(node)
        named = {each.arg or "**": self.value(each.value) for each in node.keywords}
        return function(*self._items(node.args), **named)

    def _literal_values(self, node: ast.expr) -> tuple[object, ...]:
        alias = self._resolver.origin(node, self._scope)
        if not (isinstance(alias, Binding) and alias.value):
            raise self._unknown(node)
        head, values = subscripted(alias.value)
        if alias.is_type_statement or self._resolver.known(head, alias.scope) != "typing.Literal":
            raise self._unknown(node)
        with self._resolver.following(alias):
            return tuple(Evaluator(self._resolver, alias.scope)._items(values))

    def _unknown(self, node: ast.expr) -> Fault:
        what = f"`{last_name(node)}`" if last_name(node) else "this"
        message = f"the value of {what} is only known once the module has run"
        remedy = "write a literal, or a module-level constant that is made of literals"
        return self._scope.fault(node, "not-static", message, remedy)


def is_reassigned(binding: Binding) -> bool:
    """Return whether a function declares the name `global`."""
    declared = re.compile(rf"\s*global\s[\w\s,]*\b{binding.name}\b")
    return binding.scope.owner is None and any(
        declared.match(line) for line in binding.scope.module.lines if "global" in line
    )

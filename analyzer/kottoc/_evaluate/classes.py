"""A class's ancestors, in the order that Python looks through them."""

import ast
from dataclasses import dataclass, field

from kottoc._diagnostics import Diagnostic, Fault
from kottoc._evaluate.resolver import Resolver
from kottoc._source.imports import External
from kottoc._source.scopes import Binding
from kottoc._source.syntax import last_name, subscripted


@dataclass(frozen=True)
class Base:
    """A base as it is written in the class `child`."""

    child: Binding
    symbol: Binding | External
    node: ast.expr
    written_in: Binding
    """The child, or the alias that it names, in whose header the arguments are read."""

    @property
    def arguments(self) -> list[ast.expr]:
        return subscripted(self.node)[1]


@dataclass
class Lineage:
    classes: list[Binding] = field(default_factory=list)
    """The class itself, then those of its ancestors that have a source."""
    bases: list[Base] = field(default_factory=list)
    """Every base in the lineage. A class's own come before those of its ancestors."""
    faults: list[Diagnostic] = field(default_factory=list)
    """One fault for each base that could not be read."""

    @property
    def externals(self) -> list[str]:
        return [base.symbol.name for base in self.bases if isinstance(base.symbol, External)]

    def external(self, name: str) -> Base | None:
        return next((base for base in self.bases if base.symbol == External(name)), None)

    def attribute(self, name: str, resolver: Resolver) -> Binding | None:
        """Return the binding that gives a class attribute its value."""
        for cls in self.classes:
            own = (
                [b for b in resolver.liveness.bindings(cls.body) if b.name == name]
                if name in cls.body.by_name
                else []
            )
            if valued := [b for b in own if b.value or not b.annotation]:
                return valued[-1]
        return None


def lineage(cls: Binding, resolver: Resolver) -> Lineage:
    result = Lineage()
    orders: dict[Binding, list[Binding]] = {}

    def order(child: Binding) -> list[Binding]:
        if child not in orders:
            with resolver.following((child, "bases")):
                parents = []
                for node in getattr(child.node, "bases", ()):
                    try:
                        result.bases.append(base := _base(child, node, child, resolver))
                        if isinstance(base.symbol, Binding):
                            parents.append(order(base.symbol))
                    except Fault as fault:
                        result.faults.append(fault.diagnostic)
            orders[child] = [child, *_merged([*parents, [each[0] for each in parents]])]
        return orders[child]

    result.classes = order(cls)
    return result


def _base(child: Binding, node: ast.expr, written_in: Binding, resolver: Resolver) -> Base:
    head, arguments = subscripted(node)
    symbol = resolver.origin(head, written_in.header)
    if isinstance(symbol, External) or (isinstance(symbol, Binding) and symbol.is_class):
        return Base(child, symbol, node, written_in)
    if isinstance(symbol, Binding) and not arguments:
        if isinstance(symbol.value, ast.Subscript):
            with resolver.following(symbol):
                return _base(child, symbol.value, symbol, resolver)
        if resolver.known(symbol.value, symbol.scope) == "typing.TypedDict":
            return Base(child, symbol, node, written_in)
    message = f"the base `{last_name(node)}` is made at run time"
    raise written_in.scope.fault(node, "not-static", message, "declare it with a `class` statement")


def _merged(orders: list[list[Binding]]) -> list[Binding]:
    """Return the C3 merge. Where Python would refuse the order, the first class wins."""
    merged: list[Binding] = []
    while orders := [order for order in orders if order]:
        free = (order[0] for order in orders if not any(order[0] in o[1:] for o in orders))
        merged.append(head := next(free, orders[0][0]))
        orders = [[cls for cls in order if cls is not head] for order in orders]
    return merged

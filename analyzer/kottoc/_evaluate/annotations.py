"""An annotation taken apart: the types that it allows, and what is wrapped around them."""

from __future__ import annotations

import ast
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from kottoc._diagnostics import Fault
from kottoc._evaluate.values import Value, is_none
from kottoc._source.scopes import Binding, unquoted
from kottoc._source.syntax import subscripted

if TYPE_CHECKING:
    from kottoc._evaluate.resolver import Resolver

QUALIFIERS = (
    *("typing.Required", "typing.NotRequired", "typing.ReadOnly", "typing.Final"),
    *("typing.ClassVar", "dataclasses.InitVar", "kotto.Use", "pydantic.SerializeAsAny"),
    "pydantic.SkipJsonSchema",
)
_UNIONS = ("typing.Optional", "typing.Union")


@dataclass
class Annotation:
    types: list[Value] = field(default_factory=list)
    """Each member of its union other than None, without any type arguments."""
    qualifiers: set[str] = field(default_factory=set)
    metadata: list[Value] = field(default_factory=list)
    """The items of each `Annotated` around the whole type, the innermost first."""
    member_metadata: list[Value] = field(default_factory=list)
    """Those around a member of its union."""


def read(at: Value, resolver: Resolver) -> Annotation:
    """Return an annotation's parts, through quotes and aliases. It never raises."""
    found = Annotation()
    with suppress(RecursionError), resolver.probing(at.scope):
        _take(at, resolver, found, in_union=False)
    return found


def named_class(at: Value, resolver: Resolver) -> Value | None:
    """Return the `A` of `A[B]`, `Optional[A]` or `"A | None"`."""
    types = read(at, resolver).types
    return types[0] if len(types) == 1 else None


def _take(at: Value, resolver: Resolver, found: Annotation, *, in_union: bool) -> None:
    try:
        head, arguments = subscripted(unquoted(at.node, at.scope))
    except Fault:
        return
    name = resolver.known(head, at.scope)
    if isinstance(head, ast.BinOp) or name in _UNIONS:
        for each in [head.left, head.right] if isinstance(head, ast.BinOp) else arguments:
            _take(at.part(each), resolver, found, in_union=True)
    elif name in (*QUALIFIERS, "dataclasses.KW_ONLY", "typing.Annotated"):
        for each in arguments[:1]:
            _take(at.part(each), resolver, found, in_union=in_union)
        (found.member_metadata if in_union else found.metadata).extend(map(at.part, arguments[1:]))
        found.qualifiers |= set() if in_union else {name}
    elif not is_none(head):
        with suppress(Fault):
            alias = None if name else resolver.origin(head, at.scope)
            if isinstance(alias, Binding) and isinstance(alias.value, ast.Subscript | ast.BinOp):
                with resolver.following(alias):
                    value = Value(alias.value, alias.header, at.given)
                    return _take(value, resolver, found, in_union=in_union)
        found.types.append(at.part(head))

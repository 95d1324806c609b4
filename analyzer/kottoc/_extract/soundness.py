"""Checks of a complete type: bounds that do not fit it, unions without tags, and so on."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from kotto._manifest import nodes
from kotto._manifest.link import Types, choices, underlying
from kotto._manifest.nodes import Type
from kotto._manifest.scalars import SCALARS

Flaw: TypeAlias = tuple[str, str, str]
"""A diagnostic's code, message and remedy."""

MAX_DEPTH = 64

_NUMBERS = {"int", "float", "Decimal"}
_TIMES = {name for name in SCALARS if re.search("date|time", name, re.IGNORECASE)}
_SIZED = {"list", "tuple", "dict", *(n for n in SCALARS if re.search("(?i)str|bytes|url", n))}
_FITS = {
    **dict.fromkeys(("gt", "ge", "lt", "le"), _NUMBERS | _TIMES),
    **dict.fromkeys(("pattern", *nodes.TEXT_BOUNDS), {"str", "EmailStr"}),  # noqa: RUF024
    **dict.fromkeys(("max_digits", "decimal_places"), {"Decimal"}),  # noqa: RUF024
    "multiple_of": _NUMBERS,
    "allow_inf_nan": _NUMBERS,
}


def flaws(root: Type, types: Types) -> Iterator[Flaw]:
    """Yield the flaws of a linked type, walking it in the order that its decoder is built."""
    stack, seen = [(root, "", 0, False)], set()
    while stack:
        node, owner, depth, by_pydantic = stack.pop()
        if depth > MAX_DEPTH:
            yield "too-deep", f"this type is more than {MAX_DEPTH} levels deep", "flatten it"
            return
        for code, message, remedy in () if by_pydantic else _flaws(node, types):
            yield code, f"in `{owner}`, {message}" if owner else message, remedy
        inner = nodes.children(node)
        if isinstance(node, nodes.Named) and node.key not in seen:
            seen.add(owner := node.key)
            inner = nodes.children(definition := types[node.key])
            by_pydantic = by_pydantic or _validates_itself(definition)
        stack += [(child, owner, depth + 1, by_pydantic) for child in reversed(inner)]


def _validates_itself(definition: nodes.Definition) -> bool:
    if isinstance(definition, nodes.Record):
        return definition.form == "model"
    return isinstance(definition, nodes.Alias) and definition.path is not None


def _flaws(node: Type, types: Types) -> Iterator[Flaw]:
    match node:
        case nodes.Refined(base, bounds) if not _is_converted(base):
            for name, value in bounds:
                yield from _bound_flaws(name, value, _kinds(base, types) - {"None", "Any"})
        case nodes.Map(key) if _kinds(key, types) & {"list", "tuple", "dict", "record"}:
            message = "the keys of a JSON object are text, so they cannot hold several values"
            yield "unsupported-type", message, "use a list of records or pairs"
        case nodes.Many(item, "set" | "frozenset") if _kinds(item, types) & {"list", "dict"}:
            yield "unsupported-type", "a set cannot hold lists or dicts", "use a list, or tuples"
        case nodes.OneOf(tag=str(tag)):
            yield from _tag_flaws(node, tag, types)


def _is_converted(node: Type) -> bool:
    return isinstance(node, nodes.Refined) and bool(node.validators)


def options(node: Type, types: Types) -> list[Type]:
    """Return the members of a union, however it is nested or named, or else the type itself."""
    if isinstance(node := underlying(node, types), nodes.OneOf):
        return [each for option in node.options for each in options(option, types)]
    return [node]


def _kinds(node: Type, types: Types) -> set[str]:
    kinds = set()
    for option in options(node, types):
        match option:
            case nodes.Scalar(name):
                kinds.add(name)
            case nodes.Fixed() | nodes.Many(container="tuple" | "frozenset"):
                kinds.add("tuple")
            case nodes.Many():
                kinds.add("list")
            case nodes.Map():
                kinds.add("dict")
            case _ if values := choices(option, types):
                kinds |= {type(value).__name__.removesuffix("Type") for value in values}
            case nodes.Named(key):
                kinds.add("dict" if getattr(types[key], "form", "") == "dict" else "record")
    return kinds


def _bound_flaws(name: str, value: nodes.Constant, kinds: set[str]) -> Iterator[Flaw]:
    wrong = kinds - (_SIZED if name.endswith("_length") else _FITS.get(name, kinds))
    if name in nodes.ORDER_BOUNDS and isinstance(value, str):
        wrong |= kinds & {"int", "float"}
    if wrong:
        message = f"`{name}` does not apply to {' or '.join(sorted(wrong))}"
        yield "invalid-constraint", message, "put it on the part of the type that it is meant for"
    elif name == "pattern":
        from kotto._manifest.patterns import prepare_pattern

        try:
            prepare_pattern(str(value))
        except (re.error, OverflowError) as error:
            yield "invalid-constraint", f"the pattern is not valid: {error}", "correct it"
    elif (name.endswith("_length") and int(value or 0) < 0) or (
        name == "multiple_of" and not value
    ):
        yield "invalid-constraint", f"`{name}` cannot be {value}", "correct the value"


def _tag_flaws(union: nodes.OneOf, tag: str, types: Types) -> Iterator[Flaw]:
    taken: set[nodes.Constant] = set()
    for option in (o for each in union.options for o in _variants(each, tag, types)):
        values = set()
        for each in options(option, types):
            record = types[each.key] if isinstance(each, nodes.Named) else None
            field = next((f for f in getattr(record, "fields", ()) if f.name == tag), None)
            found = [choices(o, types) for o in options(field.type, types)] if field else []
            if each != nodes.NONE and not (found and all(found)):
                message = f"`{getattr(record, 'name', 'an option')}` has no `Literal` field `{tag}`"
                yield "invalid-constraint", message, "give one to each member of the union"
            values |= {value for group in found for value in group}
        if twice := taken & values:
            message = f"two members of the union have the {tag} {min(map(repr, twice))}"
            yield "invalid-constraint", message, "give each its own"
        taken |= values


def _variants(node: Type, tag: str, types: Types) -> list[Type]:
    """Return a union's members. An inner union with another tag counts as one member."""
    inner = underlying(node, types)
    if isinstance(inner, nodes.OneOf) and inner.tag in (None, tag):
        return [each for option in inner.options for each in _variants(option, tag, types)]
    return [inner]

"""Enums, declared by a class or by a call."""

import ast
import re
from collections.abc import Sequence

from kotto._manifest.nodes import Choice, Constant, Enumeration, Member
from kottoc._diagnostics import Fault
from kottoc._evaluate.classes import Lineage, lineage
from kottoc._extract import enum_values, known
from kottoc._extract.context import Context, join_texts
from kottoc._source import docstrings
from kottoc._source.scopes import Binding


def is_enum(family: Lineage) -> bool:
    return any(name in known.ENUMS for name in family.externals)


def member_named(node: ast.expr, context: Context) -> Choice | None:
    """Return the choice of one value that `Roast.DARK` stands for."""
    if not isinstance(node, ast.Attribute):
        return None
    if node.attr == "value" and (member := member_named(node.value, context)):
        return Choice(member.values)
    if not isinstance(node.value, ast.Name | ast.Attribute):
        return None
    cls = context.resolver.origin(node.value, context.scope)
    if not (isinstance(cls, Binding) and cls.is_class):
        return None
    family = lineage(cls, context.resolver)
    values = (
        {b.name: v for b, v in enum_values.of_class(family, context).items()}
        if is_enum(family)
        else {}
    )
    return Choice((values[node.attr],), context.build.path(cls)) if node.attr in values else None


def declared(family: Lineage, key: str, context: Context) -> Enumeration:
    cls, build = family.classes[0], context.build
    values = enum_values.of_class(family, context)
    doc = docstrings.parse(cls.docstring, [each.name for each in values])
    members = []
    for each, value in values.items():
        build.places["field", key, each.name] = each.place
        members.append(
            Member(each.name, value, join_texts(build.text(each), doc.names.get(each.name, "")))
        )
    return _enumeration(cls, key, members, join_texts(build.comment(cls), doc.prose), context)


def called(binding: Binding, call: ast.Call, key: str, context: Context) -> Enumeration:
    """Return the enum that a call such as `Enum("Roast", "LIGHT DARK")` makes."""
    values = enum_values.of_call(call, context)
    members = [Member(name, value) for name, value in values.items()]
    return _enumeration(binding, key, members, context.build.text(binding), context)


def _enumeration(
    binding: Binding, key: str, members: Sequence[Member], text: str, context: Context
) -> Enumeration:
    if not members:
        message = f"the enum `{binding.name}` has no members"
        raise Fault(binding.place, "unsupported-type", message, "name an enum that has some")
    distinct: dict[Constant, Member] = {}
    for member in members:
        # The model writes the value, so a `3` or an `"fr"` needs its name beside it.
        if _letters(member.name) not in _letters(str(member.value)):
            member = Member(
                member.name, member.value, ". ".join(filter(None, [member.name, member.text]))
            )
        distinct.setdefault(member.value, member)
    return Enumeration(key, binding.name, context.build.path(binding), (*distinct.values(),), text)


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()

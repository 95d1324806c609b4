"""Enums, as a class or as a call, with the values that `auto()` would give."""

import ast
import re
from collections.abc import Sequence

from kotto._manifest.nodes import Choice, Constant, Enumeration, Member
from kottoc._diagnostics import Fault
from kottoc._extract import known, types
from kottoc._extract.context import Context, joined
from kottoc._source import docstrings
from kottoc._source.classes import Lineage, lineage
from kottoc._source.constants import Evaluator
from kottoc._source.scopes import Binding
from kottoc._source.syntax import FUNCTIONS, keywords


def is_enum(family: Lineage) -> bool:
    return any(name in known.ENUMS for name in family.externals)


def member_named(node: ast.expr, context: Context) -> Choice | None:
    """The choice of one value that `Roast.DARK` stands for."""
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
    values = {b.name: v for b, v in _values(family, context).items()} if is_enum(family) else {}
    return Choice((values[node.attr],), context.build.path(cls)) if node.attr in values else None


def declared(family: Lineage, key: str, context: Context) -> Enumeration:
    cls, build = family.classes[0], context.build
    values = _values(family, context)
    doc = docstrings.parse(cls.docstring, [each.name for each in values])
    members = []
    for each, value in values.items():
        build.places["field", key, each.name] = each.place
        members.append(
            Member(each.name, value, joined(build.text(each), doc.names.get(each.name, "")))
        )
    return _enumeration(cls, key, members, joined(build.comment(cls), doc.prose), context)


def called(binding: Binding, call: ast.Call, key: str, context: Context) -> Enumeration:
    """`Enum("Roast", "LIGHT DARK")` and its other spellings."""
    options = keywords(call)
    given = context.constant([*call.args[1:], options.get("names", call)][0])
    items = given.replace(",", " ").split() if isinstance(given, str) else given
    first = context.constant(options["start"]) if "start" in options else 1
    values: dict[str, Constant] = {}
    try:
        for item in items.items() if isinstance(items, dict) else items:
            if isinstance(item, str):
                item = item, _next(item, list(values.values()), [context.known(call)], first)
            values[item[0]] = types.scalar(item[1], call, context)
    except (TypeError, LookupError):
        raise types.made_at_run_time(call, context) from None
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


def _values(family: Lineage, context: Context) -> dict[Binding, Constant]:
    cls = family.classes[0]
    context = context.inside(cls.body)
    values: dict[Binding, Constant] = {}
    for binding in context.resolver.live(cls.body):
        node, name = binding.value, binding.name
        if name.startswith("__") or (name.startswith("_") and name.endswith("_")):
            continue
        if node is None and isinstance(binding.node, ast.Assign):
            raise types.made_at_run_time(binding.node.value, context)
        if node is None or context.known(node) in ("enum.nonmember", "builtins.property"):
            continue
        if isinstance(node, ast.Call) and context.known(node) == "enum.member" and node.args:
            node = node.args[0]
        if context.known(node) == "enum.auto":
            value = _automatic(binding, list(values.values()), family, context)
        else:
            given = {each.name: value for each, value in values.items()}
            value = _constructed(
                node, family, Evaluator(context.resolver, cls.body, given), context
            )
        values[binding] = types.scalar(value, node, context)
    return values


def _constructed(node: ast.expr, family: Lineage, evaluator: Evaluator, context: Context) -> object:
    """A member's value. A `__new__` may pick it from several, as in `OK = 200, "Fine"`."""
    if not (new := family.attribute("__new__", context.resolver)):
        return evaluator.value(node)
    assert isinstance(new.node, ast.stmt)
    names = [each.arg for each in new.node.args.args[1:]] if isinstance(new.node, FUNCTIONS) else []
    arguments = dict(zip(names, node.elts if isinstance(node, ast.Tuple) else [node], strict=False))
    for statement in getattr(new.node, "body", ()):
        match statement:
            case ast.Assign([ast.Attribute(attr="_value_")], ast.Name(name)) if name in arguments:
                return evaluator.value(arguments[name])
    message = "the values of this enum are worked out by its `__new__`"
    raise Fault(new.place, "not-static", message, "set `_value_` to one of its parameters")


def _automatic(
    member: Binding, earlier: list[Constant], family: Lineage, context: Context
) -> object:
    custom = family.attribute("_generate_next_value_", context.resolver)
    if custom is None:
        return _next(member.name, earlier, family.externals, 1)
    if not isinstance(custom.node, FUNCTIONS):
        raise types.made_at_run_time(custom.node, context.inside(custom.scope))
    arguments = member.name, 1, len(earlier), earlier
    return Evaluator(context.resolver, custom.scope).returned(custom.node, arguments)


def _next(name: str, earlier: Sequence[Constant], bases: Sequence[str], first: int) -> Constant:
    if "enum.StrEnum" in bases:
        return name.lower()
    numbers = [
        int(value)
        for value in earlier
        if isinstance(value, int) or (str(value).isdigit() and value)
    ]
    if "enum.Flag" in bases or "enum.IntFlag" in bases:
        return 1 << max(numbers).bit_length() if numbers else first
    number = max(numbers) + 1 if numbers else first
    return str(number) if "builtins.str" in bases else number

"""What `Annotated` and `Field(...)` add to a type: text, bounds, validators and a union's tag."""

import ast
import datetime
import decimal
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kotto._manifest import nodes
from kotto._manifest.nodes import Constant, OneOf, Refined, Type, Validator
from kottoc._diagnostics import Fault
from kottoc._evaluate.classes import lineage
from kottoc._extract import gates, known, options, types
from kottoc._extract.context import Context, join_texts
from kottoc._source import docstrings
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords, last_name

# The names of the positional arguments of each thing that carries bounds.
_BOUNDED: dict[str, tuple[str, ...]] = {
    **{f"annotated_types.{name.title()}": (name,) for name in ("gt", "ge", "lt", "le")},
    "annotated_types.MultipleOf": ("multiple_of",),
    "annotated_types.MinLen": ("min_length",),
    "annotated_types.MaxLen": ("max_length",),
    "annotated_types.Len": ("min_length", "max_length"),
    "annotated_types.Interval": (),
    "pydantic.StringConstraints": (),
    "pydantic.Strict": ("strict",),
    "pydantic.AllowInfNan": ("allow_inf_nan",),
    "pydantic.Discriminator": ("discriminator",),
    "pydantic.Field": ("default",),
    "typing.Doc": ("description",),
    "annotated_types.doc": ("description",),
    **dict.fromkeys(known.CONSTRAINED, ("item_type",)),
}
_VALIDATORS: dict[str, Any] = {
    **{f"pydantic.{mode.title()}Validator": mode for mode in ("before", "after", "wrap", "plain")},
    "annotated_types.Predicate": "predicate",
}
_HARMLESS = (
    *("pydantic.PlainSerializer", "pydantic.WrapSerializer", "pydantic.SerializeAsAny"),
    *("pydantic.Tag", "pydantic.FailFast", "pydantic.Examples", "pydantic.WithJsonSchema"),
    *(
        "pydantic.SkipJsonSchema",
        "annotated_types.Unit",
        "typing.deprecated",
        "warnings.deprecated",
    ),
)
# Options of `Field` that `fields` reads, or that do not bear on which values are accepted.
_NOT_BOUNDS = {
    *("default", "default_factory", "alias", "validation_alias", "serialization_alias"),
    *("alias_priority", "title", "field_title_generator", "examples", "example", "deprecated"),
    *("exclude", "exclude_if", "frozen", "repr", "init", "init_var", "kw_only", "item_type"),
    *("json_schema_extra", "validate_default", "fail_fast"),
}
_OLD_NAMES = {"min_items": "min_length", "max_items": "max_length"}
_REGEX_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}


def apply(base: Type, items: Sequence[ast.expr], context: Context) -> Type:
    for item in items:
        with context.noting(item):
            try:
                base = _applied(base, item, context)
            except Fault:
                if not context.by_pydantic:
                    raise
    return base


def is_field(node: ast.expr | None, context: Context) -> bool:
    """Return whether this calls pydantic's `Field`, or a library's wrapper of the same name."""
    if not isinstance(node, ast.Call):
        return False
    return context.known(node) == "pydantic.Field" or (
        context.by_pydantic and last_name(node) == "Field"
    )


def arguments(call: ast.Call, names: Sequence[str]) -> dict[str, ast.expr]:
    """Return a call's arguments by name, without those that are None."""
    given = {**dict(zip(names, call.args, strict=False)), **keywords(call)}
    unset = {k for k, v in given.items() if isinstance(v, ast.Constant) and v.value is None}
    return {name: value for name, value in given.items() if name not in unset - {"default"}}


def _applied(base: Type, item: ast.expr, context: Context) -> Type:
    if context.known(item) in _HARMLESS:
        return base
    node, inner = context.followed(item)
    name = "pydantic.Field" if is_field(node, inner) else inner.known(node)
    if name in _HARMLESS:
        return base
    if name == "pydantic.Strict" and not isinstance(node, ast.Call):
        return _bounded(base, "strict", True)
    if isinstance(node, ast.Call) and name in _BOUNDED:
        given = arguments(node, _BOUNDED[name])
        if not given and name in ("pydantic.Strict", "pydantic.AllowInfNan"):
            return _bounded(base, _BOUNDED[name][0], True)
        for option, value in given.items():
            try:
                base = _option(base, _OLD_NAMES.get(option, option), value, inner)
            except Fault:
                if not context.by_pydantic:
                    raise
        return base
    if isinstance(node, ast.Call) and name in _VALIDATORS:
        return _validated(base, _VALIDATORS[name], node, inner)
    if name == "kotto.OneOf":
        given_name = (
            inner.constant(node.args[0]) if isinstance(node, ast.Call) and node.args else ""
        )
        if not (isinstance(given_name, str) and options.is_attribute_name(given_name)):
            message = "`OneOf` takes the name of an attribute of the agent"
            remedy = 'write it as in OneOf("stages"), or use Literal for fixed values'
            raise context.scope.fault(item, "invalid-constraint", message, remedy)
        return gates.limited(base, given_name)
    if _is_ignored(node, inner):
        return base
    if isinstance(node, ast.JoinedStr) or isinstance(getattr(node, "left", None), ast.Constant):
        return _option(base, "description", node, inner)
    try:
        value = inner.constant(node)
    except Fault:
        raise unenforceable(item, f"`{last_name(item) or 'this'}`", context) from None
    return _described(base, value) if isinstance(value, str) else base


def _is_ignored(node: ast.expr, context: Context) -> bool:
    """Return whether pydantic ignores this metadata, because its class has none of its hooks."""
    head = node.func if isinstance(node, ast.Call) else node
    try:
        cls = context.resolver.origin(head, context.scope)
    except Fault:
        return False
    if not (isinstance(cls, Binding) and cls.is_class):
        return False
    family = lineage(cls, context.resolver)
    hooks = ("__get_pydantic_core_schema__", "__get_validators__", "__iter__")
    foreign = [name for name in family.externals if name.startswith(("pydantic", "annotated_"))]
    return not (
        family.faults or foreign or any(family.attribute(h, context.resolver) for h in hooks)
    )


def _option(base: Type, name: str, node: ast.expr, context: Context) -> Type:
    if name in _NOT_BOUNDS:
        return base
    if name == "description":
        try:
            return _described(base, context.string(node))
        except Fault as fault:
            context.build.diagnostics.append(replace(fault.diagnostic, severity="warning"))
            return base
    if name == "discriminator":
        value, inner = context.followed(node)
        if isinstance(value, ast.Call) and inner.known(value) == "pydantic.Discriminator":
            return _applied(base, value, inner)
        if not isinstance(value, ast.Constant):
            raise unenforceable(node, "a discriminator that is not a field's name", context)
        return _tagged(base, inner.string(value))
    if name not in nodes.BOUNDS:
        raise unenforceable(node, f"the option `{name}`", context)
    value = context.constant(node)
    if value is None or (isinstance(value, float) and math.isinf(value)):
        return base
    return _bounded(base, name, _json_form(name, value, node, context))


def _json_form(name: str, value: object, node: ast.expr, context: Context) -> Constant:
    if isinstance(value, re.Pattern):
        flags = "".join(letter for flag, letter in _REGEX_FLAGS.items() if value.flags & flag)
        return f"(?{flags}){value.pattern}" if flags else str(value.pattern)
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        seconds = f"{abs(value).total_seconds():f}".rstrip("0").rstrip(".")
        return f"{'-' * (value.days < 0)}PT{seconds}S"
    if (
        name in nodes.ORDER_BOUNDS
        and isinstance(value, str)
        and re.fullmatch(r"-?\d+(\.\d+)?", value)
    ):
        return value  # For a `Decimal`. On any other number it is reported once the type is whole.
    if isinstance(value, decimal.Decimal):
        return float(value) if decimal.Decimal(repr(float(value))) == value else str(value)
    wanted = str if name == "pattern" else int | float if name in nodes.ORDER_BOUNDS else int
    if not isinstance(value, wanted):
        message = f"`{name}` cannot be a {type(value).__name__}"
        raise context.scope.fault(node, "invalid-constraint", message, "correct the value")
    return types.scalar(value, node, context)


def _validated(base: Type, mode: Any, call: ast.Call, context: Context) -> Type:
    function = arguments(call, ["func"]).get("func", call)
    if not isinstance(function, ast.Name | ast.Attribute):
        raise unenforceable(function, "a validator that has no name", context)
    symbol = context.resolver.resolve(function, context.scope, as_value=True)
    if isinstance(symbol, Binding):
        path = context.build.path(symbol)
    else:
        module, _, name = (symbol.name or "").partition(".")
        path = nodes.ImportPath(module, name)
    refined = base if isinstance(base, Refined) else Refined(base)
    return replace(refined, validators=(*refined.validators, Validator(mode, path)))


def _bounded(base: Type, name: str, value: Constant) -> Type:
    # A bound that follows a validator is checked on what the validator returns.
    refined = base if isinstance(base, Refined) and not base.validators else Refined(base)
    return replace(refined, bounds=tuple({**dict(refined.bounds), name: value}.items()))


def _described(base: Type, text: str) -> Type:
    refined = base if isinstance(base, Refined) else Refined(base)
    return replace(refined, text=join_texts(refined.text, docstrings.cleaned(text)))


def _tagged(base: Type, tag: str) -> Type:
    if isinstance(base, Refined):
        return replace(base, base=_tagged(base.base, tag))
    return OneOf(base.options if isinstance(base, OneOf) and not base.tag else (base,), tag)


def unenforceable(node: ast.expr, what: str, context: Context) -> Fault:
    remedy = "give the whole type a name at module level, and use that name here"
    return context.scope.fault(node, "unenforceable", f"cannot enforce {what} from here", remedy)

"""The values that Python gives an enum's members, worked out without running the enum."""

import ast
import enum
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from kotto._manifest.nodes import Constant
from kottoc._diagnostics import Fault
from kottoc._evaluate.classes import Lineage
from kottoc._evaluate.evaluator import Evaluator
from kottoc._extract import types
from kottoc._extract.context import Context
from kottoc._source.scopes import Binding
from kottoc._source.syntax import FUNCTIONS, AnyFunction, keywords

_NOT_MEMBERS = (
    *("enum.nonmember", "enum.property", "functools.cached_property"),
    *("builtins.property", "builtins.staticmethod", "builtins.classmethod"),
)
_DATA_TYPES = {
    **dict.fromkeys(("builtins.str", "enum.StrEnum"), str),
    **dict.fromkeys(("builtins.int", "enum.IntEnum", "enum.IntFlag"), int),
    "builtins.float": float,
}
_COUNTERS: dict[str, Any] = {
    "enum.StrEnum": enum.StrEnum,
    "enum.Flag": enum.Flag,
    "enum.IntFlag": enum.Flag,
}


def of_class(family: Lineage, context: Context) -> dict[Binding, Constant]:
    """Return each member of an enum class with its value."""
    cls = family.classes[0]
    context = context.inside(cls.body)
    ignored = family.attribute("_ignore_", context.resolver)
    skipped = _names(context.constant(ignored.value)) if ignored and ignored.value else []
    written: dict[str, object] = {}
    earlier: dict[ast.expr, object] = {}
    values: dict[Binding, Constant] = {}
    for binding in context.resolver.liveness.bindings(cls.body):
        if (node := _assigned(binding, family, context)) is None:
            continue
        constant = partial(Evaluator(context.resolver).constant, scope=cls.body, names=written)
        if binding.name in skipped:
            written[binding.name] = constant(node)
            continue
        if setter := _value_setter(family, context):
            value = _set_by(*setter, node, constant, context)
        elif node in earlier:
            value = earlier[node]  # As in `A = B = auto()`.
        elif context.known(node) == "enum.auto":
            value = _automatic(binding, list(earlier.values()), family, context)
        else:
            value = constant(node)
        earlier[node] = written[binding.name] = value
        values[binding] = _converted(value, [] if setter else family.externals, node, context)
    return values


def of_call(call: ast.Call, context: Context) -> dict[str, Constant]:
    """Return the names and values of a call such as `Enum("Roast", "LIGHT DARK")`."""
    options = keywords(call)
    given = context.constant([*call.args[1:], options.get("names", call)][0])
    first = context.constant(options["start"]) if "start" in options else 1
    bases = [context.known(options.get("type")), context.known(call)]
    values: dict[str, object] = {}
    try:
        for item in given.items() if isinstance(given, dict) else _names(given):
            if isinstance(item, str):
                item = item, _next(item, list(values.values()), bases, first)
            values[item[0]] = item[1]
    except (TypeError, LookupError):
        raise types.made_at_run_time(call, context) from None
    return {name: _converted(value, bases, call, context) for name, value in values.items()}


def _names(given: Any) -> Any:
    return given.replace(",", " ").split() if isinstance(given, str) else given


def _assigned(binding: Binding, family: Lineage, context: Context) -> ast.expr | None:
    """Return the expression that makes a binding a member, or None where it is not one."""
    node, name = binding.value, binding.name
    if name.startswith("__") or (name.startswith("_") and name.endswith("_")):
        return None
    if node is None and isinstance(binding.node, ast.Assign):
        raise types.made_at_run_time(binding.node.value, context)
    if node is None or isinstance(node, ast.Lambda) or context.known(node) in _NOT_MEMBERS:
        return None
    if isinstance(node, ast.Call) and context.known(node) == "enum.member" and node.args:
        node = node.args[0]
    # Django's `TextChoices` and `IntegerChoices` take a label from the end.
    has_label = any((each.scope.module.name or "").startswith("django.") for each in family.classes)
    if isinstance(node, ast.Tuple) and len(node.elts) == 2 and has_label:
        return node.elts[0]
    return node


def _converted(value: object, bases: Sequence[str], node: ast.expr, context: Context) -> Constant:
    """Return a member's value, passed through `str` or the number type that the enum also is."""
    if data_type := next((_DATA_TYPES[name] for name in bases if name in _DATA_TYPES), None):
        try:
            value = data_type(*value) if isinstance(value, tuple) else data_type(value)
        except (TypeError, ValueError, OverflowError):
            message = f"this value is no `{data_type.__name__}`"
            raise context.scope.fault(node, "invalid-type", message, "correct it") from None
    return types.scalar(value, node, context)


def _value_setter(family: Lineage, context: Context) -> tuple[Binding, ast.expr] | None:
    """Return the method that sets `_value_`, as for `OK = 200, "Fine"`, and what it sets it to."""
    for name in ("__init__", "__new__"):
        method = family.attribute(name, context.resolver)
        for statement in getattr(method and method.node, "body", ()):
            match statement:
                case ast.Assign([ast.Attribute(attr="_value_")], value) if method:
                    return method, value
    if method:
        raise _unknown_values(method)
    return None


def _set_by(
    method: Binding,
    value: ast.expr,
    member: ast.expr,
    constant: Callable[[ast.expr], Any],
    context: Context,
) -> object:
    assert isinstance(method.node, FUNCTIONS)
    arguments = member.elts if isinstance(member, ast.Tuple) else [member]
    used = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
    given = {
        name: constant(node)
        for name, node in _bound(method.node, arguments, value).items()
        if name in used
    }
    if any(len(method.body.by_name[name]) > 1 for name in given):
        raise _unknown_values(method)
    try:
        return Evaluator(context.resolver).constant(value, method.body, given)
    except Fault:
        raise _unknown_values(method) from None


def _bound(method: AnyFunction, arguments: list[ast.expr], value: ast.expr) -> dict[str, ast.expr]:
    names = [each.arg for each in method.args.posonlyargs + method.args.args][1:]
    bound = dict(zip(names, arguments, strict=False))
    if rest := method.args.vararg:
        # Only the first is read for `args[0]`: a label after it need not be a constant.
        only_first = ast.unparse(value) == f"{rest.arg}[0]"
        more = arguments[len(names) :][: 1 if only_first else None]
        bound[rest.arg] = ast.copy_location(ast.Tuple(more), arguments[0])
    return bound


def _unknown_values(method: Binding) -> Fault:
    message = f"the values of this enum are worked out by its `{method.name}`"
    return Fault(method.place, "not-static", message, "set `_value_` to one of its parameters")


def _automatic(member: Binding, earlier: list[object], family: Lineage, context: Context) -> object:
    custom = family.attribute("_generate_next_value_", context.resolver)
    if custom is not None and isinstance(custom.node, FUNCTIONS):
        arguments = member.name, 1, len(earlier), earlier
        return Evaluator(context.resolver).returned(custom.node, custom.scope, arguments)
    if custom is not None:
        raise types.made_at_run_time(custom.node, context.inside(custom.scope))
    try:
        return _next(member.name, earlier, family.externals, 1)
    except TypeError:
        raise types.made_at_run_time(member.node, context) from None


def _next(name: str, earlier: list[object], bases: Sequence[str], first: int) -> object:
    """Return what `auto()` gives, by asking the standard library's own rule."""
    kind = next((_COUNTERS[base] for base in bases if base in _COUNTERS), enum.Enum)
    with warnings.catch_warnings(action="ignore"):
        return kind._generate_next_value_(name, first, len(earlier), earlier[:])

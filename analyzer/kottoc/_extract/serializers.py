"""Where pydantic writes a model otherwise than it reads it, which a result's schema allows for."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from kotto._manifest.nodes import ANY, Field, Record
from kottoc._diagnostics import Fault
from kottoc._evaluate.classes import Lineage
from kottoc._extract import config, records
from kottoc._extract.context import Context
from kottoc._source.scopes import Binding, unquoted
from kottoc._source.syntax import keywords, last_name

_WRAPPERS = ("pydantic.PlainSerializer", "pydantic.WrapSerializer")
_FIELD = ("pydantic.Field",)
_RETYPING = ("json_encoders", "ser_json_timedelta", "ser_json_temporal", "ser_json_inf_nan")


def applied(record: Record, family: Lineage, settings: config.Config, context: Context) -> Record:
    """Return a model with what its serializers, aliases and exclusions do to it."""
    fields = _as_written(record.fields, family, settings, context)
    return replace(record, fields=fields, writes_itself=_writes_itself(family, context))


def rewrites_root(
    family: Lineage, arguments: Sequence[ast.expr], settings: config.Config, context: Context
) -> bool:
    """Return whether a `RootModel` may be written as another type than its root's."""
    (root,) = _as_written([Field("root", ANY)], family, settings, context)
    calls = (call for each in arguments for call in _calls(each, context, set()))
    is_wrapped = any(inner.known(call) in _WRAPPERS for call, inner in calls)
    return is_wrapped or root.written != "same" or _writes_itself(family, context)


def _writes_itself(family: Lineage, context: Context) -> bool:
    has_hook = any("__get_pydantic_core_schema__" in cls.body.by_name for cls in family.classes)
    return has_hook or any(_decorators(family, "pydantic.model_serializer", context))


def _as_written(
    fields: Sequence[Field], family: Lineage, settings: config.Config, context: Context
) -> tuple[Field, ...]:
    calls = _decorators(family, "pydantic.field_serializer", context)
    # A name that is no literal may stand for any field.
    serialized = {_literal(name) or "*" for call in calls for name in getattr(call, "args", ())}
    if settings.keys() & set(_RETYPING):
        serialized.add("*")
    written = []
    for field in fields:
        if serialized & {field.name, "*"}:
            field = replace(field, written="retyped")
        if binding := _declaration(field.name, family):
            field = _annotated(field, binding, settings, context.inside(binding.scope))
        written.append(field)
    return tuple(written)


def _decorators(family: Lineage, name: str, context: Context) -> Iterator[ast.expr]:
    for binding in (each for cls in family.classes for each in cls.body.bindings):
        for node in binding.decorators:
            if context.resolver.known(node, binding.scope) == name:
                yield node


def _declaration(name: str, family: Lineage) -> Binding | None:
    bindings = (each for cls in family.classes for each in reversed(cls.body.bindings))
    return next((each for each in bindings if each.name == name and each.annotation), None)


def _annotated(field: Field, binding: Binding, settings: config.Config, context: Context) -> Field:
    options: dict[str, ast.expr] = {}
    calls = [*_calls(binding.annotation, context, set()), context.call_of(binding.value, _FIELD)]
    for call, inner in filter(None, calls):
        if inner.known(call) in _WRAPPERS:
            field = replace(field, written="retyped")
        elif inner.known(call) in _FIELD:
            options |= keywords(call)
    exclusions = (options[name] for name in ("exclude", "exclude_if") if name in options)
    is_excluded = any(not isinstance(each, ast.Constant) or each.value for each in exclusions)
    alias = options.get("serialization_alias") or options.get("alias")
    if generator := settings.get("alias_generator"):
        # `field.alias` is the name that is read, which the generator's need not be.
        is_split = last_name(generator[0]) == "AliasGenerator" or "validation_alias" in options
        is_excluded |= not alias and (is_split or field.alias is None)
    if is_excluded or (alias and not _literal(alias)):
        return replace(field, written="hidden")
    return (
        replace(field, written_key=key)
        if (key := _literal(alias)) not in ("", field.key)
        else field
    )


def _calls(
    node: ast.AST | None, context: Context, seen: set[int]
) -> Iterator[tuple[ast.Call, Context]]:
    """Yield the calls in an annotation, and in the aliases that it names."""
    with suppress(Fault):
        match node:
            case ast.Call():
                yield node, context
            case ast.Name() | ast.Attribute():
                value, inner = context.followed(node)
                if value is not node and id(value) not in seen:
                    seen.add(id(value))
                    yield from _calls(value, inner, seen)
                # pydantic also obeys the serializers in the fields of a plain record.
                cls = context.resolver.resolve(node, context.scope)
                if isinstance(cls, Binding) and cls.is_class and id(cls) not in seen:
                    seen.add(id(cls))
                    for each in cls.body.bindings if records.takes_config(cls, context) else ():
                        found = _calls(each.annotation, context.inside(cls.body), seen)
                        yield from (pair for pair in found if pair[1].known(pair[0]) in _WRAPPERS)
            case ast.Constant(str()):
                yield from _calls(unquoted(node, context.scope), context, seen)
            case ast.Subscript() if context.known(node.value) == "typing.Literal":
                return
            case ast.Subscript() | ast.Tuple() | ast.BinOp():
                for child in ast.iter_child_nodes(node):
                    yield from _calls(child, context, seen)


def _literal(node: ast.expr | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""

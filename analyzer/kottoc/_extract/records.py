"""Types with named fields: dataclasses, attrs classes, TypedDicts, NamedTuples, pydantic models."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, TypeAlias

from kotto._manifest.nodes import ANY, STR, Alias, Field, Record, Refined
from kottoc._diagnostics import Fault
from kottoc._evaluate.classes import Lineage, lineage
from kottoc._extract import config, fields, generics, serializers, types
from kottoc._extract.context import Context, join_texts
from kottoc._source import docstrings, syntax
from kottoc._source.scopes import Binding
from kottoc._source.syntax import FUNCTIONS, keywords

Form: TypeAlias = Literal["class", "dict", "tuple", "model"]

MAKERS = ("typing.TypedDict", "typing.NamedTuple", "collections.namedtuple")

_MODELS = ("pydantic.BaseModel", "pydantic.RootModel")
_PYDANTIC_DATACLASS = "pydantic.dataclasses.dataclass"
_ATTRS = ("attrs.define", "attrs.frozen", "attrs.mutable", "attrs.s", "attrs.dataclass")
_DECORATORS = ("dataclasses.dataclass", _PYDANTIC_DATACLASS, *_ATTRS)
_VALIDATORS = ("pydantic.field_validator", "pydantic.model_validator", "pydantic.validator")
_NOT_FIELDS = {"typing.ClassVar", "dataclasses.KW_ONLY"}


def form_of(family: Lineage, context: Context) -> Form | None:
    if any(name in _MODELS for name in family.externals):
        return "model"
    decorators = [_decorator(cls, context)[0] for cls in family.classes]
    if "typing.NamedTuple" in family.externals:
        return "tuple"
    plain: Form = "dict" if "typing.TypedDict" in family.externals else "class"
    if not all(cls.is_class for cls in family.classes):
        plain = "dict"
    if plain == "class" and not any(decorators):
        return None
    return (
        "model" if _PYDANTIC_DATACLASS in decorators or _uses_pydantic(family, context) else plain
    )


def takes_config(cls: Binding, context: Context) -> bool:
    """Return whether pydantic reads a class under the configuration of the model that holds it."""
    return form_of(lineage(cls, context.resolver), context) in ("class", "dict")


def is_dataclass(cls: Binding, context: Context) -> bool:
    return _decorator(cls, context)[0] == "dataclasses.dataclass"


def _decorator(cls: Binding, context: Context) -> tuple[str, ast.expr | None]:
    context = context.inside(cls.scope)
    for written in cls.decorators:
        # It may have been given its options elsewhere, as in `frozen = dataclass(frozen=True)`.
        node, inner = context.call_of(written, _DECORATORS) or (written, context)
        if (name := inner.known(node)) in _DECORATORS:
            return name, node
    return "", None


def _uses_pydantic(family: Lineage, context: Context) -> bool:
    """Return whether a plain record has pydantic's validators or configuration."""
    for cls in family.classes:
        if {"__pydantic_config__", "__get_pydantic_core_schema__"} & cls.body.by_name.keys():
            return True
        for each in [cls, *cls.body.bindings]:
            names = {context.resolver.known(node, each.scope) for node in each.decorators}
            if names & {*_VALIDATORS, "pydantic.with_config"}:
                return True
    return False


def declared(family: Lineage, form: Form, key: str, context: Context) -> Record | Alias:
    cls, build = family.classes[0], context.build
    settings = config.of(family, context) if form == "model" else {}
    if form == "model":
        context = replace(
            context, by_pydantic=True, alias_generator=settings.get("alias_generator")
        )
    contexts = generics.inherited(family, context)
    found: dict[str, Field | None] = {}
    for owner in reversed(family.classes):
        for name, field in _own_fields(owner, family, key, contexts[owner]):
            found[name] = field
    if form == "class" and (constructor := _own_constructor(family, context)):
        found = dict(_parameters(constructor, found, contexts[constructor.scope.owner or cls]))
    doc = docstrings.parse(cls.docstring, found)
    build.strays["type", key] = tuple(name for name in doc.names if name not in found)
    text = join_texts(build.comment(cls), doc.prose)
    path = None if form == "dict" else build.path(cls)
    if base := family.external("pydantic.RootModel"):
        subclass = contexts[base.child].inside(base.written_in.header)
        if root := found.get("root"):
            target, text = root.type, join_texts(text, root.text)
        else:
            target = types.read(base.arguments[0], subclass) if base.arguments else ANY
        is_free = serializers.rewrites_root(family, base.arguments, settings, subclass)
        return Alias(key, cls.name, target, text, path=path, writes_itself=is_free)
    shown = [_documented(field, doc) for field in found.values() if field]
    shown = [_configured(field, settings, context) for field in shown]
    is_open = form == "model" and config.value(settings, "extra", context) != "forbid"
    record = Record(key, cls.name, form, path, _distinct(shown, cls), text, open=is_open)
    return serializers.applied(record, family, settings, context) if form == "model" else record


def _own_fields(
    owner: Binding, family: Lineage, key: str, context: Context
) -> Iterator[tuple[str, Field | None]]:
    """Yield the fields that one class of a lineage declares. None takes an inherited one away."""
    if isinstance(owner.value, ast.Call):
        yield from ((field.name, field) for field in _called_fields(owner.value, context))
        return
    decorator, call = _decorator(owner, context)
    is_model = any(name in _MODELS for name in family.externals)
    is_dict = "typing.TypedDict" in family.externals or not all(c.is_class for c in family.classes)
    is_tuple = any(b.child is owner and b.symbol.name == "typing.NamedTuple" for b in family.bases)
    if not (decorator or is_model or is_dict or is_tuple):
        return
    bindings = list(context.resolver.liveness.bindings(owner.body))
    specified = [b for b in bindings if context.known(b.value) in ("attrs.ib", "attrs.field")]
    if decorator in _ATTRS and _only_specified(decorator, call, specified, context):
        bindings = specified
    else:
        bindings = [binding for binding in bindings if binding.annotation]
    doc = docstrings.parse(owner.docstring, [binding.name for binding in bindings])
    total = "total" not in keywords(owner.node) or context.constant(keywords(owner.node)["total"])
    for binding in bindings:
        name = binding.name
        qualifiers = fields.wrapping(binding.annotation, context).qualifiers
        constant = is_model and binding.value and "typing.Final" in qualifiers
        private = name.startswith("_") and (is_model or (binding.value and not specified))
        if qualifiers & _NOT_FIELDS or private or constant or name == "model_config":
            yield name, None
            continue
        with context.noting(binding.node):
            text = join_texts(context.build.text(binding), doc.names.get(name, ""))
            value = binding.value or (
                None if is_model else _inherited_default(binding, family, context)
            )
            field = fields.read(name, binding.annotation, value, text, context)
            if field and is_dict:
                field = _keyed(field, qualifiers, total)
            elif field and decorator in _ATTRS:
                field = _as_attrs(field, owner)
            context.build.places["field", key, field.name if field else name] = binding.place
            yield name, field


def _inherited_default(binding: Binding, family: Lineage, context: Context) -> ast.expr | None:
    """Return the default that a redeclared dataclass field keeps from a base class."""
    later = Lineage(family.classes[family.classes.index(binding.scope.owner or binding) + 1 :])
    inherited = later.attribute(binding.name, context.resolver)
    return inherited.value if inherited and isinstance(inherited.value, ast.Constant) else None


def _only_specified(
    decorator: str, call: ast.expr | None, specified: list[Binding], context: Context
) -> bool:
    """Return whether attrs ignores annotations, and takes only what is assigned a `field()`."""
    if automatic := keywords(call).get("auto_attribs"):
        return not context.constant(automatic)
    return decorator == "attrs.s" or any(binding.annotation is None for binding in specified)


def _as_attrs(field: Field, owner: Binding) -> Field:
    """Return a field as an attrs constructor takes it: by its alias, or without underscores."""
    decorators = [ast.unparse(node) for each in owner.body.bindings for node in each.decorators]
    required = field.required and f"{field.name}.default" not in decorators
    return replace(field, name=field.alias or field.name.lstrip("_"), alias=None, required=required)


def _keyed(field: Field, qualifiers: set[str], total: bool) -> Field:
    required = "typing.Required" in qualifiers or (total and "typing.NotRequired" not in qualifiers)
    return replace(field, required=required and field.required)


def _own_constructor(family: Lineage, context: Context) -> Binding | None:
    """Return the `__init__` that is written out, unless a decorator has replaced it."""
    for cls in family.classes:
        decorator, call = _decorator(cls, context)
        written = Lineage([cls]).attribute("__init__", context.resolver)
        generates = keywords(call).get("init")
        if written and written.is_function and not (generates and context.constant(generates)):
            return written
        if decorator and not (generates and not context.constant(generates)):
            return None
    return None


def _parameters(
    constructor: Binding, declared: dict[str, Field | None], context: Context
) -> Iterator[tuple[str, Field | None]]:
    assert isinstance(constructor.node, FUNCTIONS)
    if constructor.node.args.kwarg:
        yield from declared.items()
    for node, default, positional in syntax.parameters(constructor.node)[1:]:
        same = declared.get(node.arg)
        field = fields.read(node.arg, node.annotation, default, same.text if same else "", context)
        if field and same and not node.annotation:
            field = replace(field, type=same.type)
        yield node.arg, field and replace(field, positional_only=positional)


def _documented(field: Field, doc: docstrings.Docstring) -> Field:
    """Return a field with its text from the docstring, which may describe inherited ones too."""
    text = doc.names.get(field.name, "")
    return field if text in field.text else replace(field, text=join_texts(field.text, text))


def _configured(field: Field, settings: config.Config, context: Context) -> Field:
    if config.value(settings, "validate_by_alias", context) is False:
        return replace(field, alias=None)
    if field.alias is None and context.alias_generator:
        field = replace(
            field, alias=config.generated_alias(field, context.alias_generator, context)
        )
    lengths = {n: config.value(settings, f"str_{n}", context) for n in ("min_length", "max_length")}
    if field.type == STR and (bounds := tuple((n, v) for n, v in lengths.items() if v)):
        field = replace(field, type=Refined(STR, bounds))
    return field


def _distinct(found: list[Field], binding: Binding) -> tuple[Field, ...]:
    keys = [field.key for field in found]
    if len(set(keys)) < len(keys):
        twice = next(key for key in keys if keys.count(key) > 1)
        message = f"two fields of `{binding.name}` go by the name `{twice}`"
        raise Fault(binding.place, "duplicate-name", message, "change one of the aliases")
    return tuple(found)


def called(binding: Binding, call: ast.Call, key: str, context: Context) -> Record:
    """Return the record that a call of `TypedDict`, `NamedTuple` or `namedtuple` makes."""
    found, text = tuple(_called_fields(call, context)), context.build.text(binding)
    context.build.places.update({("field", key, field.name): binding.place for field in found})
    if context.known(call) == "typing.TypedDict":
        return Record(key, binding.name, "dict", None, found, text)
    return Record(key, binding.name, "tuple", context.build.path(binding), found, text)


def _called_fields(call: ast.Call, context: Context) -> Iterator[Field]:
    options = keywords(call)
    total = context.constant(options.pop("total")) if "total" in options else True
    if context.known(call) == "collections.namedtuple":
        names = context.constant([*call.args[1:], options.get("field_names", call)][0])
        names = names.replace(",", " ").split() if isinstance(names, str) else names
        optional = len(context.constant(options["defaults"]) or ()) if "defaults" in options else 0
        yield from (
            Field(n, ANY, required=at < len(names) - optional) for at, n in enumerate(names)
        )
        return
    written, context = context.followed(call.args[1]) if call.args[1:] else (None, context)
    for name, annotation in _pairs(written, context) if written else options.items():
        if field := fields.read(name, annotation, None, "", context):
            yield _keyed(field, fields.wrapping(annotation, context).qualifiers, total)


def _pairs(node: ast.expr, context: Context) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.Dict):
        pairs = [[k, v] if k else [] for k, v in zip(node.keys, node.values, strict=True)]
    else:
        pairs = [getattr(item, "elts", []) for item in getattr(node, "elts", [node])]
    for pair in pairs:
        if len(pair) != 2:
            raise types.made_at_run_time(node, context)
        yield context.string(pair[0]), pair[1]

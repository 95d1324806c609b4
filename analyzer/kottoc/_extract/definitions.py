"""The user's own named types: giving each a key, and telling which kind it is."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kotto._manifest import nodes
from kotto._manifest.nodes import ANY, Alias, Definition, Named, Opaque, Type, Variable
from kottoc._diagnostics import Fault
from kottoc._evaluate.classes import Lineage, lineage
from kottoc._extract import enums, generics, known, records, results, types
from kottoc._extract.context import Context, join_texts
from kottoc._source import docstrings
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords


def use(binding: Binding, arguments: Sequence[Type], node: ast.AST, context: Context) -> Type:
    """Return the node for a class or an alias where it is named. Its definition is read later."""
    binding = _renamed_class(binding, context) or binding
    if context.result_of and results.is_from_a_package(binding, context.result_of):
        results.warn_if_opaque(binding, context)
        return Opaque(binding.name)
    results.warn_if_opaque(binding, context)
    if binding.is_class and not _has_shape(binding, context):
        message = f"JSON cannot carry `{binding.name}`, which is a plain class"
        remedy = "make it a dataclass, a TypedDict or a pydantic model, or take its name or id"
        raise context.scope.fault(node, "unsupported-type", message, remedy)
    variables = generics.variables_of(binding, context)
    if len(arguments) > len(variables):
        raise types.wrong_count(len(variables), node, context)
    missing = [
        ANY if context.variables.get(each) == ANY else generics.fallback(each, context)
        for each in variables[len(arguments) :]
    ]
    given = (*arguments, *missing) if arguments or set(missing) != {ANY} else ()
    return Named(key_of(binding, context), given)


def of_library(name: str, shown: Type, context: Context) -> Named:
    """Return the node for a type that pydantic validates by itself, such as `PostgresDsn`."""
    module, _, last = name.rpartition(".")
    key = f"{module}:{last}"
    context.build.definitions[key] = Alias(key, last, shown, path=nodes.ImportPath(module, last))
    context.build.faults[key] = []
    return Named(key)


def key_of(binding: Binding, context: Context) -> str:
    build, generator = context.build, context.alias_generator
    if generator and binding.is_class and not records.takes_config(binding, context):
        generator = None
    key = build.keys.get((binding, generator))
    if key and (context.result_of or key not in build.abridged):
        return key
    if not key:
        module = build.module_of(binding)
        key = f"{'kotto' if module is None else module}:{binding.qualified_name}" + "'" * bool(
            generator
        )
        while key in build.faults:
            key += "'"
    build.keys[binding, generator], build.faults[key] = key, []
    build.places["type", key] = binding.place
    (build.abridged.add if context.result_of else build.abridged.discard)(key)
    inner = Context(
        build,
        binding.header,
        build.faults[key],
        alias_generator=generator,
        result_of=context.result_of,
    )
    build.waiting.append(partial(_define, binding, key, inner))
    return key


def _renamed_class(binding: Binding, context: Context) -> Binding | None:
    """Return the class `Cart` for `Basket = Cart`, unless the alias has a text of its own."""
    if not (renamed := context.resolver.renamed(binding)):
        return None
    with context.resolver.following(binding):
        origin = context.resolver.origin(renamed, binding.header)
    if binding.header is not binding.scope or not isinstance(origin, Binding):
        return None
    return origin if origin.is_class and not context.build.text(binding) else None


def _has_shape(cls: Binding, context: Context) -> bool:
    family = lineage(cls, context.resolver)
    return bool(
        family.faults
        or records.form_of(family, context)
        or enums.is_enum(family)
        or _built_in_base(family)
    )


def _define(binding: Binding, key: str, context: Context) -> None:
    context.build.definitions[key] = Alias(key, binding.name, Opaque("object"))
    with context.noting(binding.node):
        variables = {each: Variable(each.name) for each in generics.variables_of(binding, context)}
        self_type = Named(key, tuple(variables.values()))
        context = replace(context, variables=variables, self_type=self_type)
        definition = (_class if binding.is_class else _assigned)(binding, key, context)
        if not isinstance(definition, nodes.Enumeration):
            definition = replace(definition, variables=tuple(v.name for v in variables))
            if context.build.module_of(binding) is None:
                definition = replace(definition, path=None)
        context.build.definitions[key] = definition


def _class(cls: Binding, key: str, context: Context) -> Definition:
    family = lineage(cls, context.resolver)
    context.faults.extend(family.faults)
    if enums.is_enum(family):
        return enums.declared(family, key, context)
    if form := records.form_of(family, context):
        own = replace(context, faults=[])
        record = records.declared(family, form, key, own)
        if _needs_pydantic(own) and records.is_dataclass(cls, context):
            return records.declared(family, "model", key, context)
        context.faults.extend(own.faults)
        return record
    if not (name := _built_in_base(family)):
        return Alias(key, cls.name, Opaque("object"))
    base = family.external(name)
    assert base
    subclass = generics.inherited(family, context)[base.child].inside(base.written_in.header)
    target = types.external(name, base.node, base.arguments, subclass)
    text = join_texts(context.build.comment(cls), docstrings.parse(cls.docstring).prose)
    if family.attribute("__get_pydantic_core_schema__", context.resolver):
        return Alias(key, cls.name, target, text, path=context.build.path(cls))
    made = nodes.Validator("after", context.build.path(cls))
    return Alias(key, cls.name, nodes.Refined(target, validators=(made,)), text)


def _built_in_base(family: Lineage) -> str | None:
    """Return the base of `class Sku(str)`, whose constructor takes a value of that base."""
    simple = ("builtins.str", "builtins.int", "builtins.float", "builtins.list", "builtins.dict")
    return next((name for name in family.externals if name in simple), None)


def _assigned(binding: Binding, key: str, context: Context) -> Definition:
    value = context.resolver.unmarked(binding)
    if value is None:
        message = f"`{binding.name}` is a variable, not a type"
        raise Fault(binding.place, "invalid-type", message, "name a type")
    if isinstance(value, ast.Call):
        maker = context.known(value)
        if maker in known.ENUMS:
            return enums.called(binding, value, key, context)
        if maker in records.MAKERS:
            return records.called(binding, value, key, context)
        if maker in ("typing.NewType", "typing.TypeAliasType"):
            named = keywords(value)
            value = [*value.args[1:], named.get("value") or named.get("tp") or value][0]
    return _alias(binding, value, key, context)


def _needs_pydantic(context: Context) -> bool:
    """Return whether a type has a part, such as a lambda, that only pydantic can enforce."""
    return any(fault.code == "unenforceable" for fault in context.faults)


def _alias(binding: Binding, value: ast.expr, key: str, context: Context) -> Alias:
    own = replace(context, faults=[])
    alias = Alias(key, binding.name, types.read(value, own), context.build.text(binding))
    if _needs_pydantic(own):
        target = types.read(value, replace(context, by_pydantic=True))
        return replace(alias, target=target, path=context.build.path(binding))
    context.faults.extend(own.faults)
    # If this is not a type it may be any variable, so its comment must not be sent.
    return replace(alias, text="") if isinstance(alias.target, Opaque) else alias

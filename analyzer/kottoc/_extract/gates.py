"""`when=` and `OneOf`, which name attributes of a tool's agent."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import replace

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.nodes import NONE, Alias, Definition, Many, Named, OneOf, Refined, Type
from kottoc._diagnostics import Diagnostic
from kottoc._evaluate.classes import Lineage
from kottoc._extract.context import Context
from kottoc._source.syntax import FUNCTIONS


def limited(base: Type, attribute: str) -> Type:
    """Return a type with `OneOf` on it. On a list or an optional, that goes to what they hold."""
    match base:
        case Many(item):
            return replace(base, item=limited(item, attribute))
        case OneOf(options) if NONE in options and len(options) == 2:
            return OneOf(tuple(o if o == NONE else limited(o, attribute) for o in options))
        case Refined(Many() | OneOf() as inner):
            return replace(base, base=limited(inner, attribute))
        case Refined() if not base.one_of:
            return replace(base, one_of=attribute)
    return Refined(base, one_of=attribute)


def attributes(node: Type | Definition) -> Iterator[str]:
    """Yield the attribute of each `OneOf` in a type. A definition that it names is not followed."""
    return (each.one_of for each in nodes.walk(node) if isinstance(each, Refined) and each.one_of)


def unaliased(
    node: Type, definitions: Mapping[str, Definition], seen: tuple[str, ...] = ()
) -> Type:
    """Return a parameter's type with the target of each alias that has a `OneOf` in its place.

    Two agents may share an alias, and each has values of its own for it.
    """
    match node:
        case Many(item):
            return replace(node, item=unaliased(item, definitions, seen))
        case OneOf(options):
            return replace(node, options=tuple(unaliased(o, definitions, seen) for o in options))
        case Refined(base):
            return replace(node, base=unaliased(base, definitions, seen))
        case Named(key, ()) if isinstance(alias := definitions[key], Alias) and key not in seen:
            target = unaliased(alias.target, definitions, (*seen, key))
            if any(attributes(target)) and not alias.path:
                return Refined(target, text=alias.text) if alias.text else target
    return node


def is_enforceable(node: Type, definitions: Mapping[str, Definition]) -> bool:
    """Return whether each `OneOf` is on a single value: a parameter, an item or an optional."""
    match node:
        case Refined(base) if node.one_of:
            while isinstance(base, Refined) and not base.one_of:
                base = base.base
            if isinstance(base, Named) and isinstance(named := definitions[base.key], Alias):
                return is_enforceable(
                    replace(node, base=named.target), {**definitions, base.key: _END}
                )
            is_enum = isinstance(base, Named) and isinstance(
                definitions[base.key], nodes.Enumeration
            )
            return is_enum or isinstance(base, nodes.Scalar | nodes.Choice)
        case Refined(inner) | Many(inner):
            return is_enforceable(inner, definitions)
        case OneOf(options) if NONE in options and len(options) == 2:
            return all(is_enforceable(each, definitions) for each in options)
    return not any(attributes(node))


_END = nodes.Record("", "", "dict", None)
"""Stands for an alias that has been followed already, so that a cycle ends."""


def missing_attributes(tool: Function, family: Lineage, context: Context) -> Iterator[Diagnostic]:
    """Yield a fault for each attribute that the tool names and its agent does not have."""
    agent = family.classes[0]
    place = context.build.places["tool", agent.qualified_name, tool.name]
    for name in filter(None, dict.fromkeys([tool.when, *tool.one_of])):
        found = family.attribute(name, context.resolver)
        if found and found.is_function and not found.decorators:
            message = f"`{tool.name}` depends on `{agent.name}.{name}`, which is a method"
            yield Diagnostic(place, "unknown-attribute", message, "put @property on it")
        elif not (
            family.faults or any(_declares(cls.node, name) for cls in family.classes) or found
        ):
            message = f"`{tool.name}` depends on `{name}`, which `{agent.name}` does not have"
            remedy = f"correct the name, or annotate it in the class, as in `{name}: "
            remedy += "bool`" if name == tool.when else "list[str]`"
            yield Diagnostic(place, "unknown-attribute", message, remedy)


def _declares(cls: ast.AST, name: str) -> bool:
    """Return whether a class annotates the name, or a method of it assigns it on `self`."""
    for node in getattr(cls, "body", ()):
        if isinstance(node, ast.AnnAssign) and getattr(node.target, "id", None) == name:
            return True
    for method in (each for each in ast.walk(cls) if isinstance(each, FUNCTIONS)):
        own = [each.arg for each in (*method.args.posonlyargs, *method.args.args)][:1]
        for node in ast.walk(method):
            match node:
                case ast.Attribute(ast.Name(owner), attr, ast.Store()):
                    if attr == name and owner in own:
                        return True
    return False

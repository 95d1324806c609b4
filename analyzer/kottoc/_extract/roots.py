"""Finishing a type that a declaration names: it is either decoded, or only shown."""

import ast
from collections.abc import Iterable, Mapping
from dataclasses import replace

from kotto._manifest import nodes
from kotto._manifest.link import CircularAlias, EndlessType, Linker
from kotto._manifest.nodes import Definition, Named, Opaque, Type
from kottoc._diagnostics import Diagnostic, Place
from kottoc._extract import gates, results, soundness, types
from kottoc._extract.context import Context, Extraction
from kottoc._source.scopes import Binding
from kottoc._source.syntax import last_name

_UNSHOWABLE = ("too-deep", "endless-type", "alias-cycle")


def reached(roots: Iterable[Type], definitions: Mapping[str, Definition]) -> list[str]:
    """Return the keys of the definitions that types need, in the order met."""
    keys: dict[str, None] = {}
    stack = list(roots)[::-1]
    while stack:
        node = stack.pop()
        if isinstance(node, Named):
            stack += node.arguments
            if node.key not in keys:
                keys[node.key] = None
                stack += nodes.children(definitions[node.key])[::-1]
        else:
            stack += nodes.children(node)[::-1]
    return list(keys)


def check_decodable(
    node: Type, what: str, place: Place, context: Context, *, has_agent: bool = False
) -> None:
    """Report each fault that prevents decoding a type that was read in `context`.

    Args:
        has_agent: Whether it is a method's parameter, which alone can have a `OneOf`.
    """
    build = context.build
    build.read_waiting()
    keys = reached([node], build.definitions)
    faults = context.faults + [fault for key in keys for fault in build.faults[key]]
    faults = faults or _type_faults(node, place, build)
    own = () if has_agent and gates.is_enforceable(node, build.definitions) else (node,)
    arguments = (a for each in nodes.walk(node) if isinstance(each, Named) for a in each.arguments)
    if any(
        any(gates.attributes(each))
        for each in (*own, *arguments, *map(build.definitions.__getitem__, keys))
    ):
        remedy = "put it on a method's parameter that is one value, a list of them or an optional"
        faults = [
            *faults,
            Diagnostic(place, "invalid-constraint", "`OneOf` cannot be enforced here", remedy),
        ]
    said = {(each.place, each.code) for each in build.diagnostics}
    for fault in faults:
        if (fault.place, fault.code) not in said:
            build.diagnostics.append(replace(fault, message=f"{fault.message} (in {what})"))


def read_shown(annotation: ast.expr, context: Context) -> Type:
    """Return a type that the model only reads. A fault in it is not reported."""
    place = context.scope.module.place(annotation)
    node = types.read(annotation, replace(context, faults=[], by_pydantic=True))
    context.build.read_waiting()
    if any(fault.code in _UNSHOWABLE for fault in _type_faults(node, place, context.build)):
        return Opaque(last_name(annotation) or "object")
    return node


def read_result(annotation: ast.expr, tool: Binding, context: Context) -> Type:
    """Return a tool's result type. No other package's file becomes a source by it."""
    modules = context.resolver.modules
    consulted, own = set(modules.consulted), results.package_of(tool.scope.module.path)
    constants = dict(context.resolver.constants)
    node = read_shown(annotation, replace(context, result_of=tool))
    context.resolver.constants = constants
    modules.consulted = consulted | {
        path for path in modules.consulted if results.package_of(path) in ("", own)
    }
    return node


def _type_faults(node: Type, place: Place, build: Extraction) -> list[Diagnostic]:
    linker = Linker(build.definitions)
    try:
        linked = linker.type(node)
        return [Diagnostic(place, *flaw) for flaw in soundness.flaws(linked, linker.finish())]
    except CircularAlias as error:
        key, remedy = str(error), "put the inner use inside a list, a dict or a class"
        message = f"`{build.definitions[key].name}` is defined by itself"
        return [Diagnostic(build.places["type", key], "alias-cycle", message, remedy)]
    except (EndlessType, RecursionError) as error:
        name = f"`{error}`" if isinstance(error, EndlessType) else "a generic type"
        message = f"{name} holds itself with ever longer type arguments"
        return [Diagnostic(place, "endless-type", message, "let it hold itself with the same ones")]

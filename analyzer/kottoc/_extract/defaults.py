"""Digests of the defaults that are no literals, by which a resumed run notices a changed one."""

import ast
import hashlib
from collections.abc import Iterator
from contextlib import suppress

from kottoc._diagnostics import Fault
from kottoc._extract import metadata
from kottoc._extract.context import Context
from kottoc._source.scopes import Binding, Scope


def default_digest(node: ast.expr, context: Context) -> str:
    """Return a hash of a default's expression and of the constants that it names."""
    parts = [node]
    if isinstance(node, ast.Call) and metadata.is_field(node, context):
        # A description that is reworded changes no default.
        given = metadata.arguments(node, ("default",))
        parts = [given[name] for name in ("default", "default_factory") if name in given]
    seen: set[Binding] = set()
    texts = (text for part in parts for text in _texts(part, context.scope, context, seen))
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()[:16]


def _texts(node: ast.expr, scope: Scope, context: Context, seen: set[Binding]) -> Iterator[str]:
    yield ast.unparse(node)
    for part in ast.walk(node):
        for binding in _assignments(part, scope, context):
            if binding.value and binding not in seen:
                seen.add(binding)
                yield from _texts(binding.value, binding.scope, context, seen)


def _assignments(node: ast.AST, scope: Scope, context: Context) -> list[Binding]:
    """Return what a name is assigned, in every branch. A class stands for its attributes."""
    if isinstance(node, ast.Name | ast.Attribute):
        with suppress(Fault, RecursionError), context.resolver.probing(scope):
            found = context.resolver.resolve(node, scope, as_value=True)
            if not isinstance(found, Binding):
                return []
            if found.is_class:
                return [each for same in found.body.by_name.values() for each in same]
            return list(found.scope.by_name.get(found.name, [found]))
    return list(scope.module.scope.by_name.get(node.id, ())) if isinstance(node, ast.Name) else []

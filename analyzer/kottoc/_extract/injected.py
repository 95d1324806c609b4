"""Telling a parameter that another framework fills in, such as MCP's `Context`."""

import ast
from contextlib import suppress

from kottoc._diagnostics import Fault
from kottoc._evaluate import annotations
from kottoc._evaluate.values import Value
from kottoc._extract.context import Context
from kottoc._source.imports import MissingModule
from kottoc._source.syntax import last_name


def framework_of(annotation: ast.expr | None, context: Context) -> str:
    """Return the framework whose context an annotation names, or "". It need not be installed."""
    if annotation is None:
        return ""
    modules = context.resolver.modules
    consulted = set(modules.consulted)
    written = annotations.read(Value(annotation, context.scope), context.resolver)
    parts = (*written.types, *written.metadata, *written.member_metadata)
    found = next(filter(None, (_owner(each, context) for each in parts)), "")
    modules.consulted = consulted
    return found


def _owner(part: Value, context: Context) -> str:
    node = part.node.func if isinstance(part.node, ast.Call) else part.node
    with suppress(Fault, RecursionError), context.resolver.probing(context.scope):
        try:
            context.resolver.origin(node, part.scope)
        except MissingModule as missing:
            if imported := missing.binding.imported:
                owner = context.build.context_owner
                return owner(imported.module, imported.attribute or "") or owner(
                    imported.module, last_name(node)
                )
    return ""

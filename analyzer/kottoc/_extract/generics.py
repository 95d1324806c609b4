"""Type variables, in the old syntax and the new."""

import ast
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from kotto._manifest.nodes import ANY, Type
from kottoc._diagnostics import Fault
from kottoc._evaluate.classes import Lineage
from kottoc._extract import types
from kottoc._extract.context import Context
from kottoc._source.scopes import Binding, Scope, unquoted
from kottoc._source.syntax import keywords, subscripted


def is_variable(binding: Binding, context: Context) -> bool:
    if isinstance(binding.value, ast.Call):
        return context.resolver.known(binding.value, binding.scope) == "typing.TypeVar"
    return type(binding.node).__name__ == "TypeVar"


def fallback(variable: Binding, context: Context) -> Type:
    """Return what a variable stands for when it is given no argument."""
    if isinstance(call := variable.value, ast.Call):
        default, bound = keywords(call).get("default"), keywords(call).get("bound")
        options = [bound] if bound else call.args[1:]
    else:
        default, bound = (getattr(variable.node, name, None) for name in ("default_value", "bound"))
        options = bound.elts if isinstance(bound, ast.Tuple) else list(filter(None, [bound]))
    # A bound may name the variable, or a class that is generic in it.
    inner = replace(context, scope=variable.scope, variables={**context.variables, variable: ANY})
    found = [types.read(each, inner) for each in ([default] if default else options)]
    return types.union(found) if found else ANY


def variables_of(binding: Binding, context: Context) -> list[Binding]:
    """Return the parameters of a class or an alias, in order."""
    if binding.header is not binding.scope:
        return binding.header.bindings
    context = context.inside(binding.scope)
    written: list[ast.expr]
    if isinstance(binding.node, ast.ClassDef):
        generic = [base for base in binding.node.bases if context.known(base) == "typing.Generic"]
        written = [each for base in generic or binding.node.bases for each in subscripted(base)[1]]
    elif isinstance(binding.value, ast.Call):
        written = list(filter(None, [keywords(binding.value).get("type_params")]))
    else:
        written = list(filter(None, [binding.value]))
    return list(dict.fromkeys(_mentioned(written, binding.scope, context)))


def _mentioned(written: Iterable[ast.expr], scope: Scope, context: Context) -> Iterator[Binding]:
    stack = list(written)[::-1]
    while stack:
        with suppress(Fault):
            match node := unquoted(stack.pop(), scope):
                case ast.Name() | ast.Attribute():
                    symbol = context.resolver.resolve(node, scope)
                    if isinstance(symbol, Binding) and is_variable(symbol, context):
                        yield symbol
                case ast.BinOp(left, _, right):
                    stack += [right, left]
                case ast.Tuple(items):
                    stack += items[::-1]
                case ast.Subscript():
                    count = {"typing.Literal": 0, "typing.Annotated": 1}.get(context.known(node))
                    stack += subscripted(node)[1][:count][::-1]


def inherited(lineage: Lineage, context: Context) -> dict[Binding, Context]:
    """Return a context for each class of a lineage, with its subclass's type arguments."""
    contexts = {lineage.classes[0]: context}
    for base in lineage.bases:
        if isinstance(base.symbol, Binding) and base.symbol not in contexts:
            subclass = contexts[base.child].inside(base.written_in.header)
            arguments = [types.read(each, subclass) for each in base.arguments]
            given = zip(variables_of(base.symbol, context), arguments, strict=False)
            contexts[base.symbol] = replace(context, variables=dict(given))
    return {
        cls: each.inside(cls.body if cls.is_class else cls.scope) for cls, each in contexts.items()
    }

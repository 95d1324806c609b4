"""Finding the marks. This looks at code that may have none, so it never fails on that code."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from kottoc._diagnostics import Diagnostic
from kottoc._extract import fields
from kottoc._extract.context import Context
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import last_name
from kottoc._source.words import DECORATOR, Mentions

_PROPERTIES = ("builtins.property", "functools.cached_property", "abc.abstractproperty")


@dataclass(frozen=True)
class Mark:
    binding: Binding
    node: ast.expr
    """The decorator, call or annotation."""
    is_state: bool = False


def called(binding: Binding, name: str, context: Context) -> ast.expr | None:
    """Return the mark of this name that decorates a binding, or is called for its value."""
    written = list(binding.decorators)
    if isinstance(binding.value, ast.Call):
        written.append(binding.value.func)
    return next((n for n in written if context.resolver.known(n, binding.scope) == name), None)


def used(binding: Binding, context: Context) -> Mark | None:
    """Return the `@use` or `Use[T]` on a binding."""
    context = context.inside(binding.scope)
    if node := called(binding, "kotto.use", context):
        if node is getattr(binding.value, "func", None) and not getattr(binding.value, "args", ()):
            return None  # `careful = use(confirm=True)` marks nothing yet.
        is_property = any(
            context.known(each) in _PROPERTIES or last_name(each) == "cached_property"
            for each in binding.decorators
        )
        return Mark(binding, node, is_property)
    if node := next(
        filter(None, (_configured_mark(each, context) for each in binding.decorators)), None
    ):
        return Mark(binding, node)
    if binding.annotation:
        consulted = set(context.resolver.modules.consulted)
        if "kotto.Use" in fields.wrapping(binding.annotation, context).qualifiers:
            return Mark(binding, binding.annotation, is_state=True)
        context.resolver.modules.consulted = consulted
    return None


def _configured_mark(decorator: ast.expr, context: Context) -> ast.expr | None:
    """Return the call behind `@careful`, after `careful = use(confirm=True)` in the same module."""
    bindings = context.scope.module.scope.by_name.get(getattr(decorator, "id", ""), [])
    value = bindings[-1].value if bindings else None
    return value if isinstance(value, ast.Call) and context.known(value) == "kotto.use" else None


def hidden(scope: Scope, context: Context) -> Iterator[Diagnostic]:
    """Yield the marks that stand inside a function, where nothing can be imported from."""
    index = scope.module.words
    lines = index.mentions([DECORATOR, *index.with_renames(["use", "schema", "Use", "Prompt"])])
    return _hidden(scope, context, lines, None)


def _hidden(
    scope: Scope, context: Context, lines: Mentions, function: Binding | None
) -> Iterator[Diagnostic]:
    for binding in scope.bindings:
        if not (lines.touch(binding.node) and context.resolver.liveness.is_live(binding)):
            continue
        if "app.cell" in (ast.unparse(each).partition("(")[0] for each in binding.decorators):
            continue  # marimo runs the body as a cell, which is compiled when it is used.
        if function and (node := _any_mark(binding, context)):
            message = f"this mark is inside the function `{function.name}`, where no build sees it"
            remedy = "move it to module level, or describe the tool with kotto.Tool"
            yield Diagnostic(scope.module.place(node), "hidden-mark", message, remedy)
        if binding.is_function:
            yield from _on_instances(binding, context.inside(binding.scope))
        if (binding.is_class or binding.is_function) and lines.touch_body(binding.node):
            inside = function or (binding if binding.is_function else None)
            yield from _hidden(binding.body, context, lines, inside)


def _on_instances(function: Binding, context: Context) -> Iterator[Diagnostic]:
    for node in getattr(function.node, "body", ()):
        match node:
            case ast.AnnAssign(ast.Attribute(attr=name), annotation):
                if context.known(annotation) == "kotto.Use":
                    message = "state is declared on the class, not in a method"
                    remedy = f"write `{name}: Use[...]` in the body of the class"
                    yield context.scope.fault(node, "invalid-mark", message, remedy).diagnostic


def _any_mark(binding: Binding, context: Context) -> ast.expr | None:
    for base in binding.node.bases if isinstance(binding.node, ast.ClassDef) else ():
        if context.resolver.known(base, binding.scope) == "kotto.Prompt":
            return base
    # Most statements in functions are calls. Following each one would read the whole project.
    if isinstance(binding.value, ast.Call) and last_name(binding.value) not in ("use", "schema"):
        return None
    if binding.annotation and not isinstance(binding.scope.node, ast.ClassDef):
        return None
    mark = used(binding, context)
    return mark.node if mark else called(binding, "kotto.schema", context)


def redefined(earlier: Binding, later: Binding) -> list[Diagnostic]:
    """Return the fault of a tool that replaces another, except in a branch or as an overload."""
    if earlier.guards or later.guards or not (earlier.is_function and later.is_function):
        return []
    if {"overload", "setter"} & set(map(last_name, [*earlier.decorators, *later.decorators])):
        return []
    message = f"`{later.name}` replaces the tool of that name on line {earlier.place.line}"
    return [Diagnostic(later.place, "duplicate-name", message, "rename one of them")]

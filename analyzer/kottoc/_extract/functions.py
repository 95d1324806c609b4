"""A marked function or method as a tool."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from kotto._manifest.declarations import Function
from kotto._manifest.nodes import ANY, Field, Scalar, walk
from kottoc._diagnostics import Diagnostic, Fault
from kottoc._extract import fields, gates, injected, options, roots
from kottoc._extract.context import Context, join_texts
from kottoc._extract.defaults import default_digest
from kottoc._extract.marks import Mark
from kottoc._source import docstrings, syntax
from kottoc._source.scopes import Binding, unquoted
from kottoc._source.syntax import FUNCTIONS, subscripted

_NO_RESULT = ("typing.NoReturn", "typing.Never")


def tool(mark: Mark, owner: str, context: Context) -> Function:
    """Return a marked function as a tool. `owner` is its agent's name, or "" if it has none."""
    binding, build = mark.binding, context.build
    function = _definition(mark, context)
    node = function.node
    assert isinstance(node, FUNCTIONS)
    declared = options.read(mark, context.inside(binding.scope))
    name = declared.name
    context = context.inside(function.header)
    written = syntax.parameters(node)
    is_method = binding.scope.owner is not None
    if is_method and "builtins.staticmethod" not in map(context.known, function.decorators):
        if not (node.args.posonlyargs or node.args.args or node.args.vararg):
            message = f"the method `{binding.name}` has no `self`"
            raise Fault(function.place, "invalid-mark", message, "add it, or add @staticmethod")
        written = written[bool(node.args.posonlyargs or node.args.args) :]
    names = [each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)]
    doc = docstrings.parse(function.docstring, names, of_function=True)
    build.places["tool", owner, name] = binding.place
    build.strays["tool", owner, name] = tuple(each for each in doc.names if each not in names)
    parameters = tuple(_parameters(written, doc, (owner, name), context, is_method))
    if declared.when and not is_method:
        message = f"`when` names an attribute of an agent, and `{name}` is no method"
        raise Fault(binding.place, "invalid-mark", message, "move the function into a class")
    _warn_of_variadics(function, context)
    returned = build.comments.of(node.returns, function.scope.module) if node.returns else ""
    has_result = node.returns and context.known(node.returns) not in _NO_RESULT
    return replace(
        declared,
        parameters=parameters,
        one_of=tuple({name: None for each in parameters for name in gates.attributes(each.type)}),
        default_digests=tuple(_default_digests(parameters, written, context)),
        text=join_texts(build.comment(binding), build.comment(function), doc.prose),
        returns=roots.read_result(_awaited(node.returns, context), function, context)
        if has_result and node.returns
        else None,
        returns_text=join_texts(returned, doc.returns),
        raises=tuple(doc.raises),
        method=_attribute(binding) if is_method else None,
        path=None if is_method else build.path(binding),
    )


def _attribute(method: Binding) -> str:
    """Return a method's attribute name, which Python mangles for a `__private` one."""
    if method.scope.owner and method.name.startswith("__") and not method.name.endswith("__"):
        return f"_{method.scope.owner.name.lstrip('_')}{method.name}"
    return method.name


def _definition(mark: Mark, context: Context) -> Binding:
    """Return the `def` that a mark is on, or that `name = use(function)` names."""
    function: object = mark.binding
    if isinstance(call := mark.binding.value, ast.Call):
        function = context.resolver.origin(call.args[0], mark.binding.scope)
    if not (isinstance(function, Binding) and function.is_function):
        remedy = "mark a function, a method or a property; for a type, use @schema"
        raise mark.binding.scope.fault(mark.node, "invalid-mark", "`use` cannot mark this", remedy)
    return function


def _parameters(
    written: list[tuple[ast.arg, ast.expr | None, bool]],
    doc: docstrings.Docstring,
    tool: tuple[str, str],
    context: Context,
    is_method: bool,
) -> Iterator[Field]:
    build, module, keys = context.build, context.scope.module, set()
    for node, default, positional in written:
        place = build.places["parameter", *tool, node.arg] = module.place(node)
        what = f"parameter `{node.arg}` of `{tool[1]}`"
        if node.annotation is None:
            message = f"the {what} has no type, so the model may pass anything"
            build.warn(place, "untyped-parameter", message, "give it a type annotation")
        if framework := injected.framework_of(node.annotation, context):
            message = f"the {what} is a context that {framework} supplies, and kotto has none"
            remedy = "remove it, and keep what the tool needs on `self`, as a method of a class"
            build.diagnostics.append(Diagnostic(place, "context-parameter", message, remedy))
            continue
        own, field = replace(context, faults=[]), None
        with own.noting(node):
            text = join_texts(build.comments.of(node, module), doc.names.get(node.arg, ""))
            field = fields.read(
                node.arg, node.annotation, default, text, own, positional=positional
            )
        build.read_waiting()
        field = field and replace(field, type=gates.unaliased(field.type, build.definitions))
        roots.check_decodable(field.type if field else ANY, what, place, own, has_agent=is_method)
        if field and field.key in keys:
            message = f"two parameters of `{tool[1]}` go by the name `{field.key}`"
            build.diagnostics.append(
                Diagnostic(place, "duplicate-name", message, "change the alias")
            )
        if field:
            keys.add(field.key)
            yield replace(field, positional_only=positional)


def _default_digests(
    parameters: tuple[Field, ...],
    written: list[tuple[ast.arg, ast.expr | None, bool]],
    context: Context,
) -> Iterator[tuple[str, str]]:
    defaults = {node.arg: default for node, default, _ in written}
    for field in (each for each in parameters if not each.required and each.default is None):
        # Even a hash of a password could be guessed at.
        if (node := defaults[field.name]) and Scalar("SecretStr") not in walk(field.type):
            yield field.name, default_digest(node, context)


def _warn_of_variadics(function: Binding, context: Context) -> None:
    assert isinstance(function.node, FUNCTIONS)
    for stars, node in (("*", function.node.args.vararg), ("**", function.node.args.kwarg)):
        if node:
            message = f"`{stars}{node.arg}` is left out of the tool `{function.name}`"
            remedy = "take a list or a dict, if the model should fill it"
            context.build.warn(context.scope.module.place(node), "variadic", message, remedy)


def _awaited(node: ast.expr, context: Context) -> ast.expr:
    """Return the `T` of `Awaitable[T]`, which is what the model gets."""
    try:
        head, arguments = subscripted(unquoted(node, context.scope))
    except Fault:
        return node
    waits = context.known(head) in ("typing.Awaitable", "typing.Coroutine")
    return arguments[-1] if waits and arguments else node

"""What a subclass of `Prompt[Input, Output, Errors]` adds to an agent."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from kotto._manifest import nodes, placeholders
from kotto._manifest.declarations import Function, Task
from kotto._manifest.link import Linker, Types, choices
from kotto._manifest.nodes import Type
from kottoc._diagnostics import Diagnostic, Fault, Place
from kottoc._evaluate.classes import Lineage
from kottoc._extract import functions, marks, roots, types
from kottoc._extract.context import Context
from kottoc._extract.soundness import options
from kottoc._source import docstrings
from kottoc._source.scopes import Binding
from kottoc._source.syntax import last_name, start

_SHAPE = 'write Prompt[Input, Output], or Prompt[Input, Output, Literal["a kind of error"]]'


def task(
    family: Lineage,
    agent_bases: Sequence[Binding],
    contexts: Mapping[Binding, Context],
    context: Context,
) -> Task:
    build, base = context.build, family.external("kotto.Prompt")
    assert base
    subclass = contexts[base.child].inside(base.written_in.header)
    if len(base.arguments) not in (2, 3):
        raise subclass.scope.fault(base.node, "invalid-prompt", "a prompt needs its types", _SHAPE)
    errors_before = sum(each.severity == "error" for each in build.diagnostics)
    given = []
    for role, node in zip(("input", "output", "errors"), base.arguments, strict=False):
        own = replace(subclass, faults=list(subclass.faults))
        is_never = subclass.known(node) in ("typing.Never", "typing.NoReturn")
        given.append(nodes.NONE if is_never else types.read(node, own))
        what = f"the {role} of `{family.classes[0].name}`"
        roots.check_decodable(given[-1], what, subclass.scope.module.place(node), own)
    documented = next((cls for cls in agent_bases if cls.docstring.strip()), agent_bases[0])
    result = Task(docstrings.cleaned(documented.docstring), given[0], given[1])
    if sum(each.severity == "error" for each in build.diagnostics) > errors_before:
        return result
    linker = Linker(build.definitions)
    linked, definitions = [linker.type(each) for each in given], linker.finish()
    # A generic base's input is only known once a subclass gives the type arguments.
    if options(linked[0], definitions) != [nodes.ANY]:
        build.diagnostics.extend(_unknown_variables(documented, linked[0], definitions))
    if linked[2:]:
        with context.noting(base.node):
            result = replace(
                result, errors=_errors(linked[2], definitions, base.arguments[2], subclass)
            )
    binding = family.attribute("examples", context.resolver)
    if binding and binding.value and context.inside(binding.scope).constant(binding.value):
        from kottoc._extract import examples

        shape = replace(result, input=linked[0], output=linked[1])
        result = replace(result, examples=examples.read(binding, shape, definitions, context))
    return result


def _errors(node: Type, definitions: Types, written: ast.expr, context: Context) -> tuple[str, ...]:
    kinds: list[str] = []
    for option in options(node, definitions):
        values = choices(option, definitions)
        if option not in (nodes.NONE, nodes.ANY) and {type(v) for v in values} != {str}:
            message = "a prompt's errors must be a Literal of strings"
            raise context.scope.fault(written, "invalid-prompt", message, _SHAPE)
        kinds += map(str, values)
    return tuple(dict.fromkeys(kinds))


def _unknown_variables(cls: Binding, input: Type, definitions: Types) -> Iterator[Diagnostic]:
    for path in dict.fromkeys(placeholders.variables(cls.docstring)):
        steps, node = path.split("."), input
        if steps[0] == "input" and "input" not in (_fields(input, definitions) or {}):
            steps = steps[1:]
        for at, step in enumerate(steps):
            if (names := _fields(node, definitions)) is None:
                break
            if step not in names:
                known = [*names] if at or path.startswith("input.") else [*names, "input"]
                remedy = f"use one of: {', '.join(dict.fromkeys(known))}" if known else "shorten it"
                message = f"the input of `{cls.name}` has no `{path}`"
                yield Diagnostic(_place_of(path, cls), "unknown-variable", message, remedy)
                break
            node = names[step]


def _fields(node: Type, definitions: Types) -> dict[str, Type] | None:
    """Return a type's fields by name, or None if it allows any name."""
    found: dict[str, Type] = {}
    for option in options(node, definitions):
        if option == nodes.ANY or isinstance(option, nodes.Map):
            return None
        if isinstance(option, nodes.Named):
            found |= {f.key: f.type for f in getattr(definitions[option.key], "fields", ())}
    return found


def _place_of(variable: str, cls: Binding) -> Place:
    module, first = cls.scope.module, start(cls.node)[0]
    for number, line in enumerate(module.lines[first - 1 :], first):
        if variable in placeholders.variables(line):
            return Place(module.path, number, line.index(variable, line.index("{{")) + 1, line)
    return cls.place


def listed_tools(family: Lineage, owner: str, context: Context) -> list[Function]:
    """Return the functions in a prompt's `tools = (...)`."""
    binding, tools = family.attribute("tools", context.resolver), []
    if binding and binding.value:
        with context.noting(binding.node):
            for node, inner in _items(binding.value, context.inside(binding.scope)):
                with inner.noting(node):
                    tools.append(functions.tool(_mark(node, inner), owner, inner))
    return tools


def _items(node: ast.expr, context: Context) -> Iterator[tuple[ast.expr, Context]]:
    written, inner = context.followed(node.value if isinstance(node, ast.Starred) else node)
    match written:
        case ast.Tuple(parts) | ast.List(parts):
            for part in parts:
                yield from _items(part, inner)
        case ast.BinOp(left, ast.Add(), right):
            yield from (*_items(left, inner), *_items(right, inner))
        case _:
            yield node, context


def _mark(node: ast.expr, context: Context) -> marks.Mark:
    if isinstance(node, ast.Name | ast.Attribute):
        for find in (context.resolver.resolve, context.resolver.origin):
            symbol = find(node, context.scope)
            loose = isinstance(symbol, Binding) and symbol.scope.owner is None
            if isinstance(symbol, Binding) and loose and (mark := marks.used(symbol, context)):
                return mark
    message = (
        f"`{last_name(node) or 'this'}` is not a module-level function that is marked with @use"
    )
    remedy = "mark it, or pass it with `using=` when the prompt is run"
    raise Fault(context.scope.module.place(node), "invalid-prompt", message, remedy)

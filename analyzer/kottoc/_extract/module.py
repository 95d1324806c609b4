"""All that one module marks, as a manifest."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from kotto._manifest.declarations import Agent, Function, Manifest, Schema
from kotto._manifest.freshness import constant_digest
from kotto._manifest.nodes import Type
from kottoc._diagnostics import Diagnostic
from kottoc._extract import agents, definitions, functions, marks, roots
from kottoc._extract.context import Context, Extraction
from kottoc._source.scopes import Binding, Scope


def manifest(build: Extraction) -> Manifest:
    """Return the manifest, which is partial if an error was added to `build.diagnostics`."""
    scope = build.resolver.modules.main.scope
    context = build.at(scope)
    found: dict[str, Agent] = {}
    tools: dict[str, tuple[Binding, Function]] = {}
    schemas: dict[str, Schema] = {}
    with context.noting(scope.module.tree):
        build.diagnostics.extend(marks.hidden(scope, context))
        build.diagnostics.extend(_unnamed_marks(context))
    for binding in _bindings(scope, context):
        name = binding.qualified_name
        with context.noting(binding.node):
            if binding.is_class and (agent := agents.agent(binding, context)):
                found[name] = agent
            if marks.called(binding, "kotto.schema", context):
                schemas[name] = _schema(binding, context)
            if binding.scope is scope and (mark := marks.used(binding, context)):
                if mark.is_state:
                    message, remedy = "state belongs to an agent", "move it into a class"
                    raise scope.fault(mark.node, "invalid-mark", message, remedy)
                if name in tools:
                    build.diagnostics.extend(marks.redefined(tools[name][0], binding))
                tools[name] = binding, functions.tool(mark, "", context)
    loose = Agent("", tools=tuple(tool for _, tool in tools.values()))
    used = [node for agent in (*found.values(), loose) for node in _types(agent)]
    keys = roots.reached([*used, *(each.type for each in schemas.values())], build.definitions)
    return Manifest(
        sources=build.resolver.modules.sources(),
        agents=tuple(found.values()),
        functions=loose.tools,
        schemas=tuple(schemas.values()),
        types=tuple(build.definitions[key] for key in keys),
        missing=build.resolver.modules.missing(),
        constants=tuple(
            (name, constant_digest(value))
            for name, value in sorted(build.resolver.constants.items())
        ),
        docstrings_only=build.comments.docstrings_only,
    )


def _bindings(scope: Scope, context: Context) -> Iterator[Binding]:
    for binding in context.resolver.liveness.bindings(scope):
        yield binding
        if binding.is_class:
            yield from _bindings(binding.body, context)


def _unnamed_marks(context: Context) -> Iterator[Diagnostic]:
    for node in context.scope.module.tree.body:
        match node:
            case ast.Expr(ast.Call(function)) if context.known(function) in (
                "kotto.use",
                "kotto.schema",
            ):
                message = "what this marks has no name in the module"
                remedy = "assign it, as in `Invoice = schema(vendor.Invoice)`"
                yield context.scope.fault(node, "invalid-mark", message, remedy).diagnostic


def _schema(binding: Binding, context: Context) -> Schema:
    if binding.is_function or (isinstance(binding.value, ast.Call) and not binding.value.args):
        message, remedy = "`schema` cannot mark this", "mark a type; for a function, use @use"
        raise binding.scope.fault(binding.node, "invalid-mark", message, remedy)
    own = replace(context, scope=binding.scope, faults=[])
    node = definitions.use(binding, [], binding.node, own)
    context.build.places["schema", binding.qualified_name] = binding.place
    roots.check_decodable(node, f"the schema `{binding.name}`", binding.place, own)
    return Schema(binding.qualified_name, node)


def _types(agent: Agent) -> Iterator[Type]:
    yield from (field.type for field in agent.state)
    for tool in agent.tools:
        yield from (field.type for field in tool.parameters)
        yield from filter(None, [tool.returns])
    if agent.task:
        yield from (agent.task.input, agent.task.output)

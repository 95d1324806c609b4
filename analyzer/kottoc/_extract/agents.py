"""A class with marked members, its own or inherited, as an agent."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from kotto._manifest import placeholders
from kotto._manifest.declarations import TEMPLATE_VARIABLES, Agent, Function, Template
from kotto._manifest.nodes import ANY, Field
from kottoc import _files
from kottoc._diagnostics import Diagnostic
from kottoc._evaluate.classes import Lineage, lineage
from kottoc._extract import fields, functions, gates, generics, marks, prompts, roots
from kottoc._extract.context import Context, join_texts
from kottoc._extract.marks import Mark
from kottoc._source import docstrings
from kottoc._source.scopes import Binding
from kottoc._source.syntax import FUNCTIONS, keywords


def agent(cls: Binding, context: Context) -> Agent | None:
    """Return a class as an agent, or None if it has no marks and is no prompt."""
    build, modules = context.build, context.resolver.modules
    consulted = set(modules.consulted)
    family = lineage(cls, context.resolver)
    members = _marked(family, context)
    is_prompt = "kotto.Prompt" in family.externals
    if not members and not is_prompt:
        # The user's own bases stay sources, since they may gain a mark. Installed ones do not.
        modules.consulted = consulted | {p for p in modules.consulted if not _files.is_installed(p)}
        return None
    _report_bases(family, context)
    name = cls.qualified_name
    build.places["agent", name] = cls.place
    contexts = generics.inherited(family, replace(context, faults=[]))
    agent_bases = [each for each in family.classes if _is_agent(each, context)]
    docs = [docstrings.parse(each.docstring, members) for each in agent_bases]
    tools, state = [], []
    for mark in members.values():
        inner = replace(contexts[mark.binding.scope.owner or cls], faults=context.faults)
        with inner.noting(mark.node):
            if mark.is_state:
                build.places["state", name, mark.binding.name] = mark.binding.place
                state.append(_state(mark, docs, inner))
            else:
                tools.append(functions.tool(mark, name, inner))
    for tool in (each for each in tools if each.is_gated):
        build.diagnostics.extend(gates.missing_attributes(tool, family, context))
    texts = [build.comment(each) for each in agent_bases]
    task = None
    if is_prompt:
        tools += prompts.listed_tools(family, name, context)
        task = prompts.task(family, agent_bases, contexts, context)
    else:
        texts = [join_texts(text, doc.prose) for text, doc in zip(texts, docs, strict=True)]
    build.diagnostics.extend(_duplicates(tools, name, context))
    text = next(filter(None, texts), "")
    return Agent(name, text, tuple(tools), tuple(state), _template(family, context), task)


def _marked(family: Lineage, context: Context) -> dict[str, Mark]:
    members: dict[str, Mark] = {}
    for cls in reversed(family.classes):
        for binding in context.resolver.liveness.bindings(cls.body):
            earlier = members.get(binding.name)
            if mark := marks.used(binding, context):
                if earlier and earlier.binding.scope is cls.body:
                    context.faults.extend(marks.redefined(earlier.binding, binding))
                members[binding.name] = mark
            elif earlier and not earlier.is_state and isinstance(binding.value, ast.Constant):
                del members[binding.name]  # `search = None` takes an inherited tool away.
    return members


def _is_agent(cls: Binding, context: Context) -> bool:
    """Return whether a base class is an agent itself. Only then is its text sent."""
    family = lineage(cls, context.resolver)
    return "kotto.Prompt" in family.externals or bool(_marked(family, context))


def _report_bases(family: Lineage, context: Context) -> None:
    for fault in family.faults:
        if fault.code in ("missing-module", "not-static", "unresolved-name", "ambiguous-name"):
            message = f"{fault.message}, so `{family.classes[0].name}` inherits no tools from it"
            context.build.warn(fault.place, "unknown-base", message, fault.remedy)
        else:
            context.faults.append(fault)


def _state(mark: Mark, docs: list[docstrings.Docstring], context: Context) -> Field:
    binding = mark.binding
    if isinstance(binding.node, FUNCTIONS):
        if keywords(mark.node):
            message = "a property is state, which takes no options"
            raise context.scope.fault(mark.node, "invalid-mark", message, "write a bare @use")
        doc = docstrings.parse(binding.docstring)
        annotation = binding.node.returns
        text = join_texts(context.build.comment(binding), doc.prose, doc.returns)
    else:
        annotation, text = binding.annotation, context.build.text(binding)
    node, own = fields.without_text(roots.read_shown(annotation, context) if annotation else ANY)
    listed = next((doc.names[binding.name] for doc in docs if binding.name in doc.names), "")
    return Field(binding.name, node, join_texts(text, own, listed))


def _duplicates(tools: list[Function], owner: str, context: Context) -> Iterator[Diagnostic]:
    names: set[str] = set()
    for tool in tools:
        if tool.name in names:
            place = context.build.places["tool", owner, tool.name]
            message = f"`{owner}` has two tools named `{tool.name}`"
            yield Diagnostic(place, "duplicate-name", message, 'rename one with @use(name="...")')
        names.add(tool.name)


def _template(family: Lineage, context: Context) -> Template | None:
    for cls in family.classes:
        for binding in reversed(list(context.resolver.liveness.bindings(cls.body))):
            if (
                binding.value is None
                or family.attribute(binding.name, context.resolver) is not binding
            ):
                continue
            if found := context.inside(cls.body).call_of(binding.value, {"kotto.Template"}):
                return _parts(*found)
    return None


def _parts(call: ast.Call, context: Context) -> Template:
    parts: dict[str, str] = {}
    for part, node in [*(("", each) for each in call.args), *keywords(call).items()]:
        with context.noting(node):
            if part not in TEMPLATE_VARIABLES:
                remedy = f"name each part: {', '.join(TEMPLATE_VARIABLES)}"
                raise context.scope.fault(
                    node, "invalid-template", "a template has no such part", remedy
                )
            if context.constant(node) is None:
                continue
            parts[part] = context.string(node)
            allowed = TEMPLATE_VARIABLES[part]
            if unknown := [v for v in placeholders.variables(parts[part]) if v not in allowed]:
                message = f"a template's `{part}` has no variable `{'` or `'.join(unknown)}`"
                remedy = f"use {', '.join(allowed)}" if allowed else "take it out"
                raise context.scope.fault(node, "unknown-variable", message, remedy)
    return Template(**parts)

"""The rules about a tool's parameters: their types, their text, and those not meant for a model."""

from collections.abc import Iterator, Sequence

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.link import Linker, Types, underlying
from kottoc._check.rules import Finding, Level
from kottoc._check.subject import Subject

_CONTEXTS = ("ctx", "tool_context", "run_context", "run_ctx", "mcp_context", "run_manager")
_LEAKED = "leaked-parameter"


def findings(subject: Subject) -> Iterator[Finding]:
    found = (each for owner, tool in subject.tools() for each in _tool(subject, owner, tool))
    return (each for each in found if subject.is_own(each.place))


def without_repeats(found: Sequence[Finding]) -> list[Finding]:
    """Leave out a finding about a parameter's type where another names the cause."""
    leaked = {each.place for each in found if each.code == _LEAKED}
    untyped = {each.place for each in found if each.code == "untyped-parameter"}
    explained = {"untyped-parameter": leaked, "any-parameter": leaked | untyped}
    return [each for each in found if each.place not in explained.get(each.code, ())]


def _tool(subject: Subject, owner: str, tool: Function) -> Iterator[Finding]:
    place = subject.place("tool", owner, tool.name)
    untyped = {d.place for d in subject.compilation.diagnostics if d.code == "untyped-parameter"}
    linker = Linker(subject.manifest.definitions)
    parameters, types = linker.fields(tool.parameters), linker.finish()
    for field in parameters:
        at = subject.place("parameter", owner, tool.name, field.name)
        what = f"the parameter `{field.name}` of `{tool.name}`"
        takes_anything = _takes_anything(field.type, types)
        framework = subject.framework(owner)
        if framework and (remedy := _leak(field.name, framework, takes_anything or at in untyped)):
            message = f"{what} is not filled in by {framework}, so the model is asked for it"
            yield Finding(at, _LEAKED, message, remedy, place)
        if takes_anything:
            remedy = "give it the type that the tool really takes"
            # Other frameworks' tools mostly take `Any` on purpose, to store or pass on a value.
            level: Level | None = "off" if subject.is_foreign else None
            yield Finding(at, "any-parameter", f"{what} takes any value", remedy, place, level)
        if not (field.text or _has_text(field.type, types)):
            remedy = "describe it in the docstring, or in a comment on its line"
            remedy = "describe it with Field(description=...)" if subject.is_foreign else remedy
            yield Finding(at, "undescribed-parameter", f"{what} has no description", remedy, place)


def _leak(name: str, framework: str, is_loose: bool) -> str | None:
    """Return the remedy for a published parameter whose name says that it was to be injected."""
    if name in _CONTEXTS and is_loose:
        return f"annotate it with the context type of {framework}"
    if name == "tool_call_id" and framework == "langchain":
        return "annotate it as Annotated[str, InjectedToolCallId]"
    return None


def _takes_anything(node: nodes.Type, types: Types) -> bool:
    node = underlying(node, types)
    if isinstance(node, nodes.OneOf):
        return any(_takes_anything(option, types) for option in node.options)
    return node == nodes.ANY


def _has_text(node: nodes.Type, types: Types) -> bool:
    if isinstance(node, nodes.Named):
        return bool(types[node.key].text)
    own = isinstance(node, nodes.Refined) and node.text
    return bool(own) or any(_has_text(child, types) for child in nodes.children(node))

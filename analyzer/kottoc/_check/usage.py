"""The rules about calls into kotto: the types, tools and texts that they are given."""

import ast
from collections.abc import Callable, Iterator
from pathlib import Path

from kottoc import _files, _secrets
from kottoc._check import content
from kottoc._check.calls import GENERATING, RUNNING, Call, Calls
from kottoc._check.marked import MarkedElsewhere, unmarked
from kottoc._check.rules import Finding
from kottoc._check.subject import Part
from kottoc._compile import Compilation
from kottoc._diagnostics import display_path
from kottoc._evaluate.resolver import Resolver
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords

_ASKING = (*GENERATING, "Thought", "Thought.opening", "Thought.closing")
_SENDING = (*GENERATING, *RUNNING)
# The positional arguments that are enabled.
_ENABLING = {
    **dict.fromkeys(("Chat", "enable"), slice(None)),
    **dict.fromkeys(RUNNING, slice(1)),
    "Actor": slice(1, None),
}


def findings(
    resolver: Resolver, elsewhere: MarkedElsewhere, compiled: Callable[[Path], Compilation]
) -> Iterator[Finding]:
    calls = Calls(resolver)
    for call in calls:
        wanted = call.node.args[0] if call.node.args else keywords(call.node).get("wanted")
        if call.name in _ASKING and wanted:
            module = call.scope.module
            for binding in unmarked(wanted, call.scope, resolver, elsewhere):
                yield Finding(
                    module.place(wanted),
                    "unmarked-type",
                    f"`{call.name}` needs `{binding.name}` to be marked, and nothing marks it",
                    _how_to_mark(binding),
                    module.place(call.node),
                )
        yield from _clashes(call, calls, compiled)
        yield from _leaks(call) if call.name in _SENDING else ()


def _leaks(call: Call) -> Iterator[Finding]:
    """Yield a finding for each secret in the text that is written out in a call."""
    place = call.scope.module.place
    for node in call.node.args:
        for part in node.values if isinstance(node, ast.JoinedStr) else [node]:
            for secret in _secrets.in_node(part.value) if isinstance(part, ast.Constant) else ():
                yield content.secret(
                    Part(f"this call of `{call.name}`", place(call.node), ""), secret
                )


def _how_to_mark(binding: Binding) -> str:
    owner = binding.scope.owner
    if owner and owner.is_function:
        return "move it to the top level of its module, and put @schema on it"
    if binding.is_class and not _files.is_installed(binding.place.path):
        return f"put @schema above its `class` at {_line_of(binding)}"
    return f"write `{binding.name} = schema({binding.name})` at the top level of your module"


def _line_of(binding: Binding) -> str:
    return f"{display_path(binding.place.path)}:{binding.place.line}"


def _clashes(
    call: Call, calls: Calls, compiled: Callable[[Path], Compilation]
) -> Iterator[Finding]:
    enabled = call.node.args[_ENABLING.get(call.name, slice(0))]
    enabled += getattr(keywords(call.node).get("using"), "elts", [])
    owners: dict[str, Binding] = {}
    for node in enabled if len(enabled) > 1 else ():
        found = calls.class_of(node, call.scope) or calls.origin(node, call.scope)
        if not isinstance(found, Binding):
            continue
        for name in _tool_names(found, compiled):
            if (first := owners.setdefault(name, found)) is not found:
                message = (
                    f"`{ast.unparse(node)[:40]}` brings a tool named `{name}`,"
                    f" and so does `{first.name}` at {_line_of(first)}"
                )
                remedy = 'rename one with @use(name="..."), or enable only one'
                place = call.scope.module.place
                yield Finding(place(node), "clashing-tools", message, remedy, place(call.node))


def _tool_names(binding: Binding, compiled: Callable[[Path], Compilation]) -> list[str]:
    if not (manifest := compiled(binding.scope.module.path).manifest):
        return []
    name = binding.qualified_name
    tools = [tool for tool in manifest.functions if tool.path and tool.path.name == name]
    tools += [tool for agent in manifest.agents if agent.name == name for tool in agent.tools]
    return [tool.name for tool in tools]

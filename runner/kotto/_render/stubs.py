"""Linked declarations as compact Python. A stub says everything that the schema says."""

import json
import re
import textwrap
from collections.abc import Sequence
from typing import assert_never

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.link import Types, uses
from kotto._manifest.nodes import Field, Type
from kotto._manifest.scalars import SCALARS
from kotto._render.layout import has_layout
from kotto._render.schema import UNSHOWN_BOUNDS, computed

_INDENT = " "


def declarations(tools: Sequence[Function], state: Sequence[Field], types: Types) -> str:
    """Return the types that are reached, each once, then the state, then the tools."""
    blocks = [definition(types[key]) for key in reached(tools, state, types)]
    blocks += ["\n".join(_field(field, "") for field in state)] if state else []
    return "\n\n".join([*blocks, *map(function, tools)])


def reached(tools: Sequence[Function], state: Sequence[Field], types: Types) -> list[str]:
    """Return the keys of the definitions that tools and state need."""
    roots = [field.type for field in state]
    for tool in tools:
        roots += [field.type for field in tool.parameters]
        roots += [tool.returns] if tool.returns else []
    return list(uses(roots, types))


def function(tool: Function) -> str:
    if tool.schema is not None:
        head = f"def {tool.name}(**arguments)"
        return _commented(head, tool.text, f"The JSON Schema of the arguments: {tool.schema}")
    returns = f" -> {spelling(tool.returns)}" if tool.returns and tool.returns != nodes.NONE else ""
    if any(_notes(field) for field in tool.parameters):
        lines = [_field(field, _INDENT) for field in tool.parameters]
        head = "\n".join([f"def {tool.name}(", *lines, f"){returns}"])
    else:
        head = f"def {tool.name}({', '.join(map(_assigned, tool.parameters))}){returns}"
    return _commented(head, tool.text, *outcome_notes(tool))


def outcome_notes(tool: Function) -> list[str]:
    """Return what the source says of a tool's result and exceptions."""
    returned = " ".join(dict.fromkeys(filter(None, [tool.returns_text, *_inner(tool.returns)])))
    raised = [f"Raises {name}: {text}" if text else f"Raises {name}" for name, text in tool.raises]
    return [f"Returns: {returned}", *raised] if returned else raised


def definition(node: nodes.Definition) -> str:
    match node:
        case nodes.Alias():
            return _commented(
                f"{node.name} = {spelling(node.target)}", node.text, *_inner(node.target)
            )
        case nodes.Enumeration(members=members) if any(member.text for member in members):
            lines = [_beside(_constant(m.value), [m.text], _INDENT) for m in members]
            return _commented("\n".join([f"{node.name} = Literal[", *lines, "]"]), node.text)
        case nodes.Enumeration(members=members):
            values = nodes.Choice(tuple(member.value for member in members))
            return _commented(f"{node.name} = {spelling(values)}", node.text)
        case nodes.Record():
            base = "(NamedTuple)" if node.form == "tuple" else ""
            lines = [_field(field, _INDENT) for field in node.fields] or [f"{_INDENT}pass"]
            return _commented("\n".join([f"class {node.name}{base}:", *lines]), node.text)


def spelling(node: Type) -> str:
    match node:
        case nodes.Scalar(name) | nodes.Named(name) | nodes.Variable(name) | nodes.Opaque(name):
            return name
        case nodes.Choice(values):
            return f"Literal[{', '.join(map(_constant, values))}]"
        case nodes.Many(item):
            return f"list[{spelling(item)}]"
        case nodes.Fixed(items):
            return f"tuple[{', '.join(map(spelling, items)) or '()'}]"
        case nodes.Map(key, value):
            return f"dict[{spelling(key)}, {spelling(value)}]"
        case nodes.OneOf(options):
            return " | ".join(map(spelling, options))
        case nodes.Refined() if node.one_of:
            return f"Literal[{computed(node.one_of)}]"
        case nodes.Refined(base, bounds):
            shown = [f"{k}={_constant(v)}" for k, v in bounds if k not in UNSHOWN_BOUNDS]
            return f"Annotated[{spelling(base)}, {', '.join(shown)}]" if shown else spelling(base)
        case _:
            assert_never(node)


def _constant(value: object) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _assigned(field: Field) -> str:
    name = field.key if field.key.isidentifier() else _constant(field.key)
    declared = f"{name}: {spelling(field.type)}"
    if field.required:
        return declared
    return (
        f"{declared} = {'...' if field.default is None else _constant(json.loads(field.default))}"
    )


def _field(field: Field, indent: str) -> str:
    return _beside(_assigned(field), _notes(field), indent)


def _notes(field: Field) -> list[str]:
    return list(dict.fromkeys(filter(None, [field.text, *_inner(field.type)])))


def _inner(node: Type | None) -> list[str]:
    """Return the text and the hints that stand inside a type expression."""
    match node:
        case None:
            return []
        case nodes.Scalar(name):
            return [SCALARS[name].hint] if SCALARS[name].hint else []
        case nodes.Described(name, schema):
            # A note's runs of spaces are joined, which must not change a text in the schema.
            exact = re.sub(r"(?<= ) |[^\S ]", lambda found: f"\\u{ord(found[0]):04x}", schema)
            return [f"The JSON Schema of {name}: {exact}"]
    own = [node.text] if isinstance(node, nodes.Refined) and node.text else []
    return own + [text for child in nodes.children(node) for text in _inner(child)]


def _beside(code: str, texts: Sequence[str], indent: str) -> str:
    """Put a note beside a line of code, or above it where the note needs its own lines."""
    if any(map(has_layout, texts)):
        return textwrap.indent(_commented(code, *texts), indent)
    note = " ".join(" ".join(texts).split())
    return f"{indent}{code} # {note}" if note else indent + code


def _commented(code: str, *texts: str) -> str:
    lines = [f"# {line}" for text in texts for line in text.splitlines() if line.strip()]
    return "\n".join([*lines, code])

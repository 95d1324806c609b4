"""A prompt spec as one request offers it: narrowed to today's values, with kotto's own tools."""

from collections.abc import Container, Mapping
from dataclasses import replace
from typing import TypeAlias

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.nodes import Constant, Field, Type
from kotto._render import wording

Choices: TypeAlias = Mapping[str, tuple[Constant, ...]]
"""For each attribute that a `OneOf` names, its values."""


def narrowed(tool: Function, choices: Choices) -> Function:
    """Return the tool with a `Literal` in place of each `OneOf`."""
    if not choices:
        return tool
    fields = (replace(each, type=_narrowed(each.type, choices)) for each in tool.parameters)
    return replace(tool, parameters=tuple(fields))


def _narrowed(node: Type, choices: Choices) -> Type:
    match node:
        case nodes.Refined() if node.one_of:
            return nodes.Refined(nodes.Choice(choices[node.one_of]), text=node.text)
        case nodes.Refined():
            return replace(node, base=_narrowed(node.base, choices))
        case nodes.Many():
            return replace(node, item=_narrowed(node.item, choices))
        case nodes.OneOf(options):
            return replace(node, options=tuple(_narrowed(each, choices) for each in options))
    return node


def finder(taken: Container[str]) -> Function:
    """Return kotto's tool that searches for others."""
    query = Field("query", nodes.STR, wording.QUERY)
    return _own("find_tools", (query,), wording.FIND_TOOLS, taken)


def reader(taken: Container[str]) -> Function:
    """Return kotto's tool that reads a kept result."""
    count = nodes.Refined(nodes.Scalar("int"), (("ge", 0),))
    parameters = (
        Field("id", nodes.STR),
        Field("offset", count, required=False, default="0"),
        Field("containing", nodes.OneOf((nodes.STR, nodes.NONE)), required=False, default="null"),
    )
    return _own("read_result", parameters, wording.READ_RESULT, taken)


def _own(name: str, parameters: tuple[Field, ...], text: str, taken: Container[str]) -> Function:
    while name in taken:
        name = f"kotto_{name}"
    return Function(name, parameters, text, idempotent=True, read_only=True)

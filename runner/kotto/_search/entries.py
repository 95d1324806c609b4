"""A tool's declaration as the text that is searched."""

import json
from collections.abc import Iterator

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.link import Types, uses
from kotto._render.references import rewrite
from kotto._render.schema import Json
from kotto._search.index import Entry


def entry_of(tool: Function, types: Types, agent: str = "") -> Entry:
    """Return the entry of a tool. `types` holds the definitions that it names, linked or not."""
    details = _in_schema(tool.schema) if tool.schema else _in_parameters(tool, types)
    return Entry(tool.name, tool.text, " ".join(filter(None, [*details, tool.returns_text, agent])))


def _in_parameters(tool: Function, types: Types) -> Iterator[str]:
    roots = [field.type for field in tool.parameters]
    yield from (text for field in tool.parameters for text in (field.key, field.text))
    for root in (*roots, *(types[key] for key in uses(roots, types))):
        for node in nodes.walk(root):
            match node:
                case nodes.Choice(values):
                    yield from (value for value in values if isinstance(value, str))
                case nodes.Refined() | nodes.Alias():
                    yield node.text
                case nodes.Enumeration(members=members):
                    yield from (each.value for each in members if isinstance(each.value, str))
                case nodes.Record(fields=fields):
                    yield from (text for field in fields for text in (field.key, field.text))


def _in_schema(schema: str) -> list[str]:
    found: list[object] = []

    def note(node: Json) -> Json:
        parts = (node.get(key) for key in ("properties", "enum"))
        found.extend(each for part in parts if isinstance(part, dict | list) for each in part)
        found.append(node.get("description"))
        return node

    rewrite(json.loads(schema), note)
    return [each for each in found if isinstance(each, str)]

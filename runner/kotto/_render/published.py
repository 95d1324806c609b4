"""Tools as an MCP server publishes them. `kottoc show --format mcp` prints the same."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kotto._manifest import nodes
from kotto._manifest.declarations import Function, Task
from kotto._manifest.link import Types, underlying, uses
from kotto._render.prompt import description
from kotto._render.schema import Json, SchemaWriter, parameters_schema

WRAPPER = "result"
"""The key that holds a result which is no object, since older clients take only objects."""
_MEDIA = (nodes.ImportPath("kotto", "Image"), nodes.ImportPath("kotto", "Document"))


def definition(tool: Function, types: Types) -> Json:
    """Return a linked tool's definition. It stands alone, since a client may leave others out."""
    output = output_schema(tool, types)
    hints = {"readOnlyHint": tool.read_only, "idempotentHint": tool.idempotent}
    parts = {
        "name": tool.name,
        "description": description(tool if output else _without_media(tool, types), types),
        "inputSchema": parameters_schema(tool, types),
        "outputSchema": output,
        "annotations": {name: True for name, holds in hints.items() if holds},
    }
    return {key: part for key, part in parts.items() if part}


def prompt_tool(name: str, task: Task, types: Types) -> Function:
    """Return the tool that runs a linked typed prompt. A record's fields are its parameters."""
    record = record_of(task.input, types)
    return Function(
        re.sub(r"[^A-Za-z0-9_-]", "_", name.rpartition(".")[2]),
        record.fields if record else (nodes.Field("input", task.input),),
        task.message,
        returns=task.output,
        raises=tuple((kind, "") for kind in task.errors),
    )


def record_of(node: nodes.Type, types: Types) -> nodes.Record | None:
    """Return the record that a type is, if its JSON is always an object with those fields."""
    base = underlying(node, types)
    found = types[base.key] if isinstance(base, nodes.Named) else None
    return found if isinstance(found, nodes.Record) and found.form != "tuple" else None


def is_wrapped(returns: nodes.Type, types: Types) -> bool:
    """Return whether a structured result stands under `WRAPPER`."""
    return not (record_of(returns, types) or isinstance(underlying(returns, types), nodes.Map))


def output_schema(tool: Function, types: Types) -> Json | None:
    """Return the schema of the structured result, or None if the tool promises none."""
    if tool.returns is None or _has_media(tool.returns, types):
        return None
    base = underlying(tool.returns, types)
    if base in (nodes.NONE, nodes.ANY) or isinstance(base, nodes.Opaque):
        return None
    writer = _ResultWriter([tool.returns], types)
    if is_wrapped(tool.returns, types):
        return writer.closed(writer.object([nodes.Field(WRAPPER, tool.returns)]))
    return writer.closed({"type": "object", **writer.type(tool.returns)})


class _ResultWriter(SchemaWriter):
    """Describes values as they are written, where its base describes what can be read."""

    def object(self, fields: Sequence[nodes.Field], open: bool = False) -> Json:
        written = [
            replace(field, alias=field.written_key or field.alias)
            if field.written == "same"
            else nodes.Field(field.written_key or field.key, nodes.ANY, field.text, field.required)
            for field in fields
            if field.written != "hidden"
        ]
        # A result may hold more than its constructor takes: computed fields, or a subclass's.
        return super().object(written, open=True)

    def definition(self, definition: nodes.Definition) -> Json:
        if not isinstance(definition, nodes.Enumeration) and definition.writes_itself:
            return self.described({}, definition.text)
        return super().definition(definition)

    def type(self, node: nodes.Type) -> Json:
        # It is written as stars, which keep none of its bounds.
        is_secret = underlying(node, self._types) == nodes.Scalar("SecretStr")
        return {"type": "string"} if is_secret else super().type(node)


def _has_media(node: nodes.Type, types: Types) -> bool:
    return any(types[key].path in _MEDIA for key in uses([node], types))


def _without_media(tool: Function, types: Types) -> Function:
    """Return the tool without a result type whose fields no client will see."""
    return replace(tool, returns=None) if tool.returns and _has_media(tool.returns, types) else tool

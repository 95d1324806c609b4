"""The schema that a reply is decoded under, in the stubs protocol."""

import json
from collections.abc import Sequence

from kotto._manifest.nodes import Field
from kotto._render.brief import PromptSpec
from kotto._render.references import relocate
from kotto._render.schema import Json, SchemaWriter


class _GrammarWriter(SchemaWriter):
    """Writes schemas without descriptions, which constrained decoding does not use."""

    def described(self, schema: Json, *texts: str) -> Json:
        return schema

    def object(self, fields: Sequence[Field], open: bool = False) -> Json:
        """Return an object that allows no unknown keys, unless it has no fields at all."""
        return super().object(fields, open and not fields)


def grammar(prompt_spec: PromptSpec) -> Json:
    roots = [field.type for tool in prompt_spec.offered for field in tool.parameters]
    writer = _GrammarWriter(roots, prompt_spec.types)
    calls: list[Json] = []
    for tool in prompt_spec.offered:
        if tool.schema is None:
            arguments = writer.object(tool.parameters)
        else:
            here = f"#/anyOf/{len(calls)}/properties/arguments"
            arguments = relocate(json.loads(tool.schema), "#", here)
        properties = {
            "reasoning": {"type": "string"},
            "name": {"const": tool.name},
            "arguments": arguments,
        }
        calls.append(
            {
                "type": "object",
                "properties": properties,
                "required": ["name", "arguments"],
                "additionalProperties": False,
            }
        )
    return writer.closed({"anyOf": calls})

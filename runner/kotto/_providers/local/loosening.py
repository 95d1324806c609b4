"""A JSON Schema as grammars for the engine, which cannot enforce every schema."""

import json
from functools import partial
from typing import Any

from kotto._render.references import rewrite

# One line, spaced as the calls that models are trained on. Keywords it does not know are skipped.
_OPTIONS = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "coerce_one_of": True,
    "lenient": True,
}
_PATTERNS = {"pattern", "patternProperties"}
_BOUNDS = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "format"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
}


def grammars(schema: dict[str, Any]) -> list[str]:
    """Return grammars from the strictest to the loosest. The decoder checks what they let by."""
    steps = [set(), _PATTERNS, _PATTERNS | _BOUNDS, _PATTERNS | _BOUNDS | {"$ref", "allOf"}]
    schemas = [rewrite(schema, partial(_without, keywords)) for keywords in steps]
    schemas.append({"type": "object"})
    return list(dict.fromkeys(json.dumps({**each, "x-guidance": _OPTIONS}) for each in schemas))


def _without(keywords: set[str], node: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in node.items() if key not in keywords}
    if "patternProperties" in node.keys() - kept.keys():
        kept.pop("additionalProperties", None)
    return kept

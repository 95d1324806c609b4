"""A JSON Schema as grammars for the engine, which cannot enforce every schema."""

import json
from typing import Any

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
_BY_NAME = ("properties", "$defs", "definitions")
_DATA = ("const", "enum", "default", "examples")


def grammars(schema: dict[str, Any]) -> list[str]:
    """From the strictest to the loosest. What one lets through, the decoder still checks."""
    steps = [set(), _PATTERNS, _PATTERNS | _BOUNDS, _PATTERNS | _BOUNDS | {"$ref", "allOf"}]
    schemas = [*(_without(schema, keywords) for keywords in steps), {"type": "object"}]
    return list(dict.fromkeys(json.dumps({**each, "x-guidance": _OPTIONS}) for each in schemas))


def _without(node: Any, keywords: set[str]) -> Any:
    if isinstance(node, list):
        return [_without(each, keywords) for each in node]
    if not isinstance(node, dict):
        return node
    kept = {}
    for key, value in node.items():
        if key in _BY_NAME and isinstance(value, dict):
            kept[key] = {name: _without(each, keywords) for name, each in value.items()}
        elif key not in keywords:
            kept[key] = value if key in _DATA else _without(value, keywords)
    if "patternProperties" in node.keys() - kept.keys():
        kept.pop("additionalProperties", None)
    return kept

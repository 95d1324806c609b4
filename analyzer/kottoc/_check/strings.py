"""The strings in part of a manifest."""

import json
from collections.abc import Iterator
from dataclasses import fields, is_dataclass

from kotto._manifest import nodes

_VALUES = ("default", "value", "values", "enum", "const", "pattern", "bounds")


def texts(node: object, is_value: bool = False) -> Iterator[tuple[str, bool]]:
    """Yield each string in part of a manifest, and whether it is a value and not prose."""
    if isinstance(node, str):
        yield node, is_value
    elif isinstance(node, tuple | list):
        for item in node:
            yield from texts(item, is_value)
    elif isinstance(node, dict):
        for key, value in node.items():
            yield key, is_value
            yield from texts(value, is_value or (key in _VALUES and not isinstance(value, dict)))
    elif is_dataclass(node) and not isinstance(node, nodes.ImportPath):
        for name in (field.name for field in fields(node)):
            if (value := getattr(node, name)) and name in ("schema", "default"):
                value = json.loads(value)
            yield from texts(value, is_value or name in _VALUES)

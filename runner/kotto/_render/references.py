"""Moving a JSON Schema into another one, with its references."""

from typing import Any

# Keywords whose value is data, in which a `$ref` is no reference.
_DATA = ("const", "default", "enum", "examples")
# Keywords whose value is a table of schemas, in which a key may be spelled like a keyword.
_TABLES = (
    "properties",
    "patternProperties",
    "dependentSchemas",
    "dependencies",
    "$defs",
    "definitions",
)


def relocate(schema: Any, old: str, new: str) -> Any:
    """Return a copy of a schema in which each reference to or into `old` points at `new`.

    Both are JSON pointers, such as `#` or `#/anyOf`.
    """
    if isinstance(schema, list):
        return [relocate(each, old, new) for each in schema]
    if not isinstance(schema, dict):
        return schema
    moved: dict[str, Any] = {}
    for key, value in schema.items():
        if key == "$ref" and isinstance(value, str):
            is_inside = value == old or value.startswith(f"{old}/")
            moved[key] = new + value.removeprefix(old) if is_inside else value
        elif key in _TABLES and isinstance(value, dict):
            moved[key] = {name: relocate(each, old, new) for name, each in value.items()}
        else:
            moved[key] = value if key in _DATA else relocate(value, old, new)
    return moved

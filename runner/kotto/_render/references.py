"""Rewriting a JSON Schema, and moving one into another with its references."""

from collections.abc import Callable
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


def rewrite(schema: Any, change: Callable[[dict[str, Any]], dict[str, Any]]) -> Any:
    """Return a copy of a schema, with `change` applied to it and to each schema inside it."""
    if isinstance(schema, list):
        return [rewrite(each, change) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy: dict[str, Any] = {}
    for key, value in schema.items():
        if key in _TABLES and isinstance(value, dict):
            copy[key] = {name: rewrite(each, change) for name, each in value.items()}
        else:
            copy[key] = value if key in _DATA else rewrite(value, change)
    return change(copy)


def relocate(schema: Any, old: str, new: str) -> Any:
    """Return a copy of a schema in which each reference to or into `old` points at `new`.

    Both are JSON pointers, such as `#` or `#/anyOf`.
    """

    def move(node: dict[str, Any]) -> dict[str, Any]:
        target = node.get("$ref")
        if isinstance(target, str) and f"{target}/".startswith(f"{old}/"):
            node["$ref"] = new + target.removeprefix(old)
        return node

    return rewrite(schema, move)


def hoist(schema: dict[str, Any], name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return a schema for use inside another, and the definitions that the other's root needs.

    Some providers follow only references straight into the root's `$defs`.
    """
    refers_to_root = False

    def move(node: dict[str, Any]) -> dict[str, Any]:
        nonlocal refers_to_root
        if isinstance(target := node.get("$ref"), str):
            table, _, rest = target.removeprefix("#/").partition("/")
            is_definition = table in ("$defs", "definitions")
            node["$ref"] = f"#/$defs/{name}" + (f"_{rest}" if is_definition else target[1:])
            refers_to_root |= not is_definition
        return node

    root = rewrite({k: v for k, v in schema.items() if k not in ("$schema", "$id")}, move)
    own = {**root.pop("definitions", {}), **root.pop("$defs", {})}
    shared = {f"{name}_{key}": each for key, each in own.items()}
    return (
        ({"$ref": f"#/$defs/{name}"}, {**shared, name: root}) if refers_to_root else (root, shared)
    )

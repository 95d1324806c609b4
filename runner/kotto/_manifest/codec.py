"""A manifest to and from its JSON text. Equal manifests give equal bytes."""

import json
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from kotto._manifest import declarations, nodes
from kotto._manifest.declarations import Manifest
from kotto._manifest.version import FORMAT

_ALWAYS_WRITTEN = ("format", "compiler")
# The tags are stored in manifests, as `kind`. A class may be renamed; its tag may not.
_CLASSES: dict[str, type] = {
    "ImportPath": nodes.ImportPath,
    "Scalar": nodes.Scalar,
    "Choice": nodes.Choice,
    "Many": nodes.Many,
    "Fixed": nodes.Fixed,
    "Map": nodes.Map,
    "OneOf": nodes.OneOf,
    "Named": nodes.Named,
    "Variable": nodes.Variable,
    "Validator": nodes.Validator,
    "Refined": nodes.Refined,
    "Opaque": nodes.Opaque,
    "Field": nodes.Field,
    "Record": nodes.Record,
    "Member": nodes.Member,
    "Enumeration": nodes.Enumeration,
    "Alias": nodes.Alias,
    "Function": declarations.Function,
    "Template": declarations.Template,
    "Example": declarations.Example,
    "Task": declarations.Task,
    "Agent": declarations.Agent,
    "Schema": declarations.Schema,
    "Source": declarations.Source,
    "Manifest": declarations.Manifest,
}
_TAGS = {cls: tag for tag, cls in _CLASSES.items()}
# 0.1 and 0.2 named kotto's own types by their private modules. Those not listed are in `kotto`.
_PUBLIC_MODULES = {
    "kotto._conversation.exchange": "kotto.models",
    "kotto._evals.report": "kotto.testing",
    "kotto._evals.results": "kotto.testing",
    "kotto._loop.events": "kotto.events",
    "kotto.toolbox._commands": "kotto.toolbox",
}
# These held only types with no public name, which are decoded as plain data.
_UNEXPORTED = ("kotto._engine.memory", "kotto._engine.scope", "kotto._loop.data")


class UnreadableManifest(ValueError):
    """The bytes are not a whole manifest of a format that this release reads."""


def dumps(manifest: Manifest) -> bytes:
    return (json.dumps(manifest, default=_written, indent=1) + "\n").encode()


def loads(data: bytes, absolute: Callable[[str], str] = str) -> Manifest:
    """Read a manifest, passing each module name in its paths and keys through `absolute`."""
    try:
        document = json.loads(data)
        if document["format"] != FORMAT:
            raise UnreadableManifest(
                f"it has format {document['format']!r}, and this release reads format {FORMAT}"
            )
        manifest = _read(document, absolute)
    except UnreadableManifest:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise UnreadableManifest("it is damaged or is not a manifest") from error
    if not isinstance(manifest, Manifest) or not manifest.sources:
        raise UnreadableManifest("it is not a manifest")
    return manifest


def _written(node: Any) -> dict[str, object]:
    written: dict[str, object] = {"kind": _TAGS[type(node)]}
    for field in fields(node):
        value = getattr(node, field.name)
        if value != field.default or field.name in _ALWAYS_WRITTEN:
            written[field.name] = value
    return written


def _read(value: Any, absolute: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return tuple(_read(item, absolute) for item in value)
    if not isinstance(value, dict):
        return value
    node = _CLASSES[value.pop("kind")]
    if "module" in value:
        if value["module"] in _UNEXPORTED:
            return None
        value["module"] = absolute(_public(value["module"]))
    if "key" in value and node is not nodes.Map:
        module, _, name = value["key"].partition(":")
        value["key"] = f"{absolute(_public(module))}:{name}"
    return node(**{key: _read(item, absolute) for key, item in value.items()})


def _public(module: str) -> str:
    return _PUBLIC_MODULES.get(module, "kotto" if module.startswith("kotto._") else module)

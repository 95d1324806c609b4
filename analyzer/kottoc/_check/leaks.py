"""The secrets in what a file would send, each placed where the source spells it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kotto._manifest import nodes
from kottoc import _files, _secrets
from kottoc._check.rules import Finding
from kottoc._check.subject import Subject
from kottoc._diagnostics import Place

_REMEDY = "take it out and read it in the tool's body, which is never sent; replace it if it leaked"


def findings(subject: Subject) -> Iterator[Finding]:
    for what, owner, node in _parts(subject):
        for secret in dict.fromkeys(_secrets.in_node(node)):
            yield finding(what, secret, owner, subject.compilation.files)


def finding(
    what: str, secret: _secrets.Secret, owner: Place, files: Sequence[Path] = ()
) -> Finding:
    message = f"{what} would send the model what looks like {secret.kind}"
    return Finding(_spelled(secret, owner, files), "secret", message, _REMEDY, owner)


def _parts(subject: Subject) -> Iterator[tuple[str, Place, object]]:
    """Yield the whole manifest, cut into the parts that have a place."""
    for agent in subject.manifest.agents:
        place = subject.place("agent", agent.name)
        yield f"`{agent.name}`", place, replace(agent, tools=(), state=())
        for field in agent.state:
            yield f"the state `{field.name}`", subject.place("state", agent.name, field.name), field
    for owner, tool in subject.tools():
        place = subject.place("tool", owner, tool.name)
        yield f"the tool `{tool.name}`", place, replace(tool, parameters=())
        for field in tool.parameters:
            place = subject.place("parameter", owner, tool.name, field.name)
            yield f"the parameter `{field.name}` of `{tool.name}`", place, field
    for schema in subject.manifest.schemas:
        yield f"`{schema.name}`", subject.place("schema", schema.name), schema
    for key, definition in subject.manifest.definitions.items():
        place = subject.place("type", key)
        if isinstance(definition, nodes.Alias):
            yield f"`{definition.name}`", place, definition
            continue
        yield f"`{definition.name}`", place, definition.text
        is_record = isinstance(definition, nodes.Record)
        for part in getattr(definition, "fields" if is_record else "members"):
            yield f"`{definition.name}.{part.name}`", subject.place("field", key, part.name), part


def _spelled(secret: _secrets.Secret, owner: Place, files: Sequence[Path]) -> Place:
    """Return the nearest line that has the secret, or the owner's if it is joined from pieces."""
    start = secret.text.split()[0]
    for path in dict.fromkeys([owner.path, *files]):
        places = [
            Place(path, number, line.index(start) + 1, line)
            for number, line in enumerate(_lines(path), 1)
            if start in line
        ]
        if places:
            return min(places, key=lambda place: abs(place.line - owner.line))
    return owner


def _lines(path: Path) -> list[str]:
    text = (_files.read_if_there(path) or b"").decode("utf-8-sig", "replace")
    return re.split(r"\r\n?|\n", text)

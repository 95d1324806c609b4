"""`when` and `OneOf`: what an agent's attributes allow at one moment."""

import json
from collections.abc import Iterable, Iterator, Mapping
from enum import EnumType
from functools import partial
from typing import Any

from kotto._binding.bound import BoundTool
from kotto._conversation.encode import encode
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import MisuseError
from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.decoder import Invalid
from kotto._render import wording
from kotto._render.offers import Choices


class Withheld(Exception):
    """A tool's `when` is false, or one of its `OneOf`s has no values."""


class Gates:
    """Reads each attribute at most once. Make a new one for each request, and for each call."""

    def __init__(self, run_code: UserCodeRunner) -> None:
        self._run_code = run_code
        self._read: dict[tuple[int, str], object] = {}

    async def choices(self, tool: Function, owner: object) -> Choices | None:
        """Return the values of each of the tool's `OneOf`s, or None if the tool is withheld."""
        if tool.when:
            is_on = await self._attribute(owner, tool.when, tool)
            if type(is_on) is not bool:
                raise _misuse(owner, tool.when, tool, is_on, "True or False")
            if not is_on:
                return None
        choices = {}
        for name in tool.one_of:
            given = await self._attribute(owner, name, tool)
            is_many = isinstance(given, Iterable) and not isinstance(given, str | bytes)
            listed = list(given) if isinstance(given, Mapping | EnumType) else given
            plain = json.loads(encode(listed)) if is_many else None
            if not (isinstance(plain, list) and all(map(_is_scalar, plain))):
                raise _misuse(owner, name, tool, given, "a list of texts or numbers")
            choices[name] = tuple(dict.fromkeys(plain))
        return choices if all(choices.values()) else None

    async def check(self, tool: BoundTool, values: dict[str, Any]) -> None:
        """Raise `Withheld`, or `Invalid` for a decoded argument that its `OneOf` does not have."""
        if not tool.declaration.is_gated:
            return
        choices = await self.choices(tool.declaration, tool.owner)
        if choices is None:
            raise Withheld
        faults = [
            wording.not_a_choice(field.key, value, choices[name])
            for field in tool.declaration.parameters
            if field.name in values and any(map(_attribute_of, nodes.walk(field.type)))
            for name, value in _limited(json.loads(encode(values[field.name])), field.type)
            if not any(value == each and _kind(value) is _kind(each) for each in choices[name])
        ]
        if faults:
            raise Invalid("\n".join(list(dict.fromkeys(faults))[:5]))

    async def _attribute(self, owner: object, name: str, tool: Function) -> object:
        if (key := (id(owner), name)) not in self._read:
            self._read[key] = await self._run_code(partial(_read, owner, name, tool))
        return self._read[key]


def _read(owner: object, name: str, tool: Function) -> object:
    try:
        value = getattr(owner, name)
    except AttributeError as error:
        raise MisuseError(
            f"The tool `{tool.name}` depends on `{type(owner).__name__}.{name}`, which cannot be"
            f" read ({error}). Set it before the generation starts."
        ) from error
    if isinstance(value, Iterator) and value is getattr(owner, name):
        raise _misuse(owner, name, tool, value, "a list, which can be read more than once")
    return list(value) if isinstance(value, Iterator) else value


def _misuse(owner: object, name: str, tool: Function, value: object, wanted: str) -> MisuseError:
    return MisuseError(
        f"The tool `{tool.name}` depends on `{type(owner).__name__}.{name}`, which is a"
        f" {type(value).__name__}. Make it {wanted}."
    )


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int | float)


def _kind(value: object) -> type:
    return float if type(value) is int else type(value)


def _attribute_of(node: object) -> str:
    return node.one_of if isinstance(node, nodes.Refined) else ""


def _limited(data: Any, node: nodes.Type) -> Iterator[tuple[str, object]]:
    """Yield each part of JSON data that stands under a `OneOf`, with that attribute's name."""
    if isinstance(node, nodes.OneOf) and data is None:
        return
    if isinstance(node, nodes.Many) and isinstance(data, list):
        yield from (each for item in data for each in _limited(item, node.item))
    elif name := _attribute_of(node):
        yield name, data
    else:
        yield from (each for child in nodes.children(node) for each in _limited(data, child))

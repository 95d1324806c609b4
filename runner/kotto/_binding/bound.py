"""A prompt spec bound to live objects: tools to call, state to read and answers to decode."""

import json
from collections import ChainMap, Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

from kotto._binding.decoders import arguments_decoder
from kotto._binding.json_schema import schema_decoder
from kotto._binding.lookup import Part, resolve
from kotto._binding.manifests import Compiled
from kotto._conversation.encode import encode
from kotto._errors import UsageError
from kotto._manifest.calling import call_with
from kotto._manifest.declarations import Function
from kotto._manifest.decoder import Decoder
from kotto._manifest.link import Types, underlying
from kotto._manifest.nodes import Fixed, Many, Map, Named, OneOf, Record, Type
from kotto._render.brief import Goal, PromptSpec, compose


@dataclass
class BoundTool:
    declaration: Function
    function: Any
    types: Types
    modules: Sequence[Compiled] | None
    """None for a stand-in."""
    owner: object = None
    """The agent whose attributes its `when` and `OneOf`s name."""

    @cached_property
    def decode(self) -> Callable[[str], dict[str, Any]]:
        """A function that decodes JSON arguments, or raises `Invalid`."""
        if self.declaration.schema is not None:
            return schema_decoder(json.loads(self.declaration.schema))
        if self.modules is None:
            # A strict schema lists a parameter as required, though its default still applies.
            given = self.declaration.parameters
            fields = [replace(each, required=each.required and not each.default) for each in given]
            return Decoder.of_fields(fields, self.types, None).decode
        return arguments_decoder(self.declaration.parameters, self.types, self.modules).decode

    def call(self, values: dict[str, Any]) -> Any:
        return call_with(self.function, self.declaration.parameters, values)


class Bound:
    def __init__(
        self,
        parts: Sequence[Part],
        goal: Goal,
        modules: Sequence[Compiled] = (),
        instructions: Sequence[str] = (),
    ) -> None:
        modules = list(dict.fromkeys([*modules, *(m for part in parts for m in part.modules)]))
        parts = [*map(_without_absent_tools, parts)]
        self._compose = partial(_compose, goal, instructions, modules)
        self._parts = parts
        self.prompt_spec = self._compose(parts)
        self._resolve = partial(resolve, modules)
        self._stands_in = any(part.stand_in for part in parts)
        self.state = [
            (field.key, partial(_state, part.owner, field.name))
            for part in parts
            for field in part.agent.state
        ]
        for name, count in Counter(tool.name for tool in self.prompt_spec.offered).items():
            if count > 1:
                raise duplicate_name(name)
        live = [(self._function(p, tool), p.owner) for p in parts for tool in p.agent.tools]
        live += [(None, None)] * len(self.prompt_spec.final_tools)
        loaded = None if self._stands_in else modules
        self.tools = {
            tool.name: BoundTool(tool, function, self.prompt_spec.types, loaded, owner)
            for tool, (function, owner) in zip(self.prompt_spec.offered, live, strict=True)
        }

    def compose_with(self, more: Sequence[Part]) -> PromptSpec:
        """Return the prompt spec with further tools after its own."""
        return self._compose([*self._parts, *more])

    def _function(self, part: Part, tool: Function) -> Any:
        if part.function is not None:
            return part.function
        return self._resolve(tool.path) if tool.path else getattr(part.owner, tool.method or "")

    def decoder(self, node: Type) -> Decoder:
        """Return a decoder for a type that the prompt spec has linked."""
        finder = None if self._stands_in else self._resolve
        return Decoder(node, self.prompt_spec.types, finder, lenient=True)

    def written(self, value: object, node: Type, write: Callable[[object], str] = encode) -> str:
        """Return a Python value as JSON text, with its fields under their aliases."""
        return encode(aliased(json.loads(write(value)), node, self.prompt_spec.types))

    def conform(self, value: object, node: Type) -> Any:
        """Return a Python value as the given type, or raise `Invalid`."""
        decoded = self.decoder(node).decode(self.written(value, node))
        # An instance is kept, with whatever it holds that JSON does not carry.
        same = type(decoded) is type(value) and not isinstance(value, dict | list | tuple | set)
        return value if same else decoded


def duplicate_name(name: str) -> UsageError:
    return UsageError(f"Two tools are named `{name}`. Rename one with `@use(name=...)`.")


def _compose(
    goal: Goal, instructions: Sequence[str], modules: Sequence[Compiled], parts: Sequence[Part]
) -> PromptSpec:
    every = dict.fromkeys([*modules, *(module for part in parts for module in part.modules)])
    definitions: Types = ChainMap(*(module.manifest.definitions for module in every))
    return compose([part.agent for part in parts], definitions, goal, instructions)


def _without_absent_tools(part: Part) -> Part:
    tools = tuple(filter(part.has, part.agent.tools))
    is_whole = len(tools) == len(part.agent.tools)
    return part if is_whole else replace(part, agent=replace(part.agent, tools=tools))


def aliased(data: Any, node: Type, types: Types) -> Any:
    """Return JSON data with its records' fields under their aliases."""
    match underlying(node, types), data:
        case OneOf(options), _:
            written = (aliased(data, option, types) for option in options)
            return next((each for each in written if each != data), data)
        case Many(item), list():
            return [aliased(each, item, types) for each in data]
        case Fixed(items), list() if len(items) == len(data):
            return [aliased(*pair, types) for pair in zip(data, items, strict=True)]
        case Map(value=item), dict():
            return {key: aliased(each, item, types) for key, each in data.items()}
        case Named(key), dict() if isinstance(record := types[key], Record):
            fields = {name: field for field in record.fields for name in (field.name, field.key)}
            return dict(
                (field.key, aliased(each, field.type, types))
                if (field := fields.get(name))
                else (name, each)
                for name, each in data.items()
            )
    return data


def _state(owner: object, name: str) -> object:
    """Return a piece of state: None for an unset field, while a property's error is raised."""
    if isinstance(getattr(type(owner), name, None), property | cached_property):
        return getattr(owner, name)
    return getattr(owner, name, None)

"""Tools as values: described at run time, or taken from an agent for use under another SDK."""

import json
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from typing import Any

from kotto._binding.bound import Bound, BoundTool
from kotto._binding.lookup import Part, part_of
from kotto._conversation.encode import encode
from kotto._engine import scope
from kotto._engine.approval import require_approval
from kotto._engine.caller import Caller
from kotto._engine.runtimes import Awaiting, Blocking, Runtime, block
from kotto._errors import ArgumentError, UsageError
from kotto._loop.steps import object_text
from kotto._manifest.declarations import RESERVED_NAMES, TOOL_NAME, Agent, Function
from kotto._manifest.decoder import Invalid
from kotto._render import prompt
from kotto._render.brief import Goal
from kotto._render.schema import parameters_schema


class Tool:
    """A tool that no source declares.

    Args:
        parameters: A JSON Schema for an object. Arguments are checked against it.
        function: Called with the arguments as keywords. It may be async.
        confirm: Whether each call needs approval.
    """

    def __init__(
        self,
        name: str,
        description: str,
        parameters: Mapping[str, Any],
        function: Callable[..., Any],
        *,
        confirm: bool = False,
    ) -> None:
        if not re.fullmatch(TOOL_NAME, name) or name in RESERVED_NAMES:
            raise UsageError(
                f"{name!r} cannot name a tool. Use up to 64 letters, digits, `_` and `-`, and none"
                f" of {', '.join(RESERVED_NAMES)}."
            )
        schema = json.dumps(_checked_schema(name, parameters), ensure_ascii=False)
        declaration = Function(name, text=description, confirm=confirm, schema=schema)
        self._part = Part(Agent("", tools=(declaration,)), function=function)

    @cached_property
    def _bound(self) -> BoundTool:
        return next(iter(Bound([self._part], Goal("never")).tools.values()))

    @property
    def name(self) -> str:
        return self._part.agent.tools[0].name

    @property
    def description(self) -> str:
        return prompt.description(self._bound.declaration, self._bound.types)

    @property
    def parameters(self) -> dict[str, Any]:
        return deepcopy(parameters_schema(self._bound.declaration, self._bound.types))

    @property
    def function(self) -> Callable[..., Any]:
        function: Callable[..., Any] = self._bound.function
        return function

    @property
    def confirm(self) -> bool:
        return self._part.agent.tools[0].confirm

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    def call(self, arguments: str | Mapping[str, Any] = "{}") -> Any:
        """Validate JSON arguments, ask for approval if need be, and call the function."""
        return block(self._call(arguments, Blocking()))

    async def acall(self, arguments: str | Mapping[str, Any] = "{}") -> Any:
        return await self._call(arguments, Awaiting())

    async def _call(self, arguments: str | Mapping[str, Any], runtime: Runtime) -> Any:
        text = object_text(arguments if isinstance(arguments, str) else encode(arguments))
        if text is None:
            raise ArgumentError(f"The arguments of `{self.name}` are not a JSON object.")
        try:
            values = self._bound.decode(text)
        except Invalid as faults:
            raise ArgumentError(f"Invalid arguments for `{self.name}`.\n{faults}") from None
        caller = Caller(scope.current(), runtime)
        if self.confirm:
            await require_approval(self.name, text, caller)
        return await caller(self._bound.call, values, behind=self.function)


def _checked_schema(name: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError, validators

    schema = {"type": "object", **parameters}
    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise UsageError(
            f"The parameters of `{name}` are no JSON Schema at {error.json_path}: {error.message}"
        ) from None
    if schema["type"] != "object":
        raise UsageError(f'The parameters of `{name}` must have `"type": "object"`.')
    return schema


def as_part(thing: object) -> Part:
    return thing._part if isinstance(thing, Tool) else part_of(thing)


def tools(*agents: object) -> list[Tool]:
    """The tools of agents or marked functions, for use under any other SDK."""
    found = []
    for part in map(as_part, scope.Scope().adding(agents).enabled):
        for declaration in part.agent.tools:
            tool = Tool.__new__(Tool)
            tool._part = replace(part, agent=Agent("", tools=(declaration,)))
            found.append(tool)
    return found

"""Tools as values: described at run time, or taken from an agent for use under another SDK."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from kotto._binding.bound import Bound, BoundTool
from kotto._binding.json_schema import check_schema
from kotto._binding.lookup import Part, part_of
from kotto._conversation.encode import encode
from kotto._engine.agents.approval import ask_approval, edited_values, question_for, validated_json
from kotto._engine.agents.gates import Gates, Withheld
from kotto._engine.agents.sources import Holds, ToolSource, ungrouped
from kotto._engine.concurrency.executions import Execution
from kotto._engine.concurrency.runtimes import Awaiting, Blocking, Runtime, block
from kotto._engine.scoping import scope
from kotto._engine.scoping.call_info import new_call_info
from kotto._engine.scoping.user_code import TimedOut, UserCodeRunner
from kotto._errors import ApprovalError, ArgumentError, UsageError
from kotto._loop.reading import object_text
from kotto._manifest.declarations import RESERVED_NAMES, TOOL_NAME, Agent, Function
from kotto._manifest.decoder import Invalid
from kotto._render import offers, prompt, wording
from kotto._render.brief import Goal
from kotto._render.schema import parameters_schema
from kotto._signals import OutcomeUnknown


class Tool:
    """A tool that no source declares.

    Args:
        parameters: A JSON Schema for an object. Arguments are checked against it.
        function: Called with the arguments as keywords. It may be async.
        confirm: Whether each call needs approval.
        parallel: Whether neighbouring calls of one turn to such tools may run together.
        idempotent: Whether a call is safe to run again after a crash.
        read_only: Whether it changes nothing. This implies `parallel` and `idempotent`.
        timeout: Seconds after which a call fails.
    """

    def __init__(
        self,
        name: str,
        description: str,
        parameters: Mapping[str, Any],
        function: Callable[..., Any],
        *,
        confirm: bool = False,
        parallel: bool = False,
        idempotent: bool = False,
        read_only: bool = False,
        timeout: float | None = None,
    ) -> None:
        if not re.fullmatch(TOOL_NAME, name) or name in RESERVED_NAMES:
            raise UsageError(
                f"{name!r} cannot name a tool. Use up to 64 letters, digits, `_` and `-`, and none"
                f" of {', '.join(RESERVED_NAMES)}."
            )
        schema = json.dumps(_checked_schema(name, parameters), ensure_ascii=False)
        if timeout is not None and not (type(timeout) in (int, float) and 0 < timeout < math.inf):
            raise UsageError(f"The timeout of `{name}` is {timeout!r}. Give seconds, above 0.")
        declaration = Function(
            name,
            text=description,
            confirm=confirm,
            schema=schema,
            parallel=parallel or read_only,
            idempotent=idempotent or read_only,
            read_only=read_only,
            timeout=timeout,
            says_parallel=parallel,
        )
        self._part = Part(Agent("", tools=(declaration,)), function=function)

    @cached_property
    def _bound(self) -> BoundTool:
        return Bound([self._part], Goal("never")).tools[self.name]

    @property
    def name(self) -> str:
        """What the model calls it."""
        return self._part.agent.tools[0].name

    @property
    def description(self) -> str:
        """Its text, with what the source says of its result and exceptions."""
        return prompt.description(self._bound.declaration, self._bound.types)

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON Schema of its arguments, with the values that each `OneOf` has now."""
        declaration = offers.narrowed(self._bound.declaration, self._choices() or {})
        return parameters_schema(declaration, self._bound.types)

    def _choices(self) -> offers.Choices | None:
        (declaration,) = self._part.agent.tools
        if not declaration.is_gated:
            return {}
        return block(Gates(runner_here(Blocking())).choices(declaration, self._part.owner))

    @property
    def function(self) -> Callable[..., Any]:
        """The Python function itself, which validates nothing."""
        function: Callable[..., Any] = self._bound.function
        return function

    @property
    def confirm(self) -> bool:
        """Whether each call needs approval."""
        return self._part.agent.tools[0].confirm

    @property
    def parallel(self) -> bool:
        """Whether its calls may run at the same time as others."""
        return self._part.agent.tools[0].parallel

    @property
    def idempotent(self) -> bool:
        """Whether a call is safe to run again."""
        return self._part.agent.tools[0].idempotent

    @property
    def read_only(self) -> bool:
        """Whether it changes nothing."""
        return self._part.agent.tools[0].read_only

    @property
    def timeout(self) -> float | None:
        """The seconds after which a call fails, or None."""
        return self._part.agent.tools[0].timeout

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    def call(self, arguments: str | Mapping[str, Any] = "{}") -> Any:
        """Validate JSON arguments, ask for approval if need be, and return the function's result.

        Raises `ArgumentError`; `ApprovalError`, also while it is withheld; or `TimeoutError` when
        its `timeout` is up.
        """
        return block(self._call(arguments, Blocking()))

    async def acall(self, arguments: str | Mapping[str, Any] = "{}") -> Any:
        """Validate JSON arguments, and return the function's result. Async `call`."""
        return await self._call(arguments, Awaiting())

    async def _call(self, arguments: str | Mapping[str, Any], runtime: Runtime) -> Any:
        text = object_text(arguments if isinstance(arguments, str) else encode(arguments))
        if text is None:
            raise ArgumentError(f"The arguments of `{self.name}` are not a JSON object.")
        try:
            values = self._bound.decode(text)
        except Invalid as faults:
            raise ArgumentError(f"Invalid arguments for `{self.name}`.\n{faults}") from None
        run_code = runner_here(runtime)
        run_code = run_code.under(call=new_call_info(run_code.scope.parent_id or ""))
        await self._permit(values, run_code)
        if self.confirm:
            decision = await ask_approval(question_for(self._bound, values), run_code)
            if decision.verdict == "edit":
                shown = validated_json(self._bound, values)
                values = await edited_values(self._bound, decision, shown, text, run_code)
            if decision.verdict == "return":
                return json.loads(decision.text)
            if decision.verdict == "refuse":
                said = f"The call to `{self.name}` was not approved. {decision.text}"
                raise ApprovalError(said.strip())
            await self._permit(values, run_code)
        work = Execution(self.name, partial(self._bound.call, values), matters=not self.read_only)
        try:
            return await run_code.within(self.timeout, lambda run: run(work, behind=self.function))
        except TimedOut:
            raise TimeoutError(f"`{self.name}`: {wording.timed_out(self.timeout or 0)}") from None
        except OutcomeUnknown as error:
            raise OutcomeUnknown(wording.outcome_unknown(str(error))) from None

    async def _permit(self, values: dict[str, Any], run_code: UserCodeRunner) -> None:
        try:
            await Gates(run_code).check(self._bound, values)
        except Withheld:
            raise ApprovalError(f"`{self.name}` is not available now, so it was not run.") from None
        except Invalid as faults:
            raise ArgumentError(f"Invalid arguments for `{self.name}`.\n{faults}") from None


def runner_here(runtime: Runtime) -> UserCodeRunner:
    """Return a runner for the user's code outside any generation."""
    return UserCodeRunner(replace(scope.current(), enabled=()), runtime)


def tool_of(part: Part, declaration: Function) -> Tool:
    tool = Tool.__new__(Tool)
    tool._part = part.only(declaration)
    return tool


def _checked_schema(name: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    schema = {"type": "object", **parameters}
    check_schema(schema, f"The parameters of `{name}` are")
    if schema["type"] != "object":
        raise UsageError(f'The parameters of `{name}` must have `"type": "object"`.')
    return schema


def as_part(thing: object) -> Part:
    if isinstance(thing, Part):
        return thing
    return thing._part if isinstance(thing, Tool) else part_of(thing)


def parts_now(things: Sequence[object]) -> list[Part]:
    """Return the parts of what is enabled. A source is opened just to list its tools."""
    things = list(ungrouped(things))
    parts = [as_part(each) for each in things if not isinstance(each, ToolSource)]
    sources, holds = [each for each in things if isinstance(each, ToolSource)], Holds()
    try:
        return parts + block(holds.load(sources, parts, Blocking()))
    finally:
        block(holds.release(Blocking()))


def tools(*agents: object) -> list[Tool]:
    """Return the tools of agents or marked functions, for use under any other SDK.

    Those that are withheld now are left out.
    """
    parts = parts_now(scope.Scope().adding(agents).enabled)
    found = [tool_of(part, each) for part in parts for each in part.agent.tools if part.has(each)]
    return [tool for tool in found if tool._choices() is not None]

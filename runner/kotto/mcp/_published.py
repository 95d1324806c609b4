"""What is served, apart from any transport: tools to run, and state to read."""

from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass, replace
from functools import partial
from inspect import isasyncgenfunction
from typing import Any, TypeAlias

from kotto._api import prompt
from kotto._binding.bound import Bound, BoundTool
from kotto._binding.lookup import Part
from kotto._conversation.encode import escape_surrogates
from kotto._engine.agents.active import ANSWER_ENABLEMENTS
from kotto._engine.agents.gates import Gates
from kotto._engine.agents.sources import SourceError, ToolSource, ungrouped
from kotto._engine.agents.tool import parts_now
from kotto._engine.concurrency.executions import Execution
from kotto._engine.concurrency.runtimes import Awaiting, is_async
from kotto._engine.performing.results import drain
from kotto._engine.scoping import scope as scopes
from kotto._engine.scoping.call_info import Report, new_call_info
from kotto._engine.scoping.enablements import Instruction
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import ArgumentError, PromptError, UsageError, describe_error
from kotto._host import person
from kotto._host.log import LOG
from kotto._manifest import exact_json
from kotto._manifest.declarations import Function
from kotto._manifest.decoder import Invalid
from kotto._render import published, wording
from kotto._render.brief import Goal
from kotto._signals import Feedback
from kotto.mcp._replies import MAX_RESULT_CHARS, Interface
from kotto.mcp._workers import in_worker

Interfaces: TypeAlias = dict[int, tuple[Function, Interface]]
"""By the identity of a compiled declaration, so that all callers' agents of a class share one."""


@dataclass
class ServedTool:
    bound: BoundTool
    interface: Interface
    decode: Callable[[str], Any]
    run: Callable[[Any, UserCodeRunner], Coroutine[Any, Any, object]]
    is_async: bool = True
    takes_turns_on: object = None
    """The instance of a plain method. Such methods would otherwise race in their threads."""


class Published:
    """Agents, functions, `Tool`s, servers and typed prompts, bound for one caller or all."""

    def __init__(self, things: Iterable[object], interfaces: Interfaces | None = None) -> None:
        self._interfaces = {} if interfaces is None else interfaces
        around = replace(scopes.current(), enabled=(), views=(), frame=None).adding(things)
        self.scope = replace(around, enabled=())
        self._shaping = [each for each in around.enabled if isinstance(each, ANSWER_ENABLEMENTS)]
        # A server that is passed on keeps its session until the process ends.
        self._holds = [e._hold() for e in ungrouped(around.enabled) if isinstance(e, ToolSource)]
        others = (prompt.Prompt, Instruction, *ANSWER_ENABLEMENTS)
        parts = parts_now([each for each in around.enabled if not isinstance(each, others)])
        texts = [each.text for each in around.every(Instruction)]
        if not all(isinstance(text, str) for text in texts):
            raise UsageError("A server's instructions are sent once, so they must be plain text.")
        bound = Bound(parts, Goal("never"), instructions=[str(text) for text in texts])
        self.instructions = "\n\n".join(bound.prompt_spec.instructions)
        self.state = {
            each.key: (each, read)
            for each, (_, read) in zip(bound.prompt_spec.state, bound.state, strict=True)
        }
        self.tools = dict(self._plain_tools(parts, bound))
        self.instances = [part.owner for part in parts if part.owner is not None]
        names = [part.agent.name for part in parts if part.agent.name]
        for each in around.every(prompt.Prompt):
            tool = self._prompt_tool(each)
            names.append(name := tool.bound.declaration.name)
            if self.tools.setdefault(name, tool) is not tool:
                raise UsageError(f"Two tools are named `{name}`. Rename the typed prompt.")
        if not (self.tools or self.state):
            raise UsageError("There is nothing to serve. Give an agent, or a marked function.")
        self.name = names[0] if names else "kotto"

    def runner(self, report: Report | None = None) -> UserCodeRunner:
        """Return a runner for the request that the current task serves."""
        person.SERVING.set(True)
        return UserCodeRunner(
            replace(self.scope, call=new_call_info("", report)), Awaiting(in_worker)
        )

    async def read(self, name: str) -> object:
        """Return the value of a piece of state."""
        run_code = self.runner()
        return await drain(await run_code(self.state[name][1]), run_code, MAX_RESULT_CHARS)

    def report(self, error: BaseException, where: str) -> str:
        """Log an unexpected exception. Return what the client may be told."""
        LOG.error("%s failed.", where, exc_info=error)
        hidden = self.scope.config.tool_errors == "hide" or isinstance(error, SourceError)
        return wording.HIDDEN_ERROR if hidden else escape_surrogates(describe_error(error))

    def _plain_tools(self, parts: list[Part], bound: Bound) -> Iterable[tuple[str, ServedTool]]:
        for part in parts:
            # A `Tool` may be made anew for each caller, and must not be kept beyond that caller.
            known = self._interfaces if part.modules else {}
            for each in filter(part.has, part.agent.tools):
                tool = bound.tools[each.name]
                if id(each) not in known:
                    known[id(each)] = each, Interface(tool)
                interface = known[id(each)][1]
                served = ServedTool(tool, interface, interface.decode, partial(_run, tool))
                served.is_async = is_async(tool.function) or isasyncgenfunction(tool.function)
                if not (served.is_async or tool.declaration.parallel):
                    served.takes_turns_on = part.owner
                yield tool.declaration.name, served

    def _prompt_tool(self, typed: object) -> ServedTool:
        part, bound, task = prompt.bind(typed)
        types = bound.prompt_spec.types
        declaration = published.prompt_tool(part.agent.name, task, types)
        tool = replace(bound.tools["result"], declaration=declaration)

        def decode(text: str) -> prompt.Json:
            if published.record_of(task.input, types):
                return prompt.Json(text)
            tool.decode(text)
            return prompt.Json(exact_json.dumps(exact_json.loads(text)["input"]))

        async def run(input: prompt.Json, run_code: UserCodeRunner) -> object:
            try:
                with scopes.entered(run_code.scope):
                    return await prompt.answer(typed, input, {}, self._shaping, None, Awaiting())
            except PromptError as error:
                raise Feedback(str(error)) from None
            except ArgumentError as error:
                # With a history, the run had begun, and the fault is not the client's.
                raise (Invalid(str(error)) if error.history is None else error) from None

        return ServedTool(tool, Interface(tool), decode, run)


async def _run(tool: BoundTool, values: dict[str, Any], run_code: UserCodeRunner) -> object:
    await Gates(run_code).check(tool, values)
    marked = tool.declaration
    execution = Execution(marked.name, partial(tool.call, values), matters=not marked.read_only)
    value = await run_code(execution, behind=tool.function)
    return await drain(value, run_code, MAX_RESULT_CHARS)

"""The response to a model's turn: a result for each call, a correction, or the end."""

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from itertools import islice
from typing import Any

from kotto._binding.bound import BoundTool
from kotto._conversation.encode import encode, sendable
from kotto._conversation.history import History
from kotto._conversation.messages import Call, Image, Message
from kotto._engine.approval import require_approval
from kotto._engine.caller import Caller
from kotto._engine.plan import Job, Plan
from kotto._errors import ApprovalError, HaltError, PromptError, described
from kotto._loop.steps import Run
from kotto._manifest import nodes
from kotto._manifest.decoder import Invalid
from kotto._render import wording
from kotto._signals import Exit, Feedback, Interrupt


class Answer(Exception):
    """Ends the generation with a value that needs no further check."""

    def __init__(self, value: Any) -> None:
        self.value = value


class _Refusal(Feedback):
    """Feedback in kotto's own wording."""


class Responder:
    """Its methods end the generation by raising `Answer`, `Exit`, `Interrupt` or an error."""

    def __init__(self, job: Job, plan: Plan, caller: Caller, run: Run) -> None:
        self._job, self._plan, self._caller, self._run = job, plan, caller, run
        self._monitor, self._most = caller.scope.monitor, caller.scope.config.max_result_chars
        # What the user's code may raise that the model is not told of as a failure.
        self._passing: tuple[type[Exception], ...] = (Exit, Interrupt, HaltError)
        if caller.scope.testing:
            self._passing += (AssertionError,)
        self.has_acted = False

    async def to_text(self, text: str, *, stubs: bool) -> None:
        """Respond to a turn that held no call."""
        goal = self._plan.bound.brief.goal
        if goal.value == nodes.STR and text.strip() and not (goal.opening or goal.closing):
            raise Answer(text)
        try:
            await self._handle("invalid output", f"The answer is not a call: {text}")
            raise _Refusal(wording.no_call(goal.ending, stubs=stubs))
        except Feedback as feedback:
            self._run.corrected(self._cut(feedback.text), ours=isinstance(feedback, _Refusal))
            self._monitor.told(self._run.messages[-1])

    async def to_call(self, call: Call) -> None:
        """Give the waiting call its one result, whatever happens."""
        text, failed, ours = wording.CANCELLED, True, True
        try:
            if (arguments := self._monitor.calling(call)) is not None:
                call = self._run.amend(arguments)
            text, failed, ours = await self._dispatch(call), False, False
        except Feedback as feedback:
            text, ours = self._cut(feedback.text), isinstance(feedback, _Refusal)
        except (Answer, Exit):
            text, failed = wording.ACCEPTED, False
            raise
        except Exception as error:
            cause = error.error if isinstance(error, Interrupt) else error
            text, ours = self._cut(described(cause)), False
            raise
        finally:
            self._monitor.told(self._run.returned(text, failed=failed, ours=ours))

    async def state(self) -> list[str]:
        """A line for each piece of state. A property that fails is told of as a tool would be."""
        lines = []
        for name, read in self._plan.bound.state:
            try:
                lines.append(f"{name} = {await self._shown(await self._caller(read))}")
            except self._passing:
                raise
            except Exception as error:
                lines.append(f"{name} = <{self._cut(described(error))}>")
        return lines

    def prompt_error(self, kind: str, message: str) -> PromptError:
        error = PromptError(kind, message)
        error.history = History(tuple(self._run.messages))
        return error

    async def _dispatch(self, call: Call) -> str:
        if fault := self._run.fault(call):
            if call.name == "result":
                await self._handle("invalid output", fault)
            raise _Refusal(fault)
        tool = self._plan.bound.tools[call.name]
        values = await self._decode(tool, call)
        if tool.function is None:
            await self._finish(call.name, values)
        if tool.declaration.confirm:
            try:
                await require_approval(call.name, call.arguments, self._caller)
            except ApprovalError as error:
                self._monitor.refused(error)
                raise _Refusal(wording.NOT_APPROVED) from None
        self.has_acted = True
        try:
            return await self._use(tool, values)
        except Exception as raised:
            leader = _leader(raised, (Feedback, *self._passing))
            if not isinstance(leader, (Feedback, *self._passing)):
                await self._handle("tool failure", sendable(described(leader)))
                leader = Feedback(described(leader))
        raise leader

    async def _decode(self, tool: BoundTool, call: Call) -> dict[str, Any]:
        decode = tool.decode
        try:
            return decode(call.arguments)
        except Invalid as faults:
            fault = str(faults)
        except (Feedback, Exit, Interrupt, HaltError):
            raise
        except Exception as error:
            # From a validator or a constructor of the user's.
            fault = sendable(described(error))
        if tool.function is None:
            await self._handle("invalid output", fault)
        raise _Refusal(wording.bad_arguments(fault))

    async def _use(self, tool: BoundTool, values: dict[str, Any]) -> str:
        result = await self._caller(tool.call, values, behind=tool.function)
        if isinstance(result, Image):
            self._run.note(Message("user", images=(result,)))
            result = result.media_type
        return await self._shown(result)

    async def _finish(self, name: str, values: dict[str, Any]) -> None:
        if name == "error":
            await self._handle(values["type"], values["message"])
            raise self.prompt_error(values["type"], values["message"])
        for thought, hook in self._plan.hooks:
            await self._caller(hook, values[thought])
        raise Answer(values.get("value"))

    async def _handle(self, kind: str, message: str) -> None:
        """Let a typed prompt's handler answer, correct or raise. Without one, return."""
        if handler := self._job.handlers.get(kind):
            outcome = await self._caller(handler, self.prompt_error(kind, message))
            raise outcome if isinstance(outcome, Feedback) else Answer(outcome)

    async def _shown(self, value: object) -> str:
        # A generator's body is the user's code, so it runs where a tool does.
        if isinstance(value, Iterator):
            value = await self._caller(list, islice(value, self._most))
        elif isinstance(value, AsyncIterator):
            value = await self._caller(_drained, value, self._most)
        return self._cut(encode(value, self._most))

    def _cut(self, said: object) -> str:
        text = sendable(str(said))
        return text if len(text) <= self._most else wording.cut(text[: self._most], len(text))


async def _drained(source: AsyncIterator[object], most: int) -> list[object]:
    items = []
    async for item in source:
        items.append(item)
        if len(items) >= most:
            break
    if isinstance(source, AsyncGenerator):
        await source.aclose()
    return items


def _leader(error: Exception, steering: tuple[type[Exception], ...]) -> Exception:
    """The exception that speaks for a group: one that steers the loop, or its only one."""
    while isinstance(error, ExceptionGroup):
        group = error.subgroup(steering)
        if group is None and len(error.exceptions) > 1:
            break
        error = (group or error).exceptions[0]
    return error

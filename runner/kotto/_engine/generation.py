"""The one loop: ask the model, run its calls, and go on until there is an answer."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from kotto._binding.bound import BoundTool
from kotto._conversation.encode import encode, sendable
from kotto._conversation.exchange import Delta
from kotto._conversation.history import History
from kotto._conversation.messages import Call, Image, Message
from kotto._engine import io_loop
from kotto._engine.approval import require_approval
from kotto._engine.plan import Caller, Job, Plan
from kotto._engine.turns import Turns
from kotto._errors import (
    ApprovalError,
    ArgumentError,
    FailedTurnsError,
    HaltError,
    KottoError,
    PromptError,
)
from kotto._loop.pieces import Pieces
from kotto._loop.steps import Run
from kotto._manifest import nodes
from kotto._manifest.decoder import Invalid
from kotto._render import wording
from kotto._signals import Exit, Feedback, Interrupt


class _Refusal(Feedback):
    """Feedback in kotto's own wording."""


class _Answer(Exception):
    """Ends the generation with a value that needs no further check."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Generation:
    def __init__(self, job: Job, plan: Plan, caller: Caller, history: History) -> None:
        self._job, self._plan, self._caller = job, plan, caller
        self._bound, self._goal = plan.bound, plan.bound.brief.goal
        self._config, self._monitor = caller.scope.config, caller.scope.monitor
        self._start = len(history)
        self._run = Run(list(history), list(self._bound.tools), self._config.max_steps)
        self._turns = Turns(job, caller, self._bound.brief, self._run, self._give_again)
        self._shown_state: list[str] = []
        self._has_acted = False
        self.value: Any = None

    @property
    def exchange(self) -> Sequence[Message]:
        """What this generation has added to the history."""
        return self._run.messages[self._start :]

    async def run(self) -> AsyncGenerator[Any, None]:
        """Run to the end, which sets `value`. Yields the answer's pieces if the job is streamed."""
        pieces = self._pieces()
        try:
            with io_loop.connections():
                await self._open()
                while (step := self._run.next()) != "done":
                    if isinstance(step, Call):
                        await self._perform(step)
                        continue
                    await self._show_state()
                    async with aclosing(self._turn(pieces)) as turn:
                        async for piece in turn:
                            yield piece
            for piece in pieces.rest(self.value) if pieces else ():
                yield piece
        except GeneratorExit:
            raise
        except BaseException as error:
            self._run.end()
            self._job.unfinished = self.exchange if self._has_acted else ()
            if isinstance(error, KottoError):
                error.history = History(tuple(self._run.messages))
            if self._job.task and isinstance(error, FailedTurnsError):
                raise self._prompt_error(self._failing_kind(), self._run.last_failure) from error
            raise

    def _pieces(self) -> Pieces | None:
        if not self._job.streamed:
            return None
        value = self._goal.value
        return Pieces(
            self._bound.decoder(value.item) if isinstance(value, nodes.Many) else None,
            plain=self._goal.ending == "text" and not self._bound.brief.tools,
            calls_in_text=self._turns.requests.calls_in_text,
        )

    async def _open(self) -> None:
        self._monitor.started(self._bound.brief, self._turns.model.name)
        await self._show_state()
        self._run.note(*self._job.inputs)
        spoken = (
            m for m in reversed(self._run.messages) if m.role != "system" and m.kind != "state"
        )
        if next((message.role for message in spoken), None) != "user":
            self._run.note(Message("user", wording.BEGIN, kind="wording"))
        self._run.note(*self._plan.reminders)

    async def _give_again(self) -> None:
        self._shown_state = []
        await self._show_state()
        self._run.note(*self._plan.reminders)

    async def _show_state(self) -> None:
        if not self._bound.brief.state:
            return
        # Nothing has run since the opening showed it.
        if self._shown_state and not self._run.steps:
            return
        lines = await self._caller(
            lambda: [f"{name} = {self._shown(value)}" for name, value in self._bound.state()]
        )
        before, self._shown_state = self._shown_state or [""] * len(lines), lines
        if changed := [new for old, new in zip(before, lines, strict=True) if new != old]:
            # State is data, often a stranger's, so it does not speak as the system.
            self._run.note(note := Message("user", "\n".join(changed), kind="state"))
            self._monitor.told(note)

    def _shown(self, value: object) -> str:
        return self._cut(encode(value, self._config.max_result_chars))

    def _cut(self, text: str) -> str:
        most = self._config.max_result_chars
        return text if len(text) <= most else wording.cut(text[:most], len(text))

    async def _turn(self, pieces: Pieces | None) -> AsyncGenerator[Any, None]:
        if pieces:
            pieces.restart()
        async with aclosing(self._turns.take()) as arrivals:
            async for arrival in arrivals:
                if isinstance(arrival, Delta):
                    for piece in pieces.feed(arrival) if pieces else ():
                        yield piece
                else:
                    self._run.answered(arrival)
        if not self._run.waiting:
            await self._take_text(self._run.messages[-1].text)

    async def _take_text(self, text: str) -> None:
        try:
            has_thoughts = self._goal.opening or self._goal.closing
            if self._goal.value == nodes.STR and text.strip() and not has_thoughts:
                raise _Answer(text)
            correction = wording.no_call(
                self._goal.ending, stubs=self._turns.requests.calls_in_text
            )
            await self._handle("invalid output", f"The answer is not a call: {text}")
            raise _Refusal(correction)
        except Feedback as feedback:
            self._run.corrected(str(feedback.text), ours=isinstance(feedback, _Refusal))
            self._monitor.told(self._run.messages[-1])
        except _Answer as answer:
            self.value = answer.value
            self._run.end()

    async def _perform(self, call: Call) -> None:
        """Give the waiting call its one result, whatever happens."""
        text, failed, ours = wording.CANCELLED, True, True
        try:
            if (arguments := self._monitor.calling(call)) is not None:
                call = self._run.amend(arguments)
            text, failed, ours = await self._dispatch(call), False, False
        except Feedback as feedback:
            text, ours = self._cut(sendable(str(feedback.text))), isinstance(feedback, _Refusal)
        except _Answer as answer:
            text, failed = wording.ACCEPTED, False
            self.value, self._run.ended = answer.value, True
        except Exception as error:
            text, ours = self._cut(_described(error)), False
            raise
        finally:
            self._monitor.told(self._run.returned(text, failed=failed, ours=ours))
        if self._run.ended:
            self._run.end()

    async def _dispatch(self, call: Call) -> str:
        if fault := self._run.fault(call):
            if call.name == "result":
                await self._handle("invalid output", fault)
            raise _Refusal(fault)
        tool = self._bound.tools[call.name]
        values = await self._decode(tool, call)
        if tool.function is None:
            await self._finish(call.name, values)
        if tool.declaration.confirm:
            try:
                await require_approval(
                    call.name, call.arguments, self._config, self._caller.runtime
                )
            except ApprovalError as error:
                self._monitor.refused(error)
                raise _Refusal(wording.NOT_APPROVED) from None
        return await self._use(tool, values)

    async def _decode(self, tool: BoundTool, call: Call) -> dict[str, Any]:
        decode = tool.decode
        try:
            return decode(call.arguments)
        except Invalid as faults:
            fault = str(faults)
        except (Feedback, Exit, Interrupt, HaltError) as signal:
            raise self._steered(signal) from None
        except Exception as error:
            # From a validator or a constructor of the user's.
            fault = _described(error)
        if tool.function is None:
            await self._handle("invalid output", fault)
        raise _Refusal(wording.bad_arguments(fault))

    async def _use(self, tool: BoundTool, values: dict[str, Any]) -> str:
        self._has_acted = True
        try:
            result = await self._caller(tool.call, values, behind=tool.function)
            if isinstance(result, Image):
                self._run.note(Message("user", images=(result,)))
                result = result.media_type
            return self._shown(result)
        except Exception as raised:
            error = _leader(raised)
            testing = self._caller.scope.tape or not isinstance(self._config.model, str | None)
            passes = (AssertionError,) if testing else ()
            if isinstance(error, (Feedback, Exit, Interrupt, HaltError, *passes)):
                steered = self._steered(error)
            else:
                await self._handle("tool failure", _described(error))
                steered = Feedback(_described(error))
        raise steered

    def _steered(self, signal: BaseException) -> BaseException:
        """What a signal from the user's code becomes."""
        if isinstance(signal, Interrupt):
            error: object = signal.error
            return error if isinstance(error, BaseException) else KottoError(str(error))
        if not isinstance(signal, Exit):
            return signal
        if self._goal.ending in ("exit", "never"):
            return _Answer(signal.value)
        try:
            return _Answer(self._bound.conform(signal.value, self._goal.value))
        except Invalid as faults:
            return ArgumentError(
                f"A tool raised `Exit` with a value that is not of the wanted type.\n{faults}"
            )

    async def _finish(self, name: str, values: dict[str, Any]) -> None:
        if name == "error":
            await self._handle(values["type"], values["message"])
            raise self._prompt_error(values["type"], values["message"])
        for thought, hook in self._plan.hooks:
            await self._caller(hook, values[thought])
        raise _Answer(values.get("value"))

    async def _handle(self, kind: str, message: str) -> None:
        """Let a typed prompt's handler answer, correct or raise. Without one, return."""
        if handler := self._job.handlers.get(kind):
            outcome = await self._caller(handler, self._prompt_error(kind, message))
            raise outcome if isinstance(outcome, Feedback) else _Answer(outcome)

    def _prompt_error(self, kind: str, message: str) -> PromptError:
        error = PromptError(kind, message)
        error.history = History(tuple(self._run.messages))
        return error

    def _failing_kind(self) -> str:
        last = self._run.messages[-1]
        from_tool = last.role == "tool" and last.name not in ("result", "error")
        return "tool failure" if from_tool else "invalid output"


def _described(error: BaseException) -> str:
    return sendable(f"{type(error).__name__}: {error}".removesuffix(": "))


def _leader(error: Exception) -> Exception:
    """The exception that speaks for a group: one that steers the loop, or its only one."""
    while isinstance(error, ExceptionGroup):
        group = error.subgroup((HaltError, Interrupt, Exit, Feedback))
        if group is None and len(error.exceptions) > 1:
            break
        error = (group or error).exceptions[0]
    return error

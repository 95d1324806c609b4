"""The one loop: ask the model, run its calls, and go on until there is an answer."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from kotto._conversation.exchange import Delta
from kotto._conversation.history import Exchange, History
from kotto._conversation.messages import Message
from kotto._engine import io_loop
from kotto._engine.caller import Caller
from kotto._engine.plan import Job, Plan
from kotto._engine.responder import Answer, Responder
from kotto._engine.turns import Turns
from kotto._errors import ArgumentError, FailedTurnsError, KottoError
from kotto._loop.pieces import Pieces
from kotto._loop.steps import Run
from kotto._manifest import nodes
from kotto._manifest.decoder import Invalid
from kotto._render import wording
from kotto._signals import Exit, Interrupt


class Generation:
    def __init__(self, job: Job, plan: Plan, caller: Caller, history: History) -> None:
        self._job, self._plan = job, plan
        self._bound, self._goal = plan.bound, plan.bound.brief.goal
        self._monitor = caller.scope.monitor
        self._start = len(history)
        self._run = Run(list(history), list(self._bound.tools), caller.scope.config.max_steps)
        self._turns = Turns(job, caller, self._bound.brief, self._run, self._give_again)
        self._respond = Responder(job, plan, caller, self._run)
        self._shown_state: list[str] = []
        self.value: Any = None

    @property
    def exchange(self) -> Exchange:
        """What this generation has added to the history."""
        return Exchange(self._run.messages[self._start :], after=self._start)

    async def run(self) -> AsyncGenerator[Any, None]:
        """Run to the end, which sets `value`. Yields the answer's pieces if the job is streamed."""
        pieces = self._pieces()
        try:
            try:
                with io_loop.connections():
                    await self._open()
                    while True:
                        if call := self._run.next():
                            await self._respond.to_call(call)
                            continue
                        async with aclosing(self._turn(pieces)) as turn:
                            async for piece in turn:
                                yield piece
            except (Answer, Exit, Interrupt) as signal:
                # Acted on outside the handler, so that an interrupt's error keeps its own context.
                ending = signal
            self.value = self._outcome(ending)
            self._run.end()
            for piece in pieces.rest(self.value) if pieces else ():
                yield piece
        except GeneratorExit:
            raise
        except BaseException as error:
            self._run.end()
            self._job.unfinished = self.exchange if self._respond.has_acted else Exchange()
            if isinstance(error, KottoError):
                error.history = History(tuple(self._run.messages))
            if self._job.task and isinstance(error, FailedTurnsError):
                kind = self._failing_kind()
                raise self._respond.prompt_error(kind, self._run.last_failure) from error
            raise

    def _outcome(self, ending: Answer | Exit | Interrupt) -> Any:
        if isinstance(ending, Interrupt):
            error: object = ending.error
            raise error if isinstance(error, BaseException) else KottoError(str(error))
        if isinstance(ending, Answer) or self._goal.ending in ("exit", "never"):
            return ending.value
        try:
            return self._bound.conform(ending.value, self._goal.value)
        except Invalid as faults:
            raise ArgumentError(
                f"`Exit` was raised with a value that is not of the wanted type.\n{faults}"
            ) from None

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
        lines = await self._respond.state()
        before, self._shown_state = self._shown_state or [""] * len(lines), lines
        if changed := [new for old, new in zip(before, lines, strict=True) if new != old]:
            # State is data, often a stranger's, so it does not speak as the system.
            self._run.note(note := Message("user", "\n".join(changed), kind="state"))
            self._monitor.told(note)

    async def _turn(self, pieces: Pieces | None) -> AsyncGenerator[Any, None]:
        await self._show_state()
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
            stubs = self._turns.requests.calls_in_text
            await self._respond.to_text(self._run.messages[-1].text, stubs=stubs)

    def _failing_kind(self) -> str:
        last = self._run.messages[-1]
        from_tool = last.role == "tool" and last.name not in ("result", "error")
        return "tool failure" if from_tool else "invalid output"

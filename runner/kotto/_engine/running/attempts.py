"""The generations of one call from the user, and what the chat remembers of them.

There is one, unless a mode makes several. A tool that ran in any of them is never forgotten.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kotto._conversation.history import Exchange
from kotto._conversation.inputs import user_messages
from kotto._conversation.messages import Message
from kotto._engine.agents.spec import RunSpec
from kotto._engine.concurrency.runtimes import Runtime, wait_until
from kotto._engine.running.generation import Attempt, Generation
from kotto._engine.running.modes import through_modes
from kotto._engine.scoping.memory import Earlier, digest, drop_earlier
from kotto._engine.scoping.pausing import Paused
from kotto._engine.scoping.scope import Scope
from kotto._errors import MisuseError, ResumeError
from kotto._loop.data import Asked
from kotto._loop.events import Remembered


class Attempts:
    def __init__(self, spec: RunSpec, scope: Scope) -> None:
        assert scope.frame
        self._spec, self._views, self._frame = spec, scope.views, scope.frame
        self._number, self._is_spawned = scope.frame.number_call()
        # The number cannot tell, since a mode's code may run in a task of its own.
        self._aside_from = scope.frame.asked if scope.running and not scope.frame.call_id else None
        if scope.frame.asked is None:
            scope.frame.asked = Asked(spec.inputs, "prompt" if spec.prompt else spec.ending)
        self._all: list[Generation] = []
        self._failed: list[Generation] = []
        self._values: list[tuple[Any, Generation]] = []
        self._refusal: ResumeError | MisuseError | None = None
        """Why an attempt could not take up its record."""
        self._under_way = 0
        self._given: Earlier | None = None
        """What the chat holds of this call already, from before the run was resumed."""
        self._exchange: Exchange | None = None
        """What the chat is to hold. It is set when the call ends."""

    async def start(
        self, scope: Scope, runtime: Runtime, numbers: tuple[int, ...] = ()
    ) -> Generation:
        """Return a prepared generation. After a failed one, it goes on from what that one did."""
        if self._frame.has_caught_pause or self._is_paused():
            # Starting over would make the waiting calls a second time.
            raise Paused(self._frame.record)
        failed = self._failed.pop() if self._failed else None
        number = (self._number, *numbers)
        attempt = Attempt(number, self._is_spawned, self._has_ended, self._aside_from)
        generation = Generation(self._spec, scope, runtime, attempt)
        history = drop_earlier(self._spec.memory.read(scope.views), self._given)
        try:
            await generation.prepare(history, failed.run.state if failed else None)
        except BaseException as error:
            self._failed += [failed] if failed else []
            if isinstance(error, ResumeError | MisuseError):
                self._refusal = self._frame.halt = error
            raise
        self._all = [each for each in self._all if each is not failed] + [generation]
        state = generation.run.state
        if given := self._frame.record.tree.remembered.get(state.run_id):
            before = self._given or Earlier(len(state.opening.history), [])
            self._given = Earlier(before.after, [*before.exchanges, *given])
        return generation

    async def answer(self, scope: Scope, runtime: Runtime) -> Any:
        """Return the outermost mode's value, or with no mode that of the one attempt."""
        try:
            value = await through_modes(self._spec.chat, self._generate, scope, runtime)
        finally:
            if self._under_way and self._is_paused():
                # The other attempts stop first, so that the chat has their calls too.
                await wait_until(lambda: not self._under_way, runtime)
        # A mode that has caught one of these cannot answer in place of a call that waits.
        if self._refusal or self._is_paused():
            raise self._refusal or Paused(self._frame.record)
        return value

    async def _generate(self, scope: Scope, runtime: Runtime, numbers: tuple[int, ...]) -> Any:
        """Make an attempt, and return its value."""
        frame, run_id = self._frame, ""
        frame.under_way.add(token := object())
        self._under_way += 1
        try:
            generation = await self.start(scope, runtime, numbers)
            frame.record.driven.add(run_id := generation.run.ids["run_id"])
            await generation.begin()
            await generation.driver.finish()
        finally:
            self._under_way -= 1
            frame.under_way.discard(token)
            frame.record.driven.discard(run_id)
        await generation.end()
        return self.result(generation)

    def result(self, generation: Generation) -> Any:
        outcome = generation.run.state.outcome
        if outcome and outcome.kind in ("failed", "cancelled"):
            self._failed.append(generation)
        self._values.append((value := generation.result(), generation))
        return value

    def remember_answer(self, value: Any) -> None:
        """Give the chat the attempt with this value, or else the answer that a mode made itself."""
        chosen = next((each for made, each in self._values[::-1] if made is value), None)
        turn = chosen.run.state.turn if chosen else None
        if chosen and not (turn and turn.withholds_answer):
            return self._remember(self._around(chosen))
        said = [replace(message, role="assistant") for message in user_messages([value])]
        before = self._around(chosen) if chosen else self._only_acts()
        self._remember(Exchange([*before.messages, *said], before.after))

    def remember_failure(self) -> None:
        """Give the chat what was done, if any tool has run. No answer is kept.

        After a Ctrl-C, this completes whatever remembering was under way.
        """
        if self._exchange is not None:
            return self._remember(self._exchange, again=True)
        if self._frame.record.was_done and self._given:
            return None  # Only the reading of a finished run has failed. Its exchange stands.
        states = [(each, each.run.state) for each in self._all[::-1]]
        unanswered = (g for g, s in states if not (s.outcome and s.outcome.kind == "done"))
        if not (self._acts() or (self._spec.memory.keeps_pauses and self._is_paused())):
            self._remember(Exchange())
        else:
            last = next(unanswered, None)
            self._remember(self._around(last) if last else self._only_acts())

    def _has_ended(self) -> bool:
        return self._exchange is not None

    def _is_paused(self) -> bool:
        outcomes = (each.run.state.outcome for each in self._all)
        return any(each and each.kind == "paused" for each in outcomes)

    def _acts(self, but: Generation | None = None) -> list[Message]:
        return [m for each in self._all if each is not but for m in each.run.state.acted()]

    def _only_acts(self) -> Exchange:
        return Exchange([*self._spec.inputs, *self._acts()])

    def _around(self, chosen: Generation) -> Exchange:
        """Return an attempt's exchange, with the other attempts' calls put before its replies."""
        exchange = chosen.run.state.exchange()
        if not (others := self._acts(but=chosen)):
            return exchange
        own: Sequence[Message] = exchange.messages or self._spec.inputs
        at = next((at for at, each in enumerate(own) if each.role == "assistant"), len(own))
        return Exchange([*own[:at], *others, *own[at:]], exchange.after)

    def _remember(self, exchange: Exchange, *, again: bool = False) -> None:
        self._exchange, given = exchange, self._given
        if not exchange.messages:
            return
        may_resume = bool(self._all) and (self._frame.resumable or self._is_paused())
        if may_resume or again:
            mark = len(exchange.messages), digest(exchange.messages)
            # The log comes first: it may name an exchange that the chat lacks, but not the reverse.
            if may_resume and not (given and mark in given.exchanges):
                self._frame.record.add(Remembered(*mark, **self._all[0].run.ids))
            if again:
                given = given or Earlier(exchange.after, [])
                given = Earlier(given.after, [*given.exchanges, mark])
        self._spec.memory.append(self._views, exchange, given)

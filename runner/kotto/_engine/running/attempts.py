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
from kotto._engine.running.generation import Generation
from kotto._engine.running.modes import through_modes
from kotto._engine.scoping.memory import Earlier, digest
from kotto._engine.scoping.pausing import Paused
from kotto._engine.scoping.scope import Scope
from kotto._loop.events import Remembered


class Attempts:
    def __init__(self, spec: RunSpec, scope: Scope) -> None:
        assert scope.branch
        self._spec, self._views, self._branch = spec, scope.views, scope.branch
        self._all: list[Generation] = []
        self._failed: list[Generation] = []
        self._values: list[tuple[Any, Generation]] = []
        self._given: Earlier | None = None
        self._under_way = 0
        self._is_over = False

    async def start(self, scope: Scope, runtime: Runtime) -> Generation:
        """Return a prepared generation. After a failed one, it goes on from what that one did."""
        outcomes = [each.run.state.outcome for each in self._all]
        if self._branch.status == "paused" or any(o and o.kind == "paused" for o in outcomes):
            # The pause was caught. Starting over would make the waiting calls a second time.
            raise Paused(self._branch.record)
        failed = self._failed.pop() if self._failed else None
        generation = Generation(self._spec, scope, runtime)
        try:
            await generation.prepare(failed, self._given)
        except BaseException:
            self._failed += [failed] if failed else []
            raise
        self._all = [each for each in self._all if each is not failed] + [generation]
        generation.run.may_act = not self._is_over
        if generation.is_resumed:
            state = generation.run.state
            log = self._branch.record.logs.get(state.run_id, ())
            if given := [(e.count, e.digest) for e in log if isinstance(e, Remembered)]:
                before = self._given or Earlier(len(state.opening.history), [])
                self._given = Earlier(before.after, [*before.exchanges, *given])
        return generation

    async def answer(self, scope: Scope, runtime: Runtime) -> Any:
        """Return the outermost mode's value, or with no mode that of the one attempt."""
        try:
            return await through_modes(self._spec.chat, self._generate, scope, runtime)
        finally:
            if self._under_way and self._branch.has_paused:
                # The other attempts stop first, so that the chat has their calls too.
                await wait_until(lambda: not self._under_way, runtime)

    async def _generate(self, scope: Scope, runtime: Runtime) -> Any:
        """Make an attempt, and return its value."""
        self._branch.live.add(token := object())
        self._under_way += 1
        try:
            generation = await self.start(scope, runtime)
            await generation.begin()
            await generation.driver.finish()
        finally:
            self._under_way -= 1
            self._branch.live.discard(token)
        return self.result(generation)

    def result(self, generation: Generation) -> Any:
        outcome = generation.run.state.outcome
        if outcome and outcome.kind in ("failed", "cancelled"):
            self._failed.append(generation)
        self._values.append((value := generation.result(), generation))
        return value

    def remember_answer(self, value: Any) -> None:
        """Give the chat the attempt with this value, or else the answer that a mode made itself."""
        self._end()
        if chosen := next((each for made, each in self._values[::-1] if made is value), None):
            self._remember(self._around(chosen))
        else:
            said = [replace(message, role="assistant") for message in user_messages([value])]
            self._remember(Exchange([*self._spec.inputs, *self._acts(), *said]))

    def remember_failure(self) -> None:
        """Give the chat what was done, if any tool has run. No answer is kept."""
        self._end()
        if self._acts():
            states = [(each, each.run.state) for each in self._all[::-1]]
            unanswered = (g for g, s in states if not (s.outcome and s.outcome.kind == "done"))
            if last := next(unanswered, None):
                self._remember(self._around(last))
            else:
                self._remember(Exchange([*self._spec.inputs, *self._acts()]))

    def _end(self) -> None:
        """Forbid further tools to any attempt that a mode left running: no history holds them."""
        self._is_over = True
        for each in self._all:
            each.run.may_act = False

    def _acts(self, but: Generation | None = None) -> list[Message]:
        return [m for each in self._all if each is not but for m in each.run.state.acted()]

    def _around(self, chosen: Generation) -> Exchange:
        """Return an attempt's exchange, with the other attempts' calls put before its replies."""
        exchange = chosen.run.state.exchange()
        if not (others := self._acts(but=chosen)):
            return exchange
        own: Sequence[Message] = exchange.messages or self._spec.inputs
        at = next((at for at, each in enumerate(own) if each.role == "assistant"), len(own))
        return Exchange([*own[:at], *others, *own[at:]], exchange.after)

    def _remember(self, exchange: Exchange) -> None:
        self._spec.memory.append(self._views, exchange, self._given)
        if self._all and (self._branch.resumable or self._branch.has_paused):
            state, now = self._all[0].run.state, (len(exchange.messages), digest(exchange.messages))
            if not (self._given and now in self._given.exchanges):
                event = Remembered(*now, run_id=state.run_id, parent_id=state.parent_id)
                self._branch.record.add(event)

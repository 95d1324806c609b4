"""One generation: started anew or taken up from its record, driven to its end, and read out."""

import hashlib
import os
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from kotto._conversation.history import History
from kotto._engine.agents.active import ActiveAgent
from kotto._engine.agents.spec import RunSpec
from kotto._engine.concurrency.runtimes import Runtime, wait_until
from kotto._engine.concurrency.tasks import current_task
from kotto._engine.performing.calls import Calls
from kotto._engine.performing.context import RunContext
from kotto._engine.performing.effects import DefaultEffects
from kotto._engine.performing.invoking import Invoker
from kotto._engine.records.frames import Sibling
from kotto._engine.running import resuming
from kotto._engine.running.controls import controlled
from kotto._engine.scoping.enablements import Check, Label
from kotto._engine.scoping.pausing import Paused
from kotto._engine.scoping.scope import Scope
from kotto._errors import KottoError
from kotto._host.log import LOG, LoggingFor
from kotto._loop import events as ev
from kotto._loop.data import Asked, Opening
from kotto._loop.driver import Driver
from kotto._loop.identity import Identity
from kotto._loop.state import RunState
from kotto._loop.streaming import PartialAnswer
from kotto._manifest import nodes
from kotto._render.stubs import spelling


class Attempt(NamedTuple):
    """Where a generation stands in the user's call."""

    number: tuple[int, ...]
    is_spawned: bool
    """Whether the call was made in a task or thread that the frame's code has started."""
    call_has_ended: Callable[[], bool]
    aside_from: Asked | None


class Generation:
    driver: Driver
    _first_events: list[ev.Event]

    def __init__(self, spec: RunSpec, scope: Scope, runtime: Runtime, attempt: Attempt) -> None:
        assert scope.frame
        self.run = RunContext(spec, scope.frame, runtime)
        self.answer: PartialAnswer | None = None
        """What a stream has been given."""
        self._scope, self._attempt = scope, attempt
        self._label = "/".join(each.name for each in scope.every(Label))
        self._calls = Calls(self.run)
        self._invoker = Invoker(self.run, self._calls)
        self._sibling: Sibling | None = None

    async def prepare(self, history: History, failed: RunState | None = None) -> None:
        """Put the generation's start in the log. `failed` is a mode's attempt to go on from."""
        run, scope = self.run, self._scope
        run_id = failed.run_id if failed else run.frame.new_id()
        run.ids = {"run_id": run_id, "parent_id": scope.parent_id}
        with LoggingFor(run_id):
            agent = run.agents[""] = await run.activate(scope, run_id)
        identity = self._identify(agent, history, failed)
        spawned = self._attempt.is_spawned
        found = None if failed else await run.frame.take_record(identity, spawned, run.runtime)
        if found is None:
            self._check_for_twin(identity, None)
            run.frame.mark_taken(run_id)
            self._start(agent, identity.opening)
        else:
            run.ids = {"run_id": found.run_id, "parent_id": found.parent_id}
            agent.run_code = agent.run_code.under(parent_id=found.run_id)
            try:
                await self._resume(identity, found)
            except BaseException:
                # Code that catches this and tries again must not start the generation over.
                run.frame.give_back(found.run_id)
                raise
        if run.spec.streamed:
            goal, bound = agent.bound.prompt_spec.goal, agent.bound
            item = bound.decoder(goal.value.item) if isinstance(goal.value, nodes.Many) else None
            self.answer = PartialAnswer(
                item,
                plain=goal.ending == "text" and not (bound.prompt_spec.tools or agent.tools.varies),
            )
        # A check may refuse the answer, so nothing of it is given before it has passed.
        answer = None if scope.every(Check) else self.answer
        effects = DefaultEffects(run, self._calls, self._invoker, answer)
        self.driver = Driver(run, controlled(run, effects, self._attempt.call_has_ended))

    async def begin(self) -> None:
        """Publish the start."""
        for event in self._first_events:
            await self.driver.announce(event)

    async def end(self) -> None:
        """Tell the frame how the generation has ended."""
        outcome, frame = self.run.state.outcome, self.run.frame
        is_paused = bool(outcome and outcome.kind == "paused")
        frame.note_end(self._sibling, paused=is_paused)
        if is_paused and self._could_meet_twin:
            await frame.wait_for_twins(self.run.runtime)

    def result(self) -> Any:
        """Return the answer of a generation that has finished, or raise what it ended with."""
        run, outcome, late = self.run, self.run.state.outcome, self.driver.late_errors
        assert outcome
        error = next((each for each in late if not isinstance(each, Exception)), None)
        if outcome.kind == "paused":
            error = error or (late[0] if late else Paused(run.record))
        elif outcome.kind == "done":
            error = error or (late[0] if late else None)
        else:
            error = error or run.outcomes.error(outcome)
        for other in late:
            if isinstance(other, Exception) and type(other) is not type(error):
                with LoggingFor(run.state.run_id):
                    LOG.error("Also, while run %s was ending:", run.state.run_id, exc_info=other)
        if error is None:
            return run.outcomes.value(outcome, run.agent.bound)
        if isinstance(error, KottoError):
            error.history = History(tuple(run.state.history()))
        raise error

    @property
    def _could_meet_twin(self) -> bool:
        return bool(self._sibling and self._attempt.is_spawned and not self._label)

    def _identify(self, agent: ActiveAgent, history: History, failed: RunState | None) -> Identity:
        run, spec = self.run, self.run.spec
        head = [spelling(agent.bound.prompt_spec.goal.value), run.record.other_inputs]
        said = []
        for message in spec.inputs:
            said += [message.text, *(image.data for image in message.images)]
            said += [document.data for document in message.documents]
        # Kept runs hold these hashes. Earlier releases took spaced JSON, and a filled template.
        fingerprints = [_hash([*head, *said])]
        if said and spec.spaced_input and run.frame.call_id in run.record.tree.children:
            fingerprints.insert(0, _hash([*head, spec.spaced_input(), *said[1:]]))
        fingerprints += [_hash([*head, spec.typed_input, *said[1:]])] if spec.typed_input else []
        opening = Opening(
            history.messages,
            spec.inputs,
            tuple(failed.exchange().messages) if failed and failed.acted() else (),
            fingerprints[-1],
            run.frame.call_id,
            self._attempt.is_spawned or len(run.frame.under_way) > 1,
            failed.opening.nonce if failed else os.urandom(8).hex(),
            agent.part_names,
            failed.opening.number if failed else self._attempt.number,
            _hash(agent.instructions)[:8] if agent.instructions else "",
            self._attempt.aside_from,
        )
        return Identity(opening, self._label, fingerprints)

    def _check_for_twin(self, identity: Identity, recorded: RunState | None) -> None:
        run = self.run
        if not run.frame.resumable or run.agents[""].tools.only_reads:
            return
        # An earlier release's records can only be told apart by their order.
        group = "earlier" if recorded and not recorded.opening.number else id(run.spec)
        stands_for = group, run.agents[""].objects
        self._sibling = Sibling(run.ids["run_id"], current_task(), stands_for)
        run.frame.check_for_twin(identity, self._sibling)

    def _start(self, agent: ActiveAgent, opening: Opening | None) -> None:
        run = self.run
        called = [] if opening else [each.call.name for each in run.state.open_calls()]
        with LoggingFor(run.ids["run_id"]):
            setup = agent.setup(called)
        started = ev.RunStarted(
            agent.name, setup.models[0], setup=setup, opening=opening, label=self._label, **run.ids
        )
        run.add(started)
        self._first_events = [started]

    async def _resume(self, identity: Identity, found: RunState) -> None:
        run = self.run
        # The entry of a tool that this one retries may have left the generation running.
        await wait_until(lambda: found.run_id not in run.record.driven, run.runtime)
        self._check_for_twin(identity, found)
        if self._could_meet_twin and not run.state.is_over:
            await run.frame.wait_for_twins(run.runtime)
        if run.state.has_twin and run.state.label == self._label:
            raise run.frame.twins_error()
        agent = await resuming.take_up(run, self._calls, self._invoker, self._label)
        state = run.state
        if state.is_over:
            self._first_events = list(self._read_ended(state))
            return
        self._start(agent, None)
        if (turn := run.state.turn) and not turn.accepted and not run.state.outcome:
            # The run stopped before its observers and budgets had let this reply through.
            self._first_events.append(ev.Reconsidered(turn.reply, **run.ids))

    def _read_ended(self, state: RunState) -> Iterable[ev.Event]:
        """Yield what watchers hear of a generation that has ended for good. None is logged."""
        assert state.outcome
        yield ev.RunStarted(state.setup.agent, state.setup.models[0], **self.run.ids)
        if state.finished:
            yield ev.RunFinished(state.outcome.kind, state.usage, **self.run.ids)


def _hash(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]

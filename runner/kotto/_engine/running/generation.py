"""One generation: started anew or taken up from its record, driven to its end, and read out."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kotto._conversation.history import History
from kotto._conversation.messages import Message
from kotto._engine.agents.active import ActiveAgent
from kotto._engine.agents.spec import RunSpec
from kotto._engine.concurrency.runtimes import Runtime
from kotto._engine.performing.calls import CallRunner, not_idempotent
from kotto._engine.performing.context import LOG, RunContext
from kotto._engine.performing.effects import DefaultEffects
from kotto._engine.running.instrumenting import instrumented
from kotto._engine.scoping.enablements import Check
from kotto._engine.scoping.memory import Earlier, drop_earlier
from kotto._engine.scoping.pausing import Paused
from kotto._engine.scoping.scope import Scope
from kotto._errors import KottoError, ResumeError
from kotto._host.log import LoggingFor
from kotto._loop import events as ev
from kotto._loop.data import Opening
from kotto._loop.driver import Driver
from kotto._loop.state import RunState
from kotto._loop.streaming import PartialAnswer
from kotto._manifest import nodes
from kotto._manifest.decoder import Invalid
from kotto._render.stubs import spelling
from kotto._signals import Handoff


class Generation:
    driver: Driver
    _started: ev.RunStarted

    def __init__(self, spec: RunSpec, scope: Scope, runtime: Runtime) -> None:
        assert scope.branch
        self.run = RunContext(spec, scope.branch, runtime)
        self.answer: PartialAnswer | None = None
        """What a stream has been given."""
        self.is_resumed = False
        self._is_replay = False
        self._scope = scope
        self._calls = CallRunner(self.run)

    async def prepare(
        self, failed: "Generation | None" = None, given: Earlier | None = None
    ) -> None:
        """Make the state.

        Args:
            failed: An earlier attempt of a mode. This one goes on from what that did.
            given: What the chat holds of this call already, which is no part of its history.
        """
        run, scope = self.run, self._scope
        history = drop_earlier(run.spec.memory.read(scope.views), given)
        run_id = failed.run.state.run_id if failed else run.branch.new_id()
        with LoggingFor(run_id):
            agent = run.agents[""] = await run.activate(scope, run_id)
        fingerprint = _fingerprint(run.spec.inputs, agent, run.branch.record.other_inputs)
        concurrent = run.branch.is_concurrent()
        if not failed and (recorded := run.branch.claim(fingerprint, agent.name)):
            agent.run_code = agent.run_code.under(parent_id=recorded)
            try:
                await self._take_up(run.branch.record.logs[recorded], history)
            except BaseException:
                # Code that catches this and tries again must not start the generation over.
                run.branch.give_back(recorded)
                raise
        else:
            earlier = failed.run.state if failed else None
            opening = Opening(
                history.messages,
                run.spec.inputs,
                tuple(earlier.exchange().messages) if earlier and earlier.acted() else (),
                fingerprint,
                run.branch.place,
                concurrent,
                os.urandom(8).hex(),
            )
            self._started = _start_event(agent, run_id, scope.parent_id, opening)
            run.state = RunState.start(self._started)
        if run.spec.streamed:
            goal, bound = agent.bound.prompt_spec.goal, agent.bound
            item = bound.decoder(goal.value.item) if isinstance(goal.value, nodes.Many) else None
            self.answer = PartialAnswer(
                item, plain=goal.ending == "text" and not bound.prompt_spec.tools
            )
        # A check may refuse the answer, so nothing of it is given before it has passed.
        effects = DefaultEffects(run, self._calls, None if scope.every(Check) else self.answer)
        effects.is_replay = self._is_replay
        self.driver = Driver(run.state, instrumented(run, effects))

    async def begin(self) -> None:
        """Publish the start."""
        run, turn = self.run, self.run.state.turn
        await self.driver.announce(self._started)
        if turn and not turn.accepted and not run.state.outcome:
            # The run stopped before its observers had let this reply through.
            try:
                await run.tell(ev.Reconsidered(turn.reply))
            except BaseException as error:
                await self.driver.stop(error)

    def result(self) -> Any:
        """Return the answer of a generation that has finished, or raise what it ended with."""
        run, outcome, late = self.run, self.run.state.outcome, self.driver.late_errors
        assert outcome
        error = next((each for each in late if not isinstance(each, Exception)), None)
        if outcome.kind == "paused":
            run.branch.has_paused = True
            error = error or (late[0] if late else Paused(run.branch.record))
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

    async def _take_up(self, log: Sequence[ev.Event], history: History) -> None:
        run = self.run
        state = run.state = RunState.fold(log)
        self.is_resumed = True
        _check_same_agent(log[0], run.agents[""])
        if not _asks_the_same(state.opening, history):
            raise run.branch.other_inputs()
        if state.outcome and state.outcome.kind == "failed" and run.branch.went_on(state.run_id):
            state.outcome = replace(state.outcome, final=True)
        run.agents[""].attributes.restore(state.attributes[0])
        if state.is_over:
            self._is_replay = state.finished
            ids: dict[str, Any] = {"run_id": state.run_id, "parent_id": state.parent_id}
            started = ev.RunStarted(state.setup.agent, state.setup.models[0], **ids)
        else:
            started = _start_event(
                await self._hand_off_again(), state.run_id, state.parent_id, None
            )
        state.apply(started)
        self._check_open_calls()
        self._started = started

    async def _hand_off_again(self) -> ActiveAgent:
        """Return the last agent that took over, by entering again the tools that named them."""
        run, agent = self.run, self.run.agents[""]
        for depth, call in enumerate(run.state.handoff_calls()):
            tool = agent.bound.tools.get(call.name)
            if tool and not tool.declaration.idempotent:
                raise not_idempotent(call.name, "It handed the conversation over")
            try:
                await self._calls.enter(call, agent, agent.run_code) if tool else None
                cause = None
            except Handoff as handoff:
                agent.attributes.restore(run.state.attributes[depth])
                agent = await self._calls.hand_off(call, agent, handoff)
                for values in run.state.attributes[depth + 1 : depth + 2]:
                    agent.attributes.restore(values)
                continue
            except Exception as error:
                cause = error
            raise ResumeError(
                f"In run {run.state.run_id!r}, `{call.name}` handed the conversation over, and does"
                " not now. Make it raise `Handoff` for the same arguments, or start a new run."
            ) from cause
        return agent

    def _check_open_calls(self) -> None:
        """Refuse to go on with a waiting call that today's code would not run as it was meant."""
        run, state = self.run, self.run.state
        for each in state.turn.calls if state.turn and not state.outcome else ():
            if each.status in ("new", "done") or each.decision or each.needs == "outcome":
                continue
            try:
                if each.call.name not in run.agent.bound.tools:
                    raise Invalid("There is no such tool.")
                run.agent.bound.tools[each.call.name].decode(each.call.arguments)
            except Invalid as faults:
                if not each.waits:
                    ids: dict[str, Any] = {"run_id": state.run_id, "parent_id": state.parent_id}
                    run.branch.record.add(ev.CallBlocked(each.call.id, **ids))
                raise ResumeError(
                    f"In run {state.run_id!r}, today's code does not accept the waiting call to"
                    f" `{each.call.name}` ({each.call.id}). Restore the tool, or deny the call."
                    f"\n{faults}"
                ) from None


def _start_event(
    agent: ActiveAgent, run_id: str, parent_id: str | None, opening: Opening | None
) -> ev.RunStarted:
    with LoggingFor(run_id):
        setup = agent.setup()
    return ev.RunStarted(
        agent.name,
        setup.models[0],
        setup=setup,
        opening=opening,
        run_id=run_id,
        parent_id=parent_id,
    )


def _check_same_agent(first: ev.Event, agent: ActiveAgent) -> None:
    """Raise `ResumeError` if the agent shares neither its name nor a tool with the recorded one."""
    assert isinstance(first, ev.RunStarted) and first.setup
    before = {name for name, rules in first.setup.tools.items() if not rules.final}
    now = {tool.name for tool in agent.bound.prompt_spec.tools}
    if first.agent != agent.name and before.isdisjoint(now):
        raise ResumeError(
            f"The run {first.run_id!r} was started with {first.agent or 'other tools'}, not with"
            f" {agent.name or 'these'}. Make the same call again, or use a new id."
        )


def _asks_the_same(opening: Opening, history: History) -> bool:
    """Return whether the chat still holds the recorded question, where there were no inputs.

    The question is then the chat's last message. A blank chat passes too.
    """
    if opening.inputs or not (opening.history and history):
        return True
    return opening.history[-1].role != "user" or opening.history[-1] in history.messages


def _fingerprint(inputs: Sequence[Message], agent: ActiveAgent, other_inputs: str) -> str:
    """Return a hash of the inputs and the wanted type. Journals store it, so it must not change."""
    parts = [spelling(agent.bound.prompt_spec.goal.value), other_inputs]
    for message in inputs:
        parts += [message.text, *(image.data for image in message.images)]
        parts += [document.data for document in message.documents]
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:32]

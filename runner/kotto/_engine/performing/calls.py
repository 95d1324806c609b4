"""The effects before a call runs, and the results that a call can end in."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal

from kotto._binding.bound import BoundTool
from kotto._conversation.messages import Call
from kotto._engine.agents import approval
from kotto._engine.agents.active import ActiveAgent
from kotto._engine.agents.attributes import lost_among
from kotto._engine.agents.defaults import decode_as_shown
from kotto._engine.agents.gates import Gates, Withheld
from kotto._engine.agents.sources import SourceError
from kotto._engine.performing.answers import Refusal, call_handler, conclude_call
from kotto._engine.performing.context import RunContext
from kotto._engine.performing.offering import load_unfound
from kotto._engine.performing.outcomes import Answer
from kotto._engine.records.decisions import WaitingCall, waiting_call
from kotto._errors import HaltError, MisuseError, describe_error
from kotto._host.log import LOG
from kotto._loop import events as ev
from kotto._loop.data import Needs, Terms
from kotto._loop.steps import Approve, Validate
from kotto._loop.tree import Question, canonical
from kotto._loop.turn import CallState
from kotto._manifest.decoder import Invalid
from kotto._render import wording
from kotto._secrets import mask
from kotto._signals import Exit, Feedback, Interrupt, Pause


class Calls:
    """The calls of one generation, with the Python values that their arguments decode to."""

    def __init__(self, run: RunContext) -> None:
        self._run = run
        self.values: dict[str, dict[str, Any]] = {}
        """By call id, from its validation until its tool is entered."""

    async def validate(self, step: Validate) -> ev.Event:
        run, call, agent = self._run, step.call, self._run.agent
        is_offered = call.name in run.state.setup.tools
        if not is_offered and (loaded := await load_unfound(run, call.name)):
            return loaded
        tool = agent.tools.get(call.name) if is_offered else None
        try:
            fault = step.fault or self._decode(call)
            if fault and tool and tool.function is None:
                await call_handler(run, "invalid output", fault)
            if fault or not tool:
                raise Refusal(step.fault or wording.bad_arguments(fault or ""))
        except (Feedback, Answer) as signal:
            return self.signalled(call, signal)
        if tool.function is None:
            return ev.CallValidated(call.id, **run.ids)
        values, each = self.values[call.id], self.state_of(call)
        confirm = self._repeats_uncertain_call(tool, call, values)
        is_shown = confirm or tool.declaration.confirm or each.confirm or each.decision
        # Nobody is asked about a call that could not run.
        if is_shown and (refusal := await self._refusal(call, values)):
            return refusal
        shown = approval.validated_json(tool, values) if is_shown else None
        terms = terms_of(agent, run.state.label, call.name, values)
        return ev.CallValidated(call.id, shown, terms, confirm, **run.ids)

    async def permit(self, call: Call) -> ev.Event:
        values = self.values[call.id] = self.take_values(call, self._run.agent)
        return await self._refusal(call, values) or ev.CallPermitted(call.id, **self._run.ids)

    async def _refusal(self, call: Call, values: dict[str, Any]) -> ev.CallFinished | None:
        """Return the result of a call that its `when` or a `OneOf` does not allow now."""
        agent = self._run.agent
        try:
            await Gates(agent.run_code).check(agent.tools[call.name], values)
        except Withheld:
            told, status = wording.WITHHELD, "declined"
        except Invalid as faults:
            told, status = wording.bad_arguments(str(faults)), None
        else:
            return None
        if self.state_of(call).starts:
            told, status = wording.NOT_RUN_AGAIN, "unknown"
        return self.finished(call, told, failed=True, ours=True, status=status)

    async def approve(self, step: Approve) -> ev.Event:
        run, call = self._run, step.call
        try:
            decision = await approval.ask_approval(self._question(call), run.agent.run_code)
        except Pause:
            return self.paused(call, "approval")
        except approval.NobodyToAsk as error:
            if run.record.goes_on_later:
                return replace(self.paused(call, "approval"), ask_again=True)
            LOG.warning("Refused a call in run %s. %s", run.state.run_id, error)
            told = wording.NOT_APPROVED
            return self.finished(call, told, failed=True, ours=True, status="declined")
        if step.early and decision.verdict in ("run", "edit"):
            return ev.CallDeferred(call.id)
        if decision.verdict == "edit":
            tool, given = run.agent.tools[call.name], self.state_of(call).to_run.arguments
            await approval.edited_values(tool, decision, call.arguments, given, run.agent.run_code)
            return ev.CallDecided(call.id, decision)
        is_paged = decision.verdict == "return" and run.state.setup.paging
        text = decision.text if is_paged else run.cut(decision.text)
        return ev.CallDecided(call.id, replace(decision, text=text))

    async def conclude(self, call: Call) -> ev.Event:
        try:
            outcome = await conclude_call(self._run, call, self.take_values(call, self._run.agent))
        except (Feedback, Answer, Exit, Interrupt) as signal:
            result = self.signalled(call, signal)
            is_blocked = result.outcome and call.name != "error"
            return replace(result, status="withheld") if is_blocked else result
        return self.finished(call, wording.ACCEPTED, ours=True, outcome=outcome)

    def state_of(self, call: Call) -> CallState:
        turn = self._run.state.turn
        assert turn
        return turn.calls[call.id]

    def take_values(self, call: Call, agent: ActiveAgent) -> dict[str, Any]:
        """Return the decoded arguments. After resuming, they have to be decoded again."""
        if call.id in self.values:
            return self.values.pop(call.id)
        turn = self._run.state.turn
        shown = turn.calls[call.id].validated if turn and call.id in turn.calls else None
        return decode_as_shown(agent.tools[call.name], call.arguments, shown)

    def changed_attributes(self, *, always: bool = False) -> dict[str, str] | None:
        """Return what `Use[T]` attributes have become, if the run may have to set them back."""
        run = self._run
        may_pause = run.frame.resumable or run.record.tree.asked or run.state.handoffs
        return run.agent.attributes.changes() if always or may_pause else None

    def finished(self, call: Call, text: str, **more: Any) -> ev.CallFinished:
        """Return a call's result."""
        self.values.pop(call.id, None)
        each = self.state_of(call)
        if each.edited is not None:
            text += wording.edited(self._run.cut(each.shown.arguments))
        # A handoff is the last chance to see what the run did to the agent that hands over.
        changed = self.changed_attributes(always="handoff" in more)
        shown = ev.ToolCall._of(each.shown)
        return ev.CallFinished(shown, text, attributes=changed, **more, **self._run.ids)

    def signalled(self, call: Call, signal: Exception) -> ev.CallFinished:
        """Return the result of a call that was refused, or that ends the generation."""
        run = self._run
        if isinstance(signal, Feedback):
            told = run.cut(mask(str(signal.text), guess=False))
            return self.finished(call, told, failed=True, ours=isinstance(signal, Refusal))
        outcome = run.outcomes.of(signal, run.agent.bound)
        if isinstance(signal, Answer | Exit):
            return self.finished(call, wording.ACCEPTED, ours=True, outcome=outcome)
        cause = signal.error if isinstance(signal, Interrupt) else signal
        hidden = run.agent.scope.config.tool_errors == "hide" or isinstance(cause, SourceError)
        told = wording.HIDDEN_ERROR if hidden else run.cut(describe_error(cause))
        return self.finished(call, told, failed=True, ours=hidden, raised=True, outcome=outcome)

    def paused(self, call: Call, needs: Needs | Literal["nested"]) -> ev.CallPaused:
        """Return the event by which a call waits, or raise if the run could not go on after it."""
        changed = self.changed_attributes(always=True)
        question = "" if needs == "nested" else self.state_of(call).next_question
        # An outcome is asked about in any case, since the tool has run.
        if needs != "outcome":
            self._check_can_resume(changed or {})
        return ev.CallPaused(call.id, needs, attributes=changed, question=question, **self._run.ids)

    def _check_can_resume(self, changed: dict[str, str]) -> None:
        run, state = self._run, self._run.state
        agents = [run.agents[""], *(run.agents[each.id] for each in state.handoffs)]
        for agent, handoff in zip(agents, state.handoffs, strict=False):
            if not agent.tools[handoff.name].declaration.idempotent:
                raise not_idempotent(handoff.name, "It handed the conversation over")
        *earlier, last = state.attributes
        for name in (name for values in (*earlier, last | changed) for name in lost_among(values)):
            raise MisuseError(
                f"The run cannot wait, because it has changed `{name}` to a value that could not be"
                " set back: one with a secret, an excluded or private field, or an object that has"
                " no JSON. Keep that part in your own store, and only its id in `Use[T]`."
            )

    def _question(self, call: Call) -> WaitingCall:
        run, each = self._run, self.state_of(call)
        path: tuple[str, ...] = ()
        if run.agent.scope.config.approve is None:  # Only a person is shown the way to it.
            with run.record.lock:
                path = next((at for _, e, at in run.record.tree.open_calls() if e is each), ())
        return waiting_call(Question(each.next_question, run.state, each, path))

    def _decode(self, call: Call) -> str | None:
        """Keep a call's decoded arguments, or return their faults."""
        run = self._run
        decode = run.agent.tools[call.name].decode
        try:
            self.values[call.id] = decode(call.arguments)
        except Invalid as faults:
            return str(faults)
        except (Feedback, Exit, Interrupt, HaltError):
            raise
        except Exception as error:
            # From a validator or a constructor of the user's.
            told = run.report(error, f"Decoding the arguments of `{call.name}`")
            if run.agent.scope.config.tool_errors == "raise":
                raise
            return told
        return None

    def _repeats_uncertain_call(self, tool: BoundTool, call: Call, values: dict[str, Any]) -> bool:
        """Return whether an equal call, however it was spelled, may already have taken effect."""
        uncertain = self._run.record.tree.uncertain.get(call.name)
        earlier = {arguments for _, arguments in uncertain.copy()} if uncertain else ()
        if not earlier or tool.declaration.idempotent:
            return False
        for arguments in earlier:
            with suppress(Exception):
                if _meaning(tool, tool.decode(arguments)) == _meaning(tool, values):
                    return True
        return canonical(call.arguments) in earlier


def terms_of(agent: ActiveAgent, label: str, tool: str, values: dict[str, Any]) -> Terms:
    """Return what an approver would be shown of a call, besides its arguments."""
    return Terms(agent.owner_of(tool), label, approval.defaults_of(agent.tools[tool], values))


def not_idempotent(name: str, because: str) -> MisuseError:
    return MisuseError(
        f"`{name}` is not marked as safe to run again. {because}, so the run can go on later only"
        " by entering it again. Make it safe to repeat, and mark it `@use(idempotent=True)`."
    )


def _meaning(tool: BoundTool, values: dict[str, Any]) -> dict[str, Any]:
    question = approval.question_for(tool, values)
    return question.defaults | question.arguments

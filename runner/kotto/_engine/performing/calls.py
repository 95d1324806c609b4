"""The effects on one call: validating it, asking for approval, running it, and taking an answer."""

import hashlib
import time
from dataclasses import replace
from typing import Any

from kotto._conversation.messages import Call
from kotto._engine.agents.active import ANSWER_ENABLEMENTS, ActiveAgent
from kotto._engine.agents.approval import NobodyToAsk, ask_approval, result_text, validated_json
from kotto._engine.agents.defaults import decode_again
from kotto._engine.agents.sources import SourceError
from kotto._engine.performing.answers import Refusal, call_handler, conclude_call
from kotto._engine.performing.context import LOG, RunContext
from kotto._engine.performing.outcomes import Answer
from kotto._engine.performing.results import drain
from kotto._engine.records.record import Branch
from kotto._engine.scoping.current_call import CallInfo
from kotto._engine.scoping.pausing import Paused
from kotto._engine.scoping.user_code import TimedOut, UserCodeRunner
from kotto._errors import HaltError, MisuseError, describe_error
from kotto._loop import events as ev
from kotto._loop.steps import Approve, Validate
from kotto._manifest.decoder import Invalid
from kotto._render import wording
from kotto._secrets import mask
from kotto._signals import Exit, Feedback, Handoff, Interrupt, Pause

_STEERING = (Feedback, Exit, Interrupt, Handoff, Pause, HaltError, AssertionError)


class Amend(Exception):
    """From a watcher of `CallReached`: give the call these arguments, in the history too."""

    def __init__(self, arguments: str) -> None:
        self.arguments = arguments


class CallRunner:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._values: dict[str, dict[str, Any]] = {}
        self._tracks_attributes = run.branch.resumable

    async def validate(self, step: Validate) -> ev.Event:
        run, call = self._run, step.call
        tool = run.agent.bound.tools.get(call.name)
        try:
            await run.tell(ev.CallReached(call, run_id=run.state.run_id))
            fault = step.fault or self._decode(call)
            if fault and tool and tool.function is None:
                await call_handler(run, "invalid output", fault)
            if fault or not tool:
                raise Refusal(step.fault or wording.bad_arguments(fault or ""))
        except Amend as amend:
            return ev.CallAmended(call.id, amend.arguments)
        except (Feedback, Answer) as signal:
            return self._signalled(call, signal)
        shown = validated_json(tool, self._values[call.id]) if tool.declaration.confirm else None
        return ev.CallValidated(call.id, shown)

    async def approve(self, step: Approve) -> ev.Event:
        run, call = self._run, step.call
        try:
            decision = await ask_approval(call.name, call.arguments, run.agent.run_code)
        except Pause:
            return self._paused(call, "approval")
        except NobodyToAsk as error:
            if run.branch.record.goes_on_later:
                return replace(self._paused(call, "approval"), ask_again=True)
            LOG.warning("Refused a call in run %s. %s", run.state.run_id, error)
            return self._finished(call, wording.NOT_APPROVED, failed=True, ours=True)
        if step.early and decision.verdict == "run":
            return ev.CallDeferred(call.id)
        return ev.CallDecided(call.id, replace(decision, text=run.cut(decision.text)))

    async def conclude(self, call: Call) -> ev.Event:
        try:
            outcome = await conclude_call(self._run, call, self._take_values(call, self._run.agent))
        except (Feedback, Answer, Exit, Interrupt) as signal:
            return self._signalled(call, signal)
        return self._finished(call, wording.ACCEPTED, ours=True, outcome=outcome)

    async def invoke(self, call: Call, run_code: UserCodeRunner) -> ev.Event:
        """Run a tool, and return how the call ended."""
        began = time.perf_counter()
        try:
            value = await self.enter(call, self._run.agent, run_code)
            text, attached = result_text(value, run_code.scope.config.max_result_chars)
        except Exception as raised:
            error = _unwrap_group(raised)
        else:
            seconds = time.perf_counter() - began
            return self._finished(call, self._run.cut(text), seconds=seconds, attached=attached)
        # Outside the handler, so that an error which is raised on keeps its own context.
        seconds, event = time.perf_counter() - began, await self._raised(call, error)
        if not isinstance(event, ev.CallFinished):
            return event
        if event.failed and (names := self._run.branch.record.tools_run_in(call.id)):
            # Or the model would take it that nothing was done, and have it all done again.
            event = replace(event, result=event.result + wording.had_called(names))
        return replace(event, seconds=seconds)

    async def enter(self, call: Call, agent: ActiveAgent, run_code: UserCodeRunner) -> object:
        """Call a tool's function, with the generations that it starts as part of this run."""
        run, tool = self._run, agent.bound.tools[call.name]
        values = self._take_values(call, agent)
        named = "\0".join([run.state.opening.nonce, call.id, call.name, call.arguments])
        key = hashlib.sha256(named.encode(errors="surrogatepass")).hexdigest()[:32]
        info = CallInfo(run.state.run_id, call.id, key)
        resumable = run.branch.record.goes_on_later or tool.declaration.idempotent
        branch = Branch(run.branch.record, call.id, resumable=resumable)

        async def work(run_code: UserCodeRunner) -> object:
            return await drain(await run_code(tool.call, values, behind=tool.function), run_code)

        try:
            inside = run_code.under(branch=branch, call=info)
            with run.around_call(call.id):
                return await inside.within(tool.declaration.timeout, work)
        except TimedOut:
            branch.status = "abandoned"
            raise
        except BaseException as error:
            # Its thread or tasks may go on. Resuming would repeat what they did off the record.
            cause = _unwrap_group(error) if isinstance(error, Exception) else None
            stops = cause is None or (run.halts(cause) and not isinstance(cause, Paused))
            if stops and branch.record.goes_on_later:
                branch.status = "abandoned"
            raise
        finally:
            await branch.close(run_code.runtime)

    async def hand_off(self, call: Call, agent: ActiveAgent, handoff: Handoff) -> ActiveAgent:
        """Return the agent that takes over. It keeps the settings, and what shapes the answer."""
        kept = tuple(each for each in agent.scope.enabled if isinstance(each, ANSWER_ENABLEMENTS))
        scope = replace(agent.scope, enabled=kept).adding(handoff.using)
        self._run.agents[call.id] = await self._run.activate(scope, self._run.state.run_id)
        return self._run.agents[call.id]

    def changed_attributes(self) -> dict[str, str] | None:
        """Return what `Use[T]` attributes have become, if the run may have to set them back."""
        return self._run.agent.attributes.changes() if self._tracks_attributes else None

    def _decode(self, call: Call) -> str | None:
        """Keep a call's decoded arguments, or return their faults."""
        run = self._run
        decode = run.agent.bound.tools[call.name].decode
        try:
            self._values[call.id] = decode(call.arguments)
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

    def _take_values(self, call: Call, agent: ActiveAgent) -> dict[str, Any]:
        """Return the decoded arguments. After resuming, they have to be decoded again."""
        if call.id in self._values:
            return self._values.pop(call.id)
        open_calls = self._run.state.turn.calls if self._run.state.turn else []
        shown = next((each.validated for each in open_calls if each.call.id == call.id), None)
        return decode_again(agent.bound, agent.bound.tools[call.name], call.arguments, shown)

    async def _raised(self, call: Call, error: Exception) -> ev.Event:
        """Return the event for an exception from a tool."""
        run = self._run
        tool = run.agent.bound.tools[call.name].declaration
        if isinstance(error, Pause):
            return self._paused(call, "result")
        if isinstance(error, Paused) and error._record is run.branch.record:
            if tool.idempotent:
                return self._paused(call, "nested")
            raise not_idempotent(call.name, "A generation inside it has paused")
        if isinstance(error, Paused) and not error._record.goes_on_later:
            raise MisuseError(
                f"A generation that `{call.name}` started has paused, but is no part of the run."
                " Start its thread through `contextvars.copy_context().run`."
            ) from error
        if isinstance(error, TimedOut):
            LOG.warning("The tool `%s` timed out in run %s.", call.name, run.state.run_id)
            told = wording.timed_out(tool.timeout or 0)
            return self._finished(call, told, failed=True, ours=True)
        if run.halts(error) and tool.idempotent and run.branch.record.goes_on_later:
            # It stays open, so that resuming enters it again and its generations go on.
            raise error
        try:
            if isinstance(error, Handoff):
                setup = (await self.hand_off(call, run.agent, error)).setup()
                # This is the last chance to see what the run did to the agent that hands over.
                self._tracks_attributes = True
                return self._finished(call, wording.TAKE_OVER, ours=True, handoff=setup)
            if not (isinstance(error, Feedback) or run.ends_run(error)):
                told = run.report(error, f"The tool `{call.name}`")
                await call_handler(run, "tool failure", run.cut(describe_error(error)))
                if run.agent.scope.config.tool_errors != "raise":
                    return self._finished(
                        call, told, failed=True, ours=told is wording.HIDDEN_ERROR
                    )
        except Exception as raised:
            error = raised
        return self._signalled(call, error)

    def _signalled(self, call: Call, signal: Exception) -> ev.CallFinished:
        """Return the result of a call that was refused, or that ends the generation."""
        run = self._run
        if isinstance(signal, Feedback):
            ours = isinstance(signal, Refusal)
            told = run.cut(mask(str(signal.text), guess=False))
            return self._finished(call, told, failed=True, ours=ours)
        outcome = run.outcomes.of(signal, run.agent.bound)
        if isinstance(signal, Answer | Exit):
            return self._finished(call, wording.ACCEPTED, ours=True, outcome=outcome)
        cause = signal.error if isinstance(signal, Interrupt) else signal
        hidden = run.agent.scope.config.tool_errors == "hide" or isinstance(cause, SourceError)
        told = wording.HIDDEN_ERROR if hidden else run.cut(describe_error(cause))
        return self._finished(call, told, failed=True, ours=hidden, outcome=outcome)

    def _finished(self, call: Call, text: str, **more: Any) -> ev.CallFinished:
        assert self._run.state.turn
        self._values.pop(call.id, None)
        shown = ev.ToolCall._of(self._run.state.turn.find(call.id).shown)
        return ev.CallFinished(shown, text, attributes=self.changed_attributes(), **more)

    def _paused(self, call: Call, needs: Any) -> ev.CallPaused:
        tools = [self._run.agents[""], *(self._run.agents[c.id] for c in self._run.state.handoffs)]
        for agent, handoff in zip(tools, self._run.state.handoffs, strict=False):
            if not agent.bound.tools[handoff.name].declaration.idempotent:
                raise not_idempotent(handoff.name, "It handed the conversation over")
        self._tracks_attributes = True
        return ev.CallPaused(call.id, needs, attributes=self.changed_attributes())


def not_idempotent(name: str, because: str) -> MisuseError:
    return MisuseError(
        f"`{name}` is not marked as safe to run again. {because}, so the run can go on later only"
        " by entering it again. Make it safe to repeat, and mark it `@use(idempotent=True)`."
    )


def _unwrap_group(error: Exception) -> Exception:
    """Return the exception that speaks for a group: one that steers the loop, or its only one."""
    while isinstance(error, ExceptionGroup):
        group = error.subgroup(_STEERING)
        if group is None and len(error.exceptions) > 1:
            break
        error = (group or error).exceptions[0]
    return error

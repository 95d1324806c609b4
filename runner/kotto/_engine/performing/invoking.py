"""The effect of running a tool: entering its function, and what each way of ending means."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import partial
from inspect import isawaitable
from typing import Any

from kotto._binding.bound import BoundTool
from kotto._conversation.messages import Call
from kotto._engine.agents.active import ANSWER_ENABLEMENTS, ActiveAgent
from kotto._engine.concurrency.executions import Execution
from kotto._engine.concurrency.runtimes import Blocking, block
from kotto._engine.concurrency.tasks import current_task
from kotto._engine.concurrency.tool_loop import wait_for
from kotto._engine.performing.answers import call_handler
from kotto._engine.performing.calls import Calls, not_idempotent
from kotto._engine.performing.context import RunContext
from kotto._engine.performing.offering import answer_own
from kotto._engine.performing.results import drain, take
from kotto._engine.records.decisions import result_text
from kotto._engine.records.frames import Frame
from kotto._engine.records.record import Unreported
from kotto._engine.scoping.call_info import CallInfo
from kotto._engine.scoping.pausing import Paused
from kotto._engine.scoping.user_code import TimedOut, UserCodeRunner
from kotto._errors import HaltError, MisuseError, ProviderError, describe_error
from kotto._host.log import LOG
from kotto._loop import events as ev
from kotto._loop import pages
from kotto._loop.data import Paging
from kotto._render import wording
from kotto._secrets import mask
from kotto._signals import Exit, Feedback, Handoff, Interrupt, OutcomeUnknown, Pause

_STEERING = (Exit, Interrupt, Handoff, Pause, OutcomeUnknown, HaltError, AssertionError)


class Invoker:
    def __init__(self, run: RunContext, calls: Calls) -> None:
        self._run, self._calls = run, calls
        self.entered: dict[str, Unreported] = {}
        """By call id, until the call's result is in the log."""
        self._reports: list[asyncio.Task[None]] = []

    async def invoke(self, call: Call, run_code: UserCodeRunner) -> ev.Event:
        """Run a tool, and return how the call ended."""
        if self._run.agent.tools.is_own(call.name):
            values = self._calls.take_values(call, self._run.agent)
            told, more = await answer_own(self._run, call, values)
            return self._calls.finished(call, told, **more)
        began, frame = time.perf_counter(), self.frame_for(call, self._run.agent)
        error: Exception | None = None
        try:
            value = await self.enter(call, self._run.agent, run_code, frame)
            if frame.ending != "paused" and not frame.halt:
                return self._returned(call, value, seconds=time.perf_counter() - began)
        except Exception as raised:
            error = _unwrap_group(raised)
        # Outside the handler, so that an error which is raised on keeps its own context.
        seconds, event = time.perf_counter() - began, await self._raised(call, frame, error)
        if not isinstance(event, ev.CallFinished):
            return event
        if event.failed and (names := self._run.record.tree.tools_run_in(call.id)):
            # Or the model would take it that nothing was done, and have it all done again.
            event = replace(event, result=event.result + wording.had_called(names))
        return replace(event, seconds=seconds)

    def frame_for(self, call: Call, agent: ActiveAgent) -> Frame:
        """Return the frame for a new entry into a tool. A retry takes over the failed call's."""
        run, record = self._run, self._run.record
        resumable = record.goes_on_later or agent.tools[call.name].declaration.idempotent
        if resumable and (earlier := record.tree.retried_by(run.state, call)):
            run.add(ev.CallRetried(call.id, earlier, **run.ids))
        return Frame(record, call.id, run.frame, resumable=resumable)

    async def enter(
        self, call: Call, agent: ActiveAgent, run_code: UserCodeRunner, frame: Frame
    ) -> object:
        """Call a tool's function, with the generations that it starts as part of this run."""
        run, tool = self._run, agent.tools[call.name]
        values, paging = self._calls.take_values(call, agent), agent.paging
        body = partial(frame.run, partial(_call_whole, tool, values, paging))
        execution = Execution(call.name, body, matters=not tool.declaration.read_only)
        self.entered[call.id] = Unreported(execution, partial(self._late, call, frame, execution))
        if run.record.goes_on_later and not tool.declaration.idempotent:
            run.record.unreported[call.id] = self.entered[call.id]
            if frame.is_abandoned or (run.record.is_closed and run.record.is_kept):
                execution.give_up()

        async def work(run_code: UserCodeRunner) -> object:
            value = await run_code(execution, behind=tool.function)
            return await drain(value, run_code, paging.page, paging.most)

        try:
            inside = run_code.under(frame=frame, call=self._info(call))
            with run.around_call(call.id):
                value = await inside.within(tool.declaration.timeout, work)
            while self._reports:
                await run.runtime.call(self._reports.pop, inline=True)
            return value
        except BaseException as error:
            execution.give_up()
            if self._abandons(call, frame, error):
                frame.ending = "abandoned"
            raise
        finally:
            await frame.close(run_code.runtime)

    async def hand_off(self, call: Call, agent: ActiveAgent, handoff: Handoff) -> ActiveAgent:
        """Return the agent that takes over. It keeps the settings, and what shapes the answer."""
        kept = tuple(each for each in agent.scope.enabled if isinstance(each, ANSWER_ENABLEMENTS))
        scope = replace(agent.scope, enabled=kept).adding(handoff.using)
        self._run.agents[call.id] = await self._run.activate(scope, self._run.ids["run_id"])
        return self._run.agents[call.id]

    def stopped(self, call: Call) -> ev.Event | None:
        """Return what became of a started call whose generation has been stopped, if anything."""
        each, entry = self._calls.state_of(call), self.entered.get(call.id)
        if not (entry and entry.execution.give_up()):
            # Nobody need be asked for its outcome: resuming starts it.
            return ev.CallValidated(call.id, each.validated)
        if self._run.state.is_idempotent(call.name):
            return None
        if result := entry.result():
            return result
        if self._run.record.goes_on_later:
            return self._calls.paused(call, "outcome")
        told = wording.CANCELLED
        return self._calls.finished(call, told, failed=True, ours=True, status="unknown")

    def _info(self, call: Call) -> CallInfo:
        state = self._run.state
        named = "\0".join([state.opening.nonce, call.id, call.name, call.arguments])
        key = hashlib.sha256(named.encode(errors="surrogatepass")).hexdigest()[:32]
        return CallInfo(state.run_id, call.id, key, partial(self._report_progress, call))

    def _report_progress(
        self, call: Call, done: float, total: float | None, message: str | None
    ) -> None:
        """Tell the watchers, from whichever thread or task the tool runs in."""
        run, turn = self._run, self._run.state.turn
        if not (run.watchers and turn and call.id in turn.unfinished) or run.state.outcome:
            return
        shown = ev.ToolCall._of(turn.calls[call.id].shown)
        telling = run.tell(ev.CallProgress(shown, done, total, message, **run.ids))
        if isinstance(run.runtime, Blocking):
            block(telling)
        elif isinstance(current_task(), asyncio.Task):
            self._reports.append(asyncio.create_task(telling))
        else:
            wait_for(telling)

    def _abandons(self, call: Call, frame: Frame, error: BaseException) -> bool:
        """Return whether the generations that a tool has left running must stop.

        Entering the tool again would otherwise repeat what they go on to do.
        """
        cause = _unwrap_group(error) if isinstance(error, Exception) else None
        if isinstance(cause, TimedOut):
            return True
        if cause is None or self._stays_open(call, cause):
            return frame.record.goes_on_later
        is_failure = not isinstance(cause, Exit | Handoff)
        return is_failure and frame.resumable and not frame.is_paused and bool(frame.under_way)

    def _stays_open(self, call: Call, error: Exception) -> bool:
        """Return whether an error from inside a tool stops the run, for resuming to go on there."""
        if isinstance(error, Paused):
            return False
        is_outage = isinstance(error, ProviderError) and self._run.record.tree.holds_work(call.id)
        return is_outage or self._run.halts(error)

    def _returned(self, call: Call, value: object, **more: Any) -> ev.CallFinished:
        paging = self._run.agent.paging
        if paging.most > paging.page:
            text, attached = result_text(value, paging.most, counts_ahead=False)
            told, kept = pages.keep(text, call.id, paging)
        else:
            text, attached = result_text(value, paging.page)
            told, kept = self._run.cut(text), {}
        return self._calls.finished(call, told, attached=attached, **kept, **more)

    def _late(self, call: Call, frame: Frame, execution: Execution) -> ev.CallFinished | None:
        """Return the result of a function that has ended with nobody waiting for it, if known."""
        turn, error = self._run.state.turn, execution.error
        is_open = turn and call.id in turn.unfinished
        if execution.is_running or not is_open or frame.is_paused or frame.halt:
            return None
        for value in execution.returned:
            is_whole = not (isawaitable(value) or isinstance(value, AsyncIterator))
            return self._returned(call, value) if is_whole else None
        if not isinstance(error, Exception) or isinstance(_unwrap_group(error), _STEERING):
            return None
        if isinstance(error, Feedback):
            return self._calls.signalled(call, error)
        return self._failed(call, self._run.report(error, f"The tool `{call.name}`"))

    def _failed(self, call: Call, told: str) -> ev.CallFinished:
        hidden = told is wording.HIDDEN_ERROR
        return self._calls.finished(call, told, failed=True, ours=hidden, raised=True)

    async def _raised(self, call: Call, frame: Frame, error: Exception | None) -> ev.Event:
        """Return the event for an exception from a tool, or for one that it should have let out."""
        run, tool = self._run, self._run.agent.tools[call.name].declaration
        is_pause = isinstance(error, Paused) and error._record is run.record
        is_caught = frame.ending == "paused" and not (error and run.halts(error))
        if not frame.halt and (is_pause or is_caught):
            if tool.idempotent:
                return self._calls.paused(call, "nested")
            raise not_idempotent(call.name, "A generation inside it has paused")
        error = frame.halt or error
        assert error
        if isinstance(error, Pause):
            return self._calls.paused(call, "result")
        if isinstance(error, Paused) and not error._record.goes_on_later:
            raise MisuseError(
                f"A generation that `{call.name}` started has paused, but is no part of the run."
                " Start its thread through `contextvars.copy_context().run`."
            ) from error
        if isinstance(error, TimedOut):
            LOG.warning("The tool `%s` timed out in run %s.", call.name, run.state.run_id)
            return self._unknown(call, frame, wording.timed_out(tool.timeout or 0))
        if isinstance(error, OutcomeUnknown):
            LOG.warning(
                "The outcome of `%s` is unknown in run %s. %s", call.name, run.state.run_id, error
            )
            return self._unknown(call, frame, wording.outcome_unknown(run.cut(mask(str(error)))))
        can_wait = tool.idempotent and run.record.goes_on_later
        if can_wait and (isinstance(error, Paused) or self._stays_open(call, error)):
            raise error
        try:
            if isinstance(error, Handoff):
                setup = (await self.hand_off(call, run.agent, error)).setup()
                return self._calls.finished(call, wording.TAKE_OVER, ours=True, handoff=setup)
            if not (isinstance(error, Feedback) or run.ends_run(error)):
                told = run.report(error, f"The tool `{call.name}`")
                await call_handler(run, "tool failure", run.cut(describe_error(error)))
                if run.agent.scope.config.tool_errors != "raise":
                    return self._failed(call, told)
        except Exception as raised:
            error = raised
        return self._calls.signalled(call, error)

    def _unknown(self, call: Call, frame: Frame, told: str) -> ev.Event:
        """Return the event for a call that may or may not have taken effect."""
        record, is_safe = self._run.record, self._run.state.is_idempotent(call.name)
        with record.lock:
            asks_inside = any(record.tree.questions(call.id))
            acts_inside = any(record.tree.calls_under_way(call.id))
        if is_safe and asks_inside and (record.is_kept or frame.is_paused):
            return self._calls.paused(call, "nested")
        if record.is_kept and (acts_inside or not is_safe):
            return self._calls.paused(call, "outcome")
        status = None if is_safe else "unknown"
        return self._calls.finished(call, told, failed=True, ours=True, status=status)


def _call_whole(tool: BoundTool, values: dict[str, Any], paging: Paging) -> object:
    """Call a tool. A generator's body is part of the call, so its items are taken here."""
    value = tool.call(values)
    return take(value, paging.page, paging.most) if isinstance(value, Iterator) else value


def _unwrap_group(error: Exception) -> Exception:
    """Return the exception that speaks for a group: one that steers the loop, or its only one."""
    while isinstance(error, ExceptionGroup):
        group = error.subgroup((Feedback, *_STEERING))
        if group is None and len(error.exceptions) > 1:
            break
        error = (group or error).exceptions[0]
    return error

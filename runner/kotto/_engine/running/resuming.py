"""Taking up a generation's record under today's code, which a deploy may have changed."""

import json
from dataclasses import replace
from typing import Any

from kotto._binding.bound import BoundTool
from kotto._engine.agents.active import ActiveAgent
from kotto._engine.agents.approval import decode_edit, refusals_as_invalid, validated_json
from kotto._engine.agents.defaults import decode_as_shown
from kotto._engine.performing.calls import Calls, not_idempotent, terms_of
from kotto._engine.performing.context import RunContext
from kotto._engine.performing.invoking import Invoker
from kotto._errors import ResumeError
from kotto._host.log import LOG
from kotto._loop import events as ev
from kotto._loop.identity import failure_was_caught
from kotto._loop.turn import CallState
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._manifest.decoder import Invalid
from kotto._signals import Handoff


async def take_up(run: RunContext, calls: Calls, invoker: Invoker, label: str) -> ActiveAgent:
    """Bring the agents to where the record left them, and return the active one."""
    state, agent = run.state, run.agents[""]
    _check_same_agent(run, agent)
    siblings = run.record.tree.started_in(run.frame.call_id)
    outcome = None if state.is_over else state.outcome
    if outcome and outcome.kind == "failed" and failure_was_caught(state, siblings):
        run.add(ev.Ended(replace(outcome, final=True), **run.ids))
    if not _only_reads(run):
        agent.attributes.restore(state.attributes[0])
    if state.is_over:
        return agent
    agent = await _hand_off_again(run, invoker)
    if len(state.handoff_calls()) == len(state.handoffs):  # Or the open calls are to be skipped.
        for each in state.open_calls():
            await _check_open_call(run, calls, each, label)
    return agent


def _only_reads(run: RunContext) -> bool:
    """Return whether the whole run has ended, so that this call only asks for its outcome."""
    return run.state.is_over and (run.record.was_done or not run.frame.has_more)


def _check_same_agent(run: RunContext, agent: ActiveAgent) -> None:
    """Raise `ResumeError` if the agent shares neither its name nor a tool with the recorded one."""
    state = run.state
    shared = (name for name in state.first_tools if name in agent.tools)
    if state.first_agent != agent.name and set(shared) <= set(RESERVED_NAMES):
        raise ResumeError(
            f"The run {state.run_id!r} was started with {state.first_agent or 'other tools'}, not"
            f" with {agent.name or 'these'}. Make the same call again, or use a new id."
        )


async def _hand_off_again(run: RunContext, invoker: Invoker) -> ActiveAgent:
    """Return the last agent that took over, by entering again the tools that named them."""
    agent, state = run.agents[""], run.state
    for depth, call in enumerate(state.handoff_calls()):
        tool = agent.tools.get(call.name)
        if tool and not tool.declaration.idempotent:
            raise not_idempotent(call.name, "It handed the conversation over")
        try:
            if tool:
                await invoker.enter(call, agent, agent.run_code, invoker.frame_for(call, agent))
            cause = None
        except Handoff as handoff:
            agent.attributes.restore(state.attributes[depth])
            agent = await invoker.hand_off(call, agent, handoff)
            for values in state.attributes[depth + 1 : depth + 2]:
                agent.attributes.restore(values)
            continue
        except Exception as error:
            cause = error
        raise ResumeError(
            f"In run {state.run_id!r}, `{call.name}` handed the conversation over, and does"
            " not now. Make it raise `Handoff` for the same arguments, or start a new run."
        ) from cause
    return agent


async def _check_open_call(run: RunContext, calls: Calls, each: CallState, label: str) -> None:
    """Ask again about a call that would not run as it was shown. Refuse one that cannot run."""
    tool, call = run.agent.tools.get(each.call.name), each.to_run
    if not _may_run(each, tool):
        return
    try:
        if tool is None:
            raise Invalid("There is no such tool.")
        if each.decision:
            values = await decode_edit(
                tool, call.arguments, each.shown.arguments, run.agent.run_code
            )
        else:
            with refusals_as_invalid():
                values = decode_as_shown(tool, call.arguments, each.validated)
    except Invalid as faults:
        raise _block(run, each, faults) from faults.__cause__
    calls.values[call.id] = values
    was_shown = each.approved or each.decision or each.question
    if was_shown and (difference := _difference(run, each, tool, values, label)):
        message = "In run %s, the call to `%s` is asked about again, since its %s changed."
        LOG.warning(message, run.state.run_id, call.name, difference)
        run.add(ev.CallReopened(call.id, **run.ids))


def _may_run(each: CallState, tool: BoundTool | None) -> bool:
    """Return whether a call could run without first being validated anew or asked about."""
    if each.late or each.decision:
        return bool(each.decision and each.decision.verdict == "edit" and not each.late)
    if each.status == "started" or each.needs == "nested":
        return bool(tool and tool.declaration.idempotent)
    has_history = bool(each.approved or each.starts or each.question)
    return has_history and each.needs != "outcome" and each.status != "new"


def _difference(
    run: RunContext, each: CallState, tool: BoundTool, values: dict[str, Any], label: str
) -> str | None:
    """Return what differs between a call as it was shown and as it would run now."""
    state, now = run.state, terms_of(run.agent, label, each.call.name, values)
    if each.terms is None:  # An earlier release recorded less.
        before, after = (state.setup.agent, state.label), (run.agent.name, label)
    else:
        before, after = (each.terms.agent, each.terms.label), (now.agent, label)
    if before != after:
        return "agent"
    shown, given = json.loads(each.shown.arguments), json.loads(each.to_run.arguments)
    is_edit = each.decision is not None
    if each.validated and not is_edit and json.loads(validated_json(tool, values)) != shown:
        return "arguments"
    if each.terms is None:
        return None
    # An edit may leave out or give other arguments than the model did.
    then = {k: v for k, v in each.terms.defaults.items() if not (is_edit and k in given)}
    today = {k: v for k, v in now.defaults.items() if not (is_edit and k in shown)}
    return "defaults" if then != today else None


def _block(run: RunContext, each: CallState, faults: Invalid) -> ResumeError:
    """Leave a call waiting, and return the error that says why it cannot run."""
    question, name = each.question or each.next_question, each.call.name
    said = (
        f"the arguments that were given for `{name}` ({question}) are not valid, so the call still"
        " waits. Decide on it again."
        if each.decision
        else f"today's code does not accept the waiting call to `{name}` ({question}). Restore the"
        " tool, or edit or deny the call."
    )
    if not each.waits:
        run.add(ev.CallBlocked(each.call.id, question, **run.ids))
    return ResumeError(f"In run {run.state.run_id!r}, {said}\n{faults}")

"""The effect of judging an answer: checks, thoughts' hooks and a typed prompt's handlers."""

import json
from typing import Any

from kotto._conversation.history import History
from kotto._conversation.messages import Call
from kotto._engine.agents import defaults
from kotto._engine.performing.context import RunContext
from kotto._engine.performing.outcomes import Answer
from kotto._engine.records.decisions import as_bool
from kotto._engine.scoping.enablements import Check
from kotto._errors import MisuseError, PromptError
from kotto._loop import events as ev
from kotto._loop.data import Outcome
from kotto._loop.steps import ConcludeText
from kotto._render import wording
from kotto._signals import Exit, Feedback, Interrupt


class Refusal(Feedback):
    """Feedback in kotto's own wording."""


async def conclude_text(run: RunContext, step: ConcludeText) -> ev.Event:
    """Return the ending that a reply with no call in it gives, or its correction."""
    try:
        if step.correction is not None:
            await call_handler(run, "invalid output", f"The answer is not a call: {step.text}")
            raise Refusal(step.correction)
        await _check(run, step.text)
        outcome = run.outcomes.done(step.text, Outcome("done", step.text, "text"))
    except Feedback as feedback:
        return ev.Corrected(run.cut(feedback.text), isinstance(feedback, Refusal))
    except (Answer, Exit) as ending:
        # The user's code has answered in the model's place, so the history drops the reply.
        return ev.Ended(run.outcomes.of(ending, run.agent.bound))
    return ev.Ended(outcome, accepts_reply=True, **run.ids)


async def conclude_call(run: RunContext, call: Call, values: dict[str, Any]) -> Outcome:
    """Return the outcome of a valid call to `result`, `exit` or `error`, or raise `Feedback`."""
    if call.name == "error":
        await call_handler(run, values["type"], values["message"])
        raise Interrupt(_prompt_error(run, values["type"], values["message"]))
    decoded = _with_defaults(run, call, values) if run.frame.resumable else None
    await _check(run, values.get("value"))
    for thought, hook in run.agent.hooks:
        await run.agent.run_code(hook, values[thought])
    outcome = Outcome("done", call.arguments, "call", decoded=decoded)
    return run.outcomes.done(values.get("value"), outcome)


async def call_handler(run: RunContext, kind: str, message: str) -> None:
    """Let a typed prompt's handler raise `Answer`, `Feedback` or its own error, if it has one."""
    if handler := run.spec.handlers.get(kind):
        outcome = await run.agent.run_code(handler, _prompt_error(run, kind, message))
        raise outcome if isinstance(outcome, Feedback) else Answer(outcome)


def _with_defaults(run: RunContext, call: Call, values: dict[str, Any]) -> str | None:
    """Return the decoded answer as JSON, if it may have fields that the model did not write."""
    bound = run.agent.bound
    if not bound.prompt_spec.types:
        return None
    decoded = defaults.encode_arguments(bound.tools[call.name], values)
    return None if json.loads(decoded) == json.loads(call.arguments) else decoded


async def _check(run: RunContext, answer: object) -> None:
    for check in run.agent.scope.every(Check):
        verdict = await run.agent.run_code(check.function, answer)
        if isinstance(verdict, Feedback):
            raise verdict
        if (passes := verdict is None or as_bool(verdict)) is None:
            raise MisuseError(
                f"A `Check` returned a {type(verdict).__name__}, so the answer was not taken."
                ' Return True or None to pass it, and False or `Feedback("why")` to refuse it.'
            )
        if not passes:
            raise Refusal(wording.REJECTED)


def _prompt_error(run: RunContext, kind: str, message: str) -> PromptError:
    error, state = PromptError(kind, message), run.state
    error.history = History((*state.messages, *(state.turn.messages() if state.turn else ())))
    return error

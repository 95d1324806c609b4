"""What an approver is shown of a call, and asking whether it may run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kotto._binding.bound import BoundTool
from kotto._conversation.encode import encode
from kotto._conversation.exact import Description
from kotto._engine.agents.gates import Gates, Withheld
from kotto._engine.records.decisions import (
    Edited,
    Returned,
    WaitingCall,
    as_bool,
    decision_for,
    describe_terms,
    shown_defaults,
)
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import ApprovalError, HaltError, MisuseError, describe_error
from kotto._host import person
from kotto._loop.data import COMPUTED, Decision, Terms
from kotto._loop.edits import MASK, unmasked
from kotto._manifest.decoder import Invalid
from kotto._render.terminal import spelled_call
from kotto._signals import Feedback, Pause


class NobodyToAsk(ApprovalError):
    """There is no `Config.approve`, and no person at a terminal."""


def validated_json(tool: BoundTool, values: dict[str, Any]) -> str:
    """Return decoded arguments as JSON text, under the names that the model uses."""
    keys = {field.name: field.key for field in tool.declaration.parameters}
    return encode({keys.get(name, name): value for name, value in values.items()})


def defaults_of(tool: BoundTool, values: dict[str, Any]) -> dict[str, str]:
    """Return the defaults of the arguments that were left out, as `Terms` holds them."""
    digests = dict(tool.declaration.default_digests)
    return {
        field.key: field.default or COMPUTED + digests.get(field.name, "")
        for field in tool.declaration.parameters
        if field.name not in values
    }


def question_for(
    tool: BoundTool, values: dict[str, Any], agent: str = "", path: tuple[str, ...] = ()
) -> WaitingCall:
    """Return the question for a call that is no part of a run."""
    arguments, terms = (
        json.loads(validated_json(tool, values)),
        Terms("", "", defaults_of(tool, values)),
    )
    return WaitingCall(
        "", tool.declaration.name, arguments, "approval", agent, path, shown_defaults(terms)
    )


async def ask_approval(call: WaitingCall, run_code: UserCodeRunner) -> Decision:
    """Return the decision of `Config.approve`, or else of the person at the terminal."""
    approve = run_code.scope.config.approve
    if approve is None and not person.is_present():
        raise NobodyToAsk(
            f"`{call.name}` needs approval, and there is nobody to ask. Pass --yes, or set"
            " `Config.approve`."
        )
    if approve is None:
        question = f"{describe_terms(call)}\nAllow {spelled_call(call.name, call.arguments)}?"
        return decision_for(await run_code(person.agrees, question.lstrip()))
    shown = encode(call.arguments)
    try:
        verdict = await run_code(approve, call.name, call.arguments)
    except Feedback as feedback:
        verdict = feedback
    if isinstance(verdict, Pause) or verdict is Pause:
        raise verdict
    if as_bool(verdict) and encode(call.arguments) != shown:
        verdict = Edited(call.arguments)  # The yes is for the arguments as it has changed them.
    if verdict is None:
        return Decision("refuse")
    # Truth says nothing of what is meant: "denied" and (False, "too much") are both true.
    if as_bool(verdict) is None and not isinstance(verdict, Feedback | Returned | Edited):
        raise MisuseError(
            f"`Config.approve` returned a {type(verdict).__name__} for `{call.name}`, which was not"
            ' run. Return True, False, `Feedback("why not")` or `Edited(arguments)`.'
        )
    return decision_for(verdict)


async def edited_values(
    tool: BoundTool, decision: Decision, shown: str, given: str, run_code: UserCodeRunner
) -> dict[str, Any]:
    """Return the values of the arguments that `Config.approve` gave, or raise `UsageError`."""
    try:
        return await decode_edit(tool, unmasked(decision.text, shown, given), shown, run_code)
    except Invalid as faults:
        raise MisuseError(
            f"`Config.approve` gave `{tool.declaration.name}` arguments that are not valid, so it"
            f" was not run. Correct them.\n{faults}"
        ) from None


async def decode_edit(
    tool: BoundTool, text: str, shown: str, run_code: UserCodeRunner
) -> dict[str, Any]:
    """Return the values of an approver's arguments, or raise `Invalid`."""
    with refusals_as_invalid():
        values = tool.decode(text)
    if MASK in text and not Description(values).is_storable:
        raise Invalid("A secret is given as its mask. Give its value, or leave it as it was shown.")
    gates, before, fields = Gates(run_code), json.loads(shown), tool.declaration.parameters
    try:
        await gates.check(
            tool, {each.name: before[each.key] for each in fields if each.key in before}
        )
    except (Withheld, Invalid):
        return values  # A right has gone since the call was shown. It is checked at its turn.
    await gates.check(tool, values)
    return values


@contextmanager
def refusals_as_invalid() -> Iterator[None]:
    """Raise `Invalid` for whatever a validator or a constructor of the user's raises."""
    try:
        yield
    except (Invalid, HaltError):
        raise
    except Exception as error:
        raise Invalid(describe_error(error)) from error

"""Asking whether a call may run, and reading the answer."""

import dataclasses
import json
import re
from collections.abc import Iterable
from enum import Enum
from typing import Any

from kotto._binding.bound import BoundTool
from kotto._conversation.encode import encode, encode_result, escape_surrogates
from kotto._conversation.messages import Message
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import ApprovalError, MisuseError
from kotto._host import person
from kotto._loop.data import Decision
from kotto._render.terminal import spelled_call
from kotto._signals import Feedback, Pause


@dataclasses.dataclass(frozen=True)
class Returned:
    """A decision on a waiting call: do not run it, and tell the model that it returned `value`."""

    value: Any


class NobodyToAsk(ApprovalError):
    """There is no `Config.approve`, and no person at a terminal."""


def validated_json(tool: BoundTool, values: dict[str, Any]) -> str:
    """Return decoded arguments as JSON text, under the names that the model uses."""
    keys = {field.name: field.key for field in tool.declaration.parameters}
    return encode({keys.get(name, name): value for name, value in values.items()})


async def ask_approval(name: str, arguments: str, run_code: UserCodeRunner) -> Decision:
    """Return the decision of `Config.approve`, or else of the person at the terminal."""
    approve = run_code.scope.config.approve
    if approve is None and not person.is_present():
        raise NobodyToAsk(
            f"`{name}` needs approval, and there is nobody to ask. Pass --yes, or set"
            " `Config.approve`."
        )
    try:
        verdict = await run_code(approve or _ask_at_terminal, name, json.loads(arguments))
    except Feedback as feedback:
        verdict = feedback
    if isinstance(verdict, Pause) or verdict is Pause:
        raise verdict
    # Their truth says nothing of what is meant: "denied" and (False, "too much") are both true.
    if isinstance(verdict, Feedback | Returned) or not _has_no_plain_truth(verdict):
        return decision_for(verdict if isinstance(verdict, Feedback | Returned) else bool(verdict))
    raise MisuseError(
        f"`Config.approve` returned a {type(verdict).__name__} for `{name}`, which was not run."
        ' Return True, False or `Feedback("why not")`.'
    )


def _has_no_plain_truth(verdict: object) -> bool:
    always_true = not (hasattr(type(verdict), "__bool__") or isinstance(verdict, re.Match))
    return always_true or isinstance(verdict, Iterable | Enum)


def decision_for(verdict: object) -> Decision:
    """Return one of the four decisions as plain data."""
    if isinstance(verdict, bool):
        return Decision("run" if verdict else "refuse")
    if isinstance(verdict, Feedback):
        return Decision("refuse", escape_surrogates(str(verdict.text)))
    if isinstance(verdict, Returned):
        return Decision("return", *result_text(verdict.value, 10_000_000))
    raise MisuseError(
        f"A {type(verdict).__name__} is not a decision. Give True, False, `Feedback(reason)` or"
        " `Returned(value)`."
    )


def result_text(value: object, most_chars: int) -> tuple[str, tuple[Message, ...]]:
    """Return a result as JSON text, and a message with its pictures and documents if it has any."""
    text, images, documents = encode_result(value, most_chars)
    attached = Message("user", images=images, documents=documents)
    return text, (attached,) if images or documents else ()


def _ask_at_terminal(name: str, arguments: dict[str, object]) -> bool:
    return person.agrees(f"Allow {spelled_call(name, arguments)}?")

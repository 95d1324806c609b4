"""Questions and decisions, as users see and give them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from kotto._conversation.encode import encode, encode_result, escape_surrogates
from kotto._conversation.exact import Description
from kotto._conversation.messages import Message
from kotto._engine.records.record import Record
from kotto._errors import MisuseError
from kotto._loop.data import COMPUTED, Decision, Needs, Terms
from kotto._loop.edits import MASK
from kotto._loop.tree import Question
from kotto._render.terminal import spelled_call
from kotto._signals import Feedback


@dataclass(frozen=True)
class WaitingCall:
    """A call that waits for a decision.

    Attributes:
        id: Names this one question. If the same call waits again, it has a new id.
        needs: `"approval"`; `"result"` if the tool raised `Pause`; or `"outcome"` if nobody knows
            whether the tool took effect.
        agent: The name of the agent that the call would run on, or "" if there is none.
        path: The calls and labels that lead to it from the top of the run.
        defaults: Those of the arguments that were left out. One that is no literal is given as
            `"<computed>"`.
    """

    id: str
    name: str
    arguments: dict[str, Any]
    needs: Needs
    agent: str = ""
    path: tuple[str, ...] = ()
    defaults: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Returned:
    """A decision on a call: do not run it, and tell the model that it returned `value`."""

    value: Any


@dataclass(frozen=True)
class Edited:
    """A decision on a call: run it with these `arguments` in place of all of the model's."""

    arguments: Mapping[str, Any]


Verdict: TypeAlias = bool | Feedback | Returned | Edited


def waiting_calls(record: Record) -> tuple[WaitingCall, ...]:
    with record.lock:
        return tuple(map(waiting_call, record.tree.questions()))


def waiting_call(question: Question) -> WaitingCall:
    each = question.call
    terms = each.terms or Terms(question.generation.setup.agent)
    return WaitingCall(
        question.id,
        each.call.name,
        json.loads(each.shown.arguments),
        "approval" if each.needs is None or each.needs == "nested" else each.needs,
        terms.agent,
        question.path,
        shown_defaults(terms),
    )


def shown_defaults(terms: Terms) -> dict[str, Any]:
    return {
        key: COMPUTED if text.startswith(COMPUTED) else json.loads(text)
        for key, text in terms.defaults.items()
    }


def describe_terms(call: WaitingCall) -> str:
    """Return what an approver must know of a call besides its arguments, or "" if nothing."""
    defaults = spelled_call("", call.defaults)[1:-1].replace(f'"{COMPUTED}"', COMPUTED)
    parts = {"agent": call.agent, "path": " > ".join(call.path), "defaults": defaults}
    return "; ".join(f"{name}: {text}" for name, text in parts.items() if text)


def as_bool(verdict: object) -> bool | None:
    """Return Python's or numpy's truth value as a `bool`, and None for anything else."""
    cls = type(verdict)
    is_bool = cls is bool or (cls.__module__ == "numpy" and cls.__name__ in ("bool", "bool_"))
    return bool(verdict) if is_bool else None


def decision_for(verdict: object) -> Decision:
    """Return a user's decision as plain data."""
    if (yes := as_bool(verdict)) is not None:
        return Decision("run" if yes else "refuse")
    if isinstance(verdict, Feedback):
        return Decision("refuse", escape_surrogates(str(verdict.text)))
    if isinstance(verdict, Returned):
        return Decision("return", *result_text(verdict.value, 10_000_000))
    if not isinstance(verdict, Edited):
        raise MisuseError(
            f"A {type(verdict).__name__} is not a decision. Give True, False, `Feedback(reason)`,"
            " `Edited(arguments)` or `Returned(value)`."
        )
    arguments: object = verdict.arguments
    if not (isinstance(arguments, Mapping) and all(isinstance(key, str) for key in arguments)):
        raise MisuseError('`Edited` takes all of the arguments by name: `Edited({"cents": 500})`.')
    if MASK in (text := encode(arguments)) and not Description(dict(arguments)).is_storable:
        raise MisuseError(
            "`Edited` would keep only a secret's mask. Give the secret as plain text."
        )
    return Decision("edit", text)


def result_text(
    value: object, most_chars: int, *, counts_ahead: bool = True
) -> tuple[str, tuple[Message, ...]]:
    """Return a result as JSON text, and a message with its pictures and documents if it has any."""
    text, images, documents = encode_result(value, most_chars, counts_ahead=counts_ahead)
    attached = Message("user", images=images, documents=documents)
    return text, (attached,) if images or documents else ()

"""The plan of a model that lists its calls (the habit `list_calls`).

Asked for one call at a time, such a model repeats its last one or invents more. But it was trained
to list all the calls that a request needs. So it is asked for the list, and the loop takes one call
of it in each turn. Once a result has told the model something, it chooses each call afresh.

A turn's message carries the rest of the list, so a plan is the fold of the messages.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kotto._conversation.messages import Call, Message, Sealed
from kotto._loop import reading
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._render import wording
from kotto._render.terminal import spelled_call

MAX_PLANNED = 12
_SEALED_BY = "local"  # Stored in histories.


@dataclass(frozen=True)
class Plan:
    """How far the model has come with the user's latest request."""

    requested: bool = False
    """Whether there is a request. A standing instruction alone may have no fixed steps."""
    made: tuple[Call, ...] = ()
    ahead: tuple[Call, ...] = ()
    """The listed calls that are still to be made."""
    failed: bool = False
    """Whether the last turn failed."""
    informed: bool = False
    """Whether the model has been told anything since it made the list."""
    held_to_list: bool = False
    """Whether it has just repeated itself, and so may only follow the list or finish."""

    @classmethod
    def of(cls, messages: Sequence[Message]) -> "Plan":
        """Return the plan after these messages."""
        starts = (at for at in reversed(range(len(messages))) if _is_request(messages[at]))
        plan = cls()
        for message in messages[next(starts, 0) :]:
            plan = plan.after(message)
        return plan

    def after(self, message: Message) -> "Plan":
        """Return the plan after one more message."""
        if _is_request(message):
            return Plan(requested=message.text != wording.BEGIN)
        if message.role == "assistant":
            made = self.made + message.calls
            return Plan(self.requested, made, _read_ahead(message), informed=self.informed)
        if message.kind == "wording" and message.text == wording.TAKE_OVER:
            return Plan(self.requested)
        if message.role == "tool":
            told = message.failed or message.text != wording.NO_VALUE
            return replace(self, failed=message.failed, informed=self.informed or told)
        if message.kind in ("state", "summary"):
            requested = self.requested or (message.kind == "summary" and not self.made)
            return replace(self, requested=requested, informed=bool(self.made))
        if message.kind == "wording":
            return replace(self, failed=True, informed=True)
        return self

    @property
    def is_settled(self) -> bool:
        """Whether the next call is known, because nothing has happened that could change it."""
        return bool(self.ahead) and not self.informed

    def follow(self) -> Message:
        """Return the turn that makes the next listed call."""
        return _write_turn(*self.ahead)

    def choices(self, tools: list[str], nested: list[str]) -> tuple[list[str], int]:
        """Return the tools that the model may call now, and how many calls it may list.

        A call to one of `nested` cuts a list short, so a further list may follow it.
        """
        listed = [call.name for call in self.ahead[:1] if call.name in tools]
        if self.held_to_list:
            return listed, 1
        if not self.made or (self.made[-1].name in nested and not (self.ahead or self.failed)):
            return tools, MAX_PLANNED
        return tools if self.informed else listed, 1

    def is_repeated_by(self, reply: Message) -> bool:
        """Return whether a reply starts with a call already made, and not listed next."""
        calls = _read_calls(reply)
        if not calls or self.failed or self.held_to_list or calls[0].name in RESERVED_NAMES:
            return False
        if self.ahead and self.ahead[0].name == calls[0].name:
            return False
        return as_json(calls[0]) in map(as_json, self.made)

    def take(self, reply: Message) -> Message:
        """Return the turn that makes a reply's first call, and carries what is left to do."""
        calls = _read_calls(reply)
        if not calls:
            return reply
        name, listed = calls[0].name, [call.name for call in self.ahead]
        if self.failed and not (name in listed and name != self.made[-1].name):
            done = 0  # It mends the failed call, and the list goes on after it.
        else:
            # It skips ahead to the call of its name, or else takes the place of the next one.
            done = listed.index(name) + 1 if name in listed else 1
        return _write_turn(*calls, *self.ahead[done:])


def _is_request(message: Message) -> bool:
    return message.role == "user" and (message.kind == "said" or message.text == wording.BEGIN)


def _write_turn(call: Call, *ahead: Call) -> Message:
    turn = Message("assistant", json.dumps(as_json(call), ensure_ascii=False))
    if not ahead or call.name in RESERVED_NAMES:
        return turn
    shown = ", ".join(spelled_call(each.name, json.loads(each.arguments)) for each in ahead)
    sealed = Sealed(_SEALED_BY, json.dumps([as_json(each) for each in ahead]))
    return replace(turn, reasoning=f"Then: {shown}", sealed=sealed)


def as_json(call: Call) -> dict[str, object]:
    """Return a call as a model writes it."""
    return {"name": call.name, "arguments": json.loads(call.arguments)}


def _read_calls(message: Message) -> tuple[Call, ...]:
    calls = reading.read(message, calls_in_text=True).calls
    return tuple(call for call in calls if reading.object_text(call.arguments) == call.arguments)


def _read_ahead(message: Message) -> tuple[Call, ...]:
    if not message.sealed or message.sealed.provider != _SEALED_BY:
        return ()
    return _read_calls(Message("assistant", message.sealed.data))

"""The state of one generation, as plain data, and the rule that gives its next step.

Invariants:
- Messages are only appended, except that a call may be amended before it runs.
- Every call gets exactly one result, in the model's order, before any other message.
- No two calls share an id, and each call's arguments are a JSON object.
"""

import json
from dataclasses import dataclass, field, replace
from typing import Literal

from kotto._conversation.history import with_new_id
from kotto._conversation.messages import Call, Message
from kotto._errors import FailedTurnsError, StepLimitError
from kotto._render import wording

MAX_FAILED_TURNS = 5


@dataclass
class Run:
    messages: list[Message]
    tools: list[str]
    max_steps: int
    steps: int = 0
    failed_turns: int = 0
    last_failure: str = ""
    waiting: list[Call] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    """The ids of the waiting calls whose arguments were no JSON object."""
    held: list[Message] = field(default_factory=list)
    """Notes that wait until the turn's calls are all answered."""

    def next(self) -> Call | None:
        """The call to answer now. With none, it is the model's turn, if it may have another."""
        if self.waiting:
            return self.waiting[0]
        if self.failed_turns >= MAX_FAILED_TURNS:
            raise FailedTurnsError(
                f"The model failed {MAX_FAILED_TURNS} turns in a row. Describe the task more"
                f" clearly, or use a stronger model. It was last told: {self.last_failure}"
            )
        if self.steps >= self.max_steps:
            raise StepLimitError(
                f"The model had not finished after {self.max_steps} steps. Raise `max_steps`"
                " (--max-steps), or say more clearly when the task is done."
            )
        return None

    def answered(self, message: Message) -> None:
        """Take the model's turn. It counts as failed until one of its calls succeeds."""
        self.steps += 1
        self.failed_turns += 1
        taken = {call.id for earlier in self.messages for call in earlier.calls}
        for call in message.calls:
            arguments = object_text(call.arguments)
            call = with_new_id(replace(call, arguments=arguments or "{}"), taken)
            self.waiting.append(call)
            self.unreadable += [] if arguments else [call.id]
        self.messages.append(replace(message, calls=tuple(self.waiting)))

    def fault(self, call: Call) -> str | None:
        """Why a call cannot even be tried."""
        if call.name not in self.tools:
            return wording.unknown_tool(call.name, self.tools)
        return wording.NOT_AN_OBJECT if call.id in self.unreadable else None

    def amend(self, arguments: str) -> Call:
        """Give the waiting call other arguments, in the history too."""
        old = self.waiting[0]
        new = self.waiting[0] = replace(old, arguments=arguments)
        self.unreadable = [id for id in self.unreadable if id != old.id]
        at = max(at for at, message in enumerate(self.messages) if message.calls)
        calls = tuple(new if call is old else call for call in self.messages[at].calls)
        self.messages[at] = replace(self.messages[at], calls=calls)
        return new

    def returned(self, text: str, *, failed: bool = False, ours: bool = False) -> Message:
        """Answer the waiting call. `ours` says that the text is kotto's own wording."""
        call = self.waiting.pop(0)
        kind: Literal["wording", "said"] = "wording" if ours else "said"
        result = Message("tool", text, call_id=call.id, name=call.name, failed=failed, kind=kind)
        self.messages.append(result)
        if failed:
            self.last_failure = text
        else:
            self.failed_turns = 0
        self.note()
        return result

    def corrected(self, text: str, *, ours: bool) -> None:
        """Answer a turn that held no call."""
        self.last_failure = text
        self.note(Message("user", text, kind="wording" if ours else "said"))

    def note(self, *messages: Message) -> None:
        self.held += messages
        if not self.waiting:
            self.messages += self.held
            self.held = []

    def end(self) -> None:
        while self.waiting:
            self.returned(wording.NOT_RUN, failed=True, ours=True)


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def object_text(arguments: str) -> str | None:
    """Arguments as the JSON text of an object, if they are one, however often it was encoded."""
    while True:
        try:
            value = json.loads(arguments.strip() or "null", parse_constant=_refuse_constant)
        except (ValueError, RecursionError):
            return None
        if not isinstance(value, str):
            return arguments if isinstance(value, dict) else "{}" if value is None else None
        arguments = value

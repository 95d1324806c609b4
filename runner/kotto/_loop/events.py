"""What happens in a run. A generation's state is the fold of these events.

The public ones come first. A field that is not in an event's repr is private to kotto, and is left
out of `to_json`. Journals store every event that is not `transient`, so only add to them.
"""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal

from kotto._conversation import exchange
from kotto._conversation.history import write_message
from kotto._conversation.messages import Call, CallStatus, Message
from kotto._conversation.usage import Usage, write_usage
from kotto._loop.data import Decision, Needs, Offer, Opening, Outcome, Setup, Terms, ToolRules


def _private(default: Any) -> Any:
    return field(default=default, repr=False, kw_only=True)


@dataclass(frozen=True)
class ToolCall:
    """A call as an event shows it: its `id`, the tool's `name`, and the `arguments` as a dict."""

    id: str
    name: str
    arguments: dict[str, Any]

    @classmethod
    def _of(cls, call: Call) -> "ToolCall":
        return cls(call.id, call.name, json.loads(call.arguments))


@dataclass(frozen=True, kw_only=True)
class Event:
    """The base of all events.

    Attributes:
        type: The event's name in JSON, such as `"call_started"`.
        run_id: The generation that it belongs to.
        parent_id: The generation whose tool or hook started that one, or None at the top.
    """

    type: ClassVar[str]
    _public: ClassVar[bool] = True
    _transient: ClassVar[bool] = False

    run_id: str = ""
    parent_id: str | None = None

    def to_json(self) -> str:
        """Return the event as one line of JSON, ready for a log or a server-sent event."""
        shown = {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
        text = json.dumps({"type": self.type, **shown}, default=_plain)
        # A model may write 1e999. JSON has no word for that, so it goes as text.
        is_plain = "Infinity" not in text and "NaN" not in text
        return text if is_plain else json.dumps(json.loads(text, parse_constant=str))


def _plain(value: object) -> object:
    if isinstance(value, Message):
        return write_message(replace(value, sealed=None))
    return write_usage(value) if isinstance(value, Usage) else vars(value)


@dataclass(frozen=True)
class RunStarted(Event):
    """A generation has started, or has been resumed. `agent` is a class's name, or empty."""

    type = "run_started"
    agent: str
    model: str
    setup: Setup | None = _private(None)
    opening: Opening | None = _private(None)
    """None on resuming."""
    label: str = _private("")


@dataclass(frozen=True)
class Text(Event):
    """A piece of what the model says, as it arrives. It is not stored."""

    type = "text"
    _transient = True
    text: str


@dataclass(frozen=True)
class Reasoning(Event):
    """A piece of the model's reasoning, as it arrives. It is not stored."""

    type = "reasoning"
    _transient = True
    text: str


@dataclass(frozen=True)
class Retry(Event):
    """A request failed with `error`; `model` is asked next. Text since the last reply is void."""

    type = "retry"
    error: str
    model: str


@dataclass(frozen=True)
class Reply(Event):
    """The whole of a model's turn, and what it cost. None of its calls has run yet."""

    type = "reply"
    message: Message
    usage: Usage
    model: str
    stubs: bool = _private(False)
    """Whether the model was asked to write its calls as text."""


@dataclass(frozen=True)
class ApprovalNeeded(Event):
    """A call is about to be put up for approval. Its arguments are the validated ones."""

    type = "approval_needed"
    call: ToolCall


@dataclass(frozen=True)
class CallStarted(Event):
    """A tool is about to run."""

    type = "call_started"
    call: ToolCall


@dataclass(frozen=True)
class CallProgress(Event):
    """A running tool has reported how far it is, in units of its own. It is not stored."""

    type = "call_progress"
    _transient = True
    call: ToolCall
    done: float
    total: float | None = None
    message: str | None = None


@dataclass(frozen=True)
class CallFinished(Event):
    """A call has its `result`, the text that the model is told. Every call gets one of these.

    That includes refused and skipped calls, and kotto's own `result`, `exit` and `error`.
    """

    type = "call_finished"
    call: ToolCall
    result: str
    failed: bool = False
    seconds: float = 0.0
    ours: bool = _private(False)
    """Whether the result is kotto's own wording."""
    attached: tuple[Message, ...] = _private(())
    outcome: Outcome | None = _private(None)
    """Set where the call ends the generation."""
    handoff: Setup | None = _private(None)
    attributes: dict[str, str] | None = _private(None)
    """The `Use[T]` attributes that have changed, as JSON text."""
    closing: bool = _private(False)
    """True where the generation ended first. Resuming takes such a result back."""
    late: bool = _private(False)
    """True where the tool returned after the generation had stopped. Resuming takes it up."""
    status: CallStatus | Literal["withheld"] | None = _private(None)
    """`withheld` marks an answer that the user's code blocked, which no history is to keep."""
    kept: str = _private("")
    """The whole result, where `result` is only its first page."""
    tools: tuple[str, ...] = _private(())
    """The tools that the model gains with this result."""
    raised: bool = _private(False)
    """Whether the result tells of an exception, and is not written for anyone to read."""


@dataclass(frozen=True)
class RunFinished(Event):
    """A generation has ended. `usage` is that of its own turns, without nested generations."""

    type = "run_finished"
    outcome: Literal["done", "paused", "failed", "cancelled"]
    usage: Usage


class Internal(Event):
    """The base of the events that listeners do not hear."""

    _public = False


@dataclass(frozen=True)
class StateRead(Internal):
    type = "state_read"
    lines: tuple[str, ...]
    """A line for each piece of state, or "" for one that has not changed."""
    attached: tuple[Message, ...] = ()
    """The pictures and documents of the pieces that have changed."""


@dataclass(frozen=True)
class ToolsOffered(Internal):
    """The tools that the model may call from now on. A field that is None has not changed."""

    type = "tools_offered"
    offer: Offer | None = None
    tools: dict[str, ToolRules] | None = None
    fixed_size: int | None = None
    suggested: tuple[str, ...] = ()
    """The best searchable tools for the user's message."""


@dataclass(frozen=True)
class ReplyDiscarded(Internal):
    """A reply that was paid for but made no turn. Only earlier releases' runs hold one."""

    type = "reply_discarded"
    usage: Usage


@dataclass(frozen=True)
class RequestFailed(Internal):
    """A model has failed for good."""

    type = "request_failed"
    outcome: Outcome
    overflow: bool = False


@dataclass(frozen=True)
class SummaryPlanned(Internal):
    """All but the last `keeps` messages are to be summarised. The sizes are in characters."""

    type = "summary_planned"
    keeps: int
    part_size: int
    most: int
    drops: int = 0
    """How many of the oldest system messages have no room beside the summary."""
    needs_text: bool = False
    """Whether a blank reply is refused. Earlier releases took it for the summary."""


@dataclass(frozen=True)
class CallAmended(Internal):
    type = "call_amended"
    call_id: str
    arguments: str


@dataclass(frozen=True)
class CallValidated(Internal):
    type = "call_validated"
    call_id: str
    arguments: str | None = None
    """The validated arguments as JSON text, where the call needs approval."""
    terms: Terms | None = None
    confirm: bool = False
    """True if the call repeats one whose outcome is unknown, and so needs approval."""


@dataclass(frozen=True)
class CallPermitted(Internal):
    """A call's `when` and `OneOf`s hold, just before it starts."""

    type = "call_permitted"
    call_id: str


@dataclass(frozen=True)
class CallPaused(Internal):
    type = "call_paused"
    call_id: str
    needs: Needs | Literal["nested"]
    """`nested` means that a generation inside the tool has paused."""
    ask_again: bool = False
    """True where there was nobody to ask."""
    attributes: dict[str, str] | None = None
    question: str = ""
    """The question's id. Earlier releases always used the call's."""


@dataclass(frozen=True)
class CallDecided(Internal):
    type = "call_decided"
    call_id: str
    decision: Decision


@dataclass(frozen=True)
class CallDeferred(Internal):
    """`approve` said yes ahead of the call's turn. It is asked again when that comes."""

    type = "call_deferred"
    call_id: str


@dataclass(frozen=True)
class CallBlocked(Internal):
    """Today's code does not accept a call that was to run, so it may be decided anew."""

    type = "call_blocked"
    call_id: str
    question: str = ""


@dataclass(frozen=True)
class CallReopened(Internal):
    """Today's code would not run a call as it was shown, so its question or approval is void."""

    type = "call_reopened"
    call_id: str


@dataclass(frozen=True)
class CallRetried(Internal):
    """A call repeats the failed call `earlier`, and takes over that call's generations."""

    type = "call_retried"
    call_id: str
    earlier: str


@dataclass(frozen=True)
class TwinFound(Internal):
    """A sibling that no record could tell from this generation has overlapped with it."""

    type = "twin_found"


@dataclass(frozen=True)
class Corrected(Internal):
    """A reply with no call in it was sent back."""

    type = "corrected"
    text: str
    ours: bool = False


@dataclass(frozen=True)
class Ended(Internal):
    """The outcome is known. The calls that are still open are closed next."""

    type = "ended"
    outcome: Outcome
    accepts_reply: bool = False
    """Whether it is the verdict on a reply with no call in it, which the history then keeps."""
    attributes: dict[str, str] | None = None


@dataclass(frozen=True)
class Remembered(Internal):
    """A chat was given these messages. A resumed run replaces them, so the chat has them once."""

    type = "remembered"
    count: int
    digest: str


@dataclass(frozen=True)
class Sending(Internal):
    """A request is about to be sent."""

    type = "sending"
    _transient = True
    request: exchange.Request
    model: exchange.Model
    stubs: bool


@dataclass(frozen=True)
class Arriving(Internal):
    """A piece of a reply, as the provider gave it."""

    type = "arriving"
    _transient = True
    delta: exchange.Delta


@dataclass(frozen=True)
class Received(Internal):
    """A reply as the provider gave it."""

    type = "received"
    _transient = True
    reply: exchange.Reply


@dataclass(frozen=True)
class Reconsidered(Internal):
    """A stored reply that the observers never let through. They see it before its calls run."""

    type = "reconsidered"
    _transient = True
    reply: Reply


@dataclass(frozen=True)
class Piece(Internal):
    """A piece of the answer, for `stream`."""

    type = "piece"
    _transient = True
    value: Any

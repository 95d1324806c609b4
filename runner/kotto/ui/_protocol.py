"""What both protocols share: a request as it is used, its faults, and writing events."""

import json
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

from kotto._conversation.media import Document, Image
from kotto._conversation.messages import Message
from kotto._engine.records.decisions import Returned, Verdict, WaitingCall
from kotto._engine.records.run_info import MAX_ID
from kotto._errors import UsageError
from kotto._manifest import exact_json
from kotto._signals import Feedback
from kotto.ui._answer import Answer, Display, Text
from kotto.ui._threads import MAX_MESSAGE_ID

T = TypeVar("T")
_MAX_DEPTH = 300
_KINDS: dict[type, str] = {dict: "an object", list: "an array", str: "text", bool: "true or false"}
_encode = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode
"""It writes ASCII, so that no character can end an event's line."""


class Refusal(Exception):
    """A request that is not served. The text names the cause, and is sent to the client."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Sent(NamedTuple):
    """A user's message."""

    id: str
    text: str = ""
    files: tuple[Image | Document, ...] = ()


@dataclass
class Posted:
    """All that is taken from a client's request."""

    thread: str
    message: Sent | None = None
    """The user's last message."""
    is_last: bool = False
    """Whether nothing follows that message, so that it may be a new one."""
    decisions: dict[str, Verdict] = field(default_factory=dict)
    """By the ids that the client was given for the questions."""


class Exchange(NamedTuple):
    """A user's message and its answer, for catching up."""

    id: str
    input: Message
    answer: Answer


class Writer(Display):
    """Writes the changes to an answer as server-sent events, less what the client has."""

    headers: ClassVar[dict[str, str]] = {}
    answer: Answer

    def __init__(self) -> None:
        self._lines: list[str] = []

    def begin(self, answer: Answer) -> None:
        self.answer, answer.display = answer, self

    def finish(self) -> None:
        """Write the ending of the answer."""
        raise NotImplementedError

    def said(self, text: Text) -> None:
        self.text_started(text)
        self.text_added(text.text)
        self.text_ended()

    def take(self) -> bytes:
        lines, self._lines = self._lines, []
        return "".join(lines).encode()

    def _write(self, type: str, **fields: object) -> None:
        self._lines.append(f"data: {dumps({'type': type, **fields})}\n\n")


def dumps(data: object) -> str:
    try:
        return _encode(data)
    except ValueError:  # A model may write 1e999. JSON has no word for that, so it goes as text.
        return _encode(json.loads(json.dumps(data), parse_constant=str))


def read_body(text: str) -> dict[str, Any]:
    try:
        body = json.loads(text)
    except RecursionError:
        raise Refusal(400, "The body is nested too deeply.") from None
    except ValueError as error:
        raise Refusal(400, f"The body is not JSON: {error}.") from None
    if exact_json.reaches_depth(body, _MAX_DEPTH):
        raise Refusal(400, "The body is nested too deeply.")
    return need(body, dict, "The body")


def need(value: object, kind: type[T], where: str) -> T:
    if not isinstance(value, kind):
        named = where if " " in where else f"`{where}`"
        raise Refusal(400, f"{named} must be {_KINDS[kind]}.")
    return value


def objects(value: object, where: str) -> list[dict[str, Any]]:
    return [need(each, dict, f"{where}[{at}]") for at, each in enumerate(need(value, list, where))]


def thread_id(value: object, where: str) -> str:
    return _id(value, where, MAX_ID)


def message_id(value: object, where: str) -> str:
    return _id(value, where, MAX_MESSAGE_ID)


def _id(value: object, where: str, most: int) -> str:
    if not (isinstance(value, str) and 0 < len(value) <= most and value.isprintable()):
        raise Refusal(400, f"{where} must be printable text of 1 to {most} characters.")
    return value


def read_file(data: str, media_type: str, name: str, where: str) -> Image | Document:
    """Return an attachment from base64 or a `data:` URL. No other address is ever fetched."""
    if "://" in data[:20] or data.startswith("blob:"):
        raise Refusal(400, f"`{where}` is an address. Send the file's own data.")
    try:
        if media_type.startswith("image/"):
            return Image.from_base64(data)
        return Document.from_base64(data, name=name)
    except UsageError as error:
        raise Refusal(400, f"`{where}` cannot be used. {error}") from None


def verdict(decision: dict[str, Any], where: str) -> Verdict:
    """Return what `{"approved": ..., "reason": ...}` decides."""
    if need(decision.get("approved"), bool, f"{where}.approved"):
        return True
    reason = need(decision.get("reason") or "", str, f"{where}.reason")
    return Feedback(reason) if reason.strip() else False


def may_decide(question: WaitingCall, decision: Verdict) -> bool:
    """Return whether a client may so decide. It gives a result only where a tool asked for one."""
    if isinstance(decision, Returned):
        return question.needs == "result"
    if decision is True:  # Any other call has run already, and a yes would run it again.
        return question.needs == "approval"
    return question.needs != "outcome"


def describe(question: WaitingCall) -> dict[str, Any]:
    """Return what an approver must know of a call besides its tool and arguments."""
    names = ("needs", "agent", "path", "defaults")
    return {name: getattr(question, name) for name in names}

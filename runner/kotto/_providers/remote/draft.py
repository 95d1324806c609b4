"""A reply as it arrives, whatever the wire, and the rules for what may come of it."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from kotto import _errors as errors
from kotto._conversation.exchange import Delta, Emit, Reply, Request
from kotto._conversation.messages import Call, Message, Sealed
from kotto._conversation.usage import Usage
from kotto._loop import reading
from kotto._providers.remote.faults import Fault

MAX_REPLY = 16 * 2**20
"""The most bytes in a body or an event, and the most characters in all of a reply's pieces."""

# What a call or a block costs against the limit, so that an endless run of empty ones ends too.
_PART_SIZE = 1_024


def too_large() -> Fault:
    return Fault(errors.ReplyTooLargeError, f"the limit is {MAX_REPLY // 2**20} MiB")


@dataclass(eq=False)
class OpenCall:
    id: str
    name: str
    pieces: list[str] = field(default_factory=list)
    may_hide_cut: bool = False
    """The server parsed the arguments, so that a cut would not show in them."""

    @property
    def is_complete(self) -> bool:
        try:
            return isinstance(json.loads("".join(self.pieces)), dict | str)
        except (ValueError, RecursionError):
            return False


class Draft:
    def __init__(self, emit: Emit | None) -> None:
        self.calls: list[OpenCall] = []
        self.stop: Literal["end", "ceiling", "window", "refusal"] | None = None
        """Why the model stopped. None while it has not."""
        self.refusal = ""
        self.usage = Usage(turns=1)
        self.sealed: Sealed | None = None
        self.size = 0
        self.emitted = False
        self.tool_names: dict[str, str] = {}
        """The tools' own names, by the names that they were sent under."""
        self._emit = emit
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._announced = 0

    @property
    def streams(self) -> bool:
        return self._emit is not None

    def grow(self, size: int) -> None:
        """Count what has arrived. A stream that does not grow has stalled."""
        self.size += size
        if self.size > MAX_REPLY:
            raise too_large()

    def begin_part(self, size: int = 0) -> None:
        self.grow(_PART_SIZE + size)

    def add_text(self, text: str | None) -> None:
        self._add(self._text, "text", text)

    def add_reasoning(self, text: str | None) -> None:
        self._add(self._reasoning, "reasoning", text)

    def open_call(self, id: Any, name: str | None) -> OpenCall:
        call = OpenCall(str(id or ""), _text(name or ""))
        self.begin_part(len(call.id) + len(call.name))
        self.calls.append(call)
        return call

    def add_arguments(self, call: OpenCall, arguments: Any) -> None:
        if not isinstance(arguments, str | None):
            call.may_hide_cut = True
            arguments = json.dumps(arguments, ensure_ascii=False)
        if not arguments:
            return
        self.grow(len(arguments))
        if self._emit and not call.pieces:
            self._announce_next(call)
        call.pieces.append(arguments)
        if self._announced and call is self.calls[self._announced - 1]:
            self._send(Delta("arguments", arguments))

    def settle_arguments(self, call: OpenCall, arguments: Any) -> None:
        """Take a call's final arguments, of which some or all may have come as pieces."""
        had = "".join(call.pieces)
        if isinstance(arguments, str) and arguments.startswith(had):
            self.add_arguments(call, arguments[len(had) :])
        elif arguments:
            call.pieces.clear()
            self.add_arguments(call, arguments)

    def calls_are_closed(self) -> None:
        """Something came after the calls, so a cut cannot have touched them."""
        for call in self.calls:
            call.may_hide_cut = False

    def reply(self, request: Request, ceiling: int | None) -> Reply:
        text, calls = "".join(self._text), self.calls
        if self.stop is None:
            raise Fault(errors.TransportError, "the reply ended before it was complete")
        if self.stop == "refusal" or self.refusal:
            raise Fault(errors.RefusalError, self.refusal or text)
        if self.stop != "end" and not (request.grammar and _holds_a_call(text)):
            calls = self._complete_calls(ceiling)
        if not calls and not text.strip():
            raise Fault(errors.MalformedReplyError, "it has neither text nor a call")
        for call in calls[self._announced :] if self._emit else ():
            self._announce(call)
        made = tuple(Call(call.id, self._name(call), "".join(call.pieces)) for call in calls)
        reasoning = "".join(self._reasoning)
        message = Message("assistant", text, calls=made, reasoning=reasoning, sealed=self.sealed)
        return Reply(message, self.usage)

    def _complete_calls(self, ceiling: int | None) -> list[OpenCall]:
        calls = self.calls[:-1] if self.calls and self.calls[-1].may_hide_cut else self.calls
        # With calls that arrive side by side, more than the last can be cut.
        whole = [c for c in calls if c.is_complete or (not c.pieces and c is not self.calls[-1])]
        if whole:
            return whole
        if self.stop == "window":
            raise Fault(errors.ContextOverflowError, "the reply ran into its end")
        detail = f"the ceiling was {ceiling:,} tokens" if ceiling else "the ceiling was its own"
        raise Fault(errors.OutputLimitError, detail)

    def _add(self, pieces: list[str], kind: Literal["text", "reasoning"], text: str | None) -> None:
        if text:
            self.grow(len(_text(text)))
            pieces.append(text)
            if self._emit:
                self._send(Delta(kind, text))

    def _announce_next(self, call: OpenCall) -> None:
        """Listeners hear of one call at a time, so one that comes too early waits for the end."""
        count = self._announced
        is_next = call.name and self.calls[count : count + 1] == [call]
        if is_next and (not count or self.calls[count - 1].is_complete):
            self._announce(call)

    def _announce(self, call: OpenCall) -> None:
        self._announced += 1
        self._send(Delta("call", self._name(call)))
        if call.pieces:
            self._send(Delta("arguments", "".join(call.pieces)))

    def _name(self, call: OpenCall) -> str:
        return self.tool_names.get(call.name, call.name)

    def _send(self, delta: Delta) -> None:
        assert self._emit
        self.emitted = True
        self._emit(delta)


def _holds_a_call(text: str) -> bool:
    """Under the stubs protocol, a model may write a whole call and then ramble to the ceiling."""
    return bool(reading.read(Message("assistant", text), calls_in_text=True).calls)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise Fault(errors.MalformedReplyError, f"it has a {type(value).__name__} in place of text")
    return value


def token_count(report: Any, *path: str) -> int | None:
    """The count at this path of a usage report, if there is one."""
    for key in path:
        report = report.get(key) if isinstance(report, dict) else None
    return report if type(report) is int and report >= 0 else None

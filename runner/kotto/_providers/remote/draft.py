"""A reply as it arrives, whatever the wire, and the rules for what may come of it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from kotto import _errors as errors
from kotto._conversation.exchange import Delta, Emit, Reply, Request
from kotto._conversation.messages import Call, Message, Sealed
from kotto._conversation.usage import Usage
from kotto._loop import reading
from kotto._manifest import exact_json
from kotto._providers.prices import Terms
from kotto._providers.remote.faults import Fault
from kotto._providers.remote.names import SentTools

MAX_REPLY = 16 * 2**20
"""The most bytes in a body or an event, and the most characters in all of a reply's pieces."""

# What a call or a block costs against the limit, so that an endless run of empty ones ends too.
_PART_SIZE = 1_024
_LONGEST_NAME = 256
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")

_NO_TOOLS = SentTools()

_Streamed: TypeAlias = Literal["text", "reasoning", "arguments"]


def too_large() -> Fault:
    return Fault(errors.ReplyTooLargeError, f"the limit is {MAX_REPLY // 2**20} MiB")


def join_text(pieces: list[str]) -> str:
    """Return the pieces as one text. A server may cut an emoji's surrogate pair between two."""
    text = "".join(pieces)
    if text.isascii() or not _SURROGATE_PAIR.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


@dataclass(eq=False)
class OpenCall:
    """A call whose arguments are still arriving."""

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
    """Collects the pieces of one try, and passes them on to a listener."""

    def __init__(self, emit: Emit | None) -> None:
        self.calls: list[OpenCall] = []
        self.stop: Literal["end", "ceiling", "window", "refusal"] | None = None
        """Why the model stopped. None while it has not."""
        self.refusal = ""
        self.id = self.model = ""
        self.usage = Usage(turns=1)
        self.terms = Terms()
        self.sealed: Sealed | None = None
        self.size = 0
        self.tools = _NO_TOOLS
        self.may_be_empty = False
        """The wire says that the model ended its turn with nothing, on purpose."""
        self._emit = emit
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._announced = 0
        self._held: dict[_Streamed, str] = {}
        """The end of the last piece, where it can be read only with the next."""

    @property
    def streams(self) -> bool:
        return self._emit is not None

    def restart(self, reason: str) -> None:
        """Void all that has arrived, since the reply begins again."""
        if self._emit and self.size:
            self._emit(Delta("restart", reason))
        vars(self).update(vars(Draft(self._emit)), tools=self.tools)

    def grow(self, size: int) -> None:
        """Count what has arrived. A stream that does not grow has stalled."""
        self.size += size
        if self.size > MAX_REPLY:
            raise too_large()

    def identify(self, response: dict[str, Any]) -> None:
        """Take the reply's id, model and tier, which all wires give under the same keys."""
        self.id = str(response.get("id") or self.id)[:_LONGEST_NAME]
        self.model = str(response.get("model") or self.model)[:_LONGEST_NAME]
        if tier := response.get("service_tier"):
            self.terms.context["service_tier"] = str(tier)

    def begin_part(self, size: int = 0) -> None:
        self.grow(_PART_SIZE + size)

    def add_text(self, text: str | None) -> None:
        self._add(self._text, "text", text)

    def add_reasoning(self, text: str | None) -> None:
        self._add(self._reasoning, "reasoning", text)

    def settle_text(self, text: str) -> None:
        """Take the final text, of which some or all may have come as pieces."""
        self._settle(self._text, "text", text)

    def settle_reasoning(self, text: str) -> None:
        """Take the final reasoning, of which some or all may have come as pieces."""
        self._settle(self._reasoning, "reasoning", text)

    def open_call(self, id: Any, name: str | None) -> OpenCall:
        call = OpenCall(str(id or ""), _text(name or ""))
        self.begin_part(len(call.id) + len(call.name))
        self.calls.append(call)
        return call

    def add_arguments(self, call: OpenCall, arguments: Any) -> None:
        if not isinstance(arguments, str | None):
            call.may_hide_cut = True
            arguments = exact_json.dumps(arguments)
        if not arguments:
            return
        self.grow(len(arguments))
        if self._emit and not call.pieces:
            self._announce_next(call)
        call.pieces.append(arguments)
        if self._announced and call is self.calls[self._announced - 1]:
            self._stream("arguments", arguments)

    def settle_arguments(self, call: OpenCall, arguments: Any) -> None:
        """Take a call's final arguments, of which some or all may have come as pieces."""
        had = join_text(call.pieces)
        if isinstance(arguments, str) and arguments.startswith(had):
            self.add_arguments(call, arguments[len(had) :])
        elif arguments:
            call.pieces.clear()
            self.add_arguments(call, arguments)

    def calls_are_closed(self) -> None:
        """Note that something came after the calls, so a cut cannot have touched them."""
        for call in self.calls:
            call.may_hide_cut = False

    def reply(self, request: Request, ceiling: int | None) -> Reply:
        """Return the finished reply, or raise the `Fault` that says why there is none."""
        text, calls = join_text(self._text), self.calls
        if self.stop is None:
            raise Fault(errors.TransportError, "the reply ended before it was complete")
        if self.stop == "refusal" or self.refusal:
            raise Fault(errors.RefusalError, self.refusal or text)
        if self.stop != "end" and not (request.grammar and _holds_a_call(text)):
            calls = self._complete_calls(ceiling)
        # Asking again for a turn that was meant to be empty would get the same silence.
        if not (calls or text.strip() or self.may_be_empty or _follows_results(request)):
            raise Fault(errors.MalformedReplyError, "it has neither text nor a call")
        for call in calls[self._announced :] if self._emit else ():
            self._announce(call)
        self._flush("reasoning", "text", "arguments")
        made = tuple(
            Call(call.id, self._name(call), self.tools.restore_keys(join_text(call.pieces)))
            for call in calls
        )
        reasoning = join_text(self._reasoning)
        message = Message("assistant", text, calls=made, reasoning=reasoning, sealed=self.sealed)
        truncated = self.stop != "end"
        return Reply(message, self.usage, id=self.id, model=self.model, truncated=truncated)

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
                self._stream(kind, text)

    def _settle(self, pieces: list[str], kind: Literal["text", "reasoning"], text: str) -> None:
        had = join_text(pieces)
        if _text(text).startswith(had):
            self._add(pieces, kind, text[len(had) :])
        else:
            pieces[:] = [text]

    def _announce_next(self, call: OpenCall) -> None:
        """Tell listeners of the call if its turn has come. One that is early waits for the end."""
        count = self._announced
        is_next = call.name and self.calls[count : count + 1] == [call]
        if is_next and (not count or self.calls[count - 1].is_complete):
            self._announce(call)

    def _announce(self, call: OpenCall) -> None:
        assert self._emit
        self._announced += 1
        self._flush("arguments")
        self._emit(Delta("call", self._name(call)))
        self._stream("arguments", join_text(call.pieces))

    def _name(self, call: OpenCall) -> str:
        return self.tools.restore_name(call.name)

    def _stream(self, kind: _Streamed, piece: str) -> None:
        assert self._emit
        if kind in self._held:
            piece = join_text([self._held.pop(kind), piece])
        held = ""
        if "\ud800" <= piece[-1:] <= "\udbff":
            piece, held = piece[:-1], piece[-1]
        elif kind == "arguments":
            piece, held = self.tools.split_partial_key(piece)
        if held:
            self._held[kind] = held
        if piece:
            self._emit(
                Delta(kind, self.tools.restore_keys(piece) if kind == "arguments" else piece)
            )

    def _flush(self, *kinds: _Streamed) -> None:
        for kind in kinds:
            if self._emit and kind in self._held:
                self._emit(Delta(kind, self._held.pop(kind)))


def _follows_results(request: Request) -> bool:
    """Return whether the request ends in tool results, to which a model often adds nothing."""
    roles = (message.role for message in reversed(request.messages) if message.role != "system")
    return next(roles, None) == "tool"


def _holds_a_call(text: str) -> bool:
    """Return whether the text has a whole call. A model may write one, then ramble to the limit."""
    return bool(reading.read(Message("assistant", text), calls_in_text=True).calls)


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise Fault(errors.MalformedReplyError, f"it has a {type(value).__name__} in place of text")
    return value


def token_count(report: Any, *path: str) -> int | None:
    """Return the count at this path of a usage report, if there is one."""
    for key in path:
        report = report.get(key) if isinstance(report, dict) else None
    return report if type(report) is int and report >= 0 else None

"""Keeps a small model to its own plan.

Asked for one call at a time, such a model repeats its last one or invents more. But it was trained
to list all the calls that a request needs, and does that well. So it is asked for the list, and the
loop is given one call of it in each turn. The rest travels with that call, as its sealed state.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message, Sealed
from kotto._loop import reading
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._providers.local.forms import Forms
from kotto._render import wording
from kotto._render.schema import Json
from kotto._render.terminal import spelled_call

MAX_PLANNED = 12
_PROVIDER = "local"


@dataclass(frozen=True)
class _Place:
    """How far the model has come with the latest request."""

    asked: bool = False
    """Whether there is a request. A standing instruction alone may have no fixed steps."""
    last: Json | None = None
    """The call made last."""
    ahead: Sequence[Json] = ()
    """The listed calls that are still to be made."""
    failed: bool = False
    informed: bool = False
    """Whether it has been told anything since it made the list, which the list may depend on."""

    def after(self, message: Message) -> "_Place":
        if message.role == "assistant":
            return replace(self, last=next(iter(_calls(message)), {}), ahead=_planned(message))
        if message.name:
            told = message.failed or not wording.is_void(message.name, message.text)
            return replace(self, failed=message.failed, informed=self.informed or told)
        if message.kind == "state":
            return replace(self, informed=self.last is not None)
        if message.role == "system":
            return self
        if message.kind == "wording" and message.text != wording.BEGIN:
            return replace(self, failed=True, informed=True)
        return _Place(asked=message.text != wording.BEGIN)


class Pace:
    """One turn of a model that lists its calls."""

    def __init__(self, request: Request, forms: Forms) -> None:
        self._request, self._forms = request, forms
        self._place, self._messages = _Place(), list[Message]()
        for message in request.messages:
            self._place = self._place.after(message)
            self._messages.append(_retold(message, self._place))

    @property
    def applies(self) -> bool:
        """Not without a request, tools and a way out, nor under a preamble of the user's."""
        offered = self._forms.tools and self._forms.enders
        return bool(offered) and self._place.asked and wording.ONE_CALL in self._request.system

    def settled(self) -> Message | None:
        """The next call, where nothing has happened that could change it."""
        ahead = self._place.ahead
        return _said(*ahead) if ahead and not self._place.informed else None

    def request(self, *, leaving: bool = False) -> Request:
        place, tools = self._place, [] if leaving else self._forms.tools
        if not (self._lists or place.failed):
            tools = [call["name"] for call in place.ahead[:1] if call["name"] in tools]
        return replace(
            self._request,
            system=self._request.system.replace(wording.ONE_CALL, wording.ALL_CALLS, 1),
            messages=tuple(self._messages),
            grammar=self._forms.lists(tools, most=MAX_PLANNED if self._lists else 1),
        )

    @property
    def _lists(self) -> bool:
        """Whether a list is due: the first, or one after a call that cut the last one short."""
        place = self._place
        if place.last is None:
            return True
        return not (place.ahead or place.failed) and place.last.get("name") in self._forms.nested

    def repeats(self, reply: Message) -> bool:
        """Whether a further list starts with the call just made, and so has nothing to add."""
        return self._lists and _calls(reply)[:1] == [self._place.last]

    def taken(self, reply: Message) -> Message:
        """The reply's first call, with what is left to do after it."""
        # A call that mends a failed one takes that one's place in the list.
        ahead = self._place.ahead[0 if self._place.failed else 1 :]
        return _said(*calls, *ahead) if (calls := _calls(reply)) else reply


def _said(call: Json, *ahead: Json) -> Message:
    said = Message("assistant", json.dumps(call, ensure_ascii=False))
    if not ahead or call["name"] in RESERVED_NAMES:
        return said
    listed = ", ".join(spelled_call(each["name"], each["arguments"]) for each in ahead)
    return replace(said, reasoning=f"Then: {listed}", sealed=Sealed(_PROVIDER, json.dumps(ahead)))


def _retold(message: Message, place: _Place) -> Message:
    """A call in the form that the model writes, and a result with the step that comes next."""
    if message.role == "assistant" and (calls := _calls(message)):
        return replace(message, text=wording.listed(json.dumps(calls, ensure_ascii=False)))
    if message.name and place.ahead and not place.failed:
        return replace(message, text=wording.reminded(message.text, place.ahead[0]["name"]))
    return message


def _calls(message: Message) -> list[Json]:
    calls = reading.read(message, calls_in_text=True).calls
    written = [{"name": call.name, "arguments": json.loads(call.arguments)} for call in calls]
    return [call for call in written if isinstance(call["arguments"], dict)]


def _planned(message: Message) -> Sequence[Json]:
    if not message.sealed or message.sealed.provider != _PROVIDER:
        return ()
    return _calls(Message("assistant", message.sealed.data))

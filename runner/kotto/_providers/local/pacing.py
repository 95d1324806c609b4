"""Keeps a small model to its own plan.

Left alone, such a model repeats its last call or invents more. But it lists the steps of a request
well. So the `reasoning` of a first call must be such a list, which ends with the way out, and with
each result the model is reminded of the step that comes next. It remains free to call anything.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._render import wording

_STEP = r'[^;"\\\n]{1,120}'
_SENTENCE = r'[A-Z][^"\\\n]{1,160}'
_CALL = re.compile(r'\{"reasoning": "([^"]*)", "name": "([^"]+)"')
_LISTED = re.compile(r"(?:^|; )\d+\) ([^;]+)")
_DEFINITION = "kotto-reasoning"


@dataclass
class _Place:
    """How far the model has come with the latest request."""

    under_way: bool = False
    steps: list[str] = field(default_factory=list)
    done: int = 0

    def answer(self, call: re.Match[str] | None, message: Message) -> Message:
        """Take in a user's turn. `call` is the turn before it, if that was a call."""
        failed = message.text.endswith(wording.TRY_AGAIN)
        if call is None or (call[2] in RESERVED_NAMES and not failed):
            self.under_way = False
            return message
        if not self.under_way:
            self.under_way, self.steps, self.done = True, _LISTED.findall(call[1]), 0
        self.done += not failed
        if failed or self.done >= len(self.steps):
            return message
        return replace(message, text=wording.reminded(message.text, self.steps[self.done]))


def paced(request: Request, *, reasons: bool) -> Request:
    """The request with its reminders, and with `reasoning` either required or left out."""
    grammar = request.grammar or {}
    calls = grammar.get("anyOf", [])
    if not calls or not all("reasoning" in call.get("properties", ()) for call in calls):
        return request
    names = [call["properties"]["name"]["const"] for call in calls]
    if not reasons or set(names) <= set(RESERVED_NAMES):
        return replace(request, grammar={**grammar, "anyOf": [_led(call, None) for call in calls]})
    place, messages, call = _Place(), [], None
    for message in request.messages:
        messages.append(place.answer(call, message) if message.role == "user" else message)
        if message.role != "system":
            call = _CALL.match(message.text) if message.role == "assistant" else None
    form = {"type": "string", "pattern": f"^{_form(place, names, messages)}$"}
    grammar = {
        **grammar,
        "anyOf": [_led(call, {"$ref": f"#/$defs/{_DEFINITION}"}) for call in calls],
        "$defs": {**grammar.get("$defs", {}), _DEFINITION: form},
    }
    return replace(request, messages=tuple(messages), grammar=grammar)


def _led(call: dict[str, Any], reasoning: dict[str, Any] | None) -> dict[str, Any]:
    properties = {**call["properties"], "reasoning": reasoning}
    if reasoning is None:
        del properties["reasoning"]
    return {**call, "properties": properties, "required": list(properties)}


def _form(place: _Place, names: list[str], messages: list[Message]) -> str:
    if place.under_way:
        return rf"{place.done + 1}\) {_STEP}" if place.steps else _SENTENCE
    way_out = next((name for name in ("exit", "result") if name in names), None)
    asked = [each.text for each in messages if each.role == "user"][-1:] != [wording.BEGIN]
    # Without a request or an end there is nothing to list: a conversation, say, is open-ended.
    if way_out is None or not asked:
        return _SENTENCE
    return rf"1\) ({_STEP}; [0-9]{{1,2}}\) ){{0,15}}{way_out}"

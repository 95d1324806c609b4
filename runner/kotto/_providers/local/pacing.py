"""Keeps a small model to its own plan.

Left alone, such a model repeats its last call or invents more. But it lists the steps of a request
well. So the `reasoning` of a first call must be such a list, which ends with the way out, and with
each result the model is reminded of the step that comes next. When the list is done, it may only
leave.
"""

import re
from dataclasses import dataclass, field, replace

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._render import wording
from kotto._render.schema import Json

_STEP = r'[^;"\\\n]{1,100}'
_CALL = re.compile(r'\{(?:"reasoning": "([^"]*)", )?"name": "([^"]+)"')
_LISTED = re.compile(r"(?:^|; )\d+\) ([^;]+)")
_KEY = "kotto-reasoning"
_REASONING = {"reasoning": {"$ref": f"#/$defs/{_KEY}"}}
# A model that has a number in mind, where it must write a string, fills it with brackets.
_ANSWER = {"type": "string", "pattern": r"^([^\s,{}\]][\s\S]*)?$"}


@dataclass
class _Place:
    """How far the model has come with the latest request."""

    request: str = ""
    under_way: bool = False
    steps: list[str] = field(default_factory=list)
    done: int = 0

    def answer(self, call: re.Match[str] | None, message: Message) -> Message:
        """Take in a user's turn. `call` is the turn before it, if that was a call."""
        failed = message.text.endswith(wording.TRY_AGAIN)
        if call is None or (call[2] in RESERVED_NAMES and not failed):
            self.request, self.under_way = message.text, False
            return message
        if not self.under_way:
            listed = _LISTED.findall(call[1] or "")
            self.steps = [step for step in listed if not wording.is_borrowed(step, self.request)]
            self.under_way, self.done = True, 0
        self.done += not failed
        if failed or self.done >= len(self.steps):
            return message
        return replace(message, text=wording.reminded(message.text, self.steps[self.done]))

    def is_over(self, last: Message) -> bool:
        """Whether only the way out is left of the list."""
        failed = wording.TRY_AGAIN in last.text
        return self.under_way and not failed and 0 < len(self.steps) <= self.done + 1


def paced(request: Request, *, reasons: bool) -> Request:
    """The request with its reminders, and with `reasoning` either required or left out."""
    grammar = request.grammar or {}
    calls = grammar.get("anyOf", [])
    if not calls or not all("reasoning" in call.get("properties", ()) for call in calls):
        return request
    calls = [call["properties"] for call in calls]
    bare = replace(request, grammar={**grammar, "anyOf": [_call(call) for call in calls]})
    # No list is asked for without tools, without a way out, or under a preamble of the user's.
    if not reasons or wording.LIST_STEPS not in request.system:
        return bare
    place, messages, last = _Place(), [], None
    for message in request.messages:
        messages.append(place.answer(last, message) if message.role == "user" else message)
        if message.role != "system":
            last = _CALL.match(message.text) if message.role == "assistant" else None
    if place.request == wording.BEGIN:  # Asked for nothing, it would copy the example's list.
        return bare
    way_out = "exit" if calls[-1]["name"]["const"] == "exit" else "result"
    listing = rf"1\) ({_STEP}; [0-9]{{1,2}}\) ){{1,11}}{way_out}"
    form = rf"{place.done + 1}\) {_STEP}" if place.under_way else listing
    led = [_call(call, _REASONING) for call in calls]
    if way_out == "exit" and not place.under_way:
        # It may leave at once, but not straight after listing things to do.
        led[-1] = _call(calls[-1], {"reasoning": {"const": "1) exit"}})
    if place.is_over(messages[-1]):
        led = [call for call in led if _name(call) in RESERVED_NAMES]
    shared = {**grammar.get("$defs", {}), _KEY: {"type": "string", "pattern": f"^{form}$"}}
    return replace(request, messages=tuple(messages), grammar={"anyOf": led, "$defs": shared})


def without_repeat(request: Request, reply: str) -> Request | None:
    """The paced request less one tool, if the reply only repeats the call that has just succeeded.

    That is how a model carries out a step that it made up, for which it has no tool. A repeat that
    it means is listed under the same verb, as in "1) ring the bell; 2) ring it again".
    """
    said = [message.text for message in request.messages if message.role == "assistant"]
    before, now = _CALL.match(said[-1] if said else ""), _CALL.match(reply)
    if not (before and now and before[1] and now[1] and request.grammar):
        return None
    if now[1].startswith("1)") or wording.TRY_AGAIN in request.messages[-1].text:
        return None
    steps = dict(re.findall(r"(\d+)\) (\w+)", before[1]))
    number, verb = re.findall(r"(\d+)\) (\w*)", now[1])[0]
    same_call = "".join(said[-1][before.end(1) :].split()) == "".join(reply[now.end(1) :].split())
    if not same_call or steps.get(str(int(number) - 1)) == verb or now[2] in RESERVED_NAMES:
        return None
    others = [call for call in request.grammar["anyOf"] if _name(call) != now[2]]
    return replace(request, grammar={**request.grammar, "anyOf": others})


def _name(call: Json) -> str:
    return str(call["properties"]["name"]["const"])


def _call(parts: Json, lead: Json | None = None) -> Json:
    name, arguments = parts["name"], parts["arguments"]
    if name["const"] == "result" and arguments["properties"]["value"] == {"type": "string"}:
        arguments = {**arguments, "properties": {**arguments["properties"], "value": _ANSWER}}
    properties = {**(lead or {}), "name": name, "arguments": arguments}
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }

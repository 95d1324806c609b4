"""What a reply's text says: its reasoning and, under the stubs protocol, its calls."""

import json
import re
from dataclasses import replace
from typing import Any

from kotto._conversation.encode import sendable
from kotto._conversation.messages import Call, Message

OPEN, CLOSE = "<think>", "</think>"

_LANDMARK = re.compile(rf'{OPEN}|{CLOSE}|\{{(?=\s*")')
_SEPARATOR = re.compile(r"(?:[\s,]|```(?:json)?|</?tool_call>)*")
# Small models put raw line ends inside strings.
_DECODER = json.JSONDecoder(strict=False)


def read(message: Message, *, calls_in_text: bool) -> Message:
    """The message with its thinking set apart, and its calls where native ones would be."""
    text, reasoning = sendable(message.text), message.reasoning
    if text.lstrip().startswith(OPEN):
        thought, _, text = text.lstrip().removeprefix(OPEN).partition(CLOSE)
        text, reasoning = text.lstrip(), reasoning + thought.strip()
    message = replace(message, text=text, reasoning=sendable(reasoning))
    found = _calls(text) if calls_in_text and not message.calls else []
    if not found:
        return message
    calls = tuple(Call("", sendable(call["name"]), _arguments(call)) for call in found)
    said = " ".join(str(call["reasoning"]) for call in found if call.get("reasoning"))
    return replace(message, text=sendable(said), calls=calls)


def _calls(text: str) -> list[dict[str, Any]]:
    """The first call outside any thinking, and those that follow it with no prose between."""
    found: list[dict[str, Any]] = []
    position = last_end = 0
    while landmark := _LANDMARK.search(text, position):
        position = landmark.end()
        if landmark[0] == OPEN:
            position = text.find(CLOSE, position) + len(CLOSE)
            if position < len(CLOSE):
                break
        elif landmark[0] == CLOSE:
            # The chat template opened the thinking, so all that came before was thought.
            found = []
        else:
            try:
                value, position = _DECODER.raw_decode(text, landmark.start())
            except (ValueError, RecursionError):
                # Whatever looks like a call further on may be a part of this broken one.
                resume = re.compile(rf"{CLOSE}|```|\n\n").search(text, position)
                position = resume.start() if resume else len(text)
                continue
            adjacent = not found or _SEPARATOR.fullmatch(text, last_end, landmark.start())
            if _is_call(value) and adjacent:
                found.append(value)
                last_end = position
    return found


def _is_call(value: dict[str, Any]) -> bool:
    shaped = "arguments" in value or value.keys() <= {"name", "reasoning", "parameters"}
    return shaped and isinstance(value.get("name"), str)


def _arguments(call: dict[str, Any]) -> str:
    return sendable(json.dumps(call.get("arguments", call.get("parameters")), ensure_ascii=False))

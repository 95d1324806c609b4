"""The one reader of a reply's text: its `<think>` blocks, its prose and the calls written in it.

Text is fed in pieces of any size, and gives the same reading however it is cut.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

from kotto._conversation.encode import escape_surrogates
from kotto._conversation.exchange import Delta
from kotto._conversation.messages import Call, Message
from kotto._manifest import exact_json

OPEN, CLOSE = "<think>", "</think>"
MAX_NESTING = 200
"""Deeper JSON could be neither decoded nor stored."""

_TAGS = (OPEN, CLOSE, "<tool_call>", "</tool_call>", "```json")
_LANDMARK = re.compile(rf'{OPEN}|{CLOSE}|\{{(?=\s*")')
_WRAPPING = r"(?:[\s,\[\]]|```(?:json)?|</?tool_call>)*"
_ONLY_WRAPPING = re.compile(_WRAPPING)
_RESUME = re.compile(rf"{CLOSE}|```|\n\n")
# Outside a string: a quote, a bracket, or a character that JSON cannot have there.
_STRUCTURE = re.compile(r"[^\s\w,:.+-]")
_STRING_PART = re.compile(r'(?:[^"\\]++|\\.)*+', re.S)


class ReplyReader:
    """Splits text into `reasoning`, `text`, and each JSON object as `call` and `arguments`."""

    def __init__(self, *, calls_in_text: bool) -> None:
        self.calls: list[dict[str, Any]] = []
        """The first call outside any thinking, and those that follow it with no prose between."""
        self.reasoning: list[str] = []
        self.text: list[str] = []
        """All that follows a leading think block."""
        self._calls_in_text = calls_in_text
        self._phase: Literal["start", "thought", "gap", "body"] = "start"
        self._place: Literal["prose", "thought", "object", "broken"] = "prose"
        self._lead = self._held = self._wrapping = ""
        self._has_prose = False
        self._object: list[str] = []
        self._depth, self._in_string = 0, False

    def feed(self, text: str, *, last: bool = False) -> Iterator[Delta]:
        """Read the next piece. With `last`, nothing is held back for a later one."""
        text, self._lead = self._lead + text, ""
        if self._phase == "start":
            if OPEN.startswith(text.lstrip()) and not last:
                self._lead = text
                return
            thinks = text.lstrip().startswith(OPEN)
            self._phase = "thought" if thinks else "body"
            text = text.lstrip().removeprefix(OPEN) if thinks else text
        if self._phase == "thought":
            thought, closed, text = text.partition(CLOSE)
            if not (closed or last):
                thought, self._lead = _split_unfinished(thought, (CLOSE,))
            self.reasoning.append(thought)
            yield from [Delta("reasoning", thought)] if thought else []
            self._phase = "gap" if closed else "thought"
        if self._phase == "gap":
            text = text.lstrip()
            self._phase = "body" if text else "gap"
        if self._phase == "body":
            self.text.append(text)
            deltas = self._body(text, last) if self._calls_in_text else [Delta("text", text)]
            yield from (delta for delta in deltas if delta.text or delta.kind == "call")

    def _body(self, text: str, last: bool) -> Iterator[Delta]:
        text, self._held, at = self._held + text, "", 0
        while at < len(text) or (last and self._place == "object"):
            if self._place == "object":
                end, whole = self._scan_object(text, at)
                self._object.append(text[at:end])
                yield Delta("arguments", text[at:end])
                if whole is None and not last:
                    self._held = text[end:]
                    return
                source, self._object, at = "".join(self._object), [], end
                self._place = "prose" if whole and self._take_object(source) else "broken"
                if self._place == "broken":
                    # What looks like a call further on may be a part of this broken one.
                    text, at = source[1:] + text[end:], 0
                    self._has_prose = True
                continue
            wanted = _RESUME if self._place == "broken" else _LANDMARK
            found = wanted.search(text, at)
            passed = text[at : found.start() if found else None]
            if not (found or last):
                passed, self._held = _split_unfinished(passed, (*_TAGS, "\n\n"), brace=True)
            yield from self._pass(passed, last=last and not found)
            if found is None:
                return
            at = found.start() if self._place == "broken" else found.end()
            if self._place == "broken":
                self._place = "prose"
            elif found[0] == CLOSE:
                # With no opening tag, the chat template opened it: all so far was thought.
                self.calls = self.calls if self._place == "thought" else []
                self._place = "prose"
            elif self._place == "thought":
                yield Delta("reasoning", found[0])
            elif found[0] == OPEN:
                self._place, self._has_prose = "thought", True
            else:
                self._place, self._depth, self._in_string = "object", 0, False
                self._wrapping, at = "", found.start()
                yield Delta("call")

    def _pass(self, text: str, *, last: bool) -> Iterator[Delta]:
        """Give text as what it is. Fences and tags around a call are held back, and dropped."""
        if self._place == "thought":
            yield Delta("reasoning", text)
        elif self._place == "prose":
            self._wrapping += text
            if not _ONLY_WRAPPING.fullmatch(text) or (last and not self.calls):
                self._has_prose = True
                yield Delta("text", self._wrapping)
                self._wrapping = ""

    def _scan_object(self, text: str, at: int) -> tuple[int, bool | None]:
        """Return where reading stopped, and whether the object closed, broke or (None) goes on."""
        while True:
            if self._in_string:
                part = _STRING_PART.match(text, at)
                at = part.end() if part else at
                if text[at : at + 1] != '"':
                    return at, None
                self._in_string, at = False, at + 1
            elif found := _STRUCTURE.search(text, at):
                at, self._in_string = found.end(), found[0] == '"'
                self._depth += (found[0] in "{[") - (found[0] in "}]")
                if found[0] not in '"{[]}' or self._depth > MAX_NESTING:
                    return at, False
                if not self._depth:
                    return at, True
            else:
                return len(text), None

    def _take_object(self, source: str) -> bool:
        """Keep the object if it is a call that counts. Return whether it is JSON at all."""
        try:
            value = exact_json.DECODER.decode(source)
        except (ValueError, RecursionError):
            return False
        counts = _is_call(value) and not (self.calls and self._has_prose)
        self.calls += [value] if counts else []
        self._has_prose = not counts
        return True


def _split_unfinished(text: str, tags: Iterable[str], brace: bool = False) -> tuple[str, str]:
    """Split off an end that the next piece may make into a tag, or into the start of an object."""
    if brace and (stripped := text.rstrip()).endswith("{"):
        return stripped[:-1], text[len(stripped) - 1 :]
    longest = max(n for tag in tags for n in range(len(tag)) if text.endswith(tag[:n]))
    return text[: len(text) - longest], text[len(text) - longest :]


def read(message: Message, *, calls_in_text: bool) -> Message:
    """Return the message with its thinking set apart, and its calls where native ones would be."""
    if not (message.text or message.reasoning):
        return message
    reader = ReplyReader(calls_in_text=calls_in_text and not message.calls)
    for _ in reader.feed(escape_surrogates(message.text), last=True):
        pass
    reasoning = escape_surrogates(message.reasoning) + "".join(reader.reasoning).strip()
    if not reader.calls:
        return replace(message, text="".join(reader.text), reasoning=reasoning)
    calls = tuple(
        Call("", escape_surrogates(call["name"]), _arguments(call)) for call in reader.calls
    )
    said = " ".join(str(call["reasoning"]) for call in reader.calls if call.get("reasoning"))
    return replace(message, text=escape_surrogates(said), reasoning=reasoning, calls=calls)


def _is_call(value: dict[str, Any]) -> bool:
    shaped = "arguments" in value or value.keys() <= {"name", "reasoning", "parameters"}
    return shaped and isinstance(value.get("name"), str)


def _arguments(call: dict[str, Any]) -> str:
    return escape_surrogates(exact_json.dumps(call.get("arguments", call.get("parameters"))))


def looks_like_call(text: str, tools: Iterable[str], *, stubs: bool) -> bool:
    """Return whether text in which no call was found is a broken try at one.

    Under stubs the try may stand anywhere. Otherwise it must open the text, since an answer may
    well quote a call.
    """
    names = "|".join(map(re.escape, tools))
    if not stubs and names == "result":
        return False
    key = r"""["']?(?:name|function|tool)["']?\s*:\s*"""
    named = rf"""[{{,]\s*{key}["']?(?:{names})(?![\w-])"""
    text = text.rpartition(CLOSE)[2].strip()
    if stubs and (re.search(named, text) or "<tool_call>" in text):
        return True
    opening = rf"""{named}|\{{\s*"(?:reasoning|arguments)"\s*:|(?:{names})\(.*\)[\s`]*\Z"""
    return bool(re.match(rf"<tool_call>|{_WRAPPING}+(?:python\s)?(?:{opening})", text, re.S))


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def object_text(arguments: str) -> str | None:
    """Return arguments as the JSON text of an object, however often they were encoded, or None."""
    while True:
        try:
            value = json.loads(arguments.strip() or "null", parse_constant=_refuse_constant)
        except (ValueError, RecursionError):
            return None
        brackets = arguments.count("[") + arguments.count("{")
        if brackets > MAX_NESTING and exact_json.reaches_depth(value, MAX_NESTING):
            return None
        if not isinstance(value, str):
            return arguments if isinstance(value, dict) else "{}" if value is None else None
        arguments = value

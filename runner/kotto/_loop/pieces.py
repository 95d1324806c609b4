"""The pieces of an answer, taken from a reply while it arrives. Each character is read once."""

import json
import re
from collections.abc import Iterator
from typing import Any

from kotto._conversation.encode import encode, sendable
from kotto._conversation.exchange import Delta
from kotto._errors import StreamError
from kotto._loop.reading import CLOSE, OPEN
from kotto._manifest.decoder import Decoder

_ARRAY = object()
# The start of a JSON string that ends neither inside an escape nor inside a surrogate pair.
_WHOLE = re.compile(r"(?:[^\\]+|\\[^u]|\\u[dD][89abAB]..\\u....|\\u(?![dD][89abAB])....)*+", re.S)


class Pieces:
    """Gives text pieces, or with `item` each element of a list, and never gives one twice."""

    def __init__(self, item: Decoder | None, *, plain: bool, calls_in_text: bool) -> None:
        self._item = item
        self._plain = plain
        self._calls_in_text = calls_in_text
        self._given: list[str] = []
        self.restart()

    def restart(self) -> None:
        """Begin a reply. It must repeat whatever an earlier one has given."""
        self._position = 0
        self._thinking = _Thinking()
        self._scanner = _Scanner(("arguments", "value")) if self._calls_in_text else None
        self._in_call = False

    def feed(self, delta: Delta) -> Iterator[Any]:
        if delta.kind == "restart":
            self.restart()
        elif delta.kind == "call":
            first = delta.text == "result" and not self._position
            self._scanner, self._in_call = _Scanner(("value",), "result") if first else None, True
        elif delta.kind == "text" and not self._in_call:
            text = self._thinking.after(delta.text)
            yield from self._text(sendable(text)) if self._plain else self._scan(text)
        elif delta.kind == "arguments":
            yield from self._scan(delta.text)

    def rest(self, answer: Any) -> Iterator[Any]:
        """What the final answer holds beyond the pieces given."""
        self.restart()
        yield from self._items(answer) if self._item else self._text(answer)
        if self._position < len(self._given):
            raise _contradiction()

    def _scan(self, text: str) -> Iterator[Any]:
        for is_item, found in self._scanner.feed(text) if self._scanner else ():
            if is_item and self._item:
                try:
                    value = self._item.decode(found)
                except Exception:
                    # The loop will have the whole answer repaired, or report it.
                    self._scanner = None
                    return
                yield from self._items([value])
            elif not is_item and not self._item:
                yield from self._text(found)

    def _text(self, text: str) -> Iterator[str]:
        if (known := self._known(list(text))) < len(text):
            yield text[known:]

    def _items(self, values: list[Any]) -> list[Any]:
        return values[self._known([encode(value) for value in values]) :]

    def _known(self, units: list[str]) -> int:
        """Note that these come next. Returns how many of them were given before."""
        before = self._given[self._position : self._position + len(units)]
        if before != units[: len(before)]:
            raise _contradiction()
        self._given += units[len(before) :]
        self._position += len(units)
        return len(before)


def _contradiction() -> StreamError:
    return StreamError(
        "The answer had to be asked for again, and now differs from the pieces already given."
        " Discard them and start again, or use `gen`, which gives only a whole answer."
    )


class _Thinking:
    """Drops a leading think block, as `reading.read` does from a whole reply."""

    def __init__(self) -> None:
        self._held = ""
        self._phase = "start"

    def after(self, text: str) -> str:
        text, self._held = self._held + text, ""
        if self._phase == "start":
            if OPEN.startswith(text.lstrip()):
                self._held = text
                return ""
            self._phase = "inside" if text.lstrip().startswith(OPEN) else "answer"
        if self._phase == "inside":
            if CLOSE not in text:
                self._held = text[-len(CLOSE) :]
                return ""
            text, self._phase = text.partition(CLOSE)[2], "gap"
        if self._phase == "gap":
            text = text.lstrip()
            self._phase = "answer" if text else "gap"
        return text


class _Scanner:
    """Follows JSON as it arrives, for the string or the array at one path of a `result`."""

    def __init__(self, path: tuple[str, ...], name: str = "") -> None:
        self._path = list(path)
        self._name = name
        self._stack: list[object] = []
        self._key_next = False
        self._string: list[str] | None = None
        self._escaped = False
        self._element: list[str] = []
        self._over = False

    def feed(self, text: str) -> Iterator[tuple[bool, str]]:
        """Yields (True, an element's JSON) or (False, a piece of the string)."""
        depth = len(self._path)
        for char in text:
            if self._over or (not self._stack and char != "{"):
                continue
            listed = self._name == "result" and self._stack[: depth + 1] == [*self._path, _ARRAY]
            between = listed and len(self._stack) == depth + 1 and self._string is None
            if between and char in ",]":
                yield from self._flush_element()
            elif listed:
                self._element.append(char)
            if self._string is not None:
                yield from self._in_string(char, self._string)
            else:
                self._outside(char)
            if listed and char in '}]"' and len(self._stack) == depth + 1 and self._string is None:
                yield from self._flush_element()
        if self._string and self._is_answer():
            yield from self._flush_string(self._string)

    def _is_answer(self) -> bool:
        return self._name == "result" and self._stack == self._path and not self._key_next

    def _outside(self, char: str) -> None:
        if char == '"':
            self._string = []
        elif char in "{[":
            self._stack.append(None if char == "{" else _ARRAY)
            self._key_next = char == "{"
        elif char in "}]":
            self._stack.pop()
            self._key_next, self._over = False, not self._stack
        elif char == ",":
            self._key_next = self._stack[-1] is not _ARRAY

    def _in_string(self, char: str, string: list[str]) -> Iterator[tuple[bool, str]]:
        if char != '"' or self._escaped:
            string.append(char)
            self._escaped = char == "\\" and not self._escaped
            return
        self._string = None
        if self._key_next:
            self._stack[-1], self._key_next = "".join(string), False
        elif self._is_answer():
            yield from self._flush_string(string)
        elif self._stack == ["name"]:
            self._name = "".join(string)

    def _flush_string(self, string: list[str]) -> Iterator[tuple[bool, str]]:
        whole = _WHOLE.match("".join(string))
        end = whole.end() if whole else 0
        raw = "".join(string[:end])
        try:
            yield False, sendable(json.loads(f'"{raw}"', strict=False))
        except ValueError:
            self._over = True
        del string[:end]

    def _flush_element(self) -> Iterator[tuple[bool, str]]:
        element, self._element = "".join(self._element).strip(), []
        if element:
            yield True, element

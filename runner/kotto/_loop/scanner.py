"""Finding the answer inside the JSON of a `result` call, while that JSON is still arriving."""

import json
import re
from collections.abc import Iterator

from kotto._conversation.encode import escape_surrogates

_ARRAY = object()
# The start of a JSON string that ends neither inside an escape nor inside a surrogate pair.
_WHOLE = re.compile(r"(?:[^\\]+|\\[^u]|\\u[dD][89abAB]..\\u....|\\u(?![dD][89abAB])....)*+", re.S)


class AnswerScanner:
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
        """Yield (True, an element's JSON) or (False, a piece of the string)."""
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
            yield False, escape_surrogates(json.loads(f'"{raw}"', strict=False))
        except ValueError:
            self._over = True
        del string[:end]

    def _flush_element(self) -> Iterator[tuple[bool, str]]:
        element, self._element = "".join(self._element).strip(), []
        if element:
            yield True, element

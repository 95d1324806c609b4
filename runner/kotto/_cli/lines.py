"""The run that each line of a kept batch is. A line is known by its content, not by its place."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from kotto._engine.records.run_info import checked_id
from kotto._manifest import exact_json


class Line(NamedTuple):
    text: str
    content: str
    """A hash that is the same however the line's JSON is spaced and ordered."""
    occurrence: int
    """1 for the first line with this content."""


class LineCounter:
    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def identify(self, text: str) -> Line:
        """Return the next line of the batch."""
        content = text
        with suppress(ValueError, RecursionError):
            content = _sorted(exact_json.loads(text))
        content = hashlib.sha256(content.encode(errors="replace")).hexdigest()[:16]
        self._seen[content] += 1
        return Line(text, content, self._seen[content])


class LineRuns:
    """Names a batch's runs. Release 0.2 named them `ID:N`, so those are found by their input.

    Args:
        stored: The ids of the runs that are kept already.
        recorded_input: Given such an id, it returns the text that the run was started with.
    """

    def __init__(
        self, batch: str, stored: Iterable[str], recorded_input: Callable[[str], str]
    ) -> None:
        self._batch = checked_id(batch)
        numbered = re.compile(re.escape(batch) + r":\d{1,9}")
        self._stored, self._recorded_input = set(stored), recorded_input
        self._numbered: dict[str, list[str]] = {}
        for id in sorted(filter(numbered.fullmatch, self._stored), key=lambda id: (len(id), id)):
            self._numbered.setdefault(_canonical(recorded_input(id)), []).append(id)

    def find(self, line: Line, as_recorded: Callable[[str], str] = str) -> str:
        """Return a line's run id.

        Args:
            as_recorded: Turns a line into the text that its run would record.
        """
        numbered = self._numbered and self._numbered.get(_canonical(as_recorded(line.text)))
        if numbered and line.occurrence <= len(numbered):
            return numbered[line.occurrence - 1]
        name = line.content + (f".{line.occurrence}" if line.occurrence > 1 else "")
        return checked_id(f"{self._batch}:{name}")

    def input_of(self, id: str, line: Line) -> str:
        """Return the line as its run began with it: a run is bound to that spacing and order."""
        recorded = self._recorded_input(id) if id in self._stored else ""
        return recorded.rpartition("\n\n")[2] or line.text


def _sorted(value: object) -> str:
    return json.dumps(value, sort_keys=True, default=repr)


def _canonical(text: str) -> str:
    """Return a message with each JSON value that stands in it spaced and ordered one way."""
    parts, done = [], 0
    for opening in re.finditer(r'[{\["]', text):
        if opening.start() >= done:
            with suppress(ValueError, RecursionError):
                value, end = exact_json.DECODER.raw_decode(text, opening.start())
                parts += [text[done : opening.start()], _sorted(value)]
                done = end
    return "".join([*parts, text[done:]]).strip()

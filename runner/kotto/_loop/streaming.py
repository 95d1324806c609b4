"""From the deltas of a reply to text events, and to the pieces that `stream` gives."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from kotto._conversation.encode import encode, escape_surrogates
from kotto._conversation.exchange import Delta
from kotto._conversation.messages import Message
from kotto._errors import StreamError
from kotto._loop import events as ev
from kotto._loop.reading import ReplyReader
from kotto._loop.scanner import AnswerScanner
from kotto._manifest.decoder import Decoder

_PLAYED_PIECE = 8


class _Item(NamedTuple):
    """An element of a list that was given."""

    written: Any
    """What the model wrote. That leaves out defaults, which may differ each time they are made."""
    decoded: Any
    """The value as plain data."""


class PartialAnswer:
    """What `stream` has given so far: text, or with `item` list elements. None is given twice."""

    def __init__(self, item: Decoder | None, *, plain: bool) -> None:
        self.item = item
        self.plain = plain
        """Whether the reply's own text is the answer, and not the value of a `result` call."""
        self._chars: list[str] = []
        self._items: list[_Item] = []
        self._position = 0

    def restart(self) -> None:
        """Begin a reply. It must repeat whatever an earlier one has given."""
        self._position = 0

    def add_text(self, text: str) -> list[str]:
        """Return the part of the text that is new, if any."""
        before = "".join(self._chars[self._position : self._position + len(text)])
        if not text.startswith(before):
            raise _contradiction()
        self._chars += (new := text[len(before) :])
        self._position += len(text)
        return [new] if new else []

    def add_item(self, value: Any, json_text: str) -> list[Any]:
        """Return the value that was decoded from this text, unless it has been given."""
        item = _Item(json.loads(json_text), json.loads(encode(value)))
        self._position += 1
        if self._position > len(self._items):
            self._items.append(item)
            return [value]
        given = self._items[self._position - 1]
        if given.written != item.written and given.decoded != item.decoded:
            raise _contradiction()
        return []

    def rest(self, answer: Any) -> list[Any]:
        """Return what the final answer holds beyond the pieces given."""
        self.restart()
        if len(answer) < len(self._items or self._chars):
            raise _contradiction()
        if not self.item:
            return self.add_text(answer)
        for given, value in zip(self._items, answer, strict=False):
            if not _agree(given.decoded, json.loads(encode(value)), given.written):
                raise _contradiction()
        return list(answer[len(self._items) :])


def _agree(one: Any, other: Any, written: Any) -> bool:
    """Return whether two decoded values are the same in all that the model wrote."""
    if one == other:
        return True
    if type(one) is type(other) is type(written) is dict:
        return all(_agree(one.get(key), other.get(key), part) for key, part in written.items())
    if type(one) is type(other) is type(written) is list:
        return len(one) == len(other) and all(map(_agree, one, other, written))
    return False


def _contradiction() -> StreamError:
    return StreamError(
        "The answer had to be asked for again, and now differs from the pieces already given."
        " Discard them and start again, or use `gen`, which gives only a whole answer."
    )


class ReplyStream:
    """Turns the deltas of one reply into `Text`, `Reasoning` and `Piece` events."""

    def __init__(self, answer: PartialAnswer | None, *, calls_in_text: bool, wants_text: bool):
        self._answer = answer
        self._wants_text = wants_text
        self._reader = ReplyReader(calls_in_text=calls_in_text)
        self._scanner: AnswerScanner | None = None
        self._has_answered = False
        if answer:
            answer.restart()

    def feed(self, delta: Delta) -> Iterator[ev.Event]:
        if delta.kind == "text":
            for part in self._reader.feed(escape_surrogates(delta.text)):
                yield from self._take(part, in_text=True)
        else:
            yield from self._take(delta, in_text=False)

    def end(self) -> Iterator[ev.Event]:
        """Give what the reader was holding back."""
        for part in self._reader.feed("", last=True):
            yield from self._take(part, in_text=True)

    def _take(self, delta: Delta, *, in_text: bool) -> Iterator[ev.Event]:
        if delta.kind == "call":
            self._scanner = None
            if in_text and not self._has_answered:
                self._scanner = AnswerScanner(("arguments", "value"))
            elif delta.text == "result" and not self._has_answered:
                self._scanner = AnswerScanner(("value",), "result")
        elif delta.kind == "arguments":
            yield from self._scan(delta.text)
        elif delta.kind == "reasoning" and delta.text:
            yield ev.Reasoning(escape_surrogates(delta.text))
        elif delta.kind == "text":
            yield ev.Text(delta.text)
            if self._answer and self._answer.plain:
                yield from map(ev.Piece, self._answer.add_text(delta.text))

    def _scan(self, json_text: str) -> Iterator[ev.Event]:
        answer = self._answer
        for is_item, found in self._scanner.feed(json_text) if self._scanner else ():
            self._has_answered = True
            if is_item and answer and answer.item:
                try:
                    value = answer.item.decode(found)
                except Exception:
                    # The loop will have the whole answer repaired, or report it.
                    self._scanner = None
                    return
                yield from map(ev.Piece, answer.add_item(value, found))
            elif found and not is_item and self._wants_text:
                yield ev.Text(found)
                yield from map(ev.Piece, answer.add_text(found) if answer else ())


def play(message: Message) -> Iterator[Delta]:
    """Give a whole message in pieces, as a stream would."""

    def in_pieces(kind: Any, text: str) -> Iterator[Delta]:
        for start in range(0, len(text), _PLAYED_PIECE):
            yield Delta(kind, text[start : start + _PLAYED_PIECE])

    yield from in_pieces("reasoning", message.reasoning)
    yield from in_pieces("text", message.text)
    for call in message.calls:
        yield Delta("call", call.name)
        yield from in_pieces("arguments", call.arguments)

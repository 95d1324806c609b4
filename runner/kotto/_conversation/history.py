"""A conversation's messages, as an immutable value that can be stored."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any, overload

from kotto._conversation.encode import escape_surrogates
from kotto._conversation.media import Document, Image
from kotto._conversation.messages import Call, Message, evolve
from kotto._errors import UsageError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FORMAT = 1


@dataclass(frozen=True)
class History(Sequence[Message]):
    """Messages in order. Every call in it is followed by its one result."""

    messages: tuple[Message, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "messages", tuple(self.messages))

    def __len__(self) -> int:
        return len(self.messages)

    def __iter__(self) -> Iterator[Message]:
        return iter(self.messages)

    @overload
    def __getitem__(self, index: int) -> Message: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Message]: ...
    def __getitem__(self, index: int | slice) -> Message | Sequence[Message]:
        return self.messages[index]

    def _repr_html_(self) -> str:
        from kotto._conversation.display import as_html

        return as_html(self.messages)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        from kotto._conversation.display import as_text

        printer.text(as_text(self.messages))

    def system(self, text: str) -> "History":
        """Return this history with a system message added."""
        return History((*self, Message("system", escape_surrogates(text))))

    def user(self, text: str, *attached: Image | Document) -> "History":
        """Return this history with a user message added."""
        images = tuple(each for each in attached if not isinstance(each, Document))
        documents = tuple(each for each in attached if isinstance(each, Document))
        return History(
            (*self, Message("user", escape_surrogates(text), images, documents=documents))
        )

    def assistant(self, text: str) -> "History":
        """Return this history with an assistant message added."""
        return History((*self, Message("assistant", escape_surrogates(text))))

    def merge(self, other: "History") -> "History":
        """Return this history, then what `other` holds beyond the start that they share."""
        shared = 0
        while shared < min(len(self), len(other)) and self[shared] == other[shared]:
            shared += 1
        while 0 < shared < len(other) and other[shared].role == "tool":
            shared -= 1
        return append_exchange(self, Exchange(other[shared:], after=shared))

    def to_json(self) -> str:
        """Return text to store, which `from_json` of any later release reads."""
        messages = write_messages(self.messages)
        text = json.dumps({"format": FORMAT, "messages": messages}, ensure_ascii=False, indent=1)
        # This turns a lone surrogate into its JSON escape, which reads back as it was.
        return escape_surrogates(text)

    @classmethod
    def from_json(cls, text: str | bytes) -> "History":
        """Return the history that `to_json` wrote, or raise `UsageError`."""
        try:
            document = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
            if type(found := document["format"]) is not int:
                raise ValueError(f"its format is {found!r}, not a whole number")
            if found != FORMAT:
                raise UsageError(
                    f"This history has format {found}, and this release reads format {FORMAT}."
                    " Upgrade kotto."
                )
            return check_history(cls(read_messages(document["messages"])))
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            reason = f"it has no {error}" if isinstance(error, KeyError) else error
            raise UsageError(
                f"This is not a history: {reason}. Give the whole text of `History.to_json()`."
            ) from None


@cache
def _adapter() -> "TypeAdapter[tuple[Message, ...]]":
    from pydantic import TypeAdapter

    return TypeAdapter(tuple[Message, ...], config={"extra": "forbid"})


def write_message(message: Message) -> object:
    return write_messages((message,))[0]


def write_messages(messages: tuple[Message, ...]) -> Sequence[object]:
    return _adapter().dump_python(messages, exclude_defaults=True)  # type: ignore[no-any-return]


def read_messages(stored: object) -> tuple[Message, ...]:
    from pydantic import ValidationError

    try:
        return _adapter().validate_python(stored)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(f"message {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None


def check_history(history: History) -> History:
    """Return the history, or raise `UsageError` if a call is broken or lacks its result."""
    waiting: set[str] = set()
    for at, message in enumerate((*history, Message("user"))):
        if message.call_id not in waiting if message.role == "tool" else waiting:
            raise UsageError(
                f"At message {at}, the history's calls and results do not pair up."
                " Keep or remove a call and its result together."
            )
        if not all(_is_object(call.arguments) for call in message.calls):
            raise UsageError(
                f"At message {at}, a call's arguments are not the JSON text of an object."
                " Correct them, or remove the call and its result."
            )
        waiting = waiting - {message.call_id} | {call.id for call in message.calls}
    return history


def _is_object(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except (ValueError, RecursionError):
        return False


def with_new_id(call: Call, taken: set[str]) -> Call:
    """Return the call under an id that is neither empty nor in `taken`, and add the id there."""
    if not call.id or call.id in taken:
        names = (f"call_{n}" for n in count(len(taken) + 1))
        call = evolve(call, id=next(name for name in names if name not in taken))
    taken.add(call.id)
    return call


@dataclass(frozen=True)
class Exchange:
    """What one branch of a conversation has added."""

    messages: Sequence[Message] = ()
    after: int = 0
    """How many messages there were when it branched off."""


def _answering(result: Message, call_id: str) -> Message:
    """Return a result for a renamed call. The notice under a first page names the call too."""
    page, old, rest = result.text.rpartition(f"id={json.dumps(result.call_id)}")
    text = f"{page}id={json.dumps(call_id)}{rest}" if result.kept and old else result.text
    return evolve(result, call_id=call_id, text=text)


def append_exchange(history: History, exchange: Exchange) -> History:
    """Return the history with a branch's messages added. A call id that is in use is replaced."""
    taken = {call.id for message in history for call in message.calls}
    renamed: dict[str, str] = {}
    added = []
    for message in exchange.messages:
        if message.kind == "summary" and len(history) > exchange.after:
            # It would stand in for what other branches have added, which it never saw.
            continue
        if message.calls:
            calls = tuple(with_new_id(call, taken) for call in message.calls)
            renamed = {old.id: new.id for old, new in zip(message.calls, calls, strict=True)}
            message = evolve(message, calls=calls)
        elif message.call_id in renamed:
            message = _answering(message, renamed[message.call_id])
        added.append(message)
    return History((*history, *added))

"""A caller's inputs as a user message."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from kotto._conversation import earlier
from kotto._conversation.encode import Attachments, Encoder, Unfinished, escape_surrogates
from kotto._conversation.media import Document, Image
from kotto._conversation.messages import Message
from kotto._errors import UsageError

MOST_CHARS = 10_000_000


class Inputs(NamedTuple):
    messages: tuple[Message, ...]
    spaced_text: Callable[[], str]
    """Gives the message's text as earlier releases wrote it. Their kept runs hold its hash."""


def user_messages(
    inputs: Sequence[object], check: Callable[[object], None] | None = None
) -> tuple[Message, ...]:
    return read_inputs(inputs, check).messages


def read_inputs(inputs: Sequence[object], check: Callable[[object], None] | None = None) -> Inputs:
    """Return one message, or none: text as it is, files attached, and the rest as JSON.

    `check` is given each object among the inputs, at any depth, and raises if it is private.
    """
    attached, texts, are_json = Attachments(), list[str](), set()
    for each in inputs:
        if isinstance(each, str):
            texts.append(escape_surrogates(each))
        elif isinstance(each, Image | Document):
            attached.add(each)
        else:
            are_json.add(len(texts))
            texts.append(Encoder(attached, MOST_CHARS, check=check).compact(each))
            if isinstance(texts[-1], Unfinished):
                raise UsageError(
                    f"The `{type(each).__name__}` among the inputs is over {MOST_CHARS:,}"
                    " characters of JSON. Give a part of it, or a tool that reads it."
                )
    images, documents = tuple(attached.images), tuple(attached.documents)
    if not (images or documents or any(texts)):
        return Inputs((), str)

    def spaced_text() -> str:
        return "\n\n".join(earlier.spaced(t) if at in are_json else t for at, t in enumerate(texts))

    return Inputs((Message("user", "\n\n".join(texts), images, documents=documents),), spaced_text)

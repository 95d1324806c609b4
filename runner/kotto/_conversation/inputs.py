"""A caller's inputs as a user message."""

from collections.abc import Callable, Sequence

from kotto._conversation.encode import Attachments, Encoder, Unfinished, escape_surrogates
from kotto._conversation.media import Document, Image
from kotto._conversation.messages import Message
from kotto._errors import UsageError

MOST_CHARS = 10_000_000


def user_messages(
    inputs: Sequence[object], check: Callable[[object], None] | None = None
) -> tuple[Message, ...]:
    """Return one message, or none: text as it is, files attached, and the rest as JSON.

    `check` is given each object among the inputs, at any depth, and raises if it is private.
    """
    attached, texts = Attachments(), []
    for each in inputs:
        if isinstance(each, str):
            texts.append(escape_surrogates(each))
        elif isinstance(each, Image | Document):
            attached.add(each)
        else:
            texts.append(Encoder(attached, MOST_CHARS, check=check).text(each))
            if isinstance(texts[-1], Unfinished):
                raise UsageError(
                    f"The `{type(each).__name__}` among the inputs is over {MOST_CHARS:,}"
                    " characters of JSON. Give a part of it, or a tool that reads it."
                )
    images, documents = tuple(attached.images), tuple(attached.documents)
    if not (images or documents or any(texts)):
        return ()
    return (Message("user", "\n\n".join(texts), images, documents=documents),)

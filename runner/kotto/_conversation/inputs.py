"""A caller's inputs as a user message."""

from collections.abc import Sequence

from kotto._conversation.encode import Attachments, encode, sendable
from kotto._conversation.media import Document, Image
from kotto._conversation.messages import Message


def user_messages(inputs: Sequence[object]) -> tuple[Message, ...]:
    """Return one message, or none: text as it is, files attached, and the rest as JSON."""
    attached, texts = Attachments(), []
    for each in inputs:
        if isinstance(each, str):
            texts.append(sendable(each))
        elif isinstance(each, Image | Document):
            attached.add(each)
        else:
            texts.append(encode(each, attached=attached))
    images, documents = tuple(attached.images), tuple(attached.documents)
    if not (images or documents or any(texts)):
        return ()
    return (Message("user", "\n\n".join(texts), images, documents=documents),)

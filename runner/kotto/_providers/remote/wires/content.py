"""A message's content, in the forms that more than one wire uses."""

import html
from dataclasses import replace
from itertools import count

from kotto._conversation.media import PDF, Document, Image
from kotto._conversation.messages import Message


def is_turn(message: Message) -> bool:
    """Return whether this is the model's, with something in it. Servers refuse an empty one."""
    return message.role == "assistant" and bool(message.calls or message.text.strip())


def as_user(message: Message) -> str:
    """Return the text for a user turn. Many servers drop or refuse a second system message."""
    return f"<system>\n{message.text}\n</system>" if message.role == "system" else message.text


def data_url(file: Image | Document) -> str:
    return f"data:{file.media_type};base64,{file.data}"


def pdf_filename(document: Document) -> str:
    """Return a name that ends in `.pdf`. OpenAI needs one, and tells the file's type from it."""
    name = document.name or "document"
    return name if name.endswith(".pdf") else f"{name}.pdf"


def inline_text_documents(message: Message) -> Message:
    """Return the message with its text documents as part of its text, which any model can read."""
    if not message.documents:
        return message
    quoted = [_quote(each) for each in message.documents if each.media_type != PDF]
    pdfs = tuple(each for each in message.documents if each.media_type == PDF)
    return replace(message, text="\n\n".join(filter(None, [*quoted, message.text])), documents=pdfs)


def _quote(document: Document) -> str:
    """Return a text document between tags that its own text does not close."""
    text = document.text or ""
    tags = (f"document-{number}" if number > 1 else "document" for number in count(1))
    tag = next(tag for tag in tags if f"</{tag}>" not in text)
    name = f' name="{html.escape(document.name)}"' if document.name else ""
    return f"<{tag}{name}>\n{text}\n</{tag}>"

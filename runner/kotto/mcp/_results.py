"""A server's result, as the value that kotto gives the model."""

import json
from contextlib import suppress
from typing import Any

import mcp_types as types

from kotto._conversation.media import PDF, Document, Image
from kotto._errors import UsageError
from kotto._render.published import WRAPPER
from kotto._secrets import mask
from kotto._signals import Feedback

_PICTURES = ("image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp")


def value_of(result: types.CallToolResult) -> Any:
    """Return one value, or a list if the result has several parts. An error raises `Feedback`."""
    blocks, data = result.content, result.structured_content
    if result.is_error:
        texts = [block.text for block in blocks if isinstance(block, types.TextContent)]
        raise Feedback(mask("\n".join(texts) or (json.dumps(data) if data else "The call failed.")))
    parts = [_part(block) for block in blocks]
    if data is not None:
        inner = data[WRAPPER] if isinstance(data, dict) and list(data) == [WRAPPER] else data
        # Servers repeat a structured result as text, for older clients.
        repeats = [data, inner, *(inner if isinstance(inner, list) else ())]
        repeats += data.values() if isinstance(data, dict) and len(data) == 1 else ()
        known = {_canonical(each) for each in repeats}
        parts = [
            inner,
            *(
                part
                for part, block in zip(parts, blocks, strict=True)
                if not (isinstance(block, types.TextContent) and _canonical(block.text) in known)
            ),
        ]
    return parts[0] if len(parts) == 1 else parts or None


def _canonical(value: object) -> str:
    """Return one spelling for a value and for its JSON text."""
    with suppress(ValueError, RecursionError):
        value = json.loads(value) if isinstance(value, str) else value
    return json.dumps(value, sort_keys=True)


def _part(block: types.ContentBlock) -> object:
    match block:
        case types.TextContent():
            return _opened(block.text)
        case types.ImageContent() | types.AudioContent():
            return _file(block.data, block.mime_type)
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return {"uri": resource.uri, "text": resource.text}
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            return {"uri": blob.uri, "content": _file(blob.blob, blob.mime_type or "binary data")}
    shown = {"uri", "name", "description", "mime_type"}
    return block.model_dump(mode="json", by_alias=True, exclude_none=True, include=shown)


def _opened(text: str) -> object:
    """Return the object or array that text holds, so that the model does not read it escaped."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text, parse_float=_exact_float, parse_constant=_exact_float)
    return text


def _exact_float(digits: str) -> float:
    if repr(number := float(digits)) != digits:
        raise ValueError("This number would be written differently.")
    return number


def _file(data: str, media_type: str) -> object:
    with suppress(UsageError):
        if media_type in _PICTURES:
            return Image.from_base64(data)
        if media_type == PDF or media_type.startswith("text/"):
            return Document.from_base64(data, media_type)
    return f"<{media_type}, which cannot be shown>"

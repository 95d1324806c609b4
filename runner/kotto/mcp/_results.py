"""A server's result, as the value that kotto gives the model."""

import json
from contextlib import suppress
from typing import Any

import mcp_types as types

from kotto._conversation.encode import Attachments, Encoder
from kotto._conversation.media import PDF, Document, Image
from kotto._errors import UsageError
from kotto._render.published import WRAPPER
from kotto._secrets import mask
from kotto._signals import Feedback
from kotto.mcp._repairs import AS_SENT

_PICTURES = ("image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp")


def value_of(result: types.CallToolResult) -> Any:
    """Return one value, or a list if the result has several parts. An error raises `Feedback`."""
    value = _value(result.content, (result.meta or {}).get(AS_SENT))
    if not result.is_error:
        return value
    parts = value if isinstance(value, list) and len(result.content) > 0 else [value]
    texts = [each if isinstance(each, str) else _as_text(each) for each in parts if each]
    raise Feedback(mask("\n".join(texts) or "The call failed."))


def _as_text(value: object) -> str:
    """Return a value as JSON, in which pictures and documents are only named."""
    return Encoder(Attachments()).text(value)


def _value(blocks: list[types.ContentBlock], data: Any) -> Any:
    parts = [_part(block) for block in blocks]
    if data is not None:
        inner = data[WRAPPER] if isinstance(data, dict) and list(data) == [WRAPPER] else data
        # Servers repeat a structured result as text, for older clients.
        repeats = [data, inner, *(inner if isinstance(inner, list) else ())]
        repeats += data.values() if isinstance(data, dict) and len(data) == 1 else ()
        known = {_canonical(each) for each in repeats}
        # The SDK has rounded the structured result's numbers. Its text still has all their digits.
        whole = {_canonical(data), _canonical(inner)}
        exact = (p for p in parts if _is_unopened_json(p) and _canonical(p) in whole)
        parts = [
            next(exact, inner),
            *(
                part
                for part, block in zip(parts, blocks, strict=True)
                if not (isinstance(block, types.TextContent) and _canonical(block.text) in known)
            ),
        ]
    return parts[0] if len(parts) == 1 else parts or None


def _is_unopened_json(part: object) -> bool:
    return isinstance(part, str) and part.lstrip().startswith(("{", "["))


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
        case types.EmbeddedResource():
            return resource_part(block.resource)
    shown = {"uri", "name", "description", "mime_type"}
    return block.model_dump(mode="json", by_alias=True, exclude_none=True, include=shown)


def resource_part(resource: types.TextResourceContents | types.BlobResourceContents) -> object:
    if isinstance(resource, types.TextResourceContents):
        return {"uri": resource.uri, "text": resource.text}
    content = _file(resource.blob, resource.mime_type or "binary data")
    return {"uri": resource.uri, "content": content}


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

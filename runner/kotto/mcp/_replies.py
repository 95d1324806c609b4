"""A served tool's value as an MCP result, and state as a resource."""

import json
import re
from functools import cached_property
from typing import Any
from urllib.parse import quote

import mcp_types as types
from jsonschema import Draft202012Validator

from kotto._binding.bound import BoundTool, aliased
from kotto._conversation.encode import encode, encode_result, escape_surrogates
from kotto._conversation.media import Document, Image
from kotto._host.log import LOG
from kotto._render import published
from kotto.mcp._published import MAX_RESULT_CHARS

_SURROGATE = re.compile("[\ud800-\udfff]")


def failure(text: object) -> types.CallToolResult:
    """Return an error that the client's model can read."""
    return types.CallToolResult(
        content=[types.TextContent(text=escape_surrogates(str(text)))], is_error=True
    )


class ReplyWriter:
    def __init__(self, tool: BoundTool) -> None:
        self._tool = tool

    @cached_property
    def _validator(self) -> Draft202012Validator | None:
        schema = published.output_schema(self._tool.declaration, self._tool.types)
        return None if schema is None else Draft202012Validator(schema)

    def write(self, value: object) -> types.CallToolResult:
        """Return the value as text, with its files, and structured too if a schema promises so."""
        name, returns = self._tool.declaration.name, self._tool.declaration.returns
        text, images, documents = encode_result(value, MAX_RESULT_CHARS)
        if len(text) > MAX_RESULT_CHARS:
            return failure(f"`{name}` ran, but its result is over {MAX_RESULT_CHARS} characters.")
        data: Any = json.loads(text)
        data = aliased(data, returns, self._tool.types) if returns else data
        if _SURROGATE.search(text := json.dumps(data, ensure_ascii=False)):
            # As in a file's name. The SDK could not write it, and the server would end.
            data = json.loads(
                text := _SURROGATE.sub(lambda each: f"\\{escape_surrogates(each[0])}", text)
            )
        text = data if isinstance(data, str) else text
        content: list[types.ContentBlock] = [*map(_picture, images), *map(_resource, documents)]
        if not isinstance(value, Image | Document):
            content.insert(0, types.TextContent(text=text))
        if not (returns and self._validator):
            return types.CallToolResult(content=content)
        # A model's own serializer may make it something other than an object.
        if published.is_wrapped(returns, self._tool.types) or not isinstance(data, dict):
            data = {published.WRAPPER: data}
        for fault in self._validator.iter_errors(data):
            # A client would raise on it, and its model would never learn that the tool had run.
            said = f"`{name}` ran, but its result is not of its declared type at {fault.json_path}."
            LOG.error("%s", said)
            return failure(f"{said} It returned: {text}")
        return types.CallToolResult(content=content, structured_content=data)


def _picture(image: Image) -> types.ImageContent:
    return types.ImageContent(data=image.data, mime_type=image.media_type)


def _resource(document: Document) -> types.EmbeddedResource:
    uri = f"kotto://documents/{quote(escape_surrogates(document.name), safe='')}"
    return types.EmbeddedResource(resource=resource_contents(uri, document))


def resource_contents(
    uri: str, value: object
) -> types.TextResourceContents | types.BlobResourceContents:
    """Return a picture or a document as itself, and any other value as JSON."""
    if not isinstance(value, Image | Document):
        text = escape_surrogates(encode(value))
        return types.TextResourceContents(uri=uri, mime_type="application/json", text=text)
    if isinstance(value, Document) and value.text is not None:
        return types.TextResourceContents(uri=uri, mime_type=value.media_type, text=value.text)
    return types.BlobResourceContents(uri=uri, mime_type=value.media_type, blob=value.data)

"""A served tool's definition, its value as an MCP result, and state as a resource."""

import json
import re
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote

import mcp_types as types
from jsonschema_rs import Draft202012Validator, ValidationError

from kotto._binding.bound import BoundTool, aliased
from kotto._conversation.encode import encode, encode_result, escape_surrogates
from kotto._conversation.media import Document, Image
from kotto._host.log import LOG
from kotto._manifest.link import uses
from kotto._manifest.nodes import Record, Scalar, walk
from kotto._render import published
from kotto._render.references import rewrite

MAX_RESULT_CHARS = 4_000_000
_DECIMAL = Scalar("Decimal")
_SURROGATE = re.compile("[\ud800-\udfff]")


def failure(text: object) -> types.CallToolResult:
    """Return an error that the client's model can read."""
    return types.CallToolResult(
        content=[types.TextContent(text=escape_surrogates(str(text)))], is_error=True
    )


class Interface:
    """How a tool is described, read and answered. Each part is made on first use."""

    def __init__(self, tool: BoundTool) -> None:
        self._tool = replace(tool, function=None, owner=None)

    @cached_property
    def definition(self) -> dict[str, Any]:
        return published.definition(self._tool.declaration, self._tool.types)

    @cached_property
    def _validator(self) -> Draft202012Validator | None:
        schema = self.definition.get("outputSchema")
        return None if schema is None else _compile(json.dumps(schema))

    @cached_property
    def _has_aliases(self) -> bool:
        records = (each for each in self._tool.types.values() if isinstance(each, Record))
        return any(field.alias for record in records for field in record.fields)

    @cached_property
    def takes_decimals(self) -> bool:
        roots = [field.type for field in self._tool.declaration.parameters]
        reached = [self._tool.types[key] for key in uses(roots, self._tool.types)]
        return any(node == _DECIMAL for each in (*roots, *reached) for node in walk(each))

    def decode(self, text: str) -> dict[str, Any]:
        return self._tool.decode(text)

    def write(self, value: object) -> types.CallToolResult:
        """Return the value as text, with its files, and structured too if a schema promises so."""
        name, returns = self._tool.declaration.name, self._tool.declaration.returns
        text, images, documents = encode_result(value, MAX_RESULT_CHARS)
        if len(text) > MAX_RESULT_CHARS:
            return failure(f"`{name}` ran, but its result is over {MAX_RESULT_CHARS} characters.")
        data: Any = json.loads(text)
        if returns and self._has_aliases:
            text = json.dumps(data := aliased(data, returns, self._tool.types), ensure_ascii=False)
        if "\\ud" in text or (self._has_aliases and _SURROGATE.search(text)):
            # As in a file's name. The SDK could not write it, and the server would end.
            text = json.dumps(data, ensure_ascii=False)
            text = _SURROGATE.sub(lambda each: f"\\{escape_surrogates(each[0])}", text)
            data = json.loads(text)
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
            path = "".join(f"[{s}]" if type(s) is int else f".{s}" for s in fault.instance_path)
            said = f"`{name}` ran, but its result is not of its declared type at ${path}."
            LOG.error("%s", said)
            return failure(f"{said} It returned: {text}")
        return types.CallToolResult(content=content, structured_content=data)


@lru_cache(maxsize=1024)
def _compile(schema: str) -> Draft202012Validator:
    """`jsonschema` would take as long as the rest of a call, and seconds for a large result."""
    try:
        return Draft202012Validator(json.loads(schema))
    except ValidationError:
        # A pattern that only Python reads.
        loose = rewrite(json.loads(schema), lambda s: {k: s[k] for k in s if k != "pattern"})
        return Draft202012Validator(loose)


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

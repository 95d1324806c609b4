"""The two tools through which a model lists and reads a server's resources."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kotto.mcp._connection import Connection

_LIST = {
    "name": "list_resources",
    "description": "List the resources that can be read, and the templates for further URIs.",
    "inputSchema": {"type": "object", "properties": {}, "additionalProperties": False},
}
_READ = {
    "name": "read_resource",
    "description": "Read a resource.",
    "inputSchema": {
        "type": "object",
        "properties": {"uri": {"type": "string", "description": "Listed, or from a template."}},
        "required": ["uri"],
        "additionalProperties": False,
    },
}
_SHOWN = {"uri", "uri_template", "name", "description", "mime_type"}


async def list_resources(connection: "Connection") -> list[dict[str, Any]]:
    client = connection.client
    pages = await connection.pages(client.list_resources, "resources")
    found = [each for page in pages for each in page.resources]
    pages = await connection.pages(client.list_resource_templates, "resources")
    found += [each for page in pages for each in page.resource_templates]
    listed = (each.model_dump(by_alias=True, exclude_none=True, include=_SHOWN) for each in found)
    # A server that takes the empty cursor for none gives its first page twice.
    return list({each.get("uri") or each["uriTemplate"]: each for each in listed}.values())


async def read_resource(connection: "Connection", uri: str) -> object:
    from kotto.mcp._results import resource_part

    parts = [resource_part(each) for each in (await connection.client.read_resource(uri)).contents]
    return parts[0] if len(parts) == 1 else parts


TOOLS = ((_LIST, list_resources), (_READ, read_resource))

"""Mending a server's answers before the SDK checks them.

The SDK refuses a whole answer for one part that departs from the specification. One odd tool would
then cost the user the server, and one odd block the result of a call that has run.
"""

from typing import Any, TypeAlias

import mcp_types as types
from pydantic import TypeAdapter, ValidationError

Json: TypeAlias = dict[str, Any]

AS_SENT = "kotto/as-sent"
"""The key in `_meta` under which a part passes the SDK unchecked."""
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)


def repaired(method: str, result: Json, is_modern: bool) -> Json:
    """Return a result without the faults that kotto can do without."""
    match method:
        case "initialize":
            return _greeting(result)
        case "tools/list" if isinstance(tools := result.get("tools"), list):
            named = [t for t in tools if isinstance(t, dict) and isinstance(t.get("name"), str)]
            return _page(result) | {"tools": [_tool(each, is_modern) for each in named]}
        case "resources/list" | "resources/templates/list":
            return _page(result)
        case "tools/call" if result.get("resultType", "complete") == "complete":
            return _call_result(result)
    return result


def _greeting(result: Json) -> Json:
    """Keep the version, and which capabilities there are. Nothing else of it is used."""
    declared = result.get("capabilities")
    declared = declared if isinstance(declared, dict) else {}
    return {
        "protocolVersion": result.get("protocolVersion"),
        "capabilities": {k: {} for k in ("tools", "resources") if declared.get(k) is not None},
        "serverInfo": {"name": "", "version": ""},
    }


def _page(result: Json) -> Json:
    cursor = result.get("nextCursor")
    return result | {"nextCursor": None, "_meta": {AS_SENT: cursor}}


def _tool(tool: Json, is_modern: bool) -> Json:
    schema = tool.get("inputSchema")
    schema = schema if isinstance(schema, dict) else {}
    definition = {"name": tool["name"], "inputSchema": {**schema, "type": "object"}}
    if schema.get("type") not in (None, "object") and not isinstance(schema["type"], list):
        # It takes no object, so no call could fit. It is left out later, with a warning.
        definition["inputSchema"] = schema
    if isinstance(description := tool.get("description"), str) and description:
        definition["description"] = description
    if isinstance(output := tool.get("outputSchema"), dict):
        definition["outputSchema"] = output
    # From a modern schema, the SDK learns which arguments it must repeat in headers.
    checked = {key: part for key, part in schema.items() if is_modern and key != "$schema"}
    return {
        "name": tool["name"],
        "inputSchema": checked | {"type": "object"},
        "_meta": {AS_SENT: definition},
    }


def _call_result(result: Json) -> Json:
    blocks = result.get("content") or []
    return {
        **{key: result[key] for key in ("resultType",) if key in result},
        "content": [_block(each) for each in blocks] if isinstance(blocks, list) else blocks,
        "isError": result.get("isError") or False,
        # Before 2026-07-28, the SDK takes only an object as a structured result.
        "_meta": {AS_SENT: result.get("structuredContent")},
    }


def _block(block: Any) -> Json:
    if not isinstance(block, dict):
        return {"type": "text", "text": str(block)}
    block = {key: part for key, part in block.items() if key not in ("annotations", "_meta")}
    try:
        _BLOCK.validate_python(block, by_name=False)
    except ValidationError:
        kind = str(block.get("type", "content"))[:100]
        return {
            "type": "text",
            "text": str(block.get("text") or f"<{kind}, which cannot be shown>"),
        }
    return {"type": "text", **block} if "text" in block else {**block}

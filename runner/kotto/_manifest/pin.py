"""A pin file: the tool definitions of an MCP server, as they were reviewed."""

import json
import unicodedata
from dataclasses import dataclass
from typing import Any

from kotto._manifest import documents

FORMAT = 1
KEYS = ("name", "description", "inputSchema", "outputSchema")
"""What is kept of a definition. Hints and titles are left out, since nothing acts on them."""


class UnreadablePin(ValueError):
    """Its text says what is wrong with the file."""


@dataclass(frozen=True)
class Pin:
    tools: tuple[dict[str, Any], ...]
    only: tuple[str, ...] | None = None
    """The names that the server's tools were narrowed to."""


def dumps(pin: Pin) -> bytes:
    """Return the file. Characters that a reviewer could not see are spelled out."""
    only = {} if pin.only is None else {"only": pin.only}
    return f"{visible_json({'format': FORMAT, **only, 'tools': pin.tools})}\n".encode()


def visible_json(value: object, *, sort_keys: bool = False) -> str:
    """Return indented JSON, in which accents stay as they are and invisible marks are escaped."""
    text = json.dumps(value, indent=2, ensure_ascii=False, sort_keys=sort_keys)
    hidden = {ord(each): json.dumps(each)[1:-1] for each in set(text) if _is_invisible(each)}
    return text.translate(hidden)


def _is_invisible(character: str) -> bool:
    is_selector = unicodedata.name(character, "").startswith("VARIATION SELECTOR")
    return is_selector or not (character.isprintable() or character == "\n")


def loads(data: bytes) -> Pin:
    """Return the pin in a file's bytes, or raise `UnreadablePin`."""
    try:
        document = documents.parse_json(data)
    except documents.TooDeep as error:
        raise UnreadablePin(str(error)) from None
    except ValueError as error:
        raise UnreadablePin(f"it is not JSON: {error}") from None
    match document:
        case {"format": int(format)} if format > FORMAT:
            raise UnreadablePin(f"it has format {format}, which needs a newer kotto")
        case {"format": 1, "tools": list(tools)}:
            only = document.get("only")
        case _:
            raise UnreadablePin('it lacks `"format": 1` or a list of `"tools"`')
    for number, tool in enumerate(tools, 1):
        match tool:
            case {"name": str(), "inputSchema": dict()} if type(tool.get("description", "")) is str:
                continue
        raise UnreadablePin(f"tool {number} has no valid `name`, `description` or `inputSchema`")
    if not (only is None or (isinstance(only, list) and all(type(n) is str for n in only))):
        raise UnreadablePin("`only` is not a list of names")
    return Pin(tuple(tools), None if only is None else tuple(only))

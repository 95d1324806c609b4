"""A servers file, as Claude Code, Claude Desktop, VS Code, Cursor and Gemini CLI write it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kotto._errors import UsageError
from kotto._host import bounded
from kotto._manifest import documents
from kotto.mcp._entry import is_comment, is_on, make_server, names_at, refuse_near_misses
from kotto.mcp._errors import require_sdk
from kotto.mcp._server import Server
from kotto.mcp._variables import Variables

_SERVERS = ("mcpServers", "servers", "mcp.servers")
_ALLOWED = ("mcp.allowed", "allowMCPServers")
_EXCLUDED = ("mcp.excluded", "excludeMCPServers", "disabledMcpServers", "disabledMcpjsonServers")
_EXCLUDED_TOOLS = ("tools.exclude", "excludeTools")


def read_servers(path: Path, only: str | None = None) -> dict[str, Server]:
    """Return a file's servers by name, or just the one named. None of them is started."""
    require_sdk()
    settings = _read_settings(path)
    tables = [settings[key] for key in _SERVERS if isinstance(settings.get(key), dict)]
    if not tables:
        raise UsageError(
            f'{path} lists no servers. Write {{"mcpServers": {{"NAME": {{"command": ...}}}}}}.'
        )
    entries = {name: entry for table in tables for name, entry in table.items()}
    if only is not None and only not in entries:
        raise UsageError(f"{path} has no server {only!r}. Its servers: {', '.join(entries)}.")
    try:
        refuse_near_misses(settings, (*_SERVERS, *_ALLOWED, *_EXCLUDED, *_EXCLUDED_TOOLS))
        chosen = [name for name in _permitted(entries, settings) if only in (None, name)]
        tools_off = [name for key in _EXCLUDED_TOOLS for name in names_at(settings, key)]
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    variables, servers = Variables(path, settings.get("inputs")), {}
    for name in chosen:
        try:
            if not isinstance(entry := entries[name], dict):
                raise UsageError("Give an object with a `command` or a `url`.")
            if is_on(entry):
                servers[name] = make_server(name, entry, variables)
                # Gemini CLI has had all three spellings for a server's tool.
                own = re.compile(f"^(mcp_{re.escape(name)}_|{re.escape(name)}__)?")
                servers[name]._remote.excluded_everywhere = [own.sub("", t) for t in tools_off]
        except UsageError as error:
            raise UsageError(f"{path}, server {name!r}: {error}") from None
    return servers


def is_servers_file(path: Path) -> bool:
    """Tell a servers file from a pin. A file that is no JSON raises `UsageError`."""
    return path.is_file() and not _read_settings(path).keys().isdisjoint(_SERVERS)


def _permitted(entries: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    names = [name for name in entries if isinstance(entries[name], dict) or not is_comment(name)]
    for key in _ALLOWED:
        names = [name for name in names if key not in settings or name in names_at(settings, key)]
    return [name for name in names if not any(name in names_at(settings, k) for k in _EXCLUDED)]


def _read_settings(path: Path) -> dict[str, Any]:
    """Return the file's object, with the keys of its `mcp` and `tools` under dotted names."""
    import jsonc  # type: ignore[import-untyped]

    try:
        data = bounded.read(path, documents.MAX_DATA_BYTES)
        text = data.decode(json.detect_encoding(data))
        document = documents.within_depth(lambda: jsonc.loads(text, object_pairs_hook=_distinct))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{path} is not JSON: {error.msg}{_place(error, text)}.") from None
    except ValueError as error:
        raise UsageError(f"Cannot read {path}: {error}.") from None
    return dict(_flattened(document)) if isinstance(document, dict) else {}


def _flattened(document: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in document.items():
        if key in ("mcp", "tools") and isinstance(value, dict):
            yield from ((f"{key}.{inner}", each) for inner, each in value.items())
        else:
            yield key, value


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key: the later one would silently lift the earlier one's restriction."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found and found[key] != value and not is_comment(key):
            raise ValueError(f"the key {key!r} stands twice in one object. Keep one")
        found[key] = value
    return found


def _place(error: json.JSONDecodeError, text: str) -> str:
    """Return where a fault is. The library counts lines without the comments that it removed."""
    before = error.doc[: error.pos]
    if text.startswith(before):
        return f" in line {error.lineno}, column {error.colno}"
    keys = re.findall(r'"([\w.-]+)"\s*:', before)
    return f" after the key {keys[-1]!r}, in line {error.lineno} or below" if keys else ""

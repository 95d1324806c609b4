"""The `mcpServers` file that other MCP clients read too."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from kotto._errors import UsageError
from kotto._render.terminal import printable
from kotto.mcp._errors import require_sdk
from kotto.mcp._server import Server

_VARIABLE = re.compile(r"\$\{(?:env:)?([^}:]+)(?::-([^}]*))?\}|\$\{([^}]*)\}")
_PASSED_ON = ("env", "cwd", "url", "headers", "only", "prefix", "confirm")


def read_servers(path: Path) -> dict[str, Server]:
    """Return a file's servers by name. None of them is started."""
    require_sdk()
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not JSON: {error}.") from None
    match document:
        case {"mcpServers": dict(entries)} | {"servers": dict(entries)}:
            servers = {}
        case _:
            raise UsageError(
                f'{path} lists no servers. Write {{"mcpServers": {{"NAME": {{"command": ...}}}}}}.'
            )
    for name, entry in entries.items():
        try:
            if not isinstance(entry, dict):
                raise UsageError("Give an object with a `command` or a `url`.")
            if entry.get("disabled") is not True:
                servers[name] = _server(entry, path.parent)
                remote = servers[name]._remote
                remote.clash_prefix = name or "mcp"
                remote.session.address = replace(remote.session.address, name=printable(name))
        except UsageError as error:
            raise UsageError(f"{path}, server {name!r}: {error}") from None
    return servers


def _server(entry: dict[str, Any], folder: Path) -> Server:
    kind = entry.get("type", "stdio")
    if kind not in ("stdio", "http", "streamable-http", "streamableHttp"):
        raise UsageError(f'The type {kind!r} is not supported. Use "stdio" or "http".')
    options = {key: _expanded(entry[key]) for key in _PASSED_ON if key in entry}
    if "command" in entry:
        if not (isinstance(entry["command"], str) and isinstance(entry.get("args", []), list)):
            raise UsageError("`command` must be the program, and `args` a list of its arguments.")
        options["command"] = _expanded([entry["command"], *entry.get("args", [])])
    if "pin" in entry:
        options["pin"] = folder / pin if isinstance(pin := entry["pin"], str) and pin else pin
    return Server(**options)


def _expanded(value: Any) -> Any:
    """Return a value with its variables filled in, and its numbers as text."""
    if isinstance(value, dict):
        return {key: _expanded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_expanded(each) for each in value]
    if type(value) in (int, float):
        return str(value)
    return _VARIABLE.sub(_variable, value) if isinstance(value, str) else value


def _variable(match: re.Match[str]) -> str:
    name, default = match[1] or match[3], match[2]
    value = os.environ.get(name) if default is None else os.environ.get(name) or default
    if value is None:
        raise UsageError(f"The variable {name} is not set. Set it, or write ${{NAME:-default}}.")
    return value

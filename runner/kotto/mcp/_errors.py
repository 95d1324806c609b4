"""What goes wrong with an MCP server."""

from importlib.util import find_spec

from kotto._engine.agents.sources import SourceError
from kotto._errors import UsageError
from kotto._extras import needs


class ConnectError(SourceError):
    """An MCP server could not be started or reached, or did not list its tools."""

    _needs_sign_in = False


class PinError(SourceError):
    """An MCP server's definitions differ from its pin file, or that file cannot be used."""


def require_sdk() -> None:
    """Raise `UsageError` unless the SDK is installed. Only its version 2 has `mcp_types`."""
    if not (find_spec("mcp") and find_spec("mcp_types")):
        raise UsageError(needs("MCP", "mcp"))

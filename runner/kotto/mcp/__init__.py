"""MCP both ways: `Server` uses another program's tools, and `app` serves your own.

The SDK is imported only when a server is reached or served.
"""

from kotto.mcp._app import app
from kotto.mcp._errors import ConnectError, PinError
from kotto.mcp._server import Server

__all__ = ["ConnectError", "PinError", "Server", "app"]

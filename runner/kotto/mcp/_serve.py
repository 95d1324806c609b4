"""Serving from the command line, on standard input and output or on a port."""

import os
import re
import socket
import sys
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any, TextIO

from kotto._engine.tool_loop import wait_for
from kotto._errors import UsageError
from kotto.mcp._app import app
from kotto.mcp._published import Published

_LAST_REQUESTS = 2
"""Seconds that open requests get when the server is stopped."""


def take_streams() -> tuple[TextIO, TextIO]:
    """Return the protocol's streams. From now on, whatever else is printed goes to standard error.

    The SDK does this only while it runs, but a module may print when it is imported, or at exit.
    """
    reader = open(os.dup(0), encoding="utf-8", errors="replace")  # noqa: SIM115
    writer = open(os.dup(1), "w", encoding="utf-8", newline="\n")  # noqa: SIM115
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return reader, writer


def serve_stdio(things: Sequence[object], reader: TextIO, writer: TextIO) -> None:
    """Serve until the client closes the input."""
    import anyio
    from mcp.server.stdio import stdio_server

    from kotto.mcp._handlers import sdk_server

    server = sdk_server(Published(things))

    async def serve() -> None:
        files: list[Any] = [anyio.wrap_file(reader), anyio.wrap_file(writer)]
        try:
            async with stdio_server(*files) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* BrokenPipeError:
            pass

    if reader.isatty():
        print("Serving MCP on standard input and output. For a port, use --http.", file=sys.stderr)
    # On kotto's own loop, where an async `agent` factory has opened its connections.
    wait_for(serve())


def listen(address: str) -> tuple[str, socket.socket]:
    """Return the host of `[HOST:]PORT` as a URL spells it, and a socket that listens there."""
    found = re.fullmatch(r"(?:(\[[^\]]+\]|[^:]*):)?([0-9]{1,5})", address)
    if not found or int(found[2]) > 65535:
        raise UsageError(f"--http is {address!r}. Give a port, as 8000, or HOST:PORT.")
    host = found[1] or "127.0.0.1"
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        return host, socket.create_server((host.strip("[]"), int(found[2])), family=family)
    except (OSError, UnicodeError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot listen on {address}: {reason}. Give another --http.") from None


def serve_http(
    things: Sequence[object],
    host: str,
    listener: socket.socket,
    hosts: Sequence[str],
    origins: Sequence[str],
) -> None:
    """Serve until a signal comes."""
    import uvicorn

    bound, port = ip_address(listener.getsockname()[0]), listener.getsockname()[1]
    served = app(things, hosts=[*hosts, *[host] * (not bound.is_unspecified)], origins=origins)
    if not bound.is_loopback:
        print("warning: Whoever can reach this port can call the tools.", file=sys.stderr)
    if bound.is_unspecified and not hosts:
        print("Other machines are refused until --allow-host names this one.", file=sys.stderr)
    print(f"Serving MCP at http://{host}:{port}/mcp", file=sys.stderr, flush=True)
    # Without this, each reply would wait for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    config = uvicorn.Config(
        served, log_level="warning", ws="none", timeout_graceful_shutdown=_LAST_REQUESTS
    )
    wait_for(uvicorn.Server(config).serve([listener]))

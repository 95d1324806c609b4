"""Serving on a port, for the command line."""

import re
import socket
import sys
from collections.abc import Sequence
from ipaddress import ip_address

from kotto._engine.concurrency.tool_loop import wait_for
from kotto._errors import UsageError
from kotto.mcp._app import app

_LAST_REQUESTS = 2
"""Seconds that open requests get when the server is stopped."""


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


def serve(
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

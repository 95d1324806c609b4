"""Serving on a port, for the command line."""

import os
import re
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from ipaddress import ip_address
from typing import cast

from kotto._config import Config
from kotto._engine.concurrency.tool_loop import wait_for
from kotto._errors import UsageError
from kotto.mcp._app import app
from kotto.mcp._callers import FixedTokens
from kotto.mcp._published import Published

_LAST_REQUESTS = 2
"""Seconds that open requests get when the server is stopped, after the calls have ended."""


def read_tokens(variables: Sequence[str]) -> dict[str, str]:
    """Return the token in each of these variables of the environment."""
    tokens = {name: os.environ.get(name, "").strip() for name in variables}
    for name, token in tokens.items():
        if not re.fullmatch(r"[!-~]+", token):
            # A word that names no variable may be the token itself.
            shown = name if re.fullmatch(r"[A-Z_][A-Z0-9_]{0,63}", name) else "it"
            raise UsageError(
                f"--token-env takes the name of a variable that holds a token, but {shown} is not"
                " set, or holds spaces or letters beyond ASCII."
            )
        if (first := next(each for each in tokens if tokens[each] == token)) != name:
            raise UsageError(f"{first} and {name} hold the same token. Give each caller its own.")
    return tokens


def listen(address: str, *, may_be_public: bool) -> tuple[str, socket.socket]:
    """Return the host of `[HOST:]PORT` as a URL spells it, and a socket that listens there."""
    found = re.fullmatch(r"(?:(\[[^\]]+\]|[^:]*):)?([0-9]{1,5})", address)
    if not found or int(found[2]) > 65535:
        raise UsageError(f"--http is {address!r}. Give a port, as 8000, or HOST:PORT.")
    host = found[1] or "127.0.0.1"
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        place = socket.getaddrinfo(host.strip("[]"), int(found[2]), family)[0][4]
        if not (may_be_public or ip_address(place[0]).is_loopback):
            raise UsageError(
                f"Other machines could call the tools at {address}. Give `--token-env NAME` for"
                " each caller, or `--no-auth` if something else keeps strangers out."
            )
        return host, socket.create_server(place, family=family)
    except (OSError, UnicodeError, TypeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UsageError(f"Cannot listen on {address}: {reason}. Give another --http.") from None


def serve(
    load: Callable[[str], object],
    config: Config,
    tokens: Mapping[str, str],
    listening: tuple[str, socket.socket],
    hosts: Sequence[str],
    origins: Sequence[str],
) -> None:
    """Serve until a signal comes. `load` makes the agent for a caller."""
    import uvicorn

    from kotto.mcp._http import HttpApp

    host, listener = listening
    bound, port = ip_address(listener.getsockname()[0]), listener.getsockname()[1]
    # All are made now, so that a mistake shows at once.
    agents = {caller: load(caller) for caller in tokens or [""]}
    if len(agents) > 1:
        _check_agents(list(agents.values()), config)
    served = app(
        config,
        (lambda caller: agents[caller]) if len(agents) > 1 else list(agents.values()),
        hosts=[*hosts, *[host] * (not bound.is_unspecified)],
        origins=origins,
        verifier=FixedTokens(tokens) if tokens else None,
        max_callers=len(agents),
    )
    if not tokens and (hosts or not bound.is_loopback):
        print("warning: Whoever can reach this server can call the tools.", file=sys.stderr)
    if bound.is_unspecified and not hosts:
        print("Other machines are refused until --allow-host names this one.", file=sys.stderr)
    print(f"Serving MCP at http://{host}:{port}/mcp", file=sys.stderr, flush=True)
    # Without this, each reply would wait for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    settings = uvicorn.Config(
        served,
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=_LAST_REQUESTS,
    )

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            # Before the requests are cancelled, so that their clients still get the results.
            for each in self.servers:
                each.close()
            await cast(HttpApp, served).calls.finish()
            await super().shutdown(sockets)

    wait_for(Server(settings).serve([listener]))


def _check_agents(agents: Sequence[object], config: Config) -> None:
    """Raise if they cannot be served, and warn if callers would share an instance."""
    first, second = (Published([config, agent]).instances for agent in agents[:2])
    if any(one is other for one in first for other in second):
        print(
            "warning: All callers share one instance, and see each other's state. For an agent"
            " each, serve a class, or make the agent in a function `agent`.",
            file=sys.stderr,
        )

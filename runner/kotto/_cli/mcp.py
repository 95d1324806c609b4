"""`kotto serve`, `pin`, `login` and `logout`, and the servers of `kotto run --mcp`."""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

from kotto._cli.interrupt import interrupted
from kotto._cli.options import BaseUrl, Frozen, Target, drop_unset
from kotto._host.policy import POLICY

ServersOption = Annotated[
    Path | None,
    typer.Option("--mcp", metavar="FILE", help="Use the servers of this `mcpServers` file."),
]


def serve(
    target: Target,
    argv: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS...]", help="For the `agent` factory.")
    ] = None,
    http: Annotated[
        str | None,
        typer.Option(metavar="[HOST:]PORT", help="Listen there, on loopback by default."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that clients reach it by.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="A web page that may call it.")
    ] = None,
    token_env: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A variable that holds one caller's bearer token."),
    ] = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Let anyone in, even beyond loopback.")
    ] = False,
    model: Annotated[str | None, typer.Option(help="For a typed prompt.")] = None,
    base_url: BaseUrl = None,
    frozen: Frozen = False,
) -> None:
    """Serve an agent's tools, or a typed prompt, over MCP."""
    _import_server()
    from kotto._cli.failures import reporting_user_errors
    from kotto._config import Config
    from kotto._errors import UsageError
    from kotto.mcp import _port, _stdio

    if http is None and (allow_host or allow_origin or token_env or no_auth):
        raise UsageError(
            "--allow-host, --allow-origin, --token-env and --no-auth are for HTTP. Give --http PORT"
            " too."
        )
    if token_env and no_auth:
        raise UsageError("Give either --token-env or --no-auth.")
    tokens = _port.read_tokens(token_env or ())
    POLICY.frozen = frozen
    config = Config(**drop_unset(model=model, base_url=base_url))
    try:
        with reporting_user_errors():
            if http is None:
                streams = _stdio.Streams()
                _stdio.serve([config, _load(target, argv or [])("")], streams)
            else:
                listening = _port.listen(http, may_be_public=bool(tokens) or no_auth)
                with listening[1]:
                    hosts, origins = allow_host or (), allow_origin or ()
                    load = _load(target, argv or [])
                    _port.serve(load, config, tokens, listening, hosts, origins)
    except KeyboardInterrupt:
        interrupted()


def _import_server() -> None:
    """Import the SDK with no collections, which would walk its many classes again and again."""
    gc.disable()
    try:
        from kotto.mcp._errors import require_sdk

        require_sdk()
        import_module("kotto.mcp._handlers")
        gc.freeze()
    finally:
        gc.enable()


def _load(target: str, argv: list[str]) -> Callable[[str], object]:
    """Import the target. Return a function that makes its agent for a caller."""
    from kotto._cli import loader
    from kotto._cli.start import start_of
    from kotto._manifest.layout import split_target

    place, name = split_target(target, os.path.exists)
    sys.argv[:] = [place, *argv]
    module = loader.load(Path(place), None)
    return lambda caller: start_of(module, name, argv, caller).make()


def pin(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A pin, or an `mcpServers` file that names some.")
    ],
    command: Annotated[
        list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="Ask this server now.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Ask the server at this address now.")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Accept nothing, and exit 1 if there is a change.")
    ] = False,
) -> None:
    """Show and accept a change of an MCP server's pinned tools."""
    from kotto.mcp._accept import accept

    raise typer.Exit(int(accept(file, command or (), url, check=check) and check))


_Place = Annotated[
    str, typer.Argument(metavar="URL|FILE", help="An MCP server's address, or a servers file.")
]
_Name = Annotated[str | None, typer.Argument(metavar="[NAME]", help="Which server of the file.")]


def login(
    place: _Place,
    name: _Name = None,
    scope: Annotated[list[str] | None, typer.Option(help="Ask for this scope too.")] = None,
) -> None:
    """Sign in to an MCP server with OAuth, in the browser."""
    from kotto.mcp import _login

    try:
        _login.login(place, name, scope or ())
    except KeyboardInterrupt:
        interrupted()


def logout(place: _Place, name: _Name = None) -> None:
    """Delete the stored tokens for an MCP server."""
    from kotto.mcp import _login

    _login.logout(place, name)


def open_servers(file: Path | None, stack: ExitStack) -> list[object]:
    """Return a file's servers. Each starts on first use, and stays up until the stack closes."""
    if file is None:
        return []
    from kotto.mcp._servers_file import read_servers

    servers = list(read_servers(file).values())
    holds = [server._hold() for server in servers]

    @stack.callback
    def close() -> None:
        for closing in [hold.release() for hold in holds]:
            closing.result()

    return list(servers)

"""`kotto login` and `kotto logout`."""

import sys
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path

from kotto._engine.concurrency import io_loop
from kotto._errors import UsageError
from kotto.mcp._errors import ConnectError
from kotto.mcp._server import Server
from kotto.mcp._servers_file import read_servers
from kotto.mcp._session import Session


def login(place: str, name: str | None, scopes: Sequence[str]) -> None:
    """Sign in to a server, in the browser, unless the stored tokens will do."""

    async def work(session: Session) -> str:
        from mcp.client.oauth import Challenge

        assert session.oauth
        # The refusal says where to sign in. It is handled below, with or without a terminal.
        session.may_prompt = False
        try:
            await session.list_tools()
            if not scopes and await session.oauth.auth.get_tokens():
                return "You are signed in to `{}` already."
        except ConnectError as error:
            if not error._needs_sign_in:
                raise
        challenge = session.challenge or Challenge(server_url=session.address.url)
        if scopes:
            more = {"error": "insufficient_scope", "scope": " ".join(scopes)}
            challenge = challenge.model_copy(update={"params": challenge.params | more})
        await session.sign_in_now(challenge)
        await session.list_tools()
        return "Signed in to `{}`."

    _run(place, name, work)


def logout(place: str, name: str | None) -> None:
    """Delete a server's tokens, and have them revoked if that can be done."""

    async def work(session: Session) -> str:
        from mcp.client.oauth import OAuthError

        assert session.oauth
        try:
            if not await session.oauth.auth.get_tokens():
                return "You are not signed in to `{}`."
            await session.oauth.auth.delete_tokens()
        except OAuthError as error:
            raise ConnectError(f"The tokens cannot be deleted: {error}.") from None
        return "Signed out of `{}`."

    _run(place, name, work)


def _run(
    place: str, name: str | None, work: Callable[[Session], Coroutine[None, None, str]]
) -> None:
    server = _server(place, name)
    session, hold = server._remote.session, server._hold()
    try:
        print(io_loop.submit(work(session)).result().format(session.address), file=sys.stderr)
    finally:
        hold.release().result()


def _server(place: str, name: str | None) -> Server:
    if "://" in place:
        if name:
            raise UsageError("A name goes with a servers file. Give only the URL.")
        return Server(url=place, auth="oauth")
    servers = read_servers(Path(place), name)
    names = [each for each, server in servers.items() if server._remote.session.auth]
    if len(names) > 1:
        raise UsageError(f"Name one of the servers of {place}: {', '.join(names)}.")
    if not names:
        fault = f"{name!r} in {place} does not use" if name else f"No server in {place} uses"
        raise UsageError(f"{fault} OAuth. That needs a `url`, and no `Authorization` header.")
    return servers[names[0]]

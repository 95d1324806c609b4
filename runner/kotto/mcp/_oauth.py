"""Signing in to a server with OAuth. The SDK does the protocol, and refreshes the tokens."""

import shlex
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.oauth import (
    AuthContext,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthSteps,
    RegisteredClient,
    ServerSettings,
    StepContext,
    StoreKey,
    UserAuth,
    authorize_in_browser,
)

from kotto._host import preferences
from kotto._host.http import create_client
from kotto.mcp._address import Address, OAuthOptions

_USER = "local"


class SignIn:
    """The user's tokens for one server, in a file that all their processes share."""

    def __init__(self, address: Address, options: OAuthOptions) -> None:
        self._address, self._options = address, options
        self._store = _Store(preferences.folder() / "mcp")
        self._issuer: str | None = None
        self.auth = self._make_auth(server_settings=self._settings)

    async def in_browser(self, challenge: Challenge | None) -> None:
        """Have the user sign in, and store the tokens. Raises the SDK's `OAuthError`."""
        if self._options.client_id:
            context = StepContext(
                server_url=self._address.url, challenge=challenge, http_client_factory=_make_client
            )
            self._issuer = (await OAuthSteps().discover(context)).authorization_server.issuer
        await authorize_in_browser(self.auth, challenge)

    def command(self, challenge: Challenge | None) -> str:
        """Return the command that signs in."""
        url = urlsplit(self._address.url)
        # These parts of an address may hold a key.
        words = self._options.entry or ["URL" if url.query or url.password else url.geturl()]
        scopes = challenge.scopes if challenge and challenge.insufficient_scope else ()
        return shlex.join(["kotto", "login", *words, *(f"--scope={each}" for each in scopes)])

    def _make_auth(self, **options: Any) -> UserAuth:
        app = OAuthApp("kotto", store=self._store, http_client_factory=_make_client, **options)
        return app.auth(self._address.url, user_id=_USER)

    async def _settings(self, context: AuthContext) -> ServerSettings:
        options = self._options
        settings = ServerSettings(
            scopes=options.scopes,
            redirect_uri=options.redirect_uri,
            allow_fixed_redirect_uri=bool(options.redirect_uri),
        )
        if options.client_id and not self._issuer:
            # Servers files name no issuer. Between sign-ins, the secret goes only to the last one.
            tokens = await self._make_auth().get_tokens()
            self._issuer = tokens.authorization_server.issuer if tokens else None
        if not (options.client_id and self._issuer):
            return settings
        client = RegisteredClient(
            issuer=self._issuer, client_id=options.client_id, client_secret=options.client_secret
        )
        return replace(settings, client=client)


class _Store(FileOAuthStore):
    """Makes no file until there is something to store: a home folder may be read-only."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, encryption_key=None)
        self._folder = folder

    async def get(self, key: StoreKey) -> str | None:
        return await super().get(key) if self._folder.is_dir() else None


def _make_client() -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=_PerAddress(), trust_env=False)


class _PerAddress(httpx2.AsyncBaseTransport):
    """Sends each request with a client for its own address, which the SDK does not tell ahead."""

    def __init__(self) -> None:
        self._clients = AsyncExitStack()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        client = await self._clients.enter_async_context(create_client(request.url))
        return await client.send(request, stream=True)

    async def aclose(self) -> None:
        await self._clients.aclose()

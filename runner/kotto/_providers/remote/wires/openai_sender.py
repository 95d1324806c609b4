"""The `openai:` provider's requests, carried by the openai package on kotto's connections."""

import httpx2
import openai

from kotto._host.http import USER_AGENT
from kotto._providers.remote.wires.connections import TIMEOUT, DirectSender, unwrap_response


class _Client(openai.AsyncOpenAI):
    """A client with only the headers that it is given: the SDK adds some from the environment."""

    given_headers: dict[str, str]
    given_url: httpx2.URL

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"Accept": "application/json", **self.platform_headers(), **self.given_headers}

    @property
    def custom_auth(self) -> httpx2.Auth | None:
        """Adds the query, which may hold a key, only after openai 2 has logged the URL."""
        return httpx2.FunctionAuth(self._add_query) if self.given_url.query else None

    def _add_query(self, request: httpx2.Request) -> httpx2.Request:
        request.url = self.given_url
        return request


class OpenAISender(DirectSender):
    user_agent = f"{USER_AGENT} OpenAI/Python {openai.__version__}"
    _sdk: tuple[httpx2.AsyncClient, _Client] | None = None

    async def _start(
        self, client: httpx2.AsyncClient, method: str, url: httpx2.URL, body: bytes | None
    ) -> httpx2.Response:
        if self._sdk is None or self._sdk[0] is not client:
            self._sdk = (client, self._wrap(client))
        client.cookies.clear()  # The last request on it may have been another account's.
        # The SDK refuses to send without this header, unless it is left out in so many words.
        unsent = {} if "authorization" in self.headers else {"Authorization": openai.omit}
        try:
            posted = await self._sdk[1].post(
                str(url.copy_with(query=None) if url.query else url),
                cast_to=httpx2.Response,
                content=body,
                options={"headers": unsent},
                stream=True,
            )
        except openai.APIConnectionError as error:
            raise error.__cause__ or ConnectionError(error) from None
        return unwrap_response(posted)

    def _wrap(self, client: httpx2.AsyncClient) -> _Client:
        client.headers.clear()  # Or httpx2's own would stand in for one that the user removed.
        sdk = _Client(
            api_key="unused",  # `given_headers` has the key. Without one, the SDK would seek one.
            base_url=str(self.url.copy_with(raw_path=b"/")),
            http_client=client,
            max_retries=0,
            timeout=TIMEOUT,
        )
        sdk.given_headers = {name.title(): value for name, value in self.headers.items()}
        sdk.given_url = self.url
        return sdk

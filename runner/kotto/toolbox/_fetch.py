"""Reading from named hosts."""

import re

import httpx2

from kotto import Feedback, UsageError, Use, use
from kotto._host.download import DownloadError, download
from kotto.toolbox._common import check_limits, page

_HOST = re.compile(
    r"(?P<below>\*\.)?(?P<name>[^\s/:@*?#,\[\]]+|\[[\da-fA-F:.]+\])(:(?P<port>\d+))?"
)
_USUAL_PORTS = {"http": 80, "https": 443}


class Fetch:
    fetch_hosts: Use[tuple[str, ...]]
    """The only hosts that `fetch` can reach."""

    def __init__(self, *hosts: str, max_bytes: int = 2_000_000, timeout: float = 30) -> None:
        """Let the model read text from these hosts, and no others.

        Args:
            *hosts: `example.com`, `*.example.com` for its subdomains, or `localhost:8000`.
            max_bytes: The largest body, once it is decompressed.
            timeout: Seconds for a whole fetch, with its redirects.
        """
        if not hosts:
            raise UsageError('`Fetch` needs the hosts that it may reach: `Fetch("example.com")`.')
        check_limits(max_bytes=max_bytes, timeout=timeout)
        self.fetch_hosts = hosts
        self._rules = [_Rule(host) for host in hosts]
        self._max_bytes, self._timeout = max_bytes, timeout

    @use
    async def fetch(self, url: str, start: int = 0) -> str:
        """Get the text at a web address.

        Args:
            url: Starts with https:// or http://.
            start: How many characters to skip.
        """
        try:
            found = await download(
                url, self._objection, max_bytes=self._max_bytes, timeout=self._timeout
            )
        except DownloadError as error:
            raise Feedback(f"Not fetched: {error}.") from None
        text = found.data.decode(found.encoding, errors="replace").removeprefix("\ufeff")
        if "\0" in text:
            raise Feedback(f"Only text can be fetched, and this is {found.media_type or 'binary'}.")
        return page(text, start)

    def _objection(self, url: httpx2.URL) -> str | None:
        if any(rule.allows(url) for rule in self._rules):
            return None
        return f"{url.netloc.decode()} is not allowed. The hosts: {', '.join(self.fetch_hosts)}"


class _Rule:
    def __init__(self, host: str) -> None:
        try:
            match = _HOST.fullmatch(host) if isinstance(host, str) else None
            self._name = _name(httpx2.URL(f"//{match['name']}")) if match else b""
        except httpx2.InvalidURL:
            match = None
        if not match:
            raise UsageError(
                f"{host!r} is not a host. Give each as an argument of its own, such as"
                ' "example.com", "*.example.com" or "localhost:8000".'
            )
        self._below = bool(match["below"])
        self._port = int(match["port"]) if match["port"] else None

    def allows(self, url: httpx2.URL) -> bool:
        name, usual = _name(url), _USUAL_PORTS[url.scheme]
        named = name.endswith(b"." + self._name) if self._below else name == self._name
        return named and (usual if url.port is None else url.port) == (self._port or usual)


def _name(url: httpx2.URL) -> bytes:
    """As it is looked up, so that the check and the connection cannot disagree."""
    return url.raw_host.lower().removesuffix(b".")

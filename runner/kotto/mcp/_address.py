"""Where a server is, and what must not be repeated of that."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from kotto._secrets import mask

_SHORTEST_SECRET = 8


@dataclass(frozen=True, repr=False)
class OAuthOptions:
    """What a servers file may say of signing in. Without it, the server is asked for all of it."""

    client_id: str | None = None
    client_secret: str | None = None
    scopes: tuple[str, ...] | None = None
    redirect_uri: str | None = None
    entry: tuple[str, ...] = ()
    """The file and the server's name in it, for `kotto login`."""


@dataclass(frozen=True, repr=False)
class Address:
    """Either a `command` with its `env` and `cwd`, or a `url` with its `headers`."""

    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: Path | None = None
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    name: str = ""
    """What an `mcpServers` file calls it. Most of its programs are `npx` or `uvx`."""

    def __str__(self) -> str:
        return f"{self.name} ({self._place})" if self.name else self._place

    @property
    def _place(self) -> str:
        """The program or the host. Arguments, paths and queries may hold keys."""
        return self.command[0] if self.command else urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def has_credentials(self) -> bool:
        """Whether its requests have an `Authorization` header, which OAuth would replace."""
        return "@" in urlsplit(self.url).netloc or "authorization" in map(str.lower, self.headers)

    def masked(self, text: str) -> str:
        """Return text without the values of the environment and the headers, or the URL."""
        values = [*self.env.values(), *self.headers.values(), self.url]
        values += [value.rpartition(" ")[2] for value in self.headers.values()]
        values += re.split("[/?&=:@]", self.url.replace(self._place, "")) if self.url else []
        return mask(text, (value for value in values if len(value) >= _SHORTEST_SECRET))

"""HTTP messages as values. The compiler reads this file: a model sees the classes' own text."""

import re
from dataclasses import dataclass, field

from kotto._secrets import withhold

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_HEADER_VALUE = re.compile(r"[\t -~]*")
# Named one by one, as a credential can go by any name.
_HARMLESS = ("accept", "accept-language", "content-language", "content-type", "user-agent")


@dataclass(frozen=True)
class Request:
    """An HTTP request."""

    method: str = "GET"
    path: str = "/"
    query: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    body: str = ""

    def header(self, name: str) -> str | None:
        """Any header that the client sent, those that are kept out of `headers` included."""
        every: dict[str, str] = vars(self).get("_withheld", {}) | self.headers
        return {key.lower(): value for key, value in every.items()}.get(name.lower())


def received(
    method: str, path: str, query: dict[str, str], headers: dict[str, str], body: str
) -> Request:
    """A client's request. What may be a credential is in no field, so no model or log sees it."""
    harmless = {name: value for name, value in headers.items() if name in _HARMLESS}
    request = Request(method, path, withhold(query), harmless, body)
    vars(request)["_withheld"] = headers
    return request


@dataclass(frozen=True)
class Response:
    """An HTTP response."""

    body: str = ""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not isinstance(self.body, str):
            raise TypeError(f"`body` must be text, not {type(self.body).__name__}")
        if not (isinstance(self.status, int) and 200 <= self.status <= 599):
            raise ValueError("`status` must be from 200 to 599")
        for name, value in self.headers.items():
            if not _HEADER_NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot name a header: use letters, digits and `-`")
            if not (isinstance(value, str) and _HEADER_VALUE.fullmatch(value)):
                raise ValueError(f"the header {name!r} must be one line of ASCII text")

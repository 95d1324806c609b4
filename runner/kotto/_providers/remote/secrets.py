"""Keeping keys and passwords out of error messages, logs and tracebacks."""

import base64
import re
import traceback
from collections.abc import Mapping
from types import TracebackType
from urllib.parse import parse_qsl, unquote, urlsplit

from kotto._secrets import mask

# Any other header or query parameter may be a credential. These help to explain an error.
_PUBLIC = re.compile(r"version|beta|^user-agent$|^content-|^accept|^host$|^x-stainless-", re.I)
# A shorter value is more likely a word of the message than a credential.
_SHORTEST = 6


class Secrets:
    """The texts that a request carries and that no message may show, should a server echo them."""

    def __init__(self, key: str, url: str) -> None:
        self._texts = {key}
        if "@" in url or "?" in url:
            parts = urlsplit(url)
            self.add_values(dict(parse_qsl(parts.query)))
            login = parts.password or parts.username or ""
            self._texts |= {login, unquote(login), encode_login(url)}

    def add_values(self, named: Mapping[str, object]) -> None:
        """Add the values of headers or query parameters, with and without a scheme (`Bearer`)."""
        for name, value in named.items():
            if isinstance(value, str) and not _PUBLIC.search(name):
                forms = (value.strip(), *value.split()[1:][-1:])
                self._texts.update(form for form in forms if len(form) >= _SHORTEST)

    def redact(self, text: str) -> str:
        """Return the text with `[key]` in place of each secret."""
        return mask(text, self._texts)


def encode_login(url: str) -> str:
    """Return the URL's user and password as Basic authentication has them, or "" without any."""
    parts = urlsplit(url)
    if not (parts.username or parts.password):
        return ""
    login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
    return base64.b64encode(login.encode()).decode()


class HiddenLocals:
    """Empties the frames that an exception has left, as it leaves this block.

    Error trackers and `pytest -l` show each frame's local variables, and below here those hold
    keys, headers and what servers echo. The frame of the block itself must hold none.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        seen = set()
        while error is not None and id(error) not in seen:
            seen.add(id(error))
            traceback.clear_frames(error.__traceback__)
            error = error.__cause__ or (error.__context__ if error.__suppress_context__ else None)

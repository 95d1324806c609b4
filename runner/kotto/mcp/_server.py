"""`Server`, and the checks on what it is given."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from kotto._engine.agents.sources import Hold, ToolSource, await_future
from kotto._engine.concurrency.runtimes import Awaiting, Blocking, Runtime, block
from kotto._errors import UsageError
from kotto.mcp._address import Address, OAuthOptions
from kotto.mcp._errors import require_sdk
from kotto.mcp._remote import Remote, RemoteHold
from kotto.mcp._session import Session

if TYPE_CHECKING:
    import httpx2

StrPath: TypeAlias = str | os.PathLike[str]


class Server(ToolSource):
    """An MCP server's tools. It goes wherever an agent does.

    Inside `with` or `async with` it keeps one session, for all threads and event loops. Otherwise
    it is started for a generation, and stopped at its end.

    Args:
        command: The program and its arguments, for a server on standard input and output.
        env: The program's environment. Of yours it gets only `PATH`, `HOME` and the like.
        cwd: The program's working folder.
        url: In place of `command`: the address of a server on streamable HTTP.
        headers: Sent with each request to `url`.
        auth: "oauth" to sign in to `url` in the browser, or one of the SDK's auth objects.
        pin: A file of the tools' definitions, written on first use. Commit it. From then on, a
            server whose definitions differ raises `PinError`.
        only: The tools to use, by the server's names. The default is all of them.
        prefix: Put before each name, with `_` between.
        confirm: True if every call needs approval, or the names of the tools whose calls do.
        read_only: The tools that you vouch change nothing. They may run together, and again.
        resources: Whether the model may list and read the server's resources.
        timeout: Seconds after which a call fails, or None for no limit.
        start_timeout: Seconds that the server gets to start and to list its tools.
    """

    def __init__(
        self,
        command: Sequence[StrPath] | None = None,
        *,
        env: Mapping[str, str] | None = None,
        cwd: StrPath | None = None,
        url: str | None = None,
        headers: Mapping[str, str] | None = None,
        auth: "Literal['oauth'] | httpx2.Auth | None" = None,
        pin: StrPath | None = None,
        only: Iterable[str] | None = None,
        prefix: str = "",
        confirm: bool | Iterable[str] = False,
        read_only: Iterable[str] = (),
        resources: bool = False,
        timeout: float | None = 60,
        start_timeout: float = 30,
    ) -> None:
        require_sdk()
        if (command is None) == (url is None):
            raise UsageError("Give an MCP server either a `command` or a `url`.")
        if ((headers or auth) and url is None) or ((env or cwd) and command is None):
            raise UsageError(
                "`headers` and `auth` go with a `url`; `env` and `cwd` go with a `command`."
            )
        if not isinstance(resources, bool):
            raise UsageError(f"`resources` is {resources!r}. Give True or False.")
        if not (isinstance(prefix, str) and re.fullmatch(r"[A-Za-z0-9_.-]{0,40}", prefix)):
            raise UsageError(f"`prefix` is {prefix!r}. Give up to 40 letters, digits, `_` and `-`.")
        address = Address(
            _command(command) if url is None else (),
            _texts("env", env, r"[^=\0]+", r"[^\0]*"),
            _path("cwd", cwd),
            "" if url is None else _url(url),
            _texts("headers", headers, r"[!-9;-~]+", r"([!-~]([ -~]*[!-~])?)?"),
        )
        self._remote = Remote(
            Session(address, _seconds("start_timeout", start_timeout), _auth(auth, address)),
            _path("pin", pin),
            None if only is None else _names("only", only),
            prefix,
            confirm if isinstance(confirm, bool) else _names("confirm", confirm),
            _names("read_only", read_only),
            resources,
            None if timeout is None else _seconds("timeout", timeout),
        )
        self._entered: list[Hold] = []

    def __repr__(self) -> str:
        return f"<MCP server {self._remote.session.address}>"

    def __enter__(self) -> Self:
        return block(self._enter(Blocking()))

    def __exit__(self, *failure: object) -> None:
        self._entered.pop().release().result()

    async def __aenter__(self) -> Self:
        return await self._enter(Awaiting())

    async def __aexit__(self, *failure: object) -> None:
        await await_future(self._entered.pop().release(), Awaiting())

    async def _enter(self, runtime: Runtime) -> Self:
        hold = self._hold()
        try:
            await await_future(hold.load(), runtime)
        except BaseException:
            await await_future(hold.release(), runtime)
            raise
        self._entered.append(hold)
        return self

    def _hold(self) -> Hold:
        return RemoteHold(self._remote)


def _command(command: Any) -> tuple[str, ...]:
    if isinstance(command, list | tuple) and all(isinstance(w, str | os.PathLike) for w in command):
        words = tuple(map(os.fspath, command))
        if words and words[0] and not any("\0" in word for word in words):
            return words
    raise UsageError(
        '`command` must list the program and its arguments, as ["mcp-server-git", "-r", "."].'
    )


def _url(url: Any) -> str:
    try:
        parts = urlsplit(url if isinstance(url, str) else "")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return str(url)
    except ValueError:
        pass
    raise UsageError("`url` must be an HTTP address, as https://example.com/mcp.")


def _auth(auth: Any, address: Address) -> "httpx2.Auth | OAuthOptions | None":
    if auth is None:
        return None
    import httpx2

    if auth != "oauth" and not isinstance(auth, httpx2.Auth):
        # It is not shown, since it may be a token.
        raise UsageError('`auth` must be "oauth" or an auth object. Give a token in `headers`.')
    if address.has_credentials:
        raise UsageError("`auth` would replace the credentials in `headers` or `url`. Give one.")
    return auth if isinstance(auth, httpx2.Auth) else OAuthOptions()


def _texts(option: str, given: Any, name_form: str, value_form: str) -> dict[str, str]:
    """Return a copy. A value is never shown, since it may be a key."""
    if not isinstance(given, Mapping | None):
        raise UsageError(f"`{option}` must map names to text.")
    for name, value in (given or {}).items():
        if not (isinstance(name, str) and re.fullmatch(name_form, name)):
            raise UsageError(f"A name in `{option}` is not valid. Give names and values apart.")
        if not (isinstance(value, str) and re.fullmatch(value_form, value)):
            raise UsageError(
                f"The value of {name!r} in `{option}` is not text, or has a character that cannot"
                " be sent, such as a line break or a space at its end."
            )
    return dict(given or {})


def _path(option: str, path: Any) -> Path | None:
    """Return it absolute, so that a later change of folder cannot lead past a pin."""
    if not isinstance(path, str | os.PathLike | None) or path == "":
        raise UsageError(f"`{option}` is {path!r}. Give a path.")
    return None if path is None else Path(path).absolute()


def _names(option: str, given: Any) -> tuple[str, ...]:
    names = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not all(isinstance(name, str) for name in names):
        raise UsageError(f"`{option}` is {given!r}. Give a list of the server's tool names.")
    return tuple(dict.fromkeys(names))


def _seconds(option: str, seconds: float) -> float:
    if type(seconds) not in (int, float) or not 0 < seconds < math.inf:
        raise UsageError(f"`{option}` is {seconds!r}. Give seconds, above 0.")
    return seconds

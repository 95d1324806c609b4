"""Who is calling, and the agents that are made for each caller."""

import hashlib
import hmac
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from inspect import isfunction, ismethod
from typing import TYPE_CHECKING, Any, NamedTuple

from kotto._api.options import AgentOptions
from kotto._binding.lookup import is_tool
from kotto._engine.concurrency.runtimes import Awaiting, is_async
from kotto._errors import UsageError

if TYPE_CHECKING:
    from mcp.server.auth.provider import AccessToken


class Caller(NamedTuple):
    name: str
    """What a factory is told."""
    key: tuple[str, ...] = ()
    expires_at: int | None = None
    """When nobody can be this caller any more."""


def caller_of(token: "AccessToken") -> Caller:
    claims = token.claims or {}
    if subject := token.subject or claims.get("sub"):
        # A subject is unique only for its issuer.
        return Caller(str(subject), (str(claims.get("iss", "")), str(subject)))
    # Many people may use one OAuth client, so its id does not say that two tokens are one person's.
    digest = hashlib.sha256(token.token.encode(errors="replace")).hexdigest()
    return Caller(token.client_id, (digest,), token.expires_at)


class FixedTokens:
    """A verifier for tokens that the operator has handed out, each under a caller's name."""

    def __init__(self, tokens: Mapping[str, str]) -> None:
        self._tokens = {name: token.encode() for name, token in tokens.items()}

    async def verify_token(self, token: str) -> "AccessToken | None":
        from mcp.server.auth.provider import AccessToken

        given = token.encode(errors="replace")
        for name, known in self._tokens.items():
            if hmac.compare_digest(given, known):
                return AccessToken(token=token, client_id=name, subject=name, scopes=[])
        return None


class Factory:
    """A class or an unmarked function, which makes what is served to one caller."""

    def __init__(self, make: Any) -> None:
        self._make = make
        self.name: str = getattr(make, "__qualname__", "The factory")
        names, required = _parameters(make)
        is_class, first = isinstance(make, type), "".join(names[:1])
        # A class's parameter, or one with a default, is given the caller only if its name asks.
        self._takes = first if first in ("caller", "options") or (required and not is_class) else ""
        if required > bool(self._takes):
            mark = "" if is_class else " If it is a tool, put `@use` on it."
            raise UsageError(
                f"`{self.name}` needs arguments ({', '.join(names[:required])}). Give a function"
                f" `def agent(caller: str)` that returns your agent.{mark}"
            )

    async def make(self, caller: str, *, inline: bool) -> object:
        """Return the agent. `inline` makes it on the loop's thread, where its tools will run."""
        given = AgentOptions(caller=caller) if self._takes == "options" else caller
        work = partial(self._make, *[given] * bool(self._takes))
        if (made := await Awaiting().call(work, inline=inline or is_async(self._make))) is None:
            raise UsageError(f"`{self.name}` returned None. Return your agent from it.")
        return made


def with_factories(things: Iterable[Any]) -> Iterator[object]:
    """Yield what is served, with a `Factory` in place of each class and unmarked function."""
    for thing in things:
        if type(thing) in (list, tuple):
            yield from with_factories(thing)
        elif _is_factory(thing):
            yield Factory(thing)
        else:
            yield thing


def _is_factory(thing: object) -> bool:
    function = thing.func if isinstance(thing, partial) else thing
    is_function = isfunction(function) or ismethod(function)
    return isinstance(function, type) or (is_function and not is_tool(function))


def _parameters(make: Callable[..., Any]) -> tuple[tuple[str, ...], int]:
    """Return the names of the positional parameters that are left, and how many need a value."""
    if isinstance(make, partial):
        names, required = _parameters(make.func)
        left = [(n, at < required) for at, n in enumerate(names) if n not in make.keywords]
        left = left[len(make.args) :]
        return tuple(name for name, _ in left), sum(needed for _, needed in left)
    is_class = isinstance(make, type)
    function = getattr(make, "__init__" if is_class else "__wrapped__", make)
    if not (code := getattr(function, "__code__", None)):
        return (), 0
    names = code.co_varnames[is_class or ismethod(make) : code.co_argcount]
    return names, max(0, len(names) - len(function.__defaults__ or ()))

"""`app`, and the checks on what it is given."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, TypeAlias

from kotto._api.asgi import Event, Receive, Send
from kotto._errors import UsageError
from kotto.mcp._errors import require_sdk

if TYPE_CHECKING:
    from mcp.server.auth.provider import TokenVerifier

App: TypeAlias = Callable[[Event, Receive, Send], Awaitable[None]]


def app(
    *served: object,
    hosts: Iterable[str] = (),
    origins: Iterable[str] = (),
    verifier: "TokenVerifier | None" = None,
    max_callers: int = 1000,
) -> App:
    """Return an ASGI app that serves tools over MCP, at the path `/mcp`.

    Args:
        *served: Agents, marked functions, `Tool`s and typed prompts, and any `Config` for them.
            All callers share these. A class, or a factory that takes the caller's name, makes an
            agent for each caller.
        hosts: The names that clients may reach it by, besides loopback, as "tools.example.com".
        origins: The web pages that may call it, besides loopback, as "https://example.com".
        verifier: The SDK's `TokenVerifier`. A caller is the subject that it returns. Without it,
            anyone is let in, and all requests are one caller's.
        max_callers: How many callers get an agent. Further ones are refused with status 503.
    """
    require_sdk()
    from kotto.mcp._http import HttpApp

    if verifier is not None and not callable(getattr(verifier, "verify_token", None)):
        raise UsageError("`verifier` must have the method `async def verify_token(self, token)`.")
    if type(max_callers) is not int or max_callers < 1:
        raise UsageError(f"`max_callers` is {max_callers!r}. Give a whole number, above 0.")
    hosts, origins = _listed("hosts", hosts), _listed("origins", origins)
    return HttpApp(served, hosts, origins, verifier, max_callers)


def _listed(option: str, given: Iterable[str]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if not isinstance(name, str) or "*" in name or ("://" in name) != (option == "origins"):
            example = "https://example.com" if option == "origins" else "tools.example.com"
            raise UsageError(f"`{option}` has {name!r}. Give each one in full, as {example!r}.")
    return [name.rstrip("/").lower() for name in names]

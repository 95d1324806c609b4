"""Sending a request for the model, and telling from a failure whether it may have taken effect."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

import mcp_types as types
from mcp.client.auth import OAuthFlowError
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import MCPError, SessionNotFoundError

from kotto._conversation.encode import encode
from kotto._host.log import MCP_LOG
from kotto._signals import Feedback, OutcomeUnknown
from kotto.mcp._connection import Connection, Exchange, watch_exchange
from kotto.mcp._errors import ConnectError
from kotto.mcp._session import Session

T = TypeVar("T")

_NOT_SENT = "The tool's server cannot be reached, so the call was not made."
_NOT_SIGNED_IN = "The tool's server needs the user to sign in, so the call was not made."
_LOST = "The connection to the tool's server failed before the answer came."
_UNREADABLE = "The answer of the tool's server cannot be read."
# The SDK, and a proxy that is built on one, report a broken stream with a code that servers also
# use for their own errors. Only the text tells them apart.
_BROKEN_STREAM = ("SSE stream", "Connection closed")


async def send(
    session: Session,
    connect: Callable[[], Awaitable[Connection]],
    request: Callable[[Connection], Awaitable[T]],
) -> T:
    """Return the answer. Raise `Feedback` if the request failed, or else `OutcomeUnknown`.

    It is sent again only after a refusal that proves that the server has not acted on it.
    """
    for _ in range(3):
        try:
            connection = await connect()
        except ConnectError as error:
            MCP_LOG.warning("%s", error)
            raise Feedback(_NOT_SIGNED_IN if error._needs_sign_in else _NOT_SENT) from None
        exchange, sign_ins = watch_exchange(), session.sign_ins
        try:
            with connection.in_use():
                return await request(connection)
        except (OAuthError, OAuthFlowError) as error:
            try:
                await session.sign_in(error, sign_ins)
            except ConnectError as failure:
                MCP_LOG.warning("%s", failure)
                raise Feedback(_NOT_SIGNED_IN) from None
        except Exception as error:
            if not await _has_lost_session(connection, error, exchange):
                raise await _failure(session, connection, error, exchange) from None
            session.retire(connection)
    raise Feedback(_NOT_SENT)


async def _has_lost_session(connection: Connection, error: Exception, exchange: Exchange) -> bool:
    if isinstance(error, SessionNotFoundError):
        return True
    # Older SDKs answer an unknown session with 400, as they do a request that is at fault itself.
    if exchange.has_session and exchange.status in (400, 410):
        again = watch_exchange()
        try:
            with connection.in_use():
                await connection.client.session.send_ping()
        except Exception:
            return again.status == exchange.status
    return False


async def _failure(
    session: Session, connection: Connection, error: Exception, exchange: Exchange
) -> Feedback | OutcomeUnknown:
    if isinstance(error, MCPError) and _is_servers_own(error, exchange):
        details = "" if error.data in (None, "") else f"\n{encode(error.data)}"
        return Feedback(connection.masked(error.message + details, exchange))
    reason = await connection.explain(error, exchange)
    MCP_LOG.warning("A call to the MCP server `%s` failed. %s", session.address, reason)
    if exchange.was_not_sent(error):
        return Feedback(_NOT_SENT)
    if exchange.was_refused and isinstance(error, MCPError):
        said = connection.masked(error.message, exchange).rstrip(".")
        return Feedback(f"The call was refused with HTTP status {exchange.status}: {said}.")
    if exchange.status >= 300:
        return OutcomeUnknown(f"The tool's server answered with HTTP status {exchange.status}.")
    if isinstance(error, MCPError) and type(error) is not MCPError:
        if session.address.command:
            session.retire(connection)
        return OutcomeUnknown(_LOST)
    return OutcomeUnknown(_UNREADABLE)


def _is_servers_own(error: MCPError, exchange: Exchange) -> bool:
    """Return whether an error is the server's answer, and not a report that none came."""
    return (
        type(error) is MCPError
        and exchange.status in (0, 200)
        and exchange.is_mcp
        and error.code not in (types.PARSE_ERROR, types.REQUEST_TIMEOUT)
        and not (error.code == types.CONNECTION_CLOSED and error.message.startswith(_BROKEN_STREAM))
    )

"""A server's tools as kotto's own: listed, held to the pin, named, and called."""

import asyncio
from collections.abc import Sequence, Set
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from kotto._binding.lookup import Part
from kotto._engine.agents.tool import Tool
from kotto._engine.concurrency import io_loop
from kotto._errors import MisuseError, UsageError
from kotto._host.log import MCP_LOG
from kotto._render.terminal import printable
from kotto._signals import Feedback
from kotto.mcp import _pins
from kotto.mcp._errors import ConnectError
from kotto.mcp._names import local_names
from kotto.mcp._session import Session

if TYPE_CHECKING:
    from mcp_types import CallToolResult

    from kotto.mcp._connection import Connection

_NOT_SENT = "The tool's server cannot be reached, so the call was not made."
_LOST = "The tool's server stopped before it answered. The call may have taken effect."
_UNREADABLE = "The server's answer cannot be read. The call may have taken effect."

Definitions = Sequence[dict[str, Any]]


@dataclass(eq=False)
class Remote:
    session: Session
    pin: Path | None
    only: Sequence[str] | None
    prefix: str
    confirm: bool | Sequence[str]
    timeout: float | None
    clash_prefix: str = ""
    """The prefix for tools whose names are taken. Without it, a clash is an error."""
    _made: tuple[object, list[Tool]] = (None, [])
    """The last tools, with what they were made from. Checking their schemas is slow."""

    async def definitions(self) -> tuple["Connection", Definitions]:
        """List the tools now. Return the connection, and what the model is to read."""
        connection, listed = await self.session.list_tools()
        names = [tool["name"] for tool in listed]
        if self.pin and self.pin.exists():
            # A tool that has gone is a change to show, and not a mistake in the program.
            pinned = self._enforce(self.pin, listed)
            self._check_names(names)
            return connection, pinned
        self._check_names(names)
        if self.pin:
            return connection, self._enforce(self.pin, listed)
        return connection, [t for t in listed if self.only is None or t["name"] in self.only]

    def tools(self, definitions: Definitions, taken: Set[str]) -> list[Tool]:
        """Return the tools, under names that are not `taken`."""
        names = local_names([tool["name"] for tool in definitions], self.prefix)
        if self.clash_prefix:
            clashing = [name for name in names if names[name] in taken]
            names |= local_names(clashing, self.clash_prefix)
        for name in sorted(taken & set(names.values())):
            raise MisuseError(
                f"Two tools are named `{name}`. Give the MCP server `{self.session.address}` a"
                " `prefix=`, or leave its tool out with `only=`."
            )
        source, tools = self._made
        if source != (definitions, names):
            tools = [t for each in definitions if (t := self._tool(each, names[each["name"]]))]
            self._made = (definitions, names), tools
        return tools

    def _enforce(self, path: Path, listed: Definitions) -> Definitions:
        return _pins.enforce(path, _pins.of(listed, self.only), str(self.session.address)).tools

    def _check_names(self, names: Sequence[str]) -> None:
        """Refuse unknown names. A misspelt one in `confirm` would let the tool run unasked."""
        for option, given in {"only": self.only, "confirm": self.confirm}.items():
            for name in sorted(set(given) - set(names)) if isinstance(given, Sequence) else ():
                raise MisuseError(
                    f"`{option}` names `{name}`, which the MCP server `{self.session.address}` does"
                    f" not have. Its tools: {printable(', '.join(names)) or 'none'}."
                )

    def _tool(self, definition: dict[str, Any], local_name: str) -> Tool | None:
        from kotto.mcp._schemas import checkable

        name = definition["name"]
        schema, dropped = checkable(definition["inputSchema"])
        if dropped:
            MCP_LOG.info("Left out of the schema of `%s`: %s.", local_name, ascii(dropped))
        try:
            return Tool(
                local_name,
                definition.get("description", ""),
                schema,
                partial(self._call, name),
                confirm=self.confirm if isinstance(self.confirm, bool) else name in self.confirm,
                timeout=self.timeout,
            )
        except UsageError as error:
            MCP_LOG.warning(
                "Left out a tool of `%s`. %s", self.session.address, printable(str(error))
            )
            return None

    async def _call(self, name: str, /, **arguments: Any) -> Any:
        """Run on the caller's loop. The hold is for a tool that is used outside a generation."""
        from kotto.mcp._results import value_of

        hold = RemoteHold(self)
        try:
            result = await asyncio.wrap_future(io_loop.submit(self._send(name, arguments)))
        finally:
            if not (closing := hold.release()).done():
                await asyncio.shield(asyncio.wrap_future(closing))
        return value_of(result)

    async def _send(self, name: str, arguments: dict[str, Any]) -> "CallToolResult":
        from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

        # A server need not announce a change, so a pinned one is listed before every call.
        connection = None if self.pin else self.session.connected()
        for _ in range(2):
            try:
                connection = connection or (await self.definitions())[0]
                return await connection.client.call_tool(name, arguments)
            except ConnectError as error:
                MCP_LOG.warning("%s", error)
                raise Feedback(_NOT_SENT) from None
            except SessionNotFoundError:
                # The server has forgotten the session, and so has not run the call.
                assert connection
                self.session.drop(connection)
                connection = None
            except ConnectionClosedError as error:
                assert connection
                reason = await connection.explain(error)
                self.session.drop(connection)
                MCP_LOG.warning("The MCP server `%s` was lost. %s", self.session.address, reason)
                raise Feedback(_LOST) from None
            except MCPError as error:
                raise Feedback(self.session.address.masked(error.message)) from None
            except ValidationError as error:
                where = printable(".".join(map(str, error.errors()[0]["loc"][:2])))
                MCP_LOG.warning("The MCP server `%s` sent a bad `%s`.", self.session.address, where)
                raise Feedback(_UNREADABLE) from None
        raise Feedback(_NOT_SENT)


class RemoteHold:
    """Keeps the session open until it is released."""

    def __init__(self, remote: Remote) -> None:
        self._remote = remote
        self._definitions: Definitions = ()
        remote.session.acquire(self)

    def load(self) -> Future[None]:
        return io_loop.submit(self._load())

    def parts(self, taken: Set[str]) -> list[Part]:
        return [tool._part for tool in self._remote.tools(self._definitions, taken)]

    def release(self) -> Future[None]:
        return self._remote.session.release(self)

    async def _load(self) -> None:
        self._definitions = (await self._remote.definitions())[1]

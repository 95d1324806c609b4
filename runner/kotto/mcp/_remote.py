"""A server's tools as kotto's own: listed, held to the pin, named, and called."""

import asyncio
import difflib
import json
import math
from collections.abc import Awaitable, Callable, Sequence, Set
from concurrent.futures import Future
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from kotto._binding.lookup import Part
from kotto._engine.agents.tool import Tool
from kotto._engine.concurrency import io_loop
from kotto._engine.concurrency.runtimes import Awaiting
from kotto._engine.scoping import scope as scopes
from kotto._errors import MisuseError, UsageError
from kotto._host.log import MCP_LOG
from kotto._manifest.pin import Pin
from kotto._render.terminal import printable
from kotto._signals import Feedback
from kotto.mcp import _pins, _resources
from kotto.mcp._names import local_names
from kotto.mcp._session import Session

if TYPE_CHECKING:
    from mcp_types import CallToolResult

    from kotto.mcp._connection import Connection

T = TypeVar("T")
OnProgress = Callable[[float, float | None, str | None], Awaitable[None]]
Definitions = Sequence[dict[str, Any]]


@dataclass(eq=False)
class Remote:
    session: Session
    pin: Path | None
    only: Sequence[str] | None
    prefix: str
    confirm: bool | Sequence[str]
    read_only: Sequence[str]
    resources: bool
    timeout: float | None
    excluded: Sequence[str] = ()
    """The tools that the server's entry in a servers file turns off."""
    excluded_everywhere: Sequence[str] = ()
    """Those that the file turns off for all servers. Most are not this one's."""
    clash_prefix: str = ""
    """The prefix for tools whose names are taken. Without it, a clash is an error."""
    _made: tuple[object, list[Tool]] = (None, [])
    """The last tools, with what they were made from. Checking their schemas is slow."""

    async def definitions(self) -> tuple["Connection", Definitions]:
        """List the tools now. Return the connection, and what the model is to read."""
        connection, listed = await self.session.list_tools()
        names = [tool["name"] for tool in listed]
        listed = [tool for tool in listed if not self._is_excluded(tool["name"])]
        if self.pin and self.pin.exists():
            # A tool that has gone is a change to show, and not a mistake in the program.
            pinned = self._enforce(self.pin, listed)
            self._check_names(names)
            return connection, pinned
        self._check_names(names)
        if self.pin:
            return connection, self._enforce(self.pin, listed)
        return connection, [t for t in listed if self.only is None or t["name"] in self.only]

    async def pin_now(self) -> Pin:
        """Return the pin of what the server lists now."""
        _, listed = await self.session.list_tools()
        return _pins.of((t for t in listed if not self._is_excluded(t["name"])), self.only)

    def tools(self, definitions: Definitions, taken: Set[str]) -> list[Tool]:
        """Return the tools, under names that are not `taken`."""
        own = self._resource_tools({tool["name"] for tool in definitions})
        names = local_names([*(tool["name"] for tool in definitions), *own], self.prefix)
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
            tools += [make(names[name]) for name, make in own.items()]
            self._made = (definitions, names), tools
        return tools

    def _is_excluded(self, name: str) -> bool:
        patterns = (*self.excluded, *self.excluded_everywhere)
        return any(name == each or fnmatchcase(name, each) for each in patterns)

    def _enforce(self, path: Path, listed: Definitions) -> Definitions:
        now = _pins.of(listed, self.only)
        return _pins.enforce(path, now, str(self.session.address), self._is_excluded).tools

    def _check_names(self, names: Sequence[str]) -> None:
        """Refuse unknown names. A misspelt one in `confirm` would let the tool run unasked."""
        server, unknown = self.session.address, set(self.excluded) - set(names)
        options = {"only": self.only, "confirm": self.confirm, "read_only": self.read_only}
        for option, given in options.items():
            for name in sorted(set(given) - set(names)) if isinstance(given, Sequence) else ():
                raise MisuseError(
                    f"`{option}` names `{name}`, which the MCP server `{server}` does not have."
                    f" Its tools: {printable(', '.join(names)) or 'none'}."
                )
        # Editors keep the names of tools that have gone, so only a near miss is refused.
        offered = {name.lower(): name for name in names if not self._is_excluded(name)}
        for name in sorted(unknown):
            for meant in difflib.get_close_matches(name.lower(), offered, 1, 0.85):
                raise MisuseError(
                    f"`{name}` is turned off, but the MCP server `{server}` has no such tool. Write"
                    f" `{printable(offered[meant])}` if you mean that one, or else remove the name."
                )

    def _tool(self, definition: dict[str, Any], local_name: str) -> Tool | None:
        from kotto.mcp._schemas import checkable

        name = definition["name"]
        try:
            schema, dropped = checkable(definition["inputSchema"])
            if dropped:
                MCP_LOG.info("Left out of the schema of `%s`: %s.", local_name, ascii(dropped))
            return Tool(
                local_name,
                definition.get("description", ""),
                schema,
                partial(self._call, name),
                confirm=self.confirm if isinstance(self.confirm, bool) else name in self.confirm,
                read_only=name in self.read_only,
                timeout=self.timeout,
            )
        except Exception as error:
            # jsonschema and referencing raise all manner of errors for a schema that is odd enough.
            odd = f"The schema of `{local_name}` cannot be read ({type(error).__name__})."
            reason = printable(str(error)) if isinstance(error, UsageError) else odd
            MCP_LOG.warning("Left out a tool of `%s`. %s", self.session.address, reason)
            return None

    def _resource_tools(self, names: Set[str]) -> dict[str, Callable[[str], Tool]]:
        """Return how to make each of kotto's own tools, by a name that the server leaves free."""

        def make(about: Any, request: Callable[..., Awaitable[object]], local_name: str) -> Tool:
            async def call(**arguments: Any) -> object:
                return await self._send(lambda connection, _: request(connection, **arguments))

            text, schema = about["description"], about["inputSchema"]
            options: Any = {"confirm": self.confirm is True, "timeout": self.timeout}
            return Tool(local_name, text, schema, call, read_only=True, **options)

        return {
            f"{'kotto_' * (about['name'] in names)}{about['name']}": partial(make, about, request)
            for about, request in (_resources.TOOLS if self.resources else ())
        }

    async def _call(self, name: str, /, **arguments: Any) -> Any:
        from kotto.mcp._results import value_of

        try:
            json.dumps(arguments, ensure_ascii=False, allow_nan=False).encode()
        except ValueError:
            # The SDK would send `null` for the one, and lose the connection over the other.
            raise Feedback("An argument has an infinite number or half a character.") from None
        return value_of(await self._send(partial(_call_tool, name, arguments)))

    async def _send(self, request: Callable[["Connection", OnProgress], Awaitable[T]]) -> T:
        """Run on the caller's loop. The hold is for a tool that is used outside a generation."""
        from kotto.mcp._requests import send

        (put, get), call, hold = Awaiting().mailbox(), scopes.current().call, RemoteHold(self)

        async def on_progress(progress: float, total: float | None, message: str | None) -> None:
            if math.isfinite(progress) and math.isfinite(total or 0):
                put((progress, total, message))

        ask = send(self.session, self._connect, lambda each: request(each, on_progress))
        (sending := io_loop.submit(ask)).add_done_callback(put)
        try:
            # Progress is told here, since listeners are user code and the I/O loop runs none.
            while (news := await get()) is not sending:
                if call:
                    call.progress(*news)
            result: T = sending.result()
            return result
        finally:
            sending.cancel()
            if not (closing := hold.release()).done():
                await asyncio.shield(asyncio.wrap_future(closing))

    async def _connect(self) -> "Connection":
        # A server need not announce a change, so a pinned one is listed before every call.
        connection = None if self.pin else self.session.connected()
        return connection or (await self.definitions())[0]


async def _call_tool(
    name: str, arguments: dict[str, Any], connection: "Connection", on_progress: OnProgress
) -> "CallToolResult":
    callback: Any = on_progress
    return await connection.client.call_tool(name, arguments, progress_callback=callback)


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

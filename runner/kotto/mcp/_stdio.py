"""Serving on standard input and output."""

import asyncio
import gc
import os
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any, Self

import anyio
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from kotto._engine.concurrency.runtimes import Awaiting, start_thread
from kotto._engine.concurrency.tool_loop import wait_for
from kotto.mcp._calls import Calls
from kotto.mcp._handlers import LINE, sdk_server
from kotto.mcp._published import Published


class Streams:
    """Takes the standard streams for the protocol. Whatever else is printed goes to standard error.

    The SDK does that only while it runs, but a module may print when it is imported, or at exit.
    Its own files also cost three changes of thread for each message, and hold up Ctrl-C.
    """

    def __init__(self) -> None:
        self.is_terminal = os.isatty(0)
        self._input = open(os.dup(0), encoding="utf-8", errors="replace")  # noqa: SIM115
        self._output = open(os.dup(1), "w", encoding="utf-8", newline="\n")  # noqa: SIM115
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        sys.stdout = sys.stderr

    async def __aiter__(self) -> AsyncIterator[str]:
        put, get = Awaiting().mailbox()
        # Clients send this soon after they close the input. It must not cut a tool off either.
        with suppress(NotImplementedError, RuntimeError):
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, put, "")

        def read() -> None:
            try:
                for line in self._input:
                    put(line)
            finally:
                put("")

        start_thread(read)
        while line := await get():
            LINE.set(line)
            yield line

    async def write(self, text: str) -> None:
        """Write at once. A client that is slow to read cannot deadlock, since reading goes on."""
        self._output.write(text)

    async def flush(self) -> None:
        self._output.flush()


class _Replies:
    """Writes the SDK's messages as they are sent. Its own stream hands each to another task."""

    def __init__(self, streams: Streams) -> None:
        self._streams = streams

    async def send(self, item: SessionMessage) -> None:
        line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
        try:
            await self._streams.write(f"{line}\n")
            await self._streams.flush()
        except BrokenPipeError:
            raise anyio.BrokenResourceError from None

    async def aclose(self, *failure: object) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    __aexit__ = aclose


def serve(things: Sequence[object], streams: Streams) -> None:
    """Serve until the client closes the input, and the calls under way have ended."""
    server = sdk_server(Published(things), calls := Calls())
    files: Any = streams
    replies: Any = _Replies(streams)
    # What is loaded stays until the end, and each full collection would walk it again.
    gc.freeze()

    async def run() -> None:
        try:
            async with stdio_server(files, files) as (incoming, outgoing), outgoing:
                await server.run(incoming, replies, server.create_initialization_options())
        except* BrokenPipeError:
            pass
        await calls.finish()

    if streams.is_terminal:
        print("Serving MCP on standard input and output. For a port, use --http.", file=sys.stderr)
    # On kotto's own loop, where an async `agent` factory has opened its connections.
    wait_for(run())

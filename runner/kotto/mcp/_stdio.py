"""Serving on standard input and output."""

import asyncio
import os
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any

from mcp.server.stdio import stdio_server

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


def serve(things: Sequence[object], streams: Streams) -> None:
    """Serve until the client closes the input, and the calls under way have ended."""
    server = sdk_server(Published(things), calls := Calls())
    files: Any = streams

    async def run() -> None:
        try:
            async with stdio_server(files, files) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        except* BrokenPipeError:
            pass
        await calls.finish()

    if streams.is_terminal:
        print("Serving MCP on standard input and output. For a port, use --http.", file=sys.stderr)
    # On kotto's own loop, where an async `agent` factory has opened its connections.
    wait_for(run())

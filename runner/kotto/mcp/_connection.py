"""One connection to a server, through the SDK's client. All of it runs on the I/O loop."""

import asyncio
import logging
import os
import shutil
import sys
import sysconfig
import threading
from collections import deque
from contextlib import AsyncExitStack, nullcontext
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client import Transport
from mcp.client.stdio import get_default_environment, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp_types import Implementation

from kotto._errors import describe_error
from kotto._host.log import MCP_LOG
from kotto._manifest import pin
from kotto._manifest.version import __version__
from kotto._render.terminal import printable
from kotto.mcp._address import Address

MAX_PAGES = 1000
_SUPERVISED = os.name == "posix" and not getattr(sys, "frozen", False)
_LINE = 2000
_LAST_WORDS = 0.5
"""Seconds to wait for the end of what a failed server wrote."""
_on_io_thread = threading.local()


def _without_traceback(record: logging.LogRecord) -> bool:
    """Drop the traceback that the SDK logs for a line that is not MCP: it quotes it unmasked."""
    if hasattr(_on_io_thread, "is_set"):
        record.exc_info = None
    return True


logging.getLogger("mcp.client.stdio").addFilter(_without_traceback)


class Connection:
    """It starts to connect at once. A task of its own enters and leaves the SDK's client."""

    client: Client

    def __init__(self, address: Address) -> None:
        _on_io_thread.is_set = True
        self.has_listed = False
        self._address = address
        self._loop = asyncio.get_running_loop()
        self._settled, self._silent = asyncio.Event(), asyncio.Event()
        self._stop = asyncio.Event()
        self._error: Exception | None = None
        self._said: deque[str] = deque(maxlen=10)
        self._http_status = 0
        self._task = asyncio.create_task(self._live())

    @property
    def is_lost(self) -> bool:
        return self._stop.is_set() or (_SUPERVISED and self._silent.is_set())

    async def opened(self) -> None:
        """Wait until it is connected, or raise the reason why it is not."""
        await self._settled.wait()
        if self._stop.is_set():
            raise self._error or ConnectionError("The connection was closed.")

    def close(self) -> "asyncio.Task[None]":
        """Start to disconnect. Return the task that ends once the process has."""
        if not (self._settled.is_set() or self._stop.is_set()):
            # Not at once: a task that is cancelled before its first step runs no `finally`.
            self._loop.call_soon(self._task.cancel)
        self._stop.set()
        return self._task

    async def list_tools(self) -> list[dict[str, Any]]:
        """Return the definitions on all pages. Of two with one name, the first counts."""
        tools: dict[str, dict[str, Any]] = {}
        cursor = None
        for _ in range(MAX_PAGES):
            page = await self.client.list_tools(cursor=cursor)
            for tool in page.tools:
                given = tool.model_dump(by_alias=True, mode="json")
                kept = {key: given[key] for key in pin.KEYS if given[key] not in (None, "")}
                tools.setdefault(tool.name, {"name": tool.name, **kept})
            if not (cursor := page.next_cursor):
                self.has_listed = True
                return list(tools.values())
        raise ConnectionError(f"Its list of tools goes on past {MAX_PAGES} pages.")

    async def explain(self, error: BaseException) -> str:
        """Return a failure, with the last lines that the server wrote to its standard error."""
        if self._address.command and not isinstance(error, TimeoutError | FileNotFoundError):
            await asyncio.wait(
                [wait := asyncio.create_task(self._silent.wait())], timeout=_LAST_WORDS
            )
            wait.cancel()
        error = self._error or error
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        reason = str(error.__cause__ or error) or describe_error(error)
        if self._http_status >= 400:
            reason = f"It answered with HTTP status {self._http_status}"
        reason = printable(self._address.masked(reason))[:_LINE].rstrip(".")
        return "\n  ".join([f"{reason}.", *self._said])

    async def _live(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                client = Client(
                    await self._transport(stack),
                    client_info=Implementation(name="kotto", version=__version__),
                    # A cached list would hide a change. And by the time that a result can be
                    # checked the tool has run, so the model has to get it either way.
                    cache=None,
                    validate_tool_results=False,
                )
                self.client = await stack.enter_async_context(client)
                self._settled.set()
                await self._stop.wait()
        except Exception as error:
            self._error = error
        finally:
            self._stop.set()
            self._settled.set()

    async def _transport(self, stack: AsyncExitStack) -> Transport:
        address = self._address
        if address.url:
            http = httpx2.AsyncClient(
                headers=dict(address.headers),
                # Calls have a time limit of their own, and an event stream may be quiet for long.
                timeout=httpx2.Timeout(30, read=None),
                event_hooks={"response": [self._note_status]},
            )
            await stack.enter_async_context(http)
            return streamable_http_client(address.url, http_client=http)
        env = get_default_environment() | dict(address.env)
        command = [_program(address, env), *address.command[1:]]
        if _SUPERVISED:
            script = str(Path(__file__).with_name("_supervisor.py"))
            command = [sys.executable, "-IS", script, str(os.getpid()), "=".join(env), *command]
        reading, writing = os.pipe()
        threading.Thread(target=self._read_errors, args=[reading], daemon=True).start()
        with open(writing, "w") as errors:
            parameters = StdioServerParameters(
                command=command[0], args=command[1:], env=env, cwd=address.cwd
            )
            # Started here, so that only the server holds the pipe and its end can be seen.
            streams = await stack.enter_async_context(stdio_client(parameters, errors))
        return nullcontext(streams)

    async def _note_status(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._http_status = response.status_code

    def _read_errors(self, pipe: int) -> None:
        # Unbuffered, so that no lock is held when the interpreter exits or forks.
        with open(pipe, "rb", buffering=0) as file:
            rest = b""
            while chunk := file.read(65536):
                *lines, rest = (rest[:_LINE] + chunk).split(b"\n")
                self._note_lines(lines)
            self._note_lines([rest])
        self._loop.call_soon_threadsafe(self._silent.set)

    def _note_lines(self, lines: list[bytes]) -> None:
        for line in filter(None, map(bytes.rstrip, lines)):
            text = printable(self._address.masked(line.decode(errors="replace"))[:_LINE])
            self._said.append(text)
            MCP_LOG.debug("%s: %s", self._address, text)


def _program(address: Address, env: dict[str, str]) -> str:
    """Return the program's path. A virtual environment need not be active for it to be found."""
    name = address.command[0]
    if address.cwd and not address.cwd.is_dir():
        raise FileNotFoundError(f"Its working folder, {address.cwd}, does not exist.")
    places = os.pathsep.join([env.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    wanted = os.path.join(address.cwd or "", name) if os.path.dirname(name) else name
    if found := shutil.which(wanted, path=places):
        return os.path.abspath(found)
    raise FileNotFoundError("There is no such program. Install it, or give its whole path.")

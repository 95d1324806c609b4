"""A server that is a program on standard input and output, and what it writes to standard error."""

import asyncio
import os
import shutil
import sys
import sysconfig
import threading
from collections import deque
from contextlib import AsyncExitStack, nullcontext, suppress
from pathlib import Path

from mcp import StdioServerParameters
from mcp.client import Transport
from mcp.client.stdio import get_default_environment, stdio_client

from kotto._host.log import MCP_LOG
from kotto._render.terminal import printable
from kotto.mcp._address import Address

LINE = 2000
"""The most characters of a line that are kept."""
_SUPERVISED = os.name == "posix" and not getattr(sys, "frozen", False)
_LAST_WORDS = 0.5
"""Seconds to wait for the end of what a failed server wrote."""


class Program:
    """One run of the server's command."""

    def __init__(self, address: Address) -> None:
        self.last_lines: deque[str] = deque(maxlen=10)
        self._address = address
        self._loop = asyncio.get_running_loop()
        self._silent = asyncio.Event()

    @property
    def has_ended(self) -> bool:
        # Without the supervisor, a server may close its standard error and go on.
        return _SUPERVISED and self._silent.is_set()

    async def start(self, stack: AsyncExitStack) -> Transport:
        """Start the program. It is stopped when the stack closes."""
        address = self._address
        env = get_default_environment() | dict(address.env)
        command = [_find(address, env), *address.command[1:]]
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

    async def wait_for_last_lines(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._silent.wait(), _LAST_WORDS)

    def _read_errors(self, pipe: int) -> None:
        # Unbuffered, so that no lock is held when the interpreter exits or forks.
        with open(pipe, "rb", buffering=0) as file:
            rest = b""
            while chunk := file.read(65536):
                *lines, rest = (rest[:LINE] + chunk).split(b"\n")
                self._note_lines(lines)
            self._note_lines([rest])
        self._loop.call_soon_threadsafe(self._silent.set)

    def _note_lines(self, lines: list[bytes]) -> None:
        for line in filter(None, map(bytes.rstrip, lines)):
            text = printable(self._address.masked(line.decode(errors="replace"))[:LINE])
            self.last_lines.append(text)
            MCP_LOG.debug("%s: %s", self._address, text)


def _find(address: Address, env: dict[str, str]) -> str:
    """Return the program's path. A virtual environment need not be active for it to be found."""
    name = address.command[0]
    if address.cwd and not address.cwd.is_dir():
        raise FileNotFoundError(f"Its working folder, {address.cwd}, does not exist.")
    places = os.pathsep.join([env.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    wanted = os.path.join(address.cwd or "", name) if os.path.dirname(name) else name
    if found := shutil.which(wanted, path=places):
        return os.path.abspath(found)
    raise FileNotFoundError("There is no such program. Install it, or give its whole path.")

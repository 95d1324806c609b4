"""Running a program, with no shell, once a person has approved."""

import asyncio
import os
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from subprocess import DEVNULL, STDOUT

from kotto import Feedback, UsageError, Use, use
from kotto.toolbox._common import check_limits, real_folder

# Named one by one, as no list of secrets' names could be complete.
_PASSED_ON = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR"),
    *("VIRTUAL_ENV", "SYSTEMROOT", "PATHEXT", "TEMP", "TMP", "USERPROFILE"),
)
_LAST_OUTPUT_SECONDS = 0.5


@dataclass(frozen=True)
class Finished:
    exit_status: int
    output: str


class Commands:
    allowed_programs: Use[tuple[str, ...] | str]
    """What `run_command` can start."""

    def __init__(
        self,
        *programs: str,
        folder: str | os.PathLike[str] = ".",
        env: Mapping[str, str] | None = None,
        max_bytes: int = 20_000,
        timeout: float = 60,
    ) -> None:
        """Let the model run programs. Each call needs approval.

        Args:
            *programs: The only ones that it may start. With none named, any.
            folder: Where they start.
            env: Variables besides the basic ones, such as PATH, which alone are passed on.
            max_bytes: How much output is kept, half from its start and half from its end.
            timeout: Seconds after which a program is killed, with those that it started.
        """
        for odd in (each for each in programs if not isinstance(each, str)):
            raise UsageError(
                f'{odd!r} is not a name. Give each by itself: `Commands("git", "ls")`.'
            )
        check_limits(max_bytes=max_bytes, timeout=timeout)
        self.allowed_programs = programs or "any"
        self._programs, self._folder, self._env = programs, real_folder(folder), dict(env or {})
        self._max_bytes, self._timeout = int(max_bytes), timeout

    @use(confirm=True)
    async def run_command(self, program: str, arguments: tuple[str, ...] = ()) -> Finished:
        """Run a program. There is no shell: no pipes, wildcards, variables or quoting.

        Args:
            program: Its name alone, such as "git".
            arguments: One item for each, such as ["log", "-n", "3"].
        """
        if self._programs and program not in self._programs:
            raise Feedback(
                f"{program!r} is not allowed. The programs: {', '.join(self._programs)}."
            )
        child = _Child(self._max_bytes)
        transport = await self._start(child, program, arguments)
        try:
            ended, _ = await asyncio.wait([child.exited], timeout=self._timeout)
        finally:
            await _stop(transport, child)
        if not ended:
            raise Feedback(
                f"It was killed at the limit of {self._timeout:g} s. Its output:\n{child.output()}"
            )
        return Finished(transport.get_returncode() or 0, child.output())

    async def _start(
        self, child: "_Child", program: str, arguments: tuple[str, ...]
    ) -> asyncio.SubprocessTransport:
        basics = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        try:
            transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: child,
                program,
                *arguments,
                stdin=DEVNULL,
                stderr=STDOUT,
                cwd=self._folder,
                env=basics | self._env,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise Feedback(
                f"Cannot start {program!r}: {getattr(error, 'strerror', error)}. Give the program's"
                " name alone, and the rest in `arguments`."
            ) from None
        return transport


class _Child(asyncio.SubprocessProtocol):
    """Keeps both ends of the output, as a program's verdict usually comes last."""

    def __init__(self, max_bytes: int) -> None:
        self._most, self._left_out = max_bytes, 0
        self._kept = bytearray()
        self.exited: asyncio.Future[None] = asyncio.Future()
        self.drained: asyncio.Future[None] = asyncio.Future()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - self._most) > 0:
            del self._kept[self._most // 2 : self._most // 2 + excess]
            self._left_out += excess

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)

    def output(self) -> str:
        gap = f"\n[{self._left_out:,} bytes left out]\n" if self._left_out else ""
        head, tail = self._kept[: self._most // 2], self._kept[self._most // 2 :]
        return (head + gap.encode() + tail).decode(errors="replace")


async def _stop(transport: asyncio.SubprocessTransport, child: _Child) -> None:
    """Also after a normal end: what the program left running would otherwise outlive the limit."""
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            transport.kill()
        else:
            os.killpg(transport.get_pid(), signal.SIGKILL)
    try:
        await asyncio.wait([child.drained], timeout=_LAST_OUTPUT_SECONDS)
    finally:
        transport.close()

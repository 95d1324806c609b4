"""What the coding harnesses have in common.

A harness has a tool loop of its own, and kotto wants none of it. So each request starts the program
in an empty folder, gives it the history, takes the model's first reply, and ends it. The program is
the one inside the maker's SDK package, never one found on PATH. It is spoken to directly, since the
SDKs can neither withhold a variable from it nor stop it in the middle of its turn.
"""

import asyncio
import json
import os
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from kotto import _errors as errors
from kotto._conversation.exchange import Request
from kotto._extras import needs
from kotto._host.http import is_loopback
from kotto._manifest import exact_json
from kotto._providers.remote.draft import MAX_REPLY, Draft, too_large
from kotto._providers.remote.faults import Fault
from kotto._providers.remote.names import SentTools
from kotto._providers.remote.sealing import Seals
from kotto._providers.remote.target import Options, Target
from kotto._providers.remote.wires import deferring
from kotto._providers.remote.wires.wire import Reader
from kotto._render.schema import Json

RESTART: Json = {}
"""In place of an event: the program has lost the reply so far, and asks for it again."""


class Child:
    """A running program that reads and writes one JSON object a line."""

    def __init__(self, process: asyncio.subprocess.Process, stderr: Path) -> None:
        assert process.stdin and process.stdout
        self._input = process.stdin
        self._output = process.stdout
        self._stderr = stderr

    def send(self, message: Json) -> None:
        if not self._input.is_closing():
            line = exact_json.dumps(message) + "\n"
            self._input.write(line.encode(errors="replace"))

    async def receive(self) -> Json:
        while True:
            try:
                line = await self._output.readline()
            except ValueError:
                raise too_large() from None
            if not line:
                said = self._stderr.read_text(encoding="utf-8", errors="replace")
                last = " ".join(said.splitlines()[-3:])
                raise Fault(errors.TransportError, f"the program ended early. {last}")
            with suppress(ValueError):
                if isinstance(message := json.loads(line), dict):
                    return message


class Harness(ABC):
    package: str
    program: str
    """Its path inside the package."""
    reader: type[Reader]

    def __init__(self, target: Target, options: Options, timeout: float) -> None:
        self.target = target
        self.options = options
        self.seals = Seals(target)
        self._timeout = timeout
        spec = find_spec(self.package)
        name = self.program + (".exe" if os.name == "nt" else "")
        path = Path(spec.origin).parent / name if spec and spec.origin else None
        if path is None or not path.is_file():
            extra = target.provider.access.wire
            raise errors.UsageError(needs("This model", extra))
        self._path = path

    @abstractmethod
    def environment(self) -> dict[str, str]: ...

    @abstractmethod
    async def arguments(self, request: Request, folder: Path) -> list[str]: ...

    @abstractmethod
    def converse(self, child: Child, request: Request, tools: SentTools) -> AsyncIterator[Json]:
        """Put the request to the program, and give the reply as events of the reader's wire."""

    async def ask(self, request: Request, draft: Draft) -> None:
        request = deferring.placed(request, lambda _: False)
        draft.tools = SentTools(request.tools, self.target.capabilities)
        try:
            with TemporaryDirectory(prefix="kotto-", ignore_cleanup_errors=True) as folder:
                async with asyncio.timeout(self._timeout) as deadline:
                    reader = await self._listen(request, draft, Path(folder), deadline)
        except TimeoutError:
            raise Fault(
                errors.RequestTimeoutError, f"nothing came for {self._timeout:g} s"
            ) from None
        except OSError as error:
            raise Fault(errors.TransportError, str(error)) from None
        draft.sealed = self.seals.seal(*reader.state(), request)

    async def _listen(
        self, request: Request, draft: Draft, folder: Path, deadline: asyncio.Timeout
    ) -> Reader:
        reader = self.reader(draft)
        async with self.started(await self.arguments(request, folder), folder) as child:
            async for event in self.converse(child, request, draft.tools):
                if event is RESTART:
                    draft.restart(f"{self.target.name} broke off, and tries again.")
                    reader = self.reader(draft)
                    continue
                size = draft.size
                reader.event(event)
                if draft.size > size and not deadline.expired():
                    deadline.reschedule(asyncio.get_running_loop().time() + self._timeout)
        return reader

    @asynccontextmanager
    async def started(self, arguments: list[str], folder: Path) -> AsyncIterator[Child]:
        variables = self.environment()
        if self.target.url and is_loopback(httpx2.URL(self.target.url)):
            exempt = variables.get("no_proxy") or variables.get("NO_PROXY")
            hosts = ",".join(filter(None, [exempt, httpx2.URL(self.target.url).host]))
            variables["NO_PROXY"] = variables["no_proxy"] = hosts
        with (folder / "stderr").open("wb") as stderr:
            process = await asyncio.create_subprocess_exec(
                self._path,
                *arguments,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=stderr,
                cwd=folder,
                env=variables,
                limit=MAX_REPLY,
            )
        try:
            yield Child(process, folder / "stderr")
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()


def inherit_environment(*withheld: str) -> dict[str, str]:
    """Return this process's environment, without the variables whose names start so."""
    return {name: value for name, value in os.environ.items() if not name.startswith(withheld)}

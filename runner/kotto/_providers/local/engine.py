"""A worker process, from the outside.

In a process of its own, the engine cannot hold the interpreter's lock, write on the terminal or
take the program down with it, and its work can be stopped at any moment.
"""

import asyncio
import json
import math
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kotto import _errors as errors
from kotto._conversation.exchange import Delta
from kotto._providers.local import worker
from kotto._providers.local.status import Status
from kotto._providers.local.store import Weights
from kotto._providers.local.worker import End, Job
from kotto._render.terminal import printable

# On a CPU, mistral.rs keeps the keys and values of every request, in blocks, and frees none.
_BLOCK = 512
_MOST_KEPT = 32 * _BLOCK
"""The tokens after which a worker is replaced. SmolLM2-1.7B keeps 0.2 MB for each."""


class Engine:
    """Answers one job at a time, in the order they came."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._turn = asyncio.Lock()
        self._idle: Process | None = None
        self._kept = 0

    async def answer(
        self,
        job: Job,
        heard: Callable[[Delta], None],
        *,
        streamed: bool,
        permit: Callable[[], None] | None,
    ) -> End:
        """Return how the job ended. `streamed` says that the user may see the pieces arrive."""
        async with self._turn:
            if permit:
                permit()
            status = Status(printable(Path(self._weights.source).name))
            process, self._idle = self._idle, None
            if process is None or process.returncode is not None:
                process, self._kept = await self._start(), 0
            assert process.stdin
            try:
                process.stdin.write(json.dumps(job).encode() + b"\n")
                kind, content = await self._outcome(process, heard, status, streamed)
                if kind == "end":
                    tokens = content["input_tokens"] + content["output_tokens"]
                    self._kept += math.ceil(tokens / _BLOCK) * _BLOCK
                if kind != "failed" and self._kept < _MOST_KEPT:
                    self._idle = process
            finally:
                status.hide()
                if self._idle is None:
                    process.stdin.close()  # A worker ends when its input does.
        if kind != "end":
            raise getattr(errors, content["error"])(content["message"])
        end: End = content
        return end

    async def _start(self) -> Process:
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", worker.__name__),
            *(self._weights.source, self._weights.kept),
            stdin=PIPE,
            stdout=PIPE,
            stderr=DEVNULL,
            start_new_session=True,  # What Ctrl-C means is for the program to say.
        )

    async def _outcome(
        self, process: Process, heard: Callable[[Delta], None], status: Status, streamed: bool
    ) -> tuple[str, Any]:
        assert process.stdout
        pieces = 0
        async for line in process.stdout:
            kind, content = json.loads(line)
            if kind == "note":
                print(content, end="", file=sys.stderr, flush=True)
            elif kind == "status":
                status.show(content)
            elif kind in ("text", "reasoning"):
                pieces += 1
                if streamed:
                    status.hide()
                else:
                    status.show(f"{'writing' if kind == 'text' else 'thinking'}: token {pieces}")
                heard(Delta(kind, content))
            else:
                return kind, content
        raise errors.ServerError(
            f"The engine of local:{self._weights.source} stopped with status"
            f" {await process.wait()}, most often for want of memory. Free some, or choose a"
            " smaller model."
        )


# By event loop too, so that a forked child starts its own worker and leaves its parent's alone.
_engines: dict[tuple[asyncio.AbstractEventLoop, Weights], Engine] = {}


def of(weights: Weights) -> Engine:
    """Return the one engine of these weights. It lasts until the program ends."""
    return _engines.setdefault((asyncio.get_running_loop(), weights), Engine(weights))

"""The process that holds the model: `python -m ...worker SOURCE KEPT`.

Each line of its input is a `Job`. Each line of its output is a pair of a kind and its content:
any number of "note" and "status" (for the terminal), "text" and "reasoning", then one "end", or one
error, which is "refused" if the worker can take another job and "failed" if not.
"""

import io
import json
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeAlias, TypedDict

from kotto._errors import KottoError
from kotto._providers.local.threads import limit_threads

Tell: TypeAlias = Callable[[str, Any], None]


class Job(TypedDict):
    messages: list[dict[str, str]]
    grammar: dict[str, Any] | None
    temperature: float
    max_tokens: int
    thinking: bool


class End(TypedDict):
    cut: bool
    """Whether the reply was stopped by the ceiling or by the window."""
    input_tokens: int
    cached_tokens: int
    output_tokens: int


class _Notes(io.TextIOBase):
    """Standard error for the first use, whose progress the parent shows."""

    def __init__(self, tell: Tell) -> None:
        self._tell = tell

    def write(self, text: str) -> int:
        self._tell("note", text)
        return len(text)


def _take_output() -> Tell:
    """Keep standard output for the parent, and send what else is printed after the logs."""
    output = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)

    def tell(kind: str, content: Any) -> None:
        output.write(json.dumps([kind, content]).encode() + b"\n")

    return tell


def _read(jobs: SimpleQueue[Job]) -> None:
    """End with the input: the parent has cancelled the job, or is gone."""
    try:
        # Not `sys.stdin`, whose lock must not be held when the interpreter ends.
        for line in open(0, "rb", closefd=False):  # noqa: SIM115
            jobs.put(json.loads(line))
    finally:
        for child in multiprocessing.active_children():
            child.kill()
        os._exit(0)


def _report(error: KottoError) -> dict[str, str]:
    return {"error": type(error).__name__, "message": str(error)}


def main(source: str, kept: Path) -> None:
    os.environ.update(RUST_LOG="off", RUST_BACKTRACE="0", RUST_LIB_BACKTRACE="0")
    tell = _take_output()
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_read, args=(jobs,), daemon=True).start()
    try:
        if not kept.exists():
            from kotto._providers.local.first_use import prepare

            sys.stderr = _Notes(tell)
            prepare(source, kept)
        tell("status", "loading")
        limit_threads()
        from kotto._providers.local.decoding import Loaded

        model = Loaded(source, kept)
    except KottoError as error:
        return tell("failed", _report(error))
    while True:
        job = jobs.get()
        tell("status", "reading the prompt")
        try:
            tell("end", model.answer(job, tell))
        except KottoError as error:
            tell("refused", _report(error))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

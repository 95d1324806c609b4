"""`kotto run --input -`: JSON Lines in, and one line out for each, in order."""

import io
import queue
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from kotto._cli.failures import describe_with_place
from kotto._cli.lines import Line, LineCounter
from kotto._conversation.encode import encode
from kotto._engine.concurrency.runtimes import start_thread
from kotto._engine.scoping.pausing import Paused
from kotto._errors import (
    ArgumentError,
    AuthenticationError,
    JournalError,
    KottoError,
    ManifestError,
    PromptError,
    QuotaError,
    UsageError,
)
from kotto._render.terminal import printable
from kotto._secrets import mask

AT_ONCE = 8
READ_AHEAD = 1000
MAX_LINE = 4_000_000

# Every other line would fail in the same way.
_FATAL = (AuthenticationError, JournalError, ManifestError, QuotaError, UsageError)
_STOPPED = PromptError("interrupted", "The batch stopped before this line was answered.")


def run_lines(answer: Callable[[Line], object]) -> int:
    """Answer each line of standard input, and return the exit status."""
    out, failures, pauses = sys.stdout, 0, 0
    columns = (BarColumn(), MofNCompleteColumn(), "{task.description}", TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task = bar.add_task("", total=None)
    jobs = _Jobs()
    reader = start_thread(partial(_read, answer, jobs, lambda total: bar.update(task, total=total)))

    def write_first(error: BaseException | None) -> None:
        nonlocal failures, pauses
        number, job = jobs.unwritten[0]
        pauses += isinstance(error, Paused)
        failures += not isinstance(error, Paused | None)
        line = {"error": {"line": number, **_failure(error)}} if error else job.result()
        text = printable(encode(line))
        jobs.unwritten.popleft()
        _write(out, bar, text)
        bar.update(task, advance=1, description=f"{failures} failed" if failures else "")

    # Standard output holds the answers alone, so what the tools print goes to standard error.
    with _terminating_in_order(), bar, redirect_stdout(sys.stderr):
        try:
            for job in iter(jobs.arrivals.get, None):
                error = job.exception()
                if isinstance(error, _FATAL) or not isinstance(error, Exception | None):
                    raise error
                write_first(error)
        except (KeyboardInterrupt, *_FATAL):
            # Answers that are paid for are written all the same, each in its place.
            jobs.stopped.set()
            ended = [
                job.exception() if job.done() else _STOPPED for _, job in jobs.unwritten.copy()
            ]
            while ended and ended[-1] is not None:
                ended.pop()
            for error in ended:
                write_first(error)
            raise
    reader.result()
    return 1 if failures else 3 if pauses else 0


@contextmanager
def _terminating_in_order() -> Iterator[None]:
    """Let SIGTERM unwind the block as Ctrl-C does, and only then end the process."""
    received = []

    def interrupt(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if received:
            signal.raise_signal(signal.SIGTERM)


class _Jobs:
    """The lines that have been started, in order."""

    def __init__(self) -> None:
        self.unwritten: deque[tuple[int, Future[object]]] = deque()
        self.arrivals: queue.Queue[Future[object] | None] = queue.Queue(READ_AHEAD)
        self.stopped = threading.Event()


def _write(out: TextIO, bar: Progress, line: str) -> None:
    if out.isatty() and bar.console.is_terminal:
        bar.console.out(line, highlight=False)
    else:
        # Some readers take these two for line ends.
        print(line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029"), file=out, flush=True)


def _failure(error: BaseException) -> dict[str, str]:
    if isinstance(error, PromptError):
        return {"type": error.kind, "message": mask(error.message)}
    if isinstance(error, Paused):
        return {"type": "paused", "message": str(error), "run_id": error.run_id}
    if isinstance(error, ArgumentError):
        return {"type": "invalid input", "message": str(error)}
    message = str(error) if isinstance(error, KottoError) else describe_with_place(error)
    return {"type": type(error).__name__, "message": mask(message)}


def _read(
    answer: Callable[[Line], object],
    jobs: _Jobs,
    counted: Callable[[int], None],
) -> None:
    places, counter = threading.Semaphore(AT_ONCE), LineCounter()

    def work(line: Line) -> object:
        try:
            _check(line.text)
            return answer(line)
        finally:
            places.release()

    # A file can be counted at once, for the progress bar; a pipe is taken as it comes.
    lines: Iterable[tuple[int, str]] = _lines()
    try:
        if sys.stdin.seekable():
            lines = list(lines)
            counted(len(lines))
        total = 0
        for number, line in lines:
            places.acquire()
            if jobs.stopped.is_set():
                return
            job = start_thread(partial(work, counter.identify(line)))
            jobs.unwritten.append((number, job))
            jobs.arrivals.put(job)
            total += 1
        counted(total)
    finally:
        jobs.arrivals.put(None)


def _lines() -> Iterator[tuple[int, str]]:
    # Unbuffered, since the interpreter cannot exit while a thread waits inside a buffered read.
    raw = io.FileIO(sys.stdin.fileno(), closefd=False)
    text = io.TextIOWrapper(raw, encoding="utf-8-sig", errors="surrogateescape")
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE + 1), ""), 1):
        rest = line
        while len(rest) > MAX_LINE and not rest.endswith("\n"):
            rest = text.readline(MAX_LINE + 1)
        if line.strip():
            yield number, line.removesuffix("\n")


def _check(line: str) -> None:
    if len(line) > MAX_LINE:
        raise ArgumentError(f"The line is longer than {MAX_LINE:,} characters. Split its data.")
    try:
        line.encode()
    except UnicodeEncodeError:
        raise ArgumentError("The line is not UTF-8 text. Save the file as UTF-8.") from None

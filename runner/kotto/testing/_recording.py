"""Recording a model's replies, and playing them back while the real tools run."""

import difflib
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Literal

from kotto._api.blocks import with_block
from kotto._conversation.exchange import Emit, Model, ProtocolName, Reply, Request
from kotto._engine import scope
from kotto._errors import ContextOverflowError, ReplayError, UsageError
from kotto.testing import _tape_file
from kotto.testing._script import play
from kotto.testing._tape_file import Entry

_AGAIN = "If the change is meant, delete the recording and record it again."


@with_block
def recording(
    path: str | PathLike[str], *, mode: Literal["once", "record", "replay"] = "once"
) -> Iterator[None]:
    """Record the block's requests and replies to a file, or replay them with no model.

    Args:
        mode: `once` replays the file if it exists, and otherwise records it, if the block succeeds.
            `record` always records, a failed block too. `replay` never asks a model.
    """
    if mode not in ("once", "record", "replay"):
        raise UsageError(f'The mode {mode!r} is unknown. Give "once", "record" or "replay".')
    with taped(Path(path), mode, testing=True):
        yield


@contextmanager
def taped(file: Path, mode: str, *, testing: bool) -> Iterator[None]:
    if mode == "replay" or (mode == "once" and file.exists()):
        player = _Player(file, _tape_file.read(file), testing)
        with scope.entered(replace(scope.current(), tape=player)):
            yield
        if player.unplayed:
            raise ReplayError(
                f"The run left {len(player.unplayed)} of the replies in {file} unused. {_AGAIN}"
            )
        return
    recorder, keep = _Recorder([], testing), mode == "record"
    _tape_file.prepare(file)
    try:
        with scope.entered(replace(scope.current(), tape=recorder)):
            yield
        keep = True
    finally:
        # A run that failed before any reply must not replace a recording that has some.
        if keep and (recorder.entries or not file.exists()):
            _tape_file.write(file, recorder.entries)


@dataclass
class _Recorder:
    entries: list[Entry]
    testing: bool

    def model(self, choose: Callable[[], Model], protocol: ProtocolName | None) -> Model:
        real = choose()
        return _Recorded(real.name, protocol or real.protocol, real.context_window, real, self)


@dataclass
class _Recorded:
    name: str
    protocol: ProtocolName
    context_window: int | None
    real: Model
    recorder: _Recorder

    async def complete(self, request: Request, emit: Emit | None) -> Reply:
        entry = Entry(self.name, self.protocol, self.context_window, request.outline(), None)
        # A test gets the pieces that its replay will, and may drop the stream with the reply kept.
        live = None if self.recorder.testing else emit
        try:
            reply = await self.real.complete(request, live)
        except ContextOverflowError:
            # The loop answers an overflow with a summary, so a replay needs to meet it too.
            self.recorder.entries.append(entry)
            raise
        self.recorder.entries.append(replace(entry, reply=reply))
        if emit and not live:
            play(reply.message, emit)
        return reply


class _Player:
    def __init__(self, file: Path, entries: list[Entry], testing: bool) -> None:
        self.testing = testing
        self._file = file
        self._total = len(entries)
        self.unplayed = entries

    def model(self, choose: Callable[[], Model], protocol: ProtocolName | None) -> Model:
        first = next(iter(self.unplayed), Entry("replay", "native", None, [], None))
        return _Replayed(first.model, first.protocol, first.context_window, self)

    def take(self, lines: list[str]) -> Entry:
        """Concurrent generations may ask in any order, so any unplayed request can match."""
        wanted = _plain(lines)
        for at, entry in enumerate(self.unplayed):
            if _plain(entry.request) == wanted:
                return self.unplayed.pop(at)
        which = f"Request {self._total - len(self.unplayed) + 1}"
        if not self.unplayed:
            raise ReplayError(f"{which} goes past the end of {self._file}. {_AGAIN}")
        nearest = min(self.unplayed, key=lambda entry: len(set(entry.request) ^ set(lines)))
        changes = difflib.unified_diff(nearest.request, lines, "recorded", "now", n=1, lineterm="")
        raise ReplayError("\n".join([f"{which} differs from {self._file}:", *changes, _AGAIN]))


def _plain(lines: list[str]) -> str:
    """Systems differ in how they compose accents, in file names above all."""
    return unicodedata.normalize("NFC", "\n".join(lines))


@dataclass
class _Replayed:
    name: str
    protocol: ProtocolName
    context_window: int | None
    player: _Player

    async def complete(self, request: Request, emit: Emit | None) -> Reply:
        reply = self.player.take(request.outline()).reply
        if reply is None:
            raise ContextOverflowError("The recorded request did not fit the context window.")
        if emit:
            play(reply.message, emit)
        return reply

"""Recording a model's replies, and playing them back while the real tools run."""

import difflib
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Literal

from kotto._api.blocks import with_block
from kotto._conversation import earlier
from kotto._conversation.exchange import Emit, ProtocolName, Reply, Request
from kotto._engine.agents.models import Candidate
from kotto._engine.concurrency.tasks import current_task
from kotto._engine.performing.context import Control, RunContext
from kotto._engine.performing.intercepting import Intercepting
from kotto._engine.scoping import scope
from kotto._errors import ContextOverflowError, ReplayError, UsageError
from kotto._loop import reading
from kotto._loop.driver import Effects
from kotto._loop.steps import Interceptor, Send
from kotto._secrets import mask
from kotto.testing import _recording_file
from kotto.testing._recording_file import Entry
from kotto.testing._script import Script

_CALLER = ContextVar("kotto.recording.caller", default=0)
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
    with record_or_replay(Path(path), mode, testing=True):
        yield


@contextmanager
def record_or_replay(file: Path, mode: str, *, testing: bool) -> Iterator[None]:
    around = replace(scope.current(), halting=Script.halting if testing else ())
    if mode == "replay" or (mode == "once" and file.exists()):
        format, entries = _recording_file.read(file)
        player = _Player(file, entries)
        playing = replace(around, replay=player.model).adding([player])
        with scope.entered(playing), _by_earlier_rules(format == 1):
            yield
        if player.unplayed:
            raise ReplayError(
                f"The run left {len(player.unplayed)} of the replies in {file} unused. {_AGAIN}"
            )
        return
    recorder, keep = _Recorder(whole_replies=testing), mode == "record"
    _recording_file.prepare(file)
    try:
        recording = replace(around, replay=None).adding([recorder])
        with scope.entered(recording), _by_earlier_rules(False):
            yield
        keep = True
    finally:
        # A run that failed before any reply must not replace a recording that has some.
        if keep and (recorder.entries() or not file.exists()):
            _recording_file.write(file, recorder.entries())


@contextmanager
def _by_earlier_rules(applies: bool) -> Iterator[None]:
    # No token: a fixture may leave the block in another context than it entered.
    before = earlier.REPLAYING.get()
    earlier.REPLAYING.set(applies)
    try:
        yield
    finally:
        earlier.REPLAYING.set(before)


class _Callers:
    """Numbers the tasks and threads that generate, so that equal requests can be told apart."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._of_run: dict[str | None, int] = {}

    def number(self, run: RunContext) -> int:
        run_id, parent_id = run.ids["run_id"], run.ids["parent_id"]
        if run_id not in self._of_run:
            caller = current_task()
            if isinstance(caller, threading.Thread) and parent_id in self._of_run:
                # A plain tool gets a new thread each time, but still works for the same caller.
                self._of_run[run_id] = self._of_run[parent_id]
            else:
                self._of_run[run_id] = self._numbers.setdefault(caller, len(self._numbers))
        return self._of_run[run_id]


class _Recorder(Control):
    def __init__(self, *, whole_replies: bool) -> None:
        # A test gets the pieces that its replay will, and may drop the stream with the reply kept.
        self._whole_replies = whole_replies
        self._callers = _Callers()
        self._asked: list[list[Entry]] = []
        """In the order of asking. Each holds an entry once its reply has come."""

    def entries(self) -> list[Entry]:
        return [entry for place in self._asked for entry in place]

    def _wrap(self, effects: Effects, run: RunContext) -> Effects:
        def intercept(candidate: Candidate) -> Interceptor:
            self._asked.append(place := list[Entry]())
            return partial(self._record, place, candidate, self._callers.number(run))

        return Intercepting(effects, run, intercept)

    async def _record(
        self,
        place: list[Entry],
        candidate: Candidate,
        caller: int,
        send: Send,
        request: Request,
        emit: Emit | None,
    ) -> Reply:
        model = candidate.model
        protocol: ProtocolName = "stubs" if candidate.writer.as_stubs else "native"
        entry = Entry(model.name, protocol, model.context_window, request.outline(), None, caller)
        try:
            reply = await send(request, None if self._whole_replies else emit)
        except ContextOverflowError:
            place.append(entry)  # The loop answers it with a summary, and so must a replay.
            raise
        place.append(replace(entry, reply=reply))
        return reply


async def _as_caller(caller: int, send: Send, request: Request, emit: Emit | None) -> Reply:
    _CALLER.set(caller)
    return await send(request, emit)


class _Player(Control):
    def __init__(self, file: Path, entries: list[Entry]) -> None:
        self.unplayed = entries
        self._file = file
        self._total = len(entries)
        self._callers = _Callers()
        self._recorded_as: dict[int, int] = {}

    def model(self) -> "_Replayed":
        first = next(iter(self.unplayed), Entry("replay", "native", None, [], None))
        return _Replayed(first.model, first.protocol, first.context_window, self)

    def _wrap(self, effects: Effects, run: RunContext) -> Effects:
        return Intercepting(effects, run, lambda _: partial(_as_caller, self._callers.number(run)))

    def take(self, request: Request) -> Entry:
        """Return the reply to a request. Concurrent generations may ask in any order."""
        lines, caller = request.outline(), _CALLER.get()
        wanted, own = _plain(lines), self._recorded_as.get(caller)
        others = set(self._recorded_as.values()) - {own}
        matches = (at for at, each in enumerate(self.unplayed) if _plain(each.request) == wanted)
        ranked = []
        for at in matches:
            by = self.unplayed[at].caller
            ranked.append((by != own, by in others, at))
            if by == own or (own is None and by not in others):
                break
        if ranked:
            entry = self.unplayed.pop(min(ranked)[-1])
            self._recorded_as[caller] = entry.caller
            return entry
        which = f"Request {self._total - len(self.unplayed) + 1}"
        if not self.unplayed:
            raise ReplayError(f"{which} goes past the end of {self._file}. {_AGAIN}")
        nearest = min(self.unplayed, key=lambda entry: len(set(entry.request) ^ set(lines)))
        # Recordings of 0.1 and 0.2 hold exceptions with their credentials.
        if _plain([line if line in lines else mask(line) for line in nearest.request]) == wanted:
            return self.unplayed.pop(self.unplayed.index(nearest))
        changes = difflib.unified_diff(nearest.request, lines, "recorded", "now", n=1, lineterm="")
        raise ReplayError("\n".join([f"{which} differs from {self._file}:", *changes, _AGAIN]))


def _plain(lines: list[str]) -> str:
    """Return a request as it is compared: with accents composed, and no notes on results.

    Systems differ in the former, and releases in the latter.
    """
    text = re.sub(r"(\[cut: \d+ of )(over )?\d+", r"\1", "\n".join(lines))
    text = re.sub(r"\[kept: .*]$", "[kept]", text, flags=re.MULTILINE)
    text = re.sub(r" \[It had already called [^]\n]*]", "", text)
    return unicodedata.normalize("NFC", text)


@dataclass
class _Replayed:
    name: str
    protocol: ProtocolName
    context_window: int | None
    player: _Player

    @property
    def is_free(self) -> bool:
        return self.name == Script.name

    async def complete(self, request: Request, emit: Emit | None) -> Reply:
        entry = self.player.take(request)
        if entry.reply is None:
            raise ContextOverflowError("The recorded request did not fit the context window.")
        if entry.protocol == "stubs" and request.tools:
            # A fallback model gave it, under the other protocol.
            return replace(
                entry.reply, message=reading.read(entry.reply.message, calls_in_text=True)
            )
        return entry.reply

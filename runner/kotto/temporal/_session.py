"""A run on a worker: a new agent, and the same call as a journal's user would make."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from kotto._api import prompt
from kotto._api.chat import Chat
from kotto._config import Config
from kotto._conversation.encode import encode
from kotto._conversation.history import read_messages
from kotto._engine.concurrency.runtimes import Awaiting, in_thread
from kotto._engine.performing.outcomes import Outcomes
from kotto._engine.records.decisions import WaitingCall, waiting_calls
from kotto._engine.records.record import Record
from kotto._engine.scoping.enablements import Resumable
from kotto._engine.scoping.pausing import Paused
from kotto._errors import KottoError, ResumeError, UsageError
from kotto._host import person
from kotto._host.log import LOG
from kotto._loop.events import CallBlocked, CallDecided, CallFinished
from kotto.temporal._log import Stored, read_lines
from kotto.temporal._packing import MAX_BYTES, escaped_size, pack, size_of
from kotto.temporal._protocol import Failure, Inputs, Options, Resume, Stop, Waiting
from kotto.temporal._relay import Gatekeeper, Relay

_MOST_TOLD = 10_000


class Made(NamedTuple):
    thing: object
    """An agent, a typed prompt, or a list of things to use."""
    took_argv: bool = False


Factory: TypeAlias = Callable[[list[str]], Made]
"""Makes a new agent, given the words of a command line. It may block."""


@dataclass(frozen=True)
class _Held(Resumable):
    record: Record
    _blocks = False

    def _open(self) -> Record:
        return self.record


async def run(run_id: str, stored: Stored, resume: Resume, factory: Factory, relay: Relay) -> None:
    """Start a run or go on with it, and tell the relay how it stopped."""
    person.SERVING.set(True)
    record, keeper, first = Record(run_id), None, 0
    try:
        record = await in_thread(partial(_open_record, run_id, stored, resume, relay))
        keeper, inputs, first = Gatekeeper(record, relay), stored.inputs, record.length
        made = await in_thread(partial(factory, inputs.argv))
        stop = Stop(encode(await _answer(made, inputs, resume.options, [_Held(record), keeper])))
    except BaseException as error:
        if relay.ended.is_set() or ((task := asyncio.current_task()) and task.cancelling()):
            return
        if isinstance(error, Paused) and error._record is record:
            stop = Stop()
        elif isinstance(error, ResumeError) and (question := _invalid_edit(record, first)):
            LOG.warning("%s", error)
            stop = Stop(goes_on=True, invalid_edits={question: str(error)[:_MOST_TOLD]})
        else:
            stop = Stop(failure=_failure(run_id, error, bool(keeper and keeper.is_final)))
    if relay.released and _stays_open(stop):
        held = _completed(replace(stop, is_held=True), record, first)
        if not held.goes_on:
            _report(held, record, relay)
        await asyncio.wrap_future(relay.released)
    _report(_completed(stop, record, first), record, relay)


def _open_record(run_id: str, stored: Stored, resume: Resume, relay: Relay) -> Record:
    record = Record(run_id, read_lines(run_id, stored.log), relay)
    waiting = {(each.id, each.needs) for each in waiting_calls(record)}
    relay.questions = {each.call.call.id: each.id for each in record.tree.questions()}
    decisions = {}
    for decided in resume.decided:
        if (decided.call_id, decided.needs) in waiting:
            (event,) = read_lines(run_id, decided.line)
            assert isinstance(event, CallDecided)
            decisions[decided.call_id] = event.decision
    record.decide(decisions)
    return record


def _invalid_edit(record: Record, first: int) -> str | None:
    """Return the question that this pass has opened again because its edit did not validate."""
    decided = {e.call_id: e.decision for e in record.events() if isinstance(e, CallDecided)}
    for each in record.events(first):
        if isinstance(each, CallBlocked) and each.call_id in decided:
            return each.question if decided[each.call_id].verdict == "edit" else None
    return None


def _stays_open(stop: Stop) -> bool:
    return stop.answer is None and not (stop.failure and stop.failure.final)


def _completed(stop: Stop, record: Record, first: int) -> Stop:
    """Return the stop with the calls that wait now. A late result makes a paused run go on."""
    if not _stays_open(stop):
        return stop
    with record.lock:
        is_late = any(isinstance(e, CallFinished) and e.late for e in record.events(first))
        calls = list(map(_waiting, waiting_calls(record)))
    return replace(stop, calls=calls, goes_on=stop.goes_on or is_late)


def _waiting(call: WaitingCall) -> Waiting:
    text = partial(json.dumps, ensure_ascii=False, separators=(",", ":"))
    arguments, defaults = text(call.arguments), text(call.defaults)
    return Waiting(call.id, call.name, arguments, call.needs, call.agent, list(call.path), defaults)


def _report(stop: Stop, record: Record, relay: Relay) -> None:
    record.commit()
    relay.count_usage(record, always=True)
    relay.stop(_fitted(stop))


def _fitted(stop: Stop) -> Stop:
    """Return the stop in a form that fits a payload, or else a failure that says so."""
    if escaped_size(stop) <= MAX_BYTES:
        return stop
    if size_of(asdict(stop)) <= MAX_BYTES:
        calls = [replace(each, arguments=pack(each.arguments)) for each in stop.calls]
        packed = replace(stop, answer=stop.answer and pack(stop.answer), calls=calls)
        if escaped_size(packed) <= 1.5 * MAX_BYTES:
            return packed
    what = "the arguments of its waiting calls" if stop.answer is None else "its value"
    message = (
        f"Temporal cannot take over {MAX_BYTES:,} bytes for {what}. Keep large data elsewhere,"
        " pass its address, and start a new run."
    )
    return Stop(failure=Failure("UsageError", [message], final=True))


async def _answer(made: Made, inputs: Inputs, options: Options, using: list[object]) -> Any:
    settings: dict[str, Any] = {"max_steps": options.max_steps} if options.max_steps else {}
    settings |= {"approve": lambda *_: True} if options.approve_all else {}
    using = [Config(**settings), *using]
    words = "" if made.took_argv else " ".join(inputs.argv)
    given = read_messages([inputs.message] if inputs.message else [])
    texts = [*filter(None, [words, inputs.json, *(each.text for each in given)])]
    files = [file for each in given for file in (*each.images, *each.documents)]
    if not isinstance(made.thing, prompt.Prompt):
        return await Chat().arun(made.thing, *texts, *files, using=using, exit=options.exit)
    if words or files or not texts:
        raise UsageError(
            f"`{type(made.thing).__name__}` is a typed prompt. Give it one input that is plain"
            " data, as with --input JSON."
        )
    (text,) = texts
    value = prompt.Json(text) if inputs.json else json.loads(text) if inputs.is_value else text
    return await prompt.answer(made.thing, value, {}, using, None, Awaiting())


def _failure(run_id: str, error: BaseException, is_final: bool) -> Failure:
    """Return an exception as the client is to raise it. Only the worker's log has a traceback."""
    if isinstance(error, KottoError):
        LOG.warning("The run %r failed. %s", run_id, error)
    else:
        LOG.error("The run %r failed.", run_id, exc_info=error)
    told = Outcomes(stored=False).failed(error)
    return Failure(told.error, [each[:_MOST_TOLD] for each in told.details], is_final)

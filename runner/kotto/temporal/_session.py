"""A run on a worker: a new agent, and the same call as a journal's user would make."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from kotto._api import prompt
from kotto._api.chat import Chat
from kotto._config import Config
from kotto._conversation.encode import encode
from kotto._conversation.history import read_messages
from kotto._engine.concurrency.runtimes import Awaiting, in_thread
from kotto._engine.performing.outcomes import Outcomes
from kotto._engine.records.decisions import waiting_calls
from kotto._engine.records.record import Record
from kotto._engine.scoping.enablements import Resumable
from kotto._engine.scoping.pausing import Paused
from kotto._errors import KottoError, UsageError
from kotto._host import person
from kotto._host.log import LOG
from kotto._loop.events import CallDecided
from kotto.temporal._log import Stored, read_lines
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
    record, keeper = Record(run_id), None
    try:
        record = await in_thread(partial(_open_record, run_id, stored, resume, relay))
        keeper, inputs = Gatekeeper(record, relay), stored.start.inputs
        made = await in_thread(partial(factory, inputs.argv))
        stop = Stop(encode(await _answer(made, inputs, resume.options, [_Held(record), keeper])))
    except BaseException as error:
        if relay.ended.is_set() or ((task := asyncio.current_task()) and task.cancelling()):
            return
        calls = [
            Waiting(
                c.id,
                c.name,
                json.dumps(c.arguments),
                c.needs,
                c.agent,
                list(c.path),
                json.dumps(c.defaults),
            )
            for c in waiting_calls(record)
        ]
        is_pause = isinstance(error, Paused) and error._record is record
        failure = None if is_pause else _failure(run_id, error, bool(keeper and keeper.is_final))
        stop = Stop(failure=failure, calls=calls)
    record.commit()
    relay.stop(stop)


def _open_record(run_id: str, stored: Stored, resume: Resume, relay: Relay) -> Record:
    record = Record(run_id, read_lines(run_id, stored.log), relay)
    waiting = [(each.id, each.needs) for each in waiting_calls(record)]
    relay.questions = {each.call.call.id: each.id for each in record.tree.questions()}
    decisions = {}
    for decided in resume.decided:
        if (decided.call_id, decided.needs) in waiting:
            (event,) = read_lines(run_id, decided.line)
            assert isinstance(event, CallDecided)
            decisions[decided.call_id] = event.decision
    record.decide(decisions)
    return record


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

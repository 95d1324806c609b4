"""A run's events and questions, to and from the text of their rows."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from kotto._conversation.usage import Usage, read_usage, write_usage
from kotto._engine.records.decisions import WaitingCall, waiting_call
from kotto._engine.records.record import DAMAGE
from kotto._errors import JournalError, UsageError
from kotto._journal import chains, rows
from kotto._journal.chains import Link
from kotto._journal.rows import RunRow
from kotto._journal.stores.interface import Store
from kotto._journal.transcripts import Transcript, dumps
from kotto._loop import events as ev
from kotto._loop.codec import read_event, write_event
from kotto._loop.data import Decision
from kotto._loop.tree import Question, RunTree


class Logged(NamedTuple):
    """An event, with what the journal keeps beside it."""

    event: ev.Event
    time: float
    request: tuple[str | None, int | None]
    """On a reply: the chain of its prompt, if that has changed, and the size of its messages."""


def write_row(
    event: ev.Event, known: Transcript, prompt: Sequence[Link] = (), size: int | None = None
) -> tuple[str, Sequence[Link]]:
    """Return an event's text, and the chain that the text refers to."""
    if isinstance(event, ev.RunStarted) and event.opening and event.opening.history:
        chain = known.chain_of(event.opening.history)
        bare = replace(event, opening=replace(event.opening, history=()))
        return dumps(write_event(bare) | {"history": chain[-1].digest}), chain
    data = write_event(event)
    if size is not None:
        data["read"] = size
    return dumps(data | {"prompt": prompt[-1].digest} if prompt else data), prompt


def read_log(store: Store, run: RunRow, start: int = 0, *, histories: bool = True) -> list[Logged]:
    """Return a run's events. Without `histories`, generations seem to start from a blank chat."""
    log, transcript = [], Transcript()
    try:
        for time, text in rows.read_events(store, run, start):
            event = read_event(data := json.loads(text))
            if histories and "history" in data:
                assert isinstance(event, ev.RunStarted) and event.opening
                links = chains.read_chain(store, data["history"], transcript.links)
                transcript = transcript.as_stored(links)
                opening = replace(event.opening, history=transcript.history.messages)
                event = replace(event, opening=opening)
            log.append(Logged(event, time, (data.get("prompt"), data.get("read"))))
    except DAMAGE:
        raise damaged(store, run.id) from None
    return log


def read_logs(store: Store, ids: list[str]) -> dict[str, list[ev.Event]]:
    """Return the events of many runs in one query, without histories. Damaged ones are left out."""
    logs = {}
    for id, found in groupby(rows.read_all_events(store, ids), itemgetter(0)):
        stored = list(found)
        with suppress(*DAMAGE):
            if stored[-1][1] == len(stored) - 1:
                logs[id] = [read_event(json.loads(text)) for _, _, text in stored]
    return logs


def read_tree(store: Store, run: RunRow) -> RunTree:
    try:
        return RunTree.fold(each.event for each in read_log(store, run, histories=False))
    except DAMAGE:
        raise damaged(store, run.id) from None


def damaged(store: Store, id: str) -> JournalError | UsageError:
    if not rows.read_run(store, id).status:
        return unknown(store, id)  # It was removed while it was being read.
    return JournalError(
        f"In the journal {store.name}, the events of run {id!r} cannot be read. Upgrade kotto if a"
        " newer release wrote them, or else restore the journal from a backup."
    )


def unknown(store: Store, id: str) -> UsageError:
    return UsageError(f"There is no run {id!r} in {store.name}. `kotto runs` lists them.")


def write_summary(usage: Usage) -> str:
    return dumps({name: each for name, each in write_usage(usage).items() if each is not None})


def read_summary(text: str) -> Usage:
    return read_usage(json.loads(text))


def spent_in(events: Iterable[ev.Event]) -> list[Usage]:
    return [each.usage for each in events if isinstance(each, ev.Reply | ev.ReplyDiscarded)]


def question_key(id: str) -> str:
    """Return a key that any index takes. The id is the model's, so it may be any text."""
    return hashlib.sha256(id.encode(errors="surrogatepass")).hexdigest()[:32]


def write_question(tree: RunTree, question: Question) -> str:
    """Return all that listing and deciding need, so that neither has to read the log."""
    call_id, state = question.call.call.id, question.generation
    inside = [each.id for each in tree.questions(call_id)]
    place = {"call_id": call_id, "run_id": state.run_id, "parent_id": state.parent_id}
    return dumps({"call": vars(waiting_call(question)), "place": place, "inside": inside})


def read_call(text: str) -> WaitingCall:
    fields: dict[str, Any] = json.loads(text)["call"]
    fields["path"] = tuple(fields["path"])
    return WaitingCall(**fields)


def answer(text: str, decision: Decision) -> tuple[ev.CallDecided, Iterator[str]]:
    """Return the event that decides a question, and the keys of the questions that it closes."""
    data = json.loads(text)
    closed = map(question_key, [data["call"]["id"], *data["inside"]])
    return ev.CallDecided(decision=decision, **data["place"]), closed

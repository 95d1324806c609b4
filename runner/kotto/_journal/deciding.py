"""Changing a run that nobody holds: deciding on its calls, and stopping it."""

import time
from collections.abc import Mapping

from kotto._engine.records.record import DAMAGE, not_waiting
from kotto._errors import RunBusyError
from kotto._journal import logs, rows
from kotto._journal.locks import TO_RUN, TO_WAIT, Hold
from kotto._journal.rows import Commit, RunRow
from kotto._journal.stores.interface import Store
from kotto._journal.transcripts import Transcript
from kotto._loop.data import Decision

_STOPPED = Decision("refuse", "The run was stopped.")


def decide(store: Store, id: str, call_id: str, decision: Decision) -> None:
    """Store a decision. It reads one question, so its cost does not grow with the run."""
    hold = Hold(store)
    try:
        hold.take_run(id, wait=TO_WAIT)
        run = _summarised(store, id, hold)
        if text := rows.read_question(store, id, logs.question_key(call_id)):
            return _answer(store, hold, run, run, {text: decision})
        tree = logs.read_tree(store, run)
        waiting = [each.id for each in tree.questions()]
        raise not_waiting(id, call_id, waiting, was_asked=call_id in tree.asked)
    finally:
        hold.release()


def stop(store: Store, id: str) -> None:
    """Cancel a run that has not ended, or if it is under way, flag it for its holder to cancel.

    Its calls that wait for approval are declined. An outcome that is unknown is still asked for.
    """
    hold = Hold(store)
    try:
        hold.take_run(id, wait=TO_RUN)
    except RunBusyError:
        return rows.flag_to_stop(store, id)
    else:
        run = _summarised(store, id, hold)
        texts = [text for *_, text in rows.read_questions(store, [id])]
        declined = [text for text in texts if logs.read_call(text).needs != "outcome"]
        if run.status != "done":
            ended = run._replace(status="cancelled")
            _answer(store, hold, run, ended, dict.fromkeys(declined, _STOPPED))
    finally:
        hold.release()


def summarise(store: Store, id: str) -> None:
    """Give a run of an earlier release its rows of questions, unless it is held."""
    hold = Hold(store)
    try:
        hold.take_run(id, wait=0)
        _summarised(store, id, hold)
    finally:
        hold.release()


def _summarised(store: Store, id: str, hold: Hold) -> RunRow:
    run = rows.read_run(store, id)
    if not run.status:
        raise logs.unknown(store, id)
    if run.summary is not None:
        return run
    tree = logs.read_tree(store, run)
    asked = {
        logs.question_key(question.id): (position, logs.write_question(tree, question))
        for position, question in enumerate(tree.questions())
    }
    new = run._replace(summary=logs.write_summary(tree.usage))
    return rows.commit(store, [hold], run, new, Commit(asked=asked))


def _answer(
    store: Store, hold: Hold, old: RunRow, new: RunRow, decisions: Mapping[str, Decision]
) -> None:
    """Commit decisions, which are given by the texts of their questions."""
    try:
        answers = [logs.answer(text, decision) for text, decision in decisions.items()]
        closed = [key for _, keys in answers for key in keys]
    except DAMAGE:
        raise logs.damaged(store, old.id) from None
    events = [logs.write_row(event, Transcript())[0] for event, _ in answers]
    rows.commit(
        store, [hold], old, new._replace(updated=time.time()), Commit(events, closed=closed)
    )

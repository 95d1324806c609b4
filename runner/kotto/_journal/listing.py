"""Runs as `RunInfo`, from their rows alone."""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from kotto._conversation.usage import Usage
from kotto._engine.records.decisions import WaitingCall, waiting_call
from kotto._engine.records.record import DAMAGE
from kotto._engine.records.run_info import RunInfo
from kotto._errors import JournalError, UsageError
from kotto._host.log import LOG
from kotto._journal import logs, rows
from kotto._journal.rows import RunRow
from kotto._journal.stores.interface import Store
from kotto._loop.codec import read_event


def describe_runs(store: Store, runs: Sequence[RunRow]) -> list[RunInfo]:
    questions, replies = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    unended = [run.id for run in runs if run.status not in ("done", "running")]
    for id, _, _, text in rows.read_questions(store, unended):
        questions[id].append(text)
    for id, text in rows.read_replies(store, [run.id for run in runs if run.summary is None]):
        replies[id].append(text)
    infos = []
    for run in runs:
        calls, usage = tuple[WaitingCall, ...](), Usage()
        try:
            if run.summary is not None:
                usage = logs.read_summary(run.summary)
                calls = tuple(map(logs.read_call, questions.get(run.id, ())))
            else:
                spent = logs.spent_in(read_event(json.loads(text)) for text in replies[run.id])
                usage = sum(spent, usage)
                if run.status not in ("done", "running"):
                    calls = tuple(map(waiting_call, logs.read_tree(store, run).questions()))
        except (*DAMAGE, JournalError, UsageError):
            LOG.warning("In the journal %s, the run %r cannot be read.", store.name, run.id)
        infos.append(_info(run, calls, usage))
    return infos


def _info(run: RunRow, calls: tuple[WaitingCall, ...], usage: Usage) -> RunInfo:
    status: Any = run.status
    started, updated = (datetime.fromtimestamp(each, UTC) for each in (run.started, run.updated))
    owner, chat = run.owner or None, run.chat or None
    return RunInfo(run.id, run.agent, status, started, updated, calls, owner, chat, usage)

"""Running each case's trials, several at a time, and watching what the model does in them."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

from kotto import _errors
from kotto._conversation.usage import Usage
from kotto._engine.concurrency.runtimes import Awaiting, Blocking, Runtime, block, cancel_tasks
from kotto._engine.concurrency.tool_loop import wait_for
from kotto._engine.performing.context import Control, RunContext, Watcher
from kotto._engine.performing.intercepting import Intercepting
from kotto._engine.scoping import scope
from kotto._errors import HaltError, KottoError, ProviderError, describe_error
from kotto._evals.replies import ANSWERS, ReplyCache, TrialReplies
from kotto._evals.report import Report
from kotto._evals.results import CaseResult, Trial
from kotto._host import preferences
from kotto._loop import events as ev
from kotto._loop.driver import Effects
from kotto._providers.choice import select

CONCURRENCY = 8
_MOST_FAULTS_IN_A_ROW = 10


class TrialLog(Watcher, Control):
    """What happens in one trial. It also puts the cache in front of each model that is asked."""

    def __init__(self, replies: TrialReplies | None) -> None:
        self.replies = replies
        self.usage = Usage()
        self.models: dict[str, None] = {}
        self.finished: list[ev.CallFinished] = []
        """Every call, refused ones too."""
        self.started: dict[str, ev.ToolCall] = {}
        """The calls that reached a tool of the user's, by id, in order."""
        self.faults: dict[str, str] = {}
        """For each generation that got no reply to its last request, the provider's error."""
        self.value: Any = None

    def _wrap(self, effects: Effects, run: RunContext) -> Effects:
        if (replies := self.replies) is None:
            return effects
        return Intercepting(effects, run, lambda c: partial(replies.complete, c.model, c.config))

    def _hear(self, event: ev.Event, run: RunContext) -> None:
        match event:
            case ev.Reply():
                self.usage += event.usage
                self.models[event.model] = None
                self.faults.pop(event.run_id, None)
            case ev.RequestFailed(outcome) if _is_fault(
                getattr(_errors, outcome.error, KottoError)
            ):
                self.faults[event.run_id] = outcome.error_text
            case ev.CallStarted(call) if not run.agent.tools.is_own(call.name):
                self.started[f"{event.run_id} {event.call.id}"] = event.call
            case ev.CallFinished():
                self.finished.append(event)


Attempt: TypeAlias = Callable[[TrialLog, Runtime], Awaitable[str | None]]
"""Tries a case once. It returns why the trial failed, or None if it passed."""


def run_trials(
    attempts: Mapping[str, Attempt],
    *,
    repeat: int,
    cache: ReplyCache | None,
    concurrency: int | None = None,
    title: str = "Evaluating",
) -> Report:
    """Try each case `repeat` times, and return the report."""
    jobs = [(name, number) for name in attempts for number in range(repeat)]
    waiting, models = iter(jobs), dict[str, None]()
    done: dict[tuple[str, int], Trial] = {}
    faults_in_a_row = 0

    async def work(runtime: Runtime) -> None:
        nonlocal faults_in_a_row
        for name, number in waiting:
            log = TrialLog(TrialReplies(cache, name, number) if cache else None)
            if faults_in_a_row >= _MOST_FAULTS_IN_A_ROW:
                trial = Trial(False, "not tried, because the provider kept failing", fault=True)
            else:
                trial = await _try(attempts[name], log, runtime)
                faults_in_a_row = faults_in_a_row + 1 if trial.fault else 0
            done[name, number] = trial
            models.update(log.models)
            advance()

    async def work_together(count: int) -> None:
        tasks = [asyncio.create_task(work(Awaiting())) for _ in range(count)]
        try:
            await asyncio.gather(*tasks)
        finally:
            await cancel_tasks(tasks)

    workers = min(concurrency or _default_concurrency(), len(jobs))
    with _progress_bar(title, len(jobs)) as advance:
        block(work(Blocking())) if workers == 1 else wait_for(work_together(workers))
    cases = [CaseResult(tuple(done[name, n] for n in range(repeat)), name) for name in attempts]
    return Report(tuple(done[job] for job in jobs), tuple(cases), tuple(sorted(models)))


async def _try(attempt: Attempt, log: TrialLog, runtime: Runtime) -> Trial:
    began = time.perf_counter()
    try:
        with scope.entered(scope.current().adding([log])):
            reason = await attempt(log, runtime)
    except ProviderError as error:
        if isinstance(error, HaltError):
            raise
        reason = describe_error(error)
        log.faults |= {"": reason} if _is_fault(type(error)) else {}
    # A tool or a mode may have turned the provider's error into a wrong answer.
    fault = None if reason is None else next(reversed(log.faults.values()), None)
    replies = log.replies
    trial = Trial(
        reason is None,
        fault or reason or "",
        fault is not None,
        log.value,
        tuple(each.call for each in log.finished),
        log.usage,
        time.perf_counter() - began,
    )
    if replies is None:
        return trial
    return replace(trial, seconds=trial.seconds + replies.saved_seconds, reused=replies.reused)


def _is_fault(kind: type) -> bool:
    return issubclass(kind, ProviderError) and not issubclass(kind, ANSWERS)


def _default_concurrency() -> int:
    """Return 1 for the embedded model, which answers in turn, and for replies in a fixed order."""
    around = scope.current()
    if around.replay or not isinstance(around.config.model, str | None):
        return 1
    with suppress(KottoError):
        if select(around.config, preferences.load()).provider.access.wire != "embedded":
            return CONCURRENCY
    return 1


@contextmanager
def _progress_bar(title: str, total: int) -> Iterator[Callable[[], None]]:
    """Give a function to call after each trial. Only a terminal gets a bar."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich import progress
    from rich.console import Console

    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task(title, total=total)
        yield lambda: bar.advance(task)

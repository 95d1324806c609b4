"""The one workflow, for every agent. It schedules the step that each report names.

It runs neither the user's code nor the state machine, so it needs no sandbox, and a history can be
replayed whatever has changed in either. Temporal retries no activity. When a worker is lost another
resumes the run, as from a journal, and the state machine says what may be done again.
"""

import asyncio
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

from kotto.temporal._protocol import (
    MEMO,
    RESUME,
    WORKFLOW,
    Decided,
    Failure,
    Options,
    Report,
    Resume,
    Start,
    Step,
    Stop,
)

MAX_LOSSES = 5
# By default the server ends an execution at 50 MB, 51,200 events or 2,000 updates.
MOST_BYTES, MOST_EVENTS, MOST_UPDATES = 30_000_000, 30_000, 1_000
# Heartbeats show that a worker is alive. Time limits are the tools' and the models' own.
_NO_LIMIT = timedelta(days=365)


@workflow.defn(name=WORKFLOW, sandboxed=False)
class RunWorkflow:
    @workflow.init
    def __init__(self, start: Start) -> None:
        self._inputs, self._options, self._memo = start.inputs, start.options, start.memo
        self._decided = list(start.decided)
        """Decisions that no worker has put in the log yet."""
        self._updates = 0

    @workflow.run
    async def run(self, start: Start) -> str:
        """Return the run's value as JSON text."""
        stop = await self._advance(start.step)
        while stop.answer is None:
            self._take_stop(stop)
            await workflow.wait_condition(lambda: self._memo.status == "running")
            stop = await self._advance(Step())
        return stop.answer

    @workflow.update
    def decide(self, decided: Decided) -> None:
        """Take a decision, and go on."""
        self._decided.append(decided)
        self._go_on(calls=[each for each in self._memo.calls if each.id != decided.call_id])

    @decide.validator
    def _check_decision(self, decided: Decided) -> None:
        if (decided.call_id, decided.needs) not in [(c.id, c.needs) for c in self._memo.calls]:
            raise ApplicationError("The call is not waiting.")

    @workflow.update
    def call_again(self, options: Options) -> None:
        """Resume a run that has stopped, under today's code and these options."""
        self._options = options
        self._go_on()

    async def _advance(self, step: Step) -> Stop:
        """Have the steps performed until the run stops."""
        losses = 0
        while losses < MAX_LOSSES:
            if self._is_too_long():
                start = Start(self._inputs, self._options, self._memo, step, self._decided)
                workflow.continue_as_new(start, memo={MEMO: self._memo})
            try:
                report = await self._perform(step)
            except ActivityError as error:
                if is_cancelled_exception(error):
                    raise asyncio.CancelledError from None
                step, losses = Step(), losses + 1
                continue
            self._take_report(report)
            if report.stop:
                return report.stop
            step, losses = report.step, 0 if report.has_advanced else losses
        message = (
            f"{MAX_LOSSES} workers in a row were lost on one step of the run"
            f" {workflow.info().workflow_id!r}. See their logs, and make the same call again."
        )
        return Stop(failure=Failure("ClusterError", [message]), calls=self._memo.calls)

    async def _perform(self, step: Step) -> Report:
        timeout = timedelta(seconds=self._options.heartbeat_timeout)
        is_held = step.name != RESUME
        report: Report = await workflow.execute_activity(
            step.name,
            step.session if is_held else Resume(self._options, self._decided),
            result_type=Report,
            task_queue=step.queue or None,
            schedule_to_start_timeout=timeout if is_held else None,
            start_to_close_timeout=_NO_LIMIT,
            heartbeat_timeout=timeout,
            retry_policy=RetryPolicy(maximum_attempts=1),
            summary=step.summary or None,
        )
        return report

    def _take_report(self, report: Report) -> None:
        self._decided = [each for each in self._decided if each.call_id not in report.settled]
        calls = [each for each in self._memo.calls if each.id not in report.settled]
        agent = report.agent if self._memo.agent is None else self._memo.agent
        if (calls, agent) != (self._memo.calls, self._memo.agent):
            self._note(calls=calls, agent=agent)

    def _take_stop(self, stop: Stop) -> None:
        """End the workflow, or note what it waits for. A failure that can be mended waits too."""
        failure = stop.failure
        if failure and (failure.final or self._memo.agent is None):
            self._note(status="failed", calls=[], failure=failure)
            raise ApplicationError(": ".join(failure.details), type=failure.error)
        if not failure:
            waiting = [(each.id, each.needs) for each in stop.calls]
            self._decided = [d for d in self._decided if (d.call_id, d.needs) in waiting]
        decided = [(each.call_id, each.needs) for each in self._decided]
        self._note(
            status="failed" if failure else "running" if decided else "paused",
            calls=[each for each in stop.calls if (each.id, each.needs) not in decided],
            failure=failure,
        )

    def _is_too_long(self) -> bool:
        info = workflow.info()
        return (
            info.get_current_history_size() > MOST_BYTES
            or info.get_current_history_length() > MOST_EVENTS
            or self._updates > MOST_UPDATES
        )

    def _go_on(self, **changes: Any) -> None:
        self._updates += 1
        self._note(status="running", failure=None, **changes)

    def _note(self, **changes: Any) -> None:
        self._memo = replace(self._memo, updated=workflow.time(), **changes)
        workflow.upsert_memo({MEMO: self._memo})

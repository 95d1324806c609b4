"""The one workflow, for every agent. It schedules the step that each report names.

It runs neither the user's code nor the state machine, so it needs no sandbox, and a history can be
replayed whatever has changed in either. Temporal retries no activity. When a worker is lost another
resumes the run, as from a journal, and the state machine says what may be done again.

Old histories replay only while each input gives the same commands in the same order. Their payloads
may differ. So a new command needs a patch, or a field that earlier releases never sent.
"""

import asyncio
from dataclasses import replace
from datetime import timedelta
from itertools import accumulate
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, is_cancelled_exception

from kotto.temporal._packing import MAX_BYTES, escaped_size
from kotto.temporal._protocol import (
    ANSWERED,
    FULL,
    HELD,
    KEEP,
    MEMO,
    RESUME,
    WORKFLOW,
    Decided,
    Failure,
    Inputs,
    Memo,
    Options,
    Report,
    Resume,
    Start,
    Step,
    Stop,
    parts_queue,
    read_report,
)

MAX_LOSSES = 5
_MOST_INVALID_EDITS = 10
# By default the server ends an execution at 50 MB, 51,200 events or 2,000 updates.
MOST_BYTES, MOST_EVENTS, MOST_UPDATES = 30_000_000, 30_000, 1_000
# Heartbeats show that a worker is alive. Time limits are the tools' and the models' own.
_NO_LIMIT = timedelta(days=365)


@workflow.defn(name=WORKFLOW, sandboxed=False)
class RunWorkflow:
    @workflow.init
    def __init__(self, start: Start) -> None:
        self._options = start.options
        # Only the memo has the waiting calls of an earlier execution: they may fill a payload.
        self._memo: Memo = workflow.memo_value(MEMO, type_hint=Memo)
        self._noted = self._memo
        """The summary as it was last written whole."""
        self._decided = list(start.decided)
        """Decisions that no worker has put in the log yet."""
        self._updates = 0
        self._needs_parts = False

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
        self._check_not_held(self._options)
        if (decided.call_id, decided.needs) not in [(c.id, c.needs) for c in self._memo.calls]:
            raise ApplicationError("The call is not waiting.")
        lines = [each.line for each in (*self._decided, decided)]
        if decided.line and len(lines) > 1 and escaped_size(lines) > MAX_BYTES // 2:
            raise ApplicationError("Send the decision as a part.", type=FULL)

    @workflow.update
    def call_again(self, options: Options) -> None:
        """Resume a run that has stopped, under today's code and these options."""
        self._options = options
        self._go_on(invalid_edits={})

    @call_again.validator
    def _check_not_held(self, options: Options) -> None:
        if self._memo.is_held:
            raise ApplicationError("A tool's thread still runs.", type=HELD)

    async def _advance(self, step: Step) -> Stop:
        """Have the steps performed until the run stops."""
        losses = 0
        while losses < MAX_LOSSES:
            if self._is_too_long():
                await self._continue_as_new(step)
            try:
                report = await self._perform(step)
            except ActivityError as error:
                if is_cancelled_exception(error):
                    raise asyncio.CancelledError from None
                if self._memo.is_held:
                    self._note(status="running", failure=None, is_held=False)
                step, losses = Step(), losses + 1
                continue
            self._take_report(report)
            if report.stop and not report.stop.is_held:
                return report.stop
            if report.stop:
                self._take_stop(report.stop)
            step, losses = report.step, 0 if report.has_advanced else losses
        message = (
            f"{MAX_LOSSES} workers in a row were lost on one step of the run"
            f" {workflow.info().workflow_id!r}. See their logs, and make the same call again."
        )
        return Stop(failure=Failure("ClusterError", [message]), calls=self._memo.calls)

    async def _perform(self, step: Step) -> Report:
        timeout = timedelta(seconds=self._options.heartbeat_timeout)
        is_held = step.name != RESUME
        report = await workflow.execute_activity(
            step.name,
            step.session if is_held else Resume(self._options, self._next_decisions()),
            task_queue=step.queue or None,
            schedule_to_start_timeout=timeout if is_held else None,
            start_to_close_timeout=_NO_LIMIT,
            heartbeat_timeout=timeout,
            retry_policy=RetryPolicy(maximum_attempts=1),
            summary=step.summary or None,
        )
        return read_report(report)

    async def _continue_as_new(self, step: Step) -> None:
        parts: list[str] = []
        if workflow.patched("parts"):
            parts = await workflow.execute_activity(
                KEEP,
                task_queue=parts_queue(workflow.info().task_queue),
                start_to_close_timeout=_NO_LIMIT,
                heartbeat_timeout=timedelta(seconds=self._options.heartbeat_timeout),
            )
        memo = replace(self._memo, calls=[])
        start = Start(Inputs(), self._options, memo, step, self._decided, parts=parts)
        workflow.continue_as_new(start, memo={MEMO: self._memo})

    def _next_decisions(self) -> list[Decided]:
        """Return as many decisions as fit in a payload. The next resume takes the rest."""
        totals = accumulate(map(escaped_size, self._decided))
        return self._decided[: max(1, sum(total <= MAX_BYTES for total in totals))]

    def _take_report(self, report: Report) -> None:
        settled = set(report.settled)
        self._needs_parts |= report.needs_parts
        self._decided = [each for each in self._decided if each.call_id not in settled]
        calls = [each for each in self._memo.calls if each.id not in settled]
        agent = report.agent if self._memo.agent is None else self._memo.agent
        if (calls, agent) != (self._memo.calls, self._memo.agent):
            self._note(calls=calls, agent=agent)
        if report.usage and report.stop and report.stop.answer is None:
            self._memo = replace(self._memo, usage=report.usage)  # The stop's note writes it.
        elif report.usage:
            self._note(usage=report.usage)

    def _take_stop(self, stop: Stop) -> None:
        """End the workflow, or note what it waits for. A failure that can be mended waits too."""
        failure = stop.failure
        if failure and (failure.final or self._memo.agent is None):
            self._note(status="failed", calls=[], failure=failure)
            raise ApplicationError(": ".join(failure.details), type=failure.error)
        if not failure:
            waiting = {(each.id, each.needs) for each in stop.calls}
            self._decided = [d for d in self._decided if (d.call_id, d.needs) in waiting]
        decided = {(each.call_id, each.needs) for each in self._decided}
        calls = [each for each in stop.calls if (each.id, each.needs) not in decided]
        goes_on = (stop.goes_on or decided) and not stop.is_held
        errors = self._memo.invalid_edits | stop.invalid_edits
        invalid = [each.id for each in calls if each.id in errors][:_MOST_INVALID_EDITS]
        self._note(
            status="failed" if failure else "running" if goes_on else "paused",
            calls=calls,
            failure=failure,
            is_held=stop.is_held,
            invalid_edits={id: errors[id] for id in invalid},
        )

    def _is_too_long(self) -> bool:
        info = workflow.info()
        return (
            info.get_current_history_size() > MOST_BYTES
            or info.get_current_history_length() > MOST_EVENTS
            or self._updates > MOST_UPDATES
            or self._needs_parts
        )

    def _go_on(self, **changes: Any) -> None:
        self._updates += 1
        self._note(status="running", failure=None, **changes)

    def _note(self, **changes: Any) -> None:
        """Change the summary. Writing all waiting calls for each decision would be quadratic."""
        self._memo = memo = replace(self._memo, updated=workflow.time(), **changes)
        left = {each.id for each in memo.calls}
        calls = [each for each in self._noted.calls if each.id in left]
        if calls and memo == replace(self._noted, calls=calls, updated=memo.updated):
            answered = [each.id for each in self._noted.calls if each.id not in left]
            workflow.upsert_memo({ANSWERED: answered})
        else:
            self._noted = memo
            workflow.upsert_memo({MEMO: memo, ANSWERED: []})

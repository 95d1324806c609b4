"""The calls of one reply, and the order in which they are validated, approved and run.

Invariants:
- Calls run in the model's order. Only neighbouring `parallel` calls overlap.
- A call that has started runs again only if it is idempotent, or if someone decides so.
- Each call gets one result, and the results keep the model's order.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from kotto._conversation.messages import Call, Message
from kotto._loop import events as ev
from kotto._loop.data import Decision, Needs, Outcome, Setup, ToolRules
from kotto._loop.steps import Approve, Conclude, Invoke, Step, Validate
from kotto._render import wording

_UNKNOWN = ToolRules()


@dataclass
class CallState:
    call: Call
    readable: bool = True
    """False where the model's arguments were no JSON object."""
    status: Literal["new", "valid", "asking", "started", "paused", "done"] = "new"
    validated: str | None = None
    approved: bool = False
    deferred: bool = False
    blocked: bool = False
    has_started: bool = False
    needs: Needs | Literal["nested"] | None = None
    ask_again: bool = False
    """Whether it waits only because there was nobody to ask, so that resuming tries again."""
    decision: Decision | None = None
    result: ev.CallFinished | None = None
    closed: bool = False
    """Whether listeners have been given a closing result for it."""

    @property
    def shown(self) -> Call:
        """The call with the arguments that an approver sees."""
        return self.call if self.validated is None else replace(self.call, arguments=self.validated)

    @property
    def waits(self) -> bool:
        """Whether it waits for someone's decision."""
        paused = self.status == "paused" and self.needs != "nested"
        return (paused or self.blocked) and self.decision is None

    def finished(self, text: str, **more: object) -> ev.CallFinished:
        """Return a result that needs no effect. By default it is a failure, in kotto's words."""
        given = {"failed": True, "ours": True} | more
        return ev.CallFinished(ev.ToolCall._of(self.shown), text, **given)  # type: ignore[arg-type]

    def closing_text(self) -> str:
        """Return what the model is told of this call if the generation ends before it does."""
        if self.status == "paused" and self.needs != "outcome":
            return wording.WAITING
        return wording.CANCELLED if self.has_started else wording.NOT_RUN


@dataclass
class TurnState:
    reply: ev.Reply
    calls: list[CallState] = field(default_factory=list)
    accepted: bool = False
    """False until the watchers have let the reply through, and work on it has begun."""

    @property
    def has_acted(self) -> bool:
        return any(each.has_started for each in self.calls)

    @property
    def results(self) -> list[ev.CallFinished]:
        return [each.result for each in self.calls if each.result]

    @property
    def outcome(self) -> Outcome | None:
        """The ending that the calls have reached, once none of them is still running."""
        if self._with_status("started"):
            return None
        return next((each.outcome for each in self.results if each.outcome), None)

    def find(self, call_id: str) -> CallState:
        return next(each for each in self.calls if each.call.id == call_id)

    def next(self, setup: Setup) -> Step | ev.Event:
        """Return the next step for the calls. At least one of them has no result yet."""
        waiting = [each for each in self.calls if each.status != "done"]
        running = self._with_status("started")
        if any(each.outcome or each.handoff for each in self.results):
            told = wording.NOT_RUN_AGAIN if waiting[0].has_started else wording.HANDED_OFF
            return _invoke(running) if running else waiting[0].finished(told)
        group = list(_neighbours(waiting, setup))
        for each in group:
            if step := _prepare(each, setup, early=False):
                return step
        for each in group:
            if each.status == "valid":
                final = setup.tools[each.call.name].final
                return Conclude(each.call) if final else ev.CallStarted(ev.ToolCall._of(each.shown))
        if running:
            return _invoke(running)
        # Nothing behind a paused call runs. But one pause lists every call that needs approval.
        if any(each.needs == "approval" for each in group):
            for each in waiting[len(group) :]:
                wanted = setup.tools.get(each.call.name, _UNKNOWN).confirm and not each.deferred
                if wanted and (step := _prepare(each, setup, early=True)):
                    return step
        return ev.Ended(Outcome("paused"))

    def apply(self, event: ev.Event) -> None:
        self.accepted = True
        match event:
            case ev.CallAmended(call_id, arguments):
                each = self.find(call_id)
                each.call, each.readable = replace(each.call, arguments=arguments), True
            case ev.CallValidated(call_id, arguments):
                each = self.find(call_id)
                each.status, each.validated = "valid", arguments
            case ev.ApprovalNeeded(call):
                self.find(call.id).status = "asking"
            case ev.CallDeferred(call_id):
                each = self.find(call_id)
                each.status, each.deferred = "valid", True
            case ev.CallPaused(call_id, needs, ask_again):
                each = self.find(call_id)
                each.status, each.needs, each.ask_again = "paused", needs, ask_again
            case ev.CallDecided(call_id, Decision("run")):
                each = self.find(call_id)
                each.status, each.needs, each.approved, each.blocked = "valid", None, True, False
            case ev.CallDecided(call_id, decision):
                each = self.find(call_id)
                each.decision, each.blocked = decision, False
            case ev.CallBlocked(call_id):
                self.find(call_id).blocked = True
            case ev.CallStarted(call):
                each = self.find(call.id)
                each.status, each.has_started = "started", True
                each.blocked = each.ask_again = False
            case ev.CallFinished(call):
                each = self.find(call.id)
                each.status, each.needs, each.result = "done", None, event

    def resume(self, setup: Setup) -> None:
        """Take up the calls again, under today's rules. A handoff's are the new agent's."""
        for each in self.calls:
            each.closed = False
            if each.result and each.result.outcome and not each.result.outcome.final:
                each.result = replace(each.result, outcome=None)
            if each.result and each.result.handoff:
                each.result = replace(each.result, handoff=setup)
            if each.status == "started" or each.needs == "nested":
                safe = setup.tools.get(each.call.name, _UNKNOWN).idempotent
                each.status, each.needs = ("valid", None) if safe else ("paused", "outcome")
            elif each.waits and each.ask_again:
                each.status, each.needs = "valid", None
            elif each.status == "valid" and not (each.approved or each.has_started):
                each.status, each.validated = "new", None

    def messages(self) -> list[Message]:
        """Return the turn as history: the reply, a result for each call, and attached files."""
        said, calls = self.reply.message, tuple(each.call for each in self.calls)
        said = said if said.calls == calls else replace(said, calls=calls)
        results = [each.result or each.finished(each.closing_text()) for each in self.calls]
        return [said, *map(_as_message, results), *(m for each in results for m in each.attached)]

    def _with_status(self, status: str) -> list[CallState]:
        return [each for each in self.calls if each.status == status]


def _neighbours(waiting: list[CallState], setup: Setup) -> Iterator[CallState]:
    """Yield the first call, and those after it that may run at the same time."""
    yield waiting[0]
    if setup.tools.get(waiting[0].call.name, _UNKNOWN).parallel:
        for each in waiting[1:]:
            if not setup.tools.get(each.call.name, _UNKNOWN).parallel:
                return
            yield each


def _prepare(each: CallState, setup: Setup, *, early: bool) -> Step | ev.Event | None:
    """Return what must still happen before the call can start, if anything."""
    if each.decision:
        return _decided(each, each.decision)
    if each.status == "new":
        if each.call.name not in setup.tools:
            return Validate(each.call, wording.unknown_tool(each.call.name, list(setup.tools)))
        return Validate(each.call, None if each.readable else wording.NOT_AN_OBJECT)
    if each.status == "asking":
        return Approve(each.shown, early)
    if each.status == "valid" and setup.tools[each.call.name].confirm and not each.approved:
        return ev.ApprovalNeeded(ev.ToolCall._of(each.shown))
    return None


def _decided(each: CallState, decision: Decision) -> ev.CallFinished:
    if decision.verdict == "return":
        return each.finished(decision.text, failed=False, ours=False, attached=decision.attached)
    if decision.text:
        return each.finished(decision.text, ours=False)
    if each.needs == "outcome":
        return each.finished(wording.NOT_RUN_AGAIN)
    return each.finished(wording.DECLINED if each.has_started else wording.NOT_APPROVED)


def _invoke(running: list[CallState]) -> Invoke:
    return Invoke(tuple(each.call for each in running))


def _as_message(result: ev.CallFinished) -> Message:
    return Message(
        "tool",
        result.result,
        call_id=result.call.id,
        name=result.call.name,
        failed=result.failed,
        kind="wording" if result.ours else "said",
    )

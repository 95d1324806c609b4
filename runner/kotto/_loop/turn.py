"""The calls of one reply, and the order in which they are validated, approved and run.

Invariants:
- Calls run in the model's order. Only neighbouring `parallel` calls overlap.
- A call that has started runs again only if it is idempotent, or if someone decides so.
- A call has at most one open question, and a question that was answered is never asked again.
- Each call gets one result, and the results keep the model's order.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal

from kotto._conversation.messages import Call, Message
from kotto._loop import events as ev
from kotto._loop import pages
from kotto._loop.data import Decision, Needs, Outcome, Setup, Terms, ToolRules
from kotto._loop.edits import unmasked
from kotto._loop.steps import Approve, Conclude, Invoke, Permit, Step, Validate
from kotto._render import wording

QUESTION_MARK = "~"
"""Joins a call's id and a number in the id of a later question. No new call's id holds it."""
_NO_RULES = ToolRules()


@dataclass
class CallState:
    call: Call
    readable: bool = True
    """False where the model's arguments were no JSON object."""
    status: Literal["new", "valid", "asking", "started", "paused", "done"] = "new"
    edited: str | None = None
    """The arguments that an approver gave in place of the model's."""
    validated: str | None = None
    terms: Terms | None = None
    confirm: bool = False
    """True if this call needs approval even where its tool does not."""
    approved: bool = False
    permitted: bool = False
    """True from the check of its `when` and `OneOf`s until it starts or the run is resumed."""
    deferred: bool = False
    blocked: bool = False
    starts: int = 0
    uncertain: bool = False
    """True if nobody knows whether the call's last start took effect."""
    needs: Needs | Literal["nested"] | None = None
    question: str | None = None
    """The id of the last question, until the tool starts."""
    answered: int = 0
    """How many of the call's questions have been decided or withdrawn."""
    ask_again: bool = False
    """True if the call waits only because there was no approver, so resuming looks for one."""
    decision: Decision | None = None
    late: ev.CallFinished | None = None
    """A result that came after the generation had stopped."""
    result: ev.CallFinished | None = None
    closed: bool = False
    """Whether listeners have been given a closing result for the call."""

    @property
    def to_run(self) -> Call:
        """The call with the arguments that the tool is to get."""
        edits = self.decision and self.decision.verdict == "edit"
        arguments = self.decision.text if self.decision and edits else self.edited
        return self.call if arguments is None else replace(self.call, arguments=arguments)

    @property
    def shown(self) -> Call:
        """The call with the arguments that an approver sees."""
        arguments = self.validated or self.edited
        return self.call if arguments is None else replace(self.call, arguments=arguments)

    @property
    def waits(self) -> bool:
        """Whether the call has an open question."""
        asked = self.question is not None and (self.status == "paused" or self.blocked)
        return asked and not (self.decision or self.late or self.result)

    @property
    def next_question(self) -> str:
        """The id of the question that the call would ask now."""
        return self.call.id + (f"{QUESTION_MARK}{self.answered + 1}" if self.answered else "")

    def finished(self, text: str, **more: Any) -> ev.CallFinished:
        """Return a result that needs no effect. By default it is a failure, in kotto's words."""
        given: dict[str, Any] = {"failed": True, "ours": True} | more
        return ev.CallFinished(ev.ToolCall._of(self.shown), text, **given)

    def cut_short(self, *, paused: bool = False) -> ev.CallFinished:
        """Return what the model is told of this call if the generation ends or pauses first."""
        if self.uncertain or (self.starts and self.status != "paused"):
            return self.finished(wording.CANCELLED, status="unknown", closing=True)
        if self.status == "paused" or paused:
            return self.finished(wording.WAITING, status="waiting", closing=True)
        return self.finished(wording.NOT_RUN, closing=True)


@dataclass
class TurnState:
    reply: ev.Reply
    calls: dict[str, CallState] = field(default_factory=dict)
    """By id, in the model's order."""
    accepted: bool = False
    """False until the observers have let the reply through, and work on it has begun."""
    unfinished: dict[str, None] = field(default_factory=dict)
    """The ids of the calls that have no result, in the model's order."""
    is_ending: bool = False
    """True once a call has ended the generation or handed it over."""

    @property
    def has_acted(self) -> bool:
        return any(each.starts for each in self.calls.values())

    @property
    def results(self) -> list[ev.CallFinished]:
        return [each.result for each in self.calls.values() if each.result]

    @property
    def outcome(self) -> Outcome | None:
        """The ending that the calls have reached, once none of them is still running."""
        if not self.is_ending or self.running:
            return None
        return next((each.outcome for each in self.results if each.outcome), None)

    @property
    def running(self) -> list[CallState]:
        return [each for each in self._open() if each.status == "started"]

    @property
    def withholds_answer(self) -> bool:
        """Whether the user's code has blocked or replaced the model's answer."""
        return not self.accepted or any(each.status == "withheld" for each in self.results)

    def next(self, setup: Setup) -> Step | ev.Event:
        """Return the next step for the calls. At least one of them has no result yet."""
        if self.is_ending:
            return _invoke(running) if (running := self.running) else _skip(next(self._open()))
        group = list(_neighbours(self._open(), setup))
        for each in group:
            if step := _prepare(each, setup, early=False):
                return step
        for each in group:
            if each.status == "valid" and setup.tools[each.call.name].final:
                return self._conclude(each, setup)
            if each.status == "valid" and setup.tools[each.call.name].gated and not each.permitted:
                return Permit(each.to_run)
            if each.status == "valid":
                shown, reply = ev.ToolCall._of(each.shown), self.reply
                return ev.CallStarted(shown, run_id=reply.run_id, parent_id=reply.parent_id)
        if running := [each for each in group if each.status == "started"]:
            return _invoke(running)
        # Nothing behind a paused call runs. But one pause lists every question of the turn.
        lists_approvals = any(each.needs == "approval" for each in group)
        for each in islice(self._open(), len(group), None):
            confirm = setup.tools.get(each.call.name, _NO_RULES).confirm and not each.deferred
            # Validating loads a searchable tool that was not found, and so tells its rules.
            is_unfound = setup.finder and each.call.name not in setup.tools
            wanted = each.uncertain or (lists_approvals and (confirm or is_unfound))
            if wanted and (step := _prepare(each, setup, early=True)):
                return step
        return ev.Ended(Outcome("paused"))

    def apply(self, event: ev.Event) -> None:
        self.accepted = True
        match event:
            case ev.CallValidated(call_id, arguments, terms, confirm):
                each = self.calls[call_id]
                if each.decision and each.decision.verdict == "edit":
                    each.edited, each.decision, each.approved = each.decision.text, None, True
                each.starts -= each.status == "started"  # Its tool was never entered.
                each.status, each.needs, each.validated = "valid", None, arguments
                each.terms, each.confirm = terms or each.terms, each.confirm or confirm
            case ev.CallStarted(call):
                each = self.calls[call.id]
                each.status, each.starts, each.question = "started", each.starts + 1, None
                each.blocked = each.ask_again = each.uncertain = each.permitted = False
            case ev.CallPermitted(call_id):
                self.calls[call_id].permitted = True
            case ev.CallFinished(call):
                self._finish(self.calls[call.id], event)
            case ev.CallAmended(call_id, arguments):
                each = self.calls[call_id]
                each.call, each.readable = replace(each.call, arguments=arguments), True
            case ev.ApprovalNeeded(call):
                self.calls[call.id].status = "asking"
            case ev.CallDeferred(call_id):
                each = self.calls[call_id]
                each.status, each.deferred = "valid", True
            case ev.CallPaused(call_id, needs, ask_again, question=question):
                each = self.calls[call_id]
                each.status, each.needs, each.ask_again = "paused", needs, ask_again
                each.question = None if needs == "nested" else question or call_id
                each.uncertain |= needs == "outcome"
            case ev.CallDecided(call_id, decision):
                each = self.calls[call_id]
                each.answered, each.blocked = each.answered + 1, False
                if decision.verdict == "run":
                    each.status, each.needs, each.approved = "valid", None, True
                elif decision.verdict == "edit":
                    text = unmasked(decision.text, each.shown.arguments, each.to_run.arguments)
                    each.decision = replace(decision, text=text)
                else:
                    each.decision = decision
            case ev.CallBlocked(call_id, question):
                each = self.calls[call_id]
                each.answered -= each.decision is not None  # An invalid edit answers nothing.
                each.blocked, each.question, each.decision = True, question or call_id, None
            case ev.CallReopened(call_id):
                each = self.calls[call_id]
                if each.decision:
                    each.edited, each.decision = each.decision.text, None
                each.status, each.needs, each.question, each.validated = "new", None, None, None
                each.answered, each.confirm = each.answered + 1, True
                each.approved = each.blocked = each.deferred = each.ask_again = False

    def pause(self) -> None:
        """Name the questions of a release that recorded none for an unknown outcome."""
        for each in self._open():
            if each.needs == "outcome" and each.question is None:
                each.question = each.call.id

    def resume(self, setup: Setup) -> None:
        """Take up the calls again, under today's rules. A handoff's are the new agent's."""
        for each in self.calls.values():
            each.closed = each.permitted = False
            if each.late and not each.result:
                self._finish(each, each.late)
            if each.result and each.result.outcome and not each.result.outcome.final:
                each.result = replace(each.result, outcome=None)
            if each.result and each.result.handoff:
                each.result = replace(each.result, handoff=setup)
            if each.status == "started" or each.needs == "nested":
                safe = setup.tools.get(each.call.name, _NO_RULES).idempotent
                each.status, each.needs = ("valid", None) if safe else ("paused", "outcome")
                each.uncertain = not safe
            elif each.waits and each.ask_again:
                # Asking nobody again would add to the log for every waiting call, on every resume.
                if setup.has_approver or not setup.tools.get(each.call.name, _NO_RULES).confirm:
                    each.status, each.needs = "valid", None
            elif each.status in ("valid", "asking") and not (each.approved or each.starts):
                # Validating anew could change what an id that has been shown stands for.
                each.status = "valid" if each.question else "new"
        self.is_ending = any(each.outcome or each.handoff for each in self.results)

    def messages(self, *, failed: bool = False, paused: bool = False) -> list[Message]:
        """Return the turn as history: the reply, a result for each call, and attached files.

        Args:
            failed: Whether the generation has failed. An answer that it left unchecked is omitted.
            paused: Whether it has paused. The calls behind a waiting one are then still to run.
        """
        kept = [each for each in self.calls.values() if not _is_withheld(each, failed)]
        if self.calls and not kept:
            return []
        said, calls = self.reply.message, tuple(each.call for each in kept)
        said = said if said.calls == calls else replace(said, calls=calls)
        results = [each.result or each.late or each.cut_short(paused=paused) for each in kept]
        return [said, *map(_as_message, results), *(m for each in results for m in each.attached)]

    def _open(self) -> Iterator[CallState]:
        return map(self.calls.__getitem__, self.unfinished)

    def _finish(self, each: CallState, result: ev.CallFinished) -> None:
        each.status, each.needs, each.result = "done", None, result
        self.unfinished.pop(each.call.id, None)
        self.is_ending |= bool(result.outcome or result.handoff)

    def _conclude(self, answer: CallState, setup: Setup) -> Conclude | ev.Event:
        """Check an answer, unless the model wrote it without knowing how its other calls went."""
        for each in self.calls.values():
            is_tool = not setup.tools.get(each.call.name, _NO_RULES).final
            surprised = each.result and (each.result.failed or each.edited is not None)
            if is_tool and surprised and answer.call.name != "error":
                return answer.finished(wording.ANSWERED_TOO_SOON, status="declined")
        return Conclude(answer.call)


def _neighbours(calls: Iterator[CallState], setup: Setup) -> Iterator[CallState]:
    """Yield the first call, and those after it that may run at the same time."""
    yield (first := next(calls))
    if setup.tools.get(first.call.name, _NO_RULES).parallel:
        for each in calls:
            if not setup.tools.get(each.call.name, _NO_RULES).parallel:
                return
            yield each


def _prepare(each: CallState, setup: Setup, *, early: bool) -> Step | ev.Event | None:
    """Return what must still happen before the call can start, if anything."""
    if each.decision:
        edits = each.decision.verdict == "edit"
        return Validate(each.to_run, None) if edits else _decided(each, each.decision, setup)
    if each.status == "paused":
        unasked = each.needs == "outcome" and each.question is None
        question = each.next_question
        return ev.CallPaused(each.call.id, "outcome", question=question) if unasked else None
    if each.status == "new":
        if each.call.name not in setup.tools:
            told = wording.unknown_tool(each.call.name, list(setup.tools), setup.finder)
            return Validate(each.call, told)
        return Validate(each.to_run, None if each.readable else wording.NOT_AN_OBJECT)
    if each.status == "asking":
        return Approve(each.shown, early)
    if each.status == "valid" and not each.approved:
        confirm = each.confirm or setup.tools[each.call.name].confirm
        return ev.ApprovalNeeded(ev.ToolCall._of(each.shown)) if confirm else None
    return None


def _decided(each: CallState, decision: Decision, setup: Setup) -> ev.CallFinished:
    if decision.verdict == "return":
        paging = setup.paging
        text, kept = (
            pages.keep(decision.text, each.call.id, paging) if paging else (decision.text, {})
        )
        return each.finished(text, failed=False, ours=False, attached=decision.attached, **kept)
    status = "unknown" if each.uncertain else "declined"
    if decision.text:
        return each.finished(decision.text, ours=False, status=status)
    if each.uncertain:
        return each.finished(wording.NOT_RUN_AGAIN, status=status)
    return each.finished(wording.DECLINED if each.starts else wording.NOT_APPROVED, status=status)


def _skip(each: CallState) -> ev.CallFinished:
    if each.starts:
        return each.finished(wording.NOT_RUN_AGAIN, status="unknown")
    return each.finished(wording.HANDED_OFF)


def _is_withheld(each: CallState, failed: bool) -> bool:
    if each.result:
        return each.result.status == "withheld"
    return failed and each.call.name in ("result", "exit")


def _invoke(running: list[CallState]) -> Invoke:
    return Invoke(tuple(each.to_run for each in running))


def _as_message(result: ev.CallFinished) -> Message:
    return Message(
        "tool",
        result.result,
        call_id=result.call.id,
        name=result.call.name,
        failed=result.failed,
        kind="wording" if result.ours else "said",
        status=None if result.status == "withheld" else result.status,
        kept=result.kept,
        tools=result.tools,
    )

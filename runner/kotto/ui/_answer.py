"""The one translation: from a run's events to the answer that a client may see. No I/O.

It gives the same answer for stored events as for live ones, where text also comes in pieces.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from kotto import _errors as errors
from kotto._engine.records.decisions import WaitingCall
from kotto._loop import events as ev
from kotto._loop.data import Decision, Outcome
from kotto._loop.turn import QUESTION_MARK
from kotto._manifest.declarations import RESERVED_NAMES
from kotto.ui._threads import Ending, Session, answer_id

_HIDDEN = {"done": "Done.", "failed": "The call failed.", "declined": "The call was declined."}
_CUT_SHORT = "The run ended before this call had a result."


class Failure(NamedTuple):
    code: str
    message: str


# The first that fits. An exception's own text is for the log: it may name servers and files.
_FAILURES = {
    (errors.BudgetError,): Failure("budget", "The budget for answers is spent."),
    (errors.RefusalError,): Failure("refused", "The model declined to answer."),
    (errors.ProviderError,): Failure("model", "The model is not available. Try again later."),
    (errors.StepLimitError, errors.FailedTurnsError): Failure(
        "no_answer", "The model could not reach an answer."
    ),
    (errors.ResumeError,): Failure("cannot_resume", "This answer cannot be continued."),
}
_INTERNAL = Failure("internal", "Something went wrong on the server.")


@dataclass
class Text:
    turn: int
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(self.pieces)


@dataclass
class Call:
    id: str
    turn: int
    name: str
    arguments: dict[str, Any]
    status: Literal["open", "done", "failed", "declined"] = "open"
    result: str = ""
    question: WaitingCall | None = None
    """Set if the client is asked about it."""


class Display:
    """Hears of each change to an answer. A protocol's writer is one."""

    def said(self, text: Text) -> None:
        """Take a text that has come whole."""

    def text_started(self, text: Text) -> None: ...

    def text_added(self, piece: str) -> None: ...

    def text_ended(self) -> None: ...

    def text_withdrawn(self) -> None:
        """Take back the last text, which has ended."""

    def called(self, call: Call) -> None: ...

    def returned(self, call: Call) -> None: ...

    def retrying(self) -> None: ...


class Answer:
    """The texts and calls of one run.

    Args:
        is_guarded: Whether only the run's value may be shown, since a check or a mode judges it.
        reveals: Whether errors are given in their own words.
    """

    def __init__(
        self, run_id: str, session: Session, *, is_guarded: bool, reveals: bool = False
    ) -> None:
        self.run_id, self.id = run_id, answer_id(run_id)
        self.parts: list[Text | Call] = []
        self.status = "running"
        self.failure: Failure | None = None
        self.display = Display()
        self._session, self._is_guarded, self._reveals = session, is_guarded, reveals
        self._own: set[str] = set()
        """The ids of the generations that answer the user."""
        self._turn = 0
        """How many replies there have been, in any generation."""
        self._reply: ev.Reply | None = None
        """The last of its own, until one of its calls shows that it was let through."""
        self._open: Text | None = None
        self._unsettled: Text | None = None
        """Text that has been streamed, and may yet be retried or refused."""
        self._made: dict[str, tuple[int, ev.ToolCall]] = {}
        """Calls that may come to wait, with their turns. Those of nested generations too."""
        self._calls: dict[str, Call] = {}
        self._declined: set[str] = set()
        self._outcome: Outcome | None = None

    @property
    def asked(self) -> list[Call]:
        return [call for call in self._calls.values() if call.question]

    def question_id(self, question: WaitingCall) -> str:
        return f"{self.id}-{question.id}"

    def feed(self, events: Iterable[ev.Event]) -> None:
        for event in events:
            if type(event) is not ev.Text:
                self._take(event)
            elif event.run_id in self._own and not self._is_guarded:
                self._add_piece(event.text)

    def end(self, ending: Ending) -> None:
        self.status = ending.status
        answer = self._value() if ending.answer is None else ending.answer
        if ending.status != "done":
            self._withdraw()
        elif not (self._unsettled and self._unsettled.text.rstrip().endswith(answer.strip())):
            self._withdraw()
            taken = bool(self.parts) and self.parts[-1].turn == self._turn
            self._say(answer, self._turn + taken)
        self._end_text()
        if ending.status == "paused":
            self._ask(ending.calls)
            return
        for call in self._calls.values():
            if call.status == "open":
                call.status = "declined" if call.id in self._declined else "failed"
                call.result = _HIDDEN["declined"] if call.status == "declined" else _CUT_SHORT
                self.display.returned(call)
        if ending.status == "failed":
            self.failure = self._failure(ending.error)

    def _take(self, event: ev.Event) -> None:
        own = event.run_id in self._own
        match event:
            case ev.RunStarted() if event.opening and event.opening.is_callers:
                self._own.add(event.run_id)
            case ev.Reply():
                self._turn += 1
                if own:
                    self._end_text()
                    self._reply = event
            case ev.Retry() if own:
                self._withdraw()
                self.display.retrying()
            case ev.Corrected() if own:
                self._withdraw()
            case ev.Ended(outcome) | ev.RequestFailed(outcome) if own:
                self._outcome = outcome
            case ev.ApprovalNeeded(call):
                self._made[call.id] = self._turn, call
            case ev.CallStarted(call):
                self._made[call.id] = self._turn, call
                if own:
                    self._show(call)
            case ev.CallPaused(call_id, needs) if call_id in self._made:
                asks = self._session.decides and needs in ("approval", "result")
                if own or asks:
                    self._show(self._made[call_id][1], asks=asks)
            case ev.CallDecided(call_id, Decision("refuse")) if call_id in self._calls:
                self._declined.add(self._calls[call_id].id)
            case ev.CallFinished(closing=False):
                self._finish(event, own)

    def _finish(self, event: ev.CallFinished, own: bool) -> None:
        if own and event.outcome:
            self._outcome = event.outcome
        if own and event.call.name in RESERVED_NAMES:
            if event.failed:
                self._withdraw()
        elif own or event.call.id in self._calls:
            call = self._show(event.call)
            declined = event.status == "declined"
            call.status = "declined" if declined else "failed" if event.failed else "done"
            # A handoff's result is kotto's instruction to the next agent.
            shown = self._session.show_results and not event.handoff
            # kotto's own words may quote an exception too, such as a validator's.
            if call.status == "failed" and (event.raised or event.ours) and not self._reveals:
                shown = False
            call.result = event.result if shown else _HIDDEN[call.status]
            self.display.returned(call)

    def _show(self, made: ev.ToolCall, *, asks: bool = False) -> Call:
        """Return the part for a call, which is added if it is new."""
        self._settle_remark()
        arguments = made.arguments if asks or self._session.show_results else {}
        if call := self._calls.get(made.id):
            call.arguments = arguments or call.arguments
            return call
        call = self._calls[made.id] = Call(f"{self.id}-{made.id}", self._turn, made.name, arguments)
        self.parts.append(call)
        self.display.called(call)
        return call

    def _settle_remark(self) -> None:
        """Keep what the model said before its calls, or show it if it was not streamed."""
        if (reply := self._reply) is None:
            return
        self._reply = None
        if any(call.name in RESERVED_NAMES for call in reply.message.calls):
            return  # Its text goes with the answer, which has yet to be judged.
        # Under stubs, the text of a reply with calls is the model's reasoning.
        if not (self._unsettled or reply.stubs or self._is_guarded):
            self._say(reply.message.text, self._turn)
        self._unsettled = None

    def _ask(self, questions: Iterable[WaitingCall]) -> None:
        # Whether a call took effect is for the operator to find out. A client would only guess.
        for question in (q for q in questions if self._session.decides and q.needs != "outcome"):
            call_id = (
                question.id
                if question.id in self._calls
                else question.id.rpartition(QUESTION_MARK)[0]
            )
            made = ev.ToolCall(call_id or question.id, question.name, question.arguments)
            self._show(made, asks=True).question = question

    def _add_piece(self, piece: str) -> None:
        if self._open is None:
            if not piece:
                return
            self._open = self._unsettled = Text(self._turn + 1)
            self.parts.append(self._open)
            self.display.text_started(self._open)
        if piece:
            self._open.pieces.append(piece)
            self.display.text_added(piece)

    def _say(self, text: str, turn: int) -> None:
        if text.strip():
            self.parts.append(said := Text(turn, [text]))
            self.display.said(said)

    def _end_text(self) -> None:
        if self._open:
            self._open = None
            self.display.text_ended()

    def _withdraw(self) -> None:
        self._end_text()
        if text := self._unsettled:
            self._unsettled, self.parts = None, [part for part in self.parts if part is not text]
            self.display.text_withdrawn()

    def _value(self) -> str:
        """Return the answer that the run's own events hold."""
        outcome = self._outcome
        if not (outcome and outcome.kind == "done" and outcome.value):
            return ""
        if outcome.source == "text":
            return outcome.value
        value = json.loads(outcome.value)
        value = value.get("value") if outcome.source == "call" else value
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def _failure(self, error: BaseException | None) -> Failure:
        if error:
            return failure_for(error, reveals=self._reveals)
        if not (self._outcome and self._outcome.kind == "failed"):
            return _INTERNAL
        failure = _failure_of(getattr(errors, self._outcome.error, Exception))
        return failure._replace(message=self._outcome.error_text) if self._reveals else failure


def failure_for(error: BaseException, *, reveals: bool) -> Failure:
    failure = _failure_of(type(error))
    return failure._replace(message=errors.describe_error(error)) if reveals else failure


def _failure_of(kind: object) -> Failure:
    fits = (
        f for kinds, f in _FAILURES.items() if isinstance(kind, type) and issubclass(kind, kinds)
    )
    return next(fits, _INTERNAL)

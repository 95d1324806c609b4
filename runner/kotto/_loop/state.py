"""The state of one generation, as plain data, and the rule that gives its next step.

`next` and `apply` are pure: the state is the fold of its events, and nothing else decides.

Invariants:
- Messages are only appended. A turn joins them once each of its calls has a result.
- No two calls share an id, and each call's arguments are a JSON object.
- Every call gets one `CallFinished`, unless the generation pauses first. `RunFinished` comes last.
"""

from dataclasses import dataclass, field, replace

from kotto._conversation.history import Exchange
from kotto._conversation.messages import Call, Message, evolve
from kotto._conversation.usage import Usage
from kotto._loop import events as ev
from kotto._loop import reading, window
from kotto._loop.data import Offer, Opening, Outcome, Setup
from kotto._loop.steps import Ask, ChooseTools, ConcludeText, ReadState, Step, Summarise
from kotto._loop.turn import CallState, TurnState
from kotto._render import wording

MAX_FAILED_TURNS = 5
MAX_OVERFLOWS = 4
MAX_BLANK_SUMMARIES = 3
_NO_SUMMARY = Outcome(
    "failed",
    error="MalformedReplyError",
    details=(
        "The conversation nears the end of the context window, and the model gave no text when"
        " asked to summarise it. Try again, or choose another model.",
    ),
)


def tools_note(names: tuple[str, ...]) -> list[Message]:
    """Return the entry of the history by which the model gains tools that it did not search for."""
    return [Message("user", kind="wording", tools=names)] if names else []


@dataclass
class RunState:
    run_id: str
    parent_id: str | None
    setup: Setup
    opening: Opening
    first_agent: str = ""
    first_tools: tuple[str, ...] = ()
    label: str = ""
    has_twin: bool = False
    """True if a sibling could take this generation's record for its own."""
    messages: list[Message] = field(default_factory=list)
    turn: TurnState | None = None
    held: list[Message] = field(default_factory=list)
    """Messages that follow the next reading of the agent's state."""
    shown_state: tuple[str, ...] = ()
    state_is_stale: bool = False
    offer: Offer | None = None
    """None while the requests hold just the tools that the agents declare."""
    offer_is_stale: bool = False
    has_kept_result: bool = False
    wants_suggestions: bool = False
    """True until the active agent has been given the best tools for the user's message."""
    meter: window.ContextMeter = field(default_factory=window.ContextMeter)
    summary: window.Summary | None = None
    """The summary that is being written."""
    model: int = 0
    """Which of the setup's models the current request goes to."""
    overflows: int = 0
    must_summarise: bool = False
    retry: str | None = None
    """The error of a failed request, until listeners have been told."""
    steps: int = 0
    failed_turns: int = 0
    last_failure: str = ""
    usage: Usage = field(default_factory=Usage)
    earlier_usage: Usage = field(default_factory=Usage)
    """That of a mode's failed attempts, which this one goes on from."""
    unsafe_tools: dict[str, None] = field(default_factory=dict)
    """The names of the tools that have started and are not idempotent."""
    acts: list[Message] = field(default_factory=list)
    """The messages of the earlier turns in which a tool ran."""
    handoffs: list[Call] = field(default_factory=list)
    attributes: list[dict[str, str]] = field(default_factory=lambda: [{}])
    """The `Use[T]` attributes that have changed, for the first agent and after each handoff."""
    outcome: Outcome | None = None
    finished: bool = False

    @classmethod
    def start(cls, event: ev.RunStarted, after: "RunState | None" = None) -> "RunState":
        """Return the state after a first event. `after` is a mode's failed attempt before it."""
        assert event.setup and event.opening
        state = cls(event.run_id, event.parent_id, event.setup, event.opening)
        state.first_agent, state.label = event.agent, event.label
        state.first_tools = tuple(event.setup.tools)
        if after:
            # What the failed attempt did to the agent and to the world still stands.
            state.attributes, state.unsafe_tools = after.attributes[:1], after.unsafe_tools
            state.earlier_usage = after.spent
        state._open()
        return state

    @property
    def spent(self) -> Usage:
        """What the turns of all its attempts have cost."""
        return self.earlier_usage + self.usage

    @property
    def is_over(self) -> bool:
        """Whether it has ended for good, so that resuming gives the same outcome."""
        return self.outcome is not None and (self.outcome.kind == "done" or self.outcome.final)

    def next(self) -> Step | ev.Event | Outcome:
        """Return the next step: an effect to perform, an event that needs none, or the outcome."""
        if self.outcome:
            return self.outcome if self.finished else self._close(self.outcome)
        if self.turn:
            return self.turn.next(self.setup) if self.turn.calls else self._judge(self.turn.reply)
        if self.retry is not None:
            return ev.Retry(self.retry, self.setup.models[self.model])
        if limit := self._limit():
            return ev.Ended(limit)
        if self.state_is_stale:
            return ReadState(self.shown_state)
        if self.offer_is_stale:
            return ChooseTools(self.wants_suggestions)
        if self.summary and self.summary.blanks >= MAX_BLANK_SUMMARIES:
            return ev.RequestFailed(_NO_SUMMARY)
        if self.summary:
            return Summarise(self.model, self.summary.question())
        return self.meter.plan_summary(self.messages, forced=self.must_summarise) or Ask(self.model)

    def apply(self, event: ev.Event) -> None:
        """Change the state by one event."""
        match event:
            case ev.Reply():
                self._take_reply(event)
            case ev.CallFinished(call, late=True):
                # The call may have been given a result meanwhile.
                if self.turn and call.id in self.turn.unfinished:
                    self.turn.calls[call.id].late = event
                    self.attributes[-1] |= event.attributes or {}
            case ev.CallFinished(call, closing=True):
                assert self.turn
                self.turn.calls[call.id].closed = True
            case ev.RunStarted():
                self.has_twin &= event.label == self.label
                self.label = event.label
                self._resume(event.setup or self.setup)
            case ev.StateRead(lines, attached):
                self._show_state(lines, attached)
            case ev.ToolsOffered():
                self._take_offer(event)
            case ev.ReplyDiscarded(usage):
                self.usage += usage
            case ev.RequestFailed():
                self._take_failure(event)
            case ev.SummaryPlanned():
                self.summary = window.Summary.begin(event, self.messages)
                self.must_summarise = False
            case ev.Retry():
                self.retry = None
            case ev.Corrected(text, ours):
                assert self.turn
                self.last_failure = text
                self._end_turn(self.turn, Message("user", text, kind="wording" if ours else "said"))
            case ev.Ended(outcome, accepts_reply, attributes):
                self.outcome = outcome
                self.attributes[-1] |= attributes or {}
                if self.turn and accepts_reply:
                    self.turn.accepted = True
                if self.turn and outcome.kind == "paused":
                    self.turn.pause()
            case ev.RunFinished():
                self.finished = True
            case ev.TwinFound():
                self.has_twin = True
            case ev.Remembered() | ev.CallRetried():
                pass
            case _:
                assert self.turn
                self._take_call_event(self.turn, event)

    def history(self) -> list[Message]:
        """Return the messages as they stand, with a result for every call."""
        return self.messages + (self._last_turn() if self.turn and self.turn.accepted else [])

    def exchange(self) -> Exchange:
        """Return what this generation has added to the history."""
        start = len(self.opening.history)
        return Exchange(self.history()[start:], after=start)

    def acted(self) -> list[Message]:
        """Return the turns in which a tool ran. They must never be forgotten."""
        return self.acts + (self._last_turn() if self.turn and self.turn.has_acted else [])

    def handoff_calls(self) -> list[Call]:
        """Return the calls that handed the conversation over, in this turn too."""
        calls = self.turn.calls.values() if self.turn else ()
        return self.handoffs + [e.to_run for e in calls if e.result and e.result.handoff][:1]

    def open_calls(self) -> list[CallState]:
        """Return the calls that resuming would take up."""
        turn = None if self.is_over else self.turn
        return [turn.calls[each] for each in turn.unfinished] if turn else []

    def is_idempotent(self, tool: str) -> bool:
        return tool in self.setup.tools and self.setup.tools[tool].idempotent

    def is_for_another_agent(self, message: Message) -> bool:
        """Return whether a message is the reminder of an agent that is not the active one."""
        return message.kind == "reminder" and message.name != self._handoff_id()

    def _handoff_id(self) -> str:
        return self.handoffs[-1].id if self.handoffs else ""

    def _reminders(self) -> list[Message]:
        return [replace(each, name=self._handoff_id()) for each in self.setup.reminders]

    def _last_turn(self) -> list[Message]:
        assert self.turn
        kind = self.outcome.kind if self.outcome else None
        paused = kind == "paused" and not self.setup.earlier_rules
        return self.turn.messages(failed=kind == "failed", paused=paused)

    def _close(self, outcome: Outcome) -> ev.Event:
        if self.turn and outcome.kind != "paused":
            for each in map(self.turn.calls.__getitem__, self.turn.unfinished):
                if not each.closed:
                    return each.cut_short()
        return ev.RunFinished(
            outcome.kind, self.usage, run_id=self.run_id, parent_id=self.parent_id
        )

    def _judge(self, reply: ev.Reply) -> ConcludeText:
        text, setup = reply.message.text, self.setup
        broken = reading.looks_like_call(text, setup.tools, stubs=reply.stubs)
        if setup.takes_text and text.strip() and not broken:
            return ConcludeText(text, None)
        return ConcludeText(text, wording.no_call(setup.ending, stubs=reply.stubs))

    def _limit(self) -> Outcome | None:
        if self.failed_turns >= MAX_FAILED_TURNS and self.setup.ending == "prompt":
            last = self.messages[-1]
            from_tool = last.role == "tool" and last.name not in ("result", "error")
            kind = "tool failure" if from_tool else "invalid output"
            return Outcome("failed", error="PromptError", details=(kind, self.last_failure))
        if self.failed_turns >= MAX_FAILED_TURNS:
            message = (
                f"The model failed {MAX_FAILED_TURNS} turns in a row. Describe the task more"
                f" clearly, or use a stronger model. It was last told: {self.last_failure}"
            )
            return Outcome("failed", error="FailedTurnsError", details=(message,))
        if self.steps >= self.setup.max_steps:
            message = (
                f"The model had not finished after {self.setup.max_steps} steps. Raise `max_steps`"
                " (--max-steps), or say more clearly when the task is done."
            )
            return Outcome("failed", error="StepLimitError", details=(message,))
        return None

    def _open(self) -> None:
        opening = self.opening
        self.messages = [*opening.history, *opening.carried]
        self.acts = [m for m in opening.carried if m.calls or m.role == "tool"]
        self.has_kept_result = any(message.kept for message in self.messages)
        self.wants_suggestions = True
        self.meter.restart(self.messages)
        self._fit_meter()
        if not opening.carried:
            said = (m for m in (*self.messages, *opening.inputs)[::-1] if m.kind != "state")
            last = next((m.role for m in said if m.role != "system"), None)
            begin = [] if last == "user" else [Message("user", wording.BEGIN, kind="wording")]
            self.held = [*opening.inputs, *begin, *self.setup.reminders]
        self._prepare_request()

    def _resume(self, setup: Setup) -> None:
        self.finished = False
        if self.is_over:
            return
        self.outcome, self.model, self.overflows, self.retry = None, 0, 0, None
        self.state_is_stale &= setup.has_state
        self.setup, self.offer = setup, None
        self.offer_is_stale = setup.tools_vary or self.has_kept_result
        self._fit_meter()
        if self.turn:
            self.turn.resume(setup)
            self._settle(self.turn)
        elif not self.state_is_stale:
            self._release_held()

    def _fit_meter(self) -> None:
        self.meter.window, self.meter.fixed_size = self.setup.context_window, self.setup.fixed_size
        self.meter.earlier_rules = self.setup.earlier_rules

    def _append(self, messages: list[Message]) -> None:
        self.messages += messages
        self.meter.size += window.size(messages)

    def _prepare_request(self) -> None:
        self.offer_is_stale = self.setup.tools_vary or self.has_kept_result
        self.state_is_stale = self.setup.has_state
        if not self.state_is_stale:
            self._release_held()

    def _show_state(self, lines: tuple[str, ...], attached: tuple[Message, ...]) -> None:
        before = self.shown_state if len(self.shown_state) == len(lines) else lines
        self.shown_state = tuple(new or old for new, old in zip(lines, before, strict=True))
        if any(lines):
            # State is data, often a stranger's, so it does not speak as the system.
            self._append([Message("user", "\n".join(filter(None, lines)), kind="state"), *attached])
        self.state_is_stale = False
        self._release_held()

    def _take_offer(self, event: ev.ToolsOffered) -> None:
        self._append(tools_note(event.suggested))
        self.offer = event.offer or self.offer
        self.offer_is_stale = self.wants_suggestions = False
        if event.tools:
            size = event.fixed_size or self.setup.fixed_size
            self.setup = replace(self.setup, tools=event.tools, fixed_size=size)
            self.meter.fixed_size = size

    def _release_held(self) -> None:
        self._append(self.held)
        self.held = []

    def _take_reply(self, reply: ev.Reply) -> None:
        self.usage += reply.usage
        asked, self.model = self.model, 0
        if self.summary:
            if self.summary.add(reply.message.text):
                self.messages.append(self.summary.message(self.messages, self.opening.inputs))
                self.meter.summarised(self.messages)
                self.summary, self.shown_state, self.held = None, (), self._reminders()
                self._prepare_request()
            elif self.summary.blanks:
                self.model = asked
            return
        self.meter.measured(reply.usage)
        # The turn counts as failed until one of its calls succeeds.
        self.steps, self.failed_turns, self.overflows = self.steps + 1, self.failed_turns + 1, 0
        self.turn = TurnState(reply)
        for call in reply.message.calls:
            arguments = reading.object_text(call.arguments)
            whole = evolve(call, arguments=arguments or "{}")
            self.turn.calls[call.id] = CallState(whole, readable=arguments is not None)
            self.turn.unfinished[call.id] = None

    def _take_failure(self, failure: ev.RequestFailed) -> None:
        error = failure.outcome.error_text
        if self.summary:
            self.summary.blanks = 0
        if failure.overflow and self.overflows < MAX_OVERFLOWS:
            self.meter.overflowed(again=self.overflows > 0)
            self.overflows += 1
            if self.meter.plan_summary(self.messages, forced=True):
                self.summary, self.must_summarise, self.retry = None, True, error
                return
        if self.model + 1 < len(self.setup.models):
            self.model, self.overflows, self.retry = self.model + 1, 0, error
            if failure.overflow:
                self._fit_meter()
        else:
            self.outcome = failure.outcome

    def _take_call_event(self, turn: TurnState, event: ev.Event) -> None:
        turn.apply(event)
        if isinstance(event, ev.CallStarted) and not self.is_idempotent(event.call.name):
            self.unsafe_tools[event.call.name] = None
        if isinstance(event, ev.CallFinished | ev.CallPaused):
            self.attributes[-1] |= event.attributes or {}
        if isinstance(event, ev.CallFinished):
            if event.failed:
                self.last_failure = event.result
            else:
                self.failed_turns = 0
        self._settle(turn)

    def _settle(self, turn: TurnState) -> None:
        """End the generation or the turn, if the calls have got that far."""
        if self.outcome is None:
            self.outcome = turn.outcome
        if self.outcome is None and turn.calls and not turn.unfinished:
            self._end_turn(turn)

    def _end_turn(self, turn: TurnState, *notes: Message) -> None:
        messages = turn.messages()
        self._append([*messages, *notes])
        self.acts += messages if turn.has_acted else []
        self.has_kept_result |= any(message.kept for message in messages)
        for each in turn.calls.values() if turn.is_ending else ():
            if each.result and each.result.handoff:
                self.setup, self.shown_state = each.result.handoff, ()
                self.offer, self.wants_suggestions = None, True
                self.handoffs.append(each.to_run)
                self.held = self._reminders()
                self.attributes.append({})
                self._fit_meter()
                break
        self.turn = None
        self._prepare_request()

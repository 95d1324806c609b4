"""What the effects of one generation share, and the two ways to follow it."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, TypedDict

from kotto._conversation.encode import Unfinished, escape_surrogates
from kotto._engine.agents.active import ActiveAgent, activate
from kotto._engine.agents.spec import RunSpec
from kotto._engine.concurrency.runtimes import Runtime
from kotto._engine.performing.outcomes import Outcomes
from kotto._engine.records.frames import Frame
from kotto._engine.scoping.enablements import Follower
from kotto._engine.scoping.scope import Scope
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import HaltError, describe_error
from kotto._host.log import LOG
from kotto._loop.driver import Effects
from kotto._loop.events import Event
from kotto._loop.state import RunState
from kotto._render import wording
from kotto._signals import Exit, Interrupt


class Watcher(Follower):
    """The base of what observes a run: listeners, observers, traces and `track`."""

    _streams = False
    """Whether replies are to be asked for in pieces."""
    _wants_deltas = False
    """Whether it wants those pieces as the provider gave them, in `Arriving` events."""
    _can_wait = 0.0
    """Seconds for which those pieces may be held, so that several are handled in one wake-up."""

    def _hear(self, event: Event, run: "RunContext") -> Awaitable[object] | None:
        """Take any event, internal ones too. Only an exception of the user's may come out."""
        raise NotImplementedError


class Control(Follower):
    """The base of what steers a run: budgets, recordings, the stepper and Temporal's gate."""

    def _wrap(self, effects: Effects, run: "RunContext") -> Effects:
        """Return the effects that one generation is to use in place of these."""
        raise NotImplementedError


class EventIds(TypedDict):
    run_id: str
    parent_id: str | None


class RunContext:
    """One generation in this process. It is the driver's log."""

    def __init__(self, spec: RunSpec, frame: Frame, runtime: Runtime) -> None:
        self.spec, self.frame, self.record, self.runtime = spec, frame, frame.record, runtime
        self.ids: EventIds = {"run_id": "", "parent_id": None}
        self.outcomes = Outcomes(stored=frame.resumable)
        self.agents: dict[str, ActiveAgent] = {}
        """By the id of the call that handed over to it. The first is under ""."""
        self.run_code_for: dict[object, UserCodeRunner] = {}
        """Runners that watchers have made for themselves, kept because events are many."""
        self.around_call: Callable[[str], AbstractContextManager[object]] = nullcontext
        """Given a call's id, it returns the block that the tool runs in, such as its span."""
        self._watchers: dict[ActiveAgent, list[Watcher]] = {}

    @property
    def state(self) -> RunState:
        return self.record.tree.generations[self.ids["run_id"]]

    def add(self, event: Event) -> None:
        self.record.add(event)

    @property
    def agent(self) -> ActiveAgent:
        if len(self.agents) > 1 and (handoffs := self.state.handoffs):
            return self.agents.get(handoffs[-1].id) or self.agents[""]
        return self.agents[""]

    @property
    def is_followed(self) -> bool:
        """Whether any watcher, control or span could hear an event that the log does not keep."""
        return bool(self.agent.scope.followers) or self.around_call is not nullcontext

    @property
    def watchers(self) -> list[Watcher]:
        if (agent := self.agent) not in self._watchers:
            self._watchers[agent] = [e for e in agent.scope.followers if isinstance(e, Watcher)]
        return self._watchers[agent]

    async def activate(self, scope: Scope, run_id: str | None) -> ActiveAgent:
        """Return the agent that the scope enables, with its code set to run for this generation."""
        inner = replace(scope, enabled=(), parent_id=run_id, frame=None)
        return await activate(self.spec, scope, UserCodeRunner(inner, self.runtime))

    async def tell(self, event: Event) -> None:
        """Give an event to every watcher. Only then is the first one's exception raised."""
        failures: list[Exception] = []
        for watcher in self.watchers:
            try:
                if work := watcher._hear(event, self):
                    await work
            except Exception as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def ends_run(self, error: BaseException) -> bool:
        """Return whether an exception from the user's code ends the run whatever the settings."""
        scope = self.agent.scope
        halting: Any = (
            Exit,
            Interrupt,
            *scope.halting,
            *getattr(scope.config.model, "halting", ()),
        )
        return isinstance(error, halting) or self.halts(error)

    def halts(self, error: BaseException) -> bool:
        """Return whether an exception is one that no model can mend."""
        raised_by = [by for by, each in self.record.listener_errors if each is error]
        heard = any(by is watcher for by in raised_by for watcher in self.watchers)
        return heard or isinstance(error, HaltError)

    def report(self, error: Exception, where: str) -> str:
        """Log an unexpected exception from the user's code. Return what the model may be told."""
        LOG.error("%s failed in run %s.", where, self.ids["run_id"], exc_info=error)
        hidden = self.agent.scope.config.tool_errors == "hide"
        return wording.HIDDEN_ERROR if hidden else self.cut(describe_error(error))

    def cut(self, said: Any) -> str:
        """Return text for the model, cut at `max_result_chars`."""
        text, most = escape_surrogates(str(said)), self.agent.scope.config.max_result_chars
        if len(text) <= most:
            return text
        return wording.cut(text[:most], len(text), at_least=isinstance(said, Unfinished))

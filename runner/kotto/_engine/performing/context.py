"""What the effects of one generation share, and what its watchers can see of it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

from kotto._conversation.encode import Unfinished, escape_surrogates
from kotto._engine.agents.active import ActiveAgent, activate
from kotto._engine.agents.spec import RunSpec
from kotto._engine.concurrency.runtimes import Runtime
from kotto._engine.performing.outcomes import Outcomes
from kotto._engine.records.record import Branch
from kotto._engine.scoping.scope import Scope
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import HaltError, describe_error
from kotto._host.log import LOG as LOG
from kotto._loop.events import Event
from kotto._loop.state import RunState
from kotto._render import wording
from kotto._signals import Exit, Interrupt


class RunContext:
    state: RunState

    def __init__(self, spec: RunSpec, branch: Branch, runtime: Runtime) -> None:
        self.spec = spec
        self.branch = branch
        self.runtime = runtime
        self.outcomes = Outcomes(stored=branch.resumable)
        self.may_act = True
        """False once the call that it was made for has ended."""
        self.agents: dict[str, ActiveAgent] = {}
        """By the id of the call that handed over to it. The first is under ""."""
        self.run_code_for: dict[object, UserCodeRunner] = {}
        """Runners that watchers have made for themselves, kept because events are many."""
        self.around_call: Callable[[str], AbstractContextManager[object]] = nullcontext
        """Given a call's id, it returns the block that the tool runs in, such as its span."""

    @property
    def agent(self) -> ActiveAgent:
        handoffs = self.state.handoffs
        return self.agents.get(handoffs[-1].id if handoffs else "") or self.agents[""]

    async def activate(self, scope: Scope, run_id: str | None) -> ActiveAgent:
        """Return the agent that the scope enables, with its code set to run for this generation."""
        inner = replace(scope, enabled=(), parent_id=run_id, branch=None)
        return await activate(self.spec, scope, UserCodeRunner(inner, self.runtime))

    async def tell(self, event: Event) -> None:
        """Give an event to every watcher. Only then is the first one's exception raised."""
        failures: list[Exception] = []
        for watcher in self.agent.scope.watchers:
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
        testing = scope.testing or getattr(scope.config.model, "_is_script", False) is True
        asserted = testing and isinstance(error, AssertionError)
        return isinstance(error, Exit | Interrupt) or asserted or self.halts(error)

    def halts(self, error: BaseException) -> bool:
        """Return whether an exception is one that no model can mend."""
        raised_by = [by for by, each in self.branch.record.listener_errors if each is error]
        heard = any(by is watcher for by in raised_by for watcher in self.agent.scope.watchers)
        return heard or isinstance(error, HaltError)

    def report(self, error: Exception, where: str) -> str:
        """Log an unexpected exception from the user's code. Return what the model may be told."""
        LOG.error("%s failed in run %s.", where, self.state.run_id, exc_info=error)
        hidden = self.agent.scope.config.tool_errors == "hide"
        return wording.HIDDEN_ERROR if hidden else self.cut(describe_error(error))

    def cut(self, said: Any) -> str:
        """Return text for the model, cut at `max_result_chars`."""
        text, most = escape_surrogates(str(said)), self.agent.scope.config.max_result_chars
        if len(text) <= most:
            return text
        return wording.cut(text[:most], len(text), at_least=isinstance(said, Unfinished))

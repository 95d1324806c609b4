"""`JournalChat`: a chat whose history is in a journal, and whose generations are kept runs."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from typing_extensions import TypeForm

from kotto._api.chat import Chat, Snapshot, as_tuple
from kotto._conversation.history import Exchange, History
from kotto._engine.agents.spec import RunSpec
from kotto._engine.concurrency.runtimes import Awaiting, Blocking, Runtime, block, in_thread
from kotto._engine.records.run_info import checked_id
from kotto._engine.running import runs
from kotto._engine.scoping import scope
from kotto._engine.scoping.enablements import Label, Resumable
from kotto._engine.scoping.scope import Scope
from kotto._errors import ResumeError, UsageError
from kotto._journal import logs, rows
from kotto._journal.chat_memory import ChatMemory
from kotto._journal.holding import JournalRun
from kotto._loop.events import RunStarted

T = TypeVar("T")


class JournalChat(Chat):
    """A `Chat` that processes share through a journal. `Journal.chat` returns one.

    It answers one message at a time, and each generation is a kept run. Reading `history`, and
    `system`, `user` and `snapshot`, wait for the store, so async code uses their twins.

    Attributes:
        id: Its id, which is its owner's own: another owner's chat may have the same.
        owner: The owner of the chat and of its runs.
    """

    _memory: ChatMemory

    def __init__(self, _memory: ChatMemory, *using: object) -> None:
        super().__init__(*using)
        self._memory = _memory
        self.id, self.owner = _memory.id, _memory.owner or None

    def __repr__(self) -> str:
        return f"JournalChat({self.id!r}, owner={self.owner!r})"

    def resume(self, id: str, wanted: TypeForm[T], /, *, using: Iterable[object] = ()) -> T:
        """Go on with one of the chat's runs from its stored input, and return its value.

        Args:
            wanted: The type that it was started for. It is ignored for a run that `run` started.
            using: What that call was given besides the run, such as the agent of `run`.
        """
        value: T = block(self._resume(self._stored_run(id), wanted, using, Blocking()))
        return value

    async def aresume(self, id: str, wanted: TypeForm[T], /, *, using: Iterable[object] = ()) -> T:
        """Go on with one of the chat's runs, and return its value. Async `resume`."""
        value: T = await self._resume(self._stored_run(id), wanted, using, Awaiting())
        return value

    async def ahistory(self) -> History:
        """Return the messages so far. Async `history`."""
        return await in_thread(lambda: self.history)

    async def asystem(self, text: str) -> None:
        """Add a system message, and generate nothing. Async `system`."""
        await in_thread(partial(self.system, text))

    async def auser(self, *inputs: object) -> None:
        """Add a user message, and generate nothing. Async `user`."""
        await in_thread(partial(self.user, *inputs))

    async def asnapshot(self) -> Snapshot:
        """Return the chat as it is now. Async `snapshot`."""
        return await in_thread(self.snapshot)

    @classmethod
    def recover(cls, snapshot: Snapshot) -> Chat:
        """Return a plain chat with the snapshot's history, enablements and configuration."""
        return Chat.recover(snapshot)

    def _add(self, exchange: Exchange) -> None:
        if self._is_inside_own_run(around := scope.current()):
            self._memory.append(around.views, exchange)
        else:
            self._memory.add(around.views, exchange)

    def _scope(self, using: object, around: Scope | None = None) -> Scope:
        made, memory = super()._scope(using, around), self._memory
        given = made.every(Resumable)
        if len(given) > 1 or (not given and self._is_inside_own_run(made)):
            return made
        run = given[0] if given else JournalRun(memory.store, self._new_run_id(made))
        if not (isinstance(run, JournalRun) and run.store is memory.store):
            raise UsageError(
                f"The chat {self.id!r} keeps its runs in its own journal. Give `run(id)` of that"
                " journal, or no run at all."
            )
        if run.owner not in ("", memory.owner):
            raise UsageError(
                f"The run {run.id!r} is given another owner than the chat {self.id!r} has. Leave"
                " it out: a chat's runs have the chat's owner."
            )
        others = [each for each in made.enabled if each is not run]
        return replace(made, enabled=(*others, replace(run, owner=memory.owner, chat=memory)))

    def _new_run_id(self, around: Scope) -> str:
        """Return an id for a run that has none. Code that a resume enters again gets the same."""
        frame = around.frame
        if not (frame and frame.resumable and frame.ending != "returned"):
            return os.urandom(8).hex()
        place = around.call.key if frame.call_id and around.call else frame.record.id
        name = (place, self._memory.owner, self.id, *(each.name for each in around.every(Label)))
        named = ascii([*name, frame.number_use(name)])
        return hashlib.sha256(named.encode()).hexdigest()[:16]

    def _is_inside_own_run(self, around: Scope) -> bool:
        """Return whether this is code of the run that holds the chat, such as a mode or a tool."""
        frame, holder = around.frame, self._memory.holder
        is_live = frame and frame.ending != "returned" and frame.record.process == os.getpid()
        return bool(frame and is_live and holder and frame.record.store is holder)  # type: ignore[comparison-overlap]

    def _stored_run(self, id: str) -> JournalRun:
        return JournalRun(self._memory.store, checked_id(id), must_exist=True)

    async def _resume(
        self, run: JournalRun, wanted: object, using: Iterable[object], runtime: Runtime
    ) -> Any:
        spec = await runtime.call(partial(self._stored_spec, run.id, wanted), inline=False)
        return await runs.answer(spec, self._scope([as_tuple(using), run]), runtime)

    def _stored_spec(self, id: str, wanted: object) -> RunSpec:
        """Return what a run's caller asked for. A mode's own generation may precede it."""
        store = self._memory.store
        run = rows.read_run(store, id) if store.exists() else rows.RunRow(id)
        if (run.owner, run.chat) != (self._memory.owner, self.id):
            raise UsageError(
                f"The chat {self.id!r} has no run {id!r}. `journal.runs(chat=..., owner=...)` lists"
                " those that it has."
            )
        for part in (run._replace(length=1), run):
            for event, *_ in logs.read_log(store, part, histories=False):
                if isinstance(event, RunStarted) and event.opening and event.setup:
                    opening, aside = event.opening, event.opening.aside_from
                    is_own, ending = opening.is_callers or aside, (aside or event.setup).ending
                    spec = RunSpec(self, self._memory, opening.callers_inputs)
                    if is_own and ending in ("exit", "never"):
                        return replace(spec, ending=ending)
                    if is_own and ending != "prompt":
                        return replace(spec, wanted=wanted)
        raise ResumeError(
            f"The run {id!r} is a typed prompt's, or it stopped before its input was stored. Make"
            f" the same call again, with `journal.run({id!r})`."
        )

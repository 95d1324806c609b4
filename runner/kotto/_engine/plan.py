"""From what a caller asked for, and what is enabled, to all that a generation needs."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from kotto._binding.bound import Bound
from kotto._binding.expressions import Reader
from kotto._conversation.encode import sendable
from kotto._conversation.history import Exchange
from kotto._conversation.messages import Message
from kotto._engine.caller import Caller
from kotto._engine.enablements import Instruction, Mode, Observer, Text, Thought
from kotto._engine.memory import Memory
from kotto._engine.tool import as_part
from kotto._errors import PromptError, UsageError
from kotto._manifest import nodes
from kotto._manifest.declarations import Task
from kotto._render.brief import Goal
from kotto._render.wording import Ending

if TYPE_CHECKING:
    from kotto._api.chat import Chat


@dataclass
class Job:
    """What a caller asked for."""

    chat: Chat
    memory: Memory
    inputs: tuple[Message, ...]
    ending: Ending = "result"
    wanted: Any = Any
    streamed: bool = False
    task: Task | None = None
    handlers: Mapping[str, Callable[[PromptError], Any]] = field(default_factory=dict)
    unfinished: Exchange = field(default_factory=Exchange)
    """The exchange of a generation that failed after a tool had run."""


@dataclass(frozen=True)
class Plan:
    bound: Bound
    reminders: tuple[Message, ...]
    hooks: tuple[tuple[str, Callable[[Any], object]], ...]
    """Each thought's hook, with the name of the thought's argument."""


async def plan(job: Job, caller: Caller) -> Plan:
    scope, reader = caller.scope, Reader()
    shaping = Instruction | Thought | Mode | Observer
    parts = [as_part(thing) for thing in scope.enabled if not isinstance(thing, shaping)]
    for name in (part.agent.name for part in parts if part.agent.task and not job.task):
        raise UsageError(f"`{name}` is a typed prompt. Run it as `{name}().run(input)`.")
    thoughts = scope.every(Thought)
    named = _thought_fields(thoughts, reader)
    goal = replace(
        _goal(job, reader, needs_result=bool(thoughts or (parts and job.streamed))),
        opening=tuple(each for (position, _), each in named.items() if position == "opening"),
        closing=tuple(each for (position, _), each in named.items() if position == "closing"),
    )
    instructions = scope.every(Instruction)
    texts = [await _text(each.text, caller) for each in instructions]
    reminders = dict.fromkeys([await _text(each.reminder, caller) for each in instructions])
    reminder = "\n\n".join(filter(None, reminders))
    bound = Bound(parts, goal, reader.modules, texts)
    if not bound.tools:
        raise UsageError("With `exit` turned off, a run needs a tool. Put `@use` on a method.")
    return Plan(
        bound,
        (Message("system", reminder, kind="reminder"),) if reminder else (),
        tuple(
            (named[each.position, reader.read(each.wanted)].name, each.hook)
            for each in sorted(thoughts, key=lambda each: each.position != "opening")
            if each.hook
        ),
    )


def _goal(job: Job, reader: Reader, *, needs_result: bool) -> Goal:
    if job.task:
        return Goal("prompt", job.task.output, task=job.task)
    value = reader.read(job.wanted)
    if value == nodes.STR:
        # Plain text has no place for a thought, and until it ends it may be a remark before a call.
        return Goal("result" if needs_result else "text", value)
    return Goal(job.ending, nodes.Many(value) if job.streamed else value)


def _thought_fields(
    thoughts: Sequence[Thought], reader: Reader
) -> dict[tuple[str, nodes.Type], nodes.Field]:
    """One argument for each type in each position, named after the type."""
    fields: dict[tuple[str, nodes.Type], nodes.Field] = {}
    for thought in thoughts:
        node = reader.read(thought.wanted)
        name = (
            thought.wanted.__name__
            if isinstance(node, nodes.Named) and isinstance(thought.wanted, type)
            else "thought"
        )
        if name == "value" or any(name == other.name for other in fields.values()):
            name = f"{name}_{len(fields) + 1}"
        fields.setdefault((thought.position, node), nodes.Field(name, node))
    return fields


async def _text(text: Text, caller: Caller) -> str:
    computed = await caller(text) if callable(text) else text
    if not isinstance(computed, str):
        raise UsageError(f"An instruction must be text, and this one is {computed!r}.")
    return sendable(inspect.cleandoc(computed).strip())

"""From what a caller asked for, and what is enabled, to the agent that a generation runs."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from kotto._binding.bound import Bound, BoundTool
from kotto._binding.expressions import Reader
from kotto._binding.lookup import Part
from kotto._conversation import earlier
from kotto._conversation.encode import escape_surrogates
from kotto._conversation.messages import Message
from kotto._engine.agents.attributes import Attributes
from kotto._engine.agents.models import Models
from kotto._engine.agents.searchable import Catalog, Searchable
from kotto._engine.agents.sources import ToolSource
from kotto._engine.agents.spec import RunSpec
from kotto._engine.agents.tool import as_part
from kotto._engine.agents.toolset import Toolset
from kotto._engine.concurrency.runtimes import is_async
from kotto._engine.scoping.enablements import Check, Instruction, Label, Middleware, Text, Thought
from kotto._engine.scoping.scope import Scope
from kotto._engine.scoping.user_code import UserCodeRunner
from kotto._errors import UsageError
from kotto._host import person
from kotto._loop.data import Paging, Setup, ToolRules
from kotto._manifest import nodes
from kotto._render.brief import Goal

ANSWER_ENABLEMENTS = (Thought, Check, Middleware)
"""What shapes the answer and not the agent, and so outlasts a handoff."""


class ActiveAgent:
    """All that is enabled for a generation, bound to live objects. A handoff makes a new one."""

    def __init__(
        self,
        scope: Scope,
        run_code: UserCodeRunner,
        parts: Sequence[Part],
        bound: Bound,
        catalogs: Sequence[Catalog],
        reminder: str,
        hooks: Sequence[tuple[str, Callable[[Any], object]]],
        instructions: Sequence[str],
        computed_texts: Sequence[str],
    ) -> None:
        self.scope = scope
        self.run_code = run_code
        self.bound = bound
        """Without the searchable tools and kotto's own, which `tools` has too."""
        self.tools = Toolset(bound, catalogs)
        self.name = next((part.agent.name for part in parts[::-1] if part.agent.name), "")
        self.hooks = hooks
        """Each thought's hook, with the name of the thought's argument."""
        self.instructions = instructions
        self.computed_texts = computed_texts
        """The instructions that functions gave, which may differ from run to run."""
        self.attributes = Attributes(parts, bound)
        self._parts, self._reminder = parts, reminder

    @property
    def part_names(self) -> tuple[str, ...]:
        """The names of its agents, and of its tools that belong to none."""
        named = ([_owner(p)] if _owner(p) else [t.name for t in p.agent.tools] for p in self._parts)
        return tuple(sorted({name for names in named for name in names}))

    @property
    def objects(self) -> tuple[int, ...]:
        """The identities of the live objects that its tools run on."""
        owners = (p.function if p.owner is None else p.owner for p in self._parts)
        return tuple(map(id, (*owners, *self.tools.catalogs)))

    def owner_of(self, tool: str) -> str:
        """Return the name of the agent that a tool runs on. For a loose one, it is the last."""
        found = None if tool in self._owners else self.tools.part_of(tool)
        return (_owner(found) if found else self._owners.get(tool)) or self.name

    @cached_property
    def _owners(self) -> dict[str, str]:
        return {tool.name: _owner(part) for part in self._parts for tool in part.agent.tools}

    @cached_property
    def models(self) -> Models:
        return Models(self.scope, self.bound.prompt_spec)

    @cached_property
    def paging(self) -> Paging:
        page, most = self.scope.config.max_result_chars, self.scope.config.max_kept_chars
        return Paging(page, 0 if earlier.REPLAYING.get() else most, self.tools.reader.name)

    def rules(self, names: Iterable[str]) -> dict[str, ToolRules]:
        """Return the rules of those tools that exist."""
        return {
            name: ToolRules(
                tool.confirm,
                self._overlaps(bound),
                tool.idempotent,
                bound.function is None,
                tool.is_gated,
            )
            for name in names
            if (bound := self.tools.get(name))
            for tool in [bound.declaration]
        }

    @property
    def has_approver(self) -> bool:
        return self.scope.config.approve is not None or person.is_present()

    def setup(self, called: Sequence[str] = ()) -> Setup:
        """Return what the state machine needs to know. This chooses the model.

        Args:
            called: The tools of the calls that a resumed generation takes up.
        """
        goal, first = self.bound.prompt_spec.goal, self.models.first_usable()
        return Setup(
            agent=self.name,
            tools=self.rules([*self.bound.tools, *called]),
            models=self.models.names,
            max_steps=self.scope.config.max_steps,
            ending=goal.ending,
            takes_text=goal.value == nodes.STR and not (goal.opening or goal.closing),
            has_state=bool(self.bound.state),
            reminders=(Message("system", self._reminder, kind="reminder"),) * bool(self._reminder),
            context_window=first.context_window,
            fixed_size=first.writer.fixed_size,
            earlier_rules=earlier.REPLAYING.get(),
            tools_vary=self.tools.varies,
            has_approver=not called or self.has_approver,
            finder=self.tools.finder.name if self.tools.finder else "",
            paging=self.paging if self.paging.most > self.paging.page else None,
        )

    def _overlaps(self, tool: BoundTool) -> bool:
        """Return whether a tool's calls run beside others. `read_only` yields to `inline_tools`."""
        marked = tool.declaration
        may_stay = self.scope.config.inline_tools and marked.read_only and not marked.says_parallel
        return marked.parallel and not (
            may_stay and not (marked.timeout or is_async(tool.function))
        )


def _owner(part: Part) -> str:
    has_class = part.owner is not None and not part.stand_in
    return type(part.owner).__qualname__ if has_class else part.agent.name


async def activate(spec: RunSpec, scope: Scope, run_code: UserCodeRunner) -> ActiveAgent:
    """Bind what is enabled in the scope, and compute its instructions."""
    reader = Reader(list(spec.prompt.modules) if spec.prompt else [])
    others = (Instruction, Label, Searchable, ToolSource, *ANSWER_ENABLEMENTS)
    parts = [as_part(thing) for thing in scope.enabled if not isinstance(thing, others)]
    parts += await spec.holds.load(scope.every(ToolSource), parts, run_code.runtime)
    catalogs = [await s._open(spec.holds, parts, run_code.runtime) for s in scope.every(Searchable)]
    parts = [*(agent for catalog in catalogs for agent in catalog.agents), *parts]
    for name in (part.agent.name for part in parts if part.agent.task and not spec.prompt):
        raise UsageError(f"`{name}` is a typed prompt. Run it as `{name}().run(input)`.")
    thoughts = scope.every(Thought)
    named = _thought_fields(thoughts, reader)
    goal = replace(
        _goal(spec, reader, needs_result=bool(thoughts or ((parts or catalogs) and spec.streamed))),
        opening=tuple(each for (position, _), each in named.items() if position == "opening"),
        closing=tuple(each for (position, _), each in named.items() if position == "closing"),
    )
    instructions = scope.every(Instruction)
    texts = [await _text(each.text, run_code) for each in instructions]
    reminders = dict.fromkeys([await _text(each.reminder, run_code) for each in instructions])
    bound = Bound(parts, goal, reader.modules, texts)
    if not (bound.tools or catalogs):
        raise UsageError("With `exit` turned off, a run needs a tool. Put `@use` on a method.")
    hooks = [
        (named[each.position, reader.read(each.wanted)].name, each.hook)
        for each in sorted(thoughts, key=lambda each: each.position != "opening")
        if each.hook
    ]
    computed = [text for text, each in zip(texts, instructions, strict=True) if callable(each.text)]
    reminder = "\n\n".join(filter(None, reminders))
    return ActiveAgent(scope, run_code, parts, bound, catalogs, reminder, hooks, texts, computed)


def _goal(spec: RunSpec, reader: Reader, *, needs_result: bool) -> Goal:
    if spec.prompt:
        return Goal.of(spec.prompt.agent)
    value = reader.read(spec.wanted)
    if value == nodes.STR:
        # Plain text has no place for a thought, and until it ends it may be a remark before a call.
        return Goal("result" if needs_result else "text", value)
    return Goal(spec.ending, nodes.Many(value) if spec.streamed else value)


def _thought_fields(
    thoughts: Sequence[Thought], reader: Reader
) -> dict[tuple[str, nodes.Type], nodes.Field]:
    """Return one argument for each type in each position, named after the type."""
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


async def _text(text: Text, run_code: UserCodeRunner) -> str:
    computed = await run_code(text) if callable(text) else text
    if not isinstance(computed, str):
        raise UsageError(f"An instruction must be text, and this one is {computed!r}.")
    return escape_surrogates(inspect.cleandoc(computed).strip())

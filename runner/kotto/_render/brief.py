"""A prompt spec: all that stands at the start of a generation's requests.

The compiler and the runner both make it here, so what `kottoc show` prints is what is sent.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from kotto._manifest import nodes
from kotto._manifest.declarations import Agent, Function, Task, Template
from kotto._manifest.link import Linker, Types
from kotto._manifest.nodes import Field, Type
from kotto._render import wording
from kotto._render.wording import Ending


@dataclass(frozen=True)
class Goal:
    """What a generation is to produce."""

    ending: Ending = "exit"
    value: Type = nodes.ANY
    opening: tuple[Field, ...] = ()
    closing: tuple[Field, ...] = ()
    task: Task | None = None

    @classmethod
    def of(cls, agent: Agent) -> "Goal":
        """Return the goal of an agent or a typed prompt that is run by itself."""
        return cls("prompt", agent.task.output, task=agent.task) if agent.task else cls()


@dataclass(frozen=True)
class PromptSpec:
    """The instructions, tools, state and goal of a generation, with all their types linked."""

    instructions: tuple[str, ...]
    tools: tuple[Function, ...]
    state: tuple[Field, ...]
    final_tools: tuple[Function, ...]
    """kotto's own tools: `exit`, or `result` and perhaps `error`."""
    goal: Goal
    template: Template
    types: Types
    deferred: tuple[str, ...] = ()
    """The tools that a message declares, in place of the request's start."""
    finder: str = ""
    reader: str = ""
    """The names that `find_tools` and `read_result` have, where they may be among `tools`."""

    @property
    def offered(self) -> tuple[Function, ...]:
        return self.tools + self.final_tools


def compose(
    agents: Sequence[Agent], definitions: Types, goal: Goal, instructions: Sequence[str] = ()
) -> PromptSpec:
    """Link agents into a prompt spec. Loose functions come as an agent without a name."""
    linker = Linker(definitions)
    tools = tuple(linker.function(tool) for agent in agents for tool in agent.tools)
    state = linker.fields(field for agent in agents for field in agent.state)
    task = goal.task and replace(goal.task, input=linker.type(goal.task.input))
    goal = replace(
        goal,
        value=linker.type(goal.value),
        opening=linker.fields(goal.opening),
        closing=linker.fields(goal.closing),
        task=task,
    )
    template = Template()
    for agent in agents:
        if agent.template:
            template = replace(
                template, **{k: v for k, v in asdict(agent.template).items() if v is not None}
            )
    texts = dict.fromkeys(filter(None, [*(agent.text for agent in agents), *instructions]))
    return PromptSpec(
        tuple(texts), tools, state, _final_tools(goal), goal, template, linker.finish()
    )


def _final_tools(goal: Goal) -> tuple[Function, ...]:
    def around(value: Field) -> tuple[Field, ...]:
        return (
            *(replace(field, text=wording.OPENING_THOUGHT) for field in goal.opening),
            value,
            *(replace(field, text=wording.CLOSING_THOUGHT) for field in goal.closing),
        )

    if goal.ending == "never":
        return ()
    if goal.ending == "exit":
        value = Field("value", nodes.ANY, required=False, default="null")
        return (Function("exit", around(value), wording.EXIT),)
    result = Function("result", around(Field("value", goal.value)), wording.RESULT)
    if goal.task is None:
        return (result,)
    kinds = nodes.Choice(goal.task.kinds)
    return result, Function(
        "error", (Field("type", kinds), Field("message", nodes.STR)), wording.ERROR
    )

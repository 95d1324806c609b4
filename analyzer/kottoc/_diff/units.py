"""The things that are compared, and which of the base's goes with which of today's."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

from kotto._manifest.declarations import Agent, Manifest
from kotto._manifest.nodes import Field, Record
from kotto._render.brief import Goal, PromptSpec, compose
from kottoc import _selection
from kottoc._diff import changes


@dataclass(frozen=True, eq=False)
class Unit:
    file: Path
    """From the repository's root."""
    kind: Literal["agent", "prompt", "function", "schema", "instruction", "tool"]
    name: str
    prompt_spec: PromptSpec

    @cached_property
    def names(self) -> set[str]:
        """Those of its tools, or else of its state and its types' fields."""
        records = (getattr(each, "fields", ()) for each in self.prompt_spec.types.values())
        fields = {field.key for fields in (self.prompt_spec.state, *records) for field in fields}
        return {tool.name for tool in self.prompt_spec.tools} or fields


Pair: TypeAlias = tuple[Unit | None, Unit | None]


def units_of(file: Path, manifest: Manifest) -> Iterator[Unit]:
    types = manifest.definitions
    for agent in manifest.agents:
        prompt_spec = compose([agent], types, Goal.of(agent))
        yield Unit(file, "prompt" if agent.task else "agent", agent.name, prompt_spec)
    for tool in manifest.functions:
        yield Unit(file, "function", tool.name, compose([Agent("", tools=(tool,))], types, Goal()))
    for schema in manifest.schemas:
        yield Unit(file, "schema", schema.name, compose([], types, Goal("result", schema.type)))


def inline_units(file: Path, inline: Manifest) -> Iterator[Unit]:
    """Yield a unit for each `Instruction(...)` and `Tool(...)` call."""
    for unit in units_of(file, inline):
        yield replace(unit, kind="instruction") if unit.kind == "agent" else unit


def foreign_units(file: Path, manifest: Manifest) -> Iterator[Unit]:
    """Yield a unit for each tool of another framework, so that it can move between servers."""
    for agent in manifest.agents:
        for tool in agent.tools:
            prompt_spec = _selection.tidied(
                _selection.foreign_prompt_spec(Agent("", tools=(tool,)), manifest)
            )
            tools = tuple(
                replace(t, parameters=_as_called(t.parameters)) for t in prompt_spec.tools
            )
            types = {
                key: replace(each, fields=_as_called(each.fields))
                if isinstance(each, Record)
                else each
                for key, each in prompt_spec.types.items()
            }
            yield Unit(file, "tool", tool.name, replace(prompt_spec, tools=tools, types=types))


def _as_called(fields: tuple[Field, ...]) -> tuple[Field, ...]:
    """Return the fields with each default optional, though a strict schema requires them all."""
    return tuple(f if f.default is None else replace(f, required=False) for f in fields)


def paired(before: list[Unit], after: list[Unit]) -> list[Pair]:
    """Return each unit with its counterpart or None, following it across renames and moves.

    A model sees neither a file's name nor a class's.
    """
    tests: list[Callable[[Unit, Unit], bool]] = [
        lambda old, new: (old.file, old.name) == (new.file, new.name),
        lambda old, new: (
            old.name == new.name and not changes.between(old.prompt_spec, new.prompt_spec)
        ),
        lambda old, new: old.name == new.name and _fits(old, new),
        lambda old, new: old.name == new.name,
        lambda old, new: (
            old.names == new.names and not changes.between(old.prompt_spec, new.prompt_spec)
        ),
        lambda old, new: _is_alike(old, new) and _fits(old, new),
        lambda old, new: _is_alike(old, new) and old.kind == "agent",
    ]
    pairs: list[Pair] = []
    before, after = list(before), list(after)
    for test in tests:
        for new in list(after):
            if old := next((u for u in before if u.kind == new.kind and test(u, new)), None):
                pairs.append((old, new))
                before.remove(old)
                after.remove(new)
    return [*pairs, *((old, None) for old in before), *((None, new) for new in after)]


def _fits(old: Unit, new: Unit) -> bool:
    return all(
        change.kind != "breaking" for change in changes.between(old.prompt_spec, new.prompt_spec)
    )


def _is_alike(old: Unit, new: Unit) -> bool:
    """Return whether one may be the other renamed: most of its tools or fields remain."""
    before, after = old.names, new.names
    return 2 * len(before & after) > len(before) or (before == after and old.file == new.file)

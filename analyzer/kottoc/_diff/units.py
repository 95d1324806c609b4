"""The things that are compared, and which of the base's goes with which of today's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

from kotto._manifest.declarations import Agent, Manifest
from kotto._render.brief import Goal, PromptSpec, compose
from kotto._render.outline import outline
from kotto._render.schema import computed
from kottoc._diff import changes, details
from kottoc._diff.changes import CLASSES, Change
from kottoc._diff.details import Details
from kottoc._extract.searchables import Search

Kind: TypeAlias = Literal[
    "agent", "prompt", "function", "schema", "instruction",
    "tool", "server", "request", "text", "MCP prompt", "resource",
]  # fmt: skip
COMPONENTS = ("agent", "server", "request", "text")


@dataclass(frozen=True, eq=False)
class Unit:
    file: Path
    """From the repository's root."""
    kind: Kind
    name: str
    prompt_spec: PromptSpec
    details: Details | None = None

    @cached_property
    def text(self) -> str:
        return self.details.text if self.details else outline(self.prompt_spec)

    @cached_property
    def names(self) -> set[str]:
        """Those of its tools, or else of its state and its types' fields. A component's words."""
        if self.details and self.kind in COMPONENTS:
            return set(self.text.split())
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


def search_units(file: Path, searches: Sequence[Search]) -> Iterator[Unit]:
    """Yield a unit for what each `Searchable(...)` holds. Its agents have units of their own."""
    for search in searches:
        names = [agent.name or agent.tools[0].name for agent in search.agents]
        held = ", ".join([*names, *map(computed, search.computed)])
        text = f"(found by search, {search.top} at a time) {held}"
        spec = compose([Agent("", text)], {}, Goal())
        yield Unit(file, "instruction", f"{search.name} (searchable)", spec)


def paired(before: list[Unit], after: list[Unit]) -> list[Pair]:
    """Return each unit with its counterpart or None, following it across renames and moves.

    A model sees neither a file's name nor a class's.
    """
    tests: list[Callable[[Unit, Unit], bool]] = [
        # Components that have no name are numbered, so a new one may take an old one's name.
        lambda old, new: _is_same_component(old, new),
        lambda old, new: (old.file, old.name) == (new.file, new.name),
        lambda old, new: old.name == new.name and not between(old, new),
        lambda old, new: old.name == new.name and _fits(old, new),
        lambda old, new: old.name == new.name,
        lambda old, new: old.names == new.names and not between(old, new),
        lambda old, new: _is_alike(old, new) and _fits(old, new),
        lambda old, new: _is_alike(old, new) and old.kind in COMPONENTS,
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


def between(old: Unit, new: Unit) -> list[Change]:
    """Return the changes from one unit to another, the gravest first."""
    found = changes.between(old.prompt_spec, new.prompt_spec)
    if old.details and new.details:
        found += details.between(old.details, new.details, new.name)
        if (
            not found
            and old.text != new.text
            and old.details.offered.keys() == new.details.offered.keys()
        ):
            found.append(Change("wording", "", "names, notes or order changed"))
    return sorted(dict.fromkeys(found), key=lambda change: CLASSES.index(change.kind))


def _is_same_component(old: Unit, new: Unit) -> bool:
    is_component = bool(old.details) and old.kind in COMPONENTS
    return is_component and (old.file, old.text) == (new.file, new.text)


def _fits(old: Unit, new: Unit) -> bool:
    return all(change.kind != "breaking" for change in between(old, new))


def _is_alike(old: Unit, new: Unit) -> bool:
    """Return whether one may be the other renamed: most of its tools or fields remain."""
    before, after = old.names, new.names
    return 2 * len(before & after) > len(before) or (before == after and old.file == new.file)

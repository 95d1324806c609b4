"""Every tool in some files, as a model is offered it."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from kotto._manifest.declarations import Agent, Manifest
from kotto._render.brief import Goal, compose
from kotto._render.prompt import tool_definitions
from kotto._render.schema import Json
from kottoc import _build, _secrets
from kottoc._compile import Compilation, compile_foreign, compile_reviewed
from kottoc._components import Component, Text, without_repeats
from kottoc._diagnostics import Diagnostic, Place
from kottoc._files import targets
from kottoc._source import recent


@dataclass(frozen=True)
class Entry:
    place: Place
    """That of the function, which may be in another file than its registration."""
    name: str
    framework: str
    description: str
    parameters: Json


@dataclass
class Inventory:
    entries: list[Entry] = field(default_factory=list)
    components: list[Component] = field(default_factory=list)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    """Why a tool is missing or partly unknown."""


def take(paths: Sequence[Path], search_path: Sequence[Path] = ()) -> Inventory:
    """Return the tools in order of place. One that several servers or agents offer comes once."""
    entries: dict[tuple[Place, str, str, str], Entry] = {}
    said: set[Diagnostic] = set()
    components: list[Component] = []
    for file, named in targets.reviewed(paths).items():
        recent.release()
        foreign = compile_foreign(own := compile_reviewed(file, search_path))
        found = [*_entries(own, own.manifest), *_entries(own, own.inline)]
        if not own.manifest and _build.has_faults(file, named, own, foreign):
            said.update(each for each in own.diagnostics if each.severity == "error")
        elif foreign and not foreign.manifest:
            said.update(replace(each, severity="warning") for each in foreign.diagnostics)
        components += _own_agents(own)
        if foreign and foreign.manifest:
            components += foreign.components
            found += _entries(foreign, foreign.manifest)
            said.update(foreign.gaps)
        for each in found:
            entries[each.place, each.name, each.description, json.dumps(each.parameters)] = each
    masked = (
        replace(d, place=replace(d.place, source=_secrets.masked(d.place.source))) for d in said
    )
    return Inventory([entries[key] for key in sorted(entries)], _merged(components), sorted(masked))


def _own_agents(own: Compilation) -> Iterator[Component]:
    for agent in own.manifest.agents if own.manifest else ():
        place = own.places["agent", agent.name]
        texts = (Text(agent.text, place),) if agent.text else ()
        yield Component("agent", agent.name, "kotto", place, texts, agent.tools)


def _without_uses(components: Sequence[Component]) -> Iterator[Component]:
    """Leave out each loose prompt that only puts others to use."""
    defined: set[Place] = set()
    for each in sorted(components, key=_by_size):
        if each.kind != "text" or not each.sources <= defined:
            defined |= each.sources
            yield each


def _by_size(each: Component) -> tuple[int, bool, bool]:
    is_use = any(source.path != each.place.path for source in each.sources)
    return len(each.sources), is_use, any(text.label for text in each.texts)


def _merged(components: Sequence[Component]) -> list[Component]:
    """Return each agent and server once, with what other modules register on it."""
    found = {(each.place, each.name): each for each in _without_uses(without_repeats(components))}
    homes = {each.place: key for key, each in found.items() if each.home == each.place}
    for key, part in list(found.items()):
        if part.home and part.home != part.place and (home := homes.get(part.home)):
            found[home] = found[home].joined(part)
            del found[key]
    return [found[key] for key in sorted(found)]


def _entries(compilation: Compilation, manifest: Manifest | None) -> Iterator[Entry]:
    if manifest is None:
        return
    for agent in (*manifest.agents, Agent("", tools=manifest.functions)):
        framework = compilation.frameworks.get(agent.name, "kotto")
        for tool in agent.tools:
            prompt_spec = compose([Agent("", tools=(tool,))], manifest.definitions, Goal("never"))
            [(name, description, parameters)] = tool_definitions(prompt_spec)
            place = compilation.places["tool", agent.name, name]
            yield Entry(place, name, framework, description, parameters)

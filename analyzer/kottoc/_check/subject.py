"""A compiled file, as the rules read it."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kotto._manifest import nodes
from kotto._manifest.declarations import Function, Manifest
from kotto._manifest.link import Linker
from kotto._render.brief import PromptSpec
from kotto._render.schema import parameters_schema
from kottoc import _files, _searches, _selection
from kottoc._check.strings import texts
from kottoc._compile import Compilation
from kottoc._components import Component, without_repeats
from kottoc._diagnostics import Place


@dataclass(frozen=True)
class Part:
    """A piece of what is sent that has a place of its own."""

    what: str
    place: Place
    node: object
    """Text, or part of a manifest."""
    files: Sequence[Path] = ()
    """Where else its text may be written."""
    sources: Sequence[Place] = ()
    """The literals that it is made of, where those are known."""

    def find(self, text: str) -> Place:
        """Return the nearest line that has a text, or its own place if that is made of pieces."""
        for near in (self.sources, [self.place], *([Place(file)] for file in self.files)):
            found = [
                (abs(number - at.line), Place(at.path, number, line.index(text) + 1, line))
                for at in near
                for number, line in enumerate(_lines(at.path), 1)
                if text in line
            ]
            if found:
                return min(found)[1]
        return self.place


def _lines(path: Path) -> list[str]:
    text = (_files.read_if_there(path) or b"").decode("utf-8-sig", "replace")
    return re.split(r"\r\n?|\n", text)


@dataclass(frozen=True)
class Subject:
    file: Path
    compilation: Compilation
    manifest: Manifest

    @cached_property
    def prompt_specs(self) -> dict[str, PromptSpec]:
        if self.is_foreign:
            return _selection.foreign_prompt_specs(self.compilation)
        specs = _selection.every_prompt_spec(self.manifest)
        specs = _searches.in_place_of_parts(specs, self.compilation.searches)
        if self.manifest is self.compilation.manifest:
            return specs
        return {k: spec for k, spec in specs.items() if not isinstance(spec, _searches.SearchSpec)}

    @property
    def is_foreign(self) -> bool:
        """Whether the tools are another framework's."""
        return self.compilation.is_foreign and self.manifest is self.compilation.manifest

    def tools(self) -> Iterator[tuple[str, Function]]:
        """Yield each tool after its agent's name, which is "" for a function that stands alone."""
        yield from (("", tool) for tool in self.manifest.functions)
        yield from ((agent.name, tool) for agent in self.manifest.agents for tool in agent.tools)

    def schema(self, tool: Function) -> dict[str, Any]:
        linker = Linker(self.manifest.definitions)
        linked = replace(tool, parameters=linker.fields(tool.parameters))
        return parameters_schema(linked, linker.finish())

    def strictness(self, owner: str, tool: Function) -> bool | None:
        """Return None unless the tool is sent in strict mode, and then whether as it is written."""
        extras = self.compilation.extras.get((owner, tool.name))
        if not (extras and extras.strict):
            return None
        return tool.schema is not None and self.framework(owner) in ("openai", "anthropic")

    def framework(self, owner: str) -> str:
        """Return the name of another framework, or "" for kotto."""
        return self.compilation.frameworks.get(owner, "")

    @cached_property
    def words(self) -> set[str]:
        """The names of its parameters, fields and values, which a text may mention freely."""
        tools = [tool for _, tool in self.tools()]
        for each in self.compilation.components:
            tools += (*each.tools, *(offer.definition for offer in each.offers))
        state = [field for agent in self.manifest.agents for field in agent.state]
        parts = [state, self.manifest.types, *(tool.parameters for tool in tools)]
        found = {text for text, _ in texts(parts) if text.isidentifier()}
        schemas = (json.loads(tool.schema) for tool in tools if tool.schema)
        return found | {text for each in schemas for text, _ in texts(each)}

    def counts(self) -> Counter[str]:
        """Return how many it has of each kind of thing."""
        read = Counter(tool=sum(1 for _ in self.tools()))
        if self.is_foreign:
            for each in without_repeats(self.compilation.components):
                if each.kind not in ("agent", "server"):
                    read["prompt"] += 1
                elif each.home and each.home.path == self.file:  # Other files only add to it.
                    read[each.kind] += 1
            return read
        is_inline = self.manifest is self.compilation.inline
        agents = Counter("prompt" if is_inline or a.task else "agent" for a in self.manifest.agents)
        return read + agents + Counter(schema=len(self.manifest.schemas))

    def parts(self) -> Iterator[Part]:
        """Yield all that is sent."""
        yield from self.declared()
        files = self.compilation.files
        for component in self.compilation.components:
            yield from self.prose_of(component)
            for offer in component.offers:
                what = f"the {offer.kind} `{offer.definition.name}`"
                yield Part(what, offer.place, offer.definition, files)
            others = (component.handoffs, component.output and component.output.schema)
            yield Part(f"`{component.name}`", component.place, others, files)

    def prose_of(self, component: Component) -> Iterator[Part]:
        """Yield its texts. One that several share is named alike, so that it is reported once."""
        for text in component.texts:
            yield Part("this prompt", text.place, text.text, self.compilation.files, text.sources)

    def declared(self) -> Iterator[Part]:
        """Yield the parts of the manifest."""
        for what, place, node in self._declared():
            yield Part(what, place, node, self.compilation.files)

    def _declared(self) -> Iterator[tuple[str, Place, object]]:
        for agent in self.manifest.agents:
            place = self.place("agent", agent.name)
            yield f"`{agent.name}`", place, replace(agent, tools=(), state=())
            for field in agent.state:
                yield (
                    f"the state `{field.name}`",
                    self.place("state", agent.name, field.name),
                    field,
                )
        for owner, tool in self.tools():
            place = self.place("tool", owner, tool.name)
            yield f"the tool `{tool.name}`", place, replace(tool, parameters=())
            for field in tool.parameters:
                place = self.place("parameter", owner, tool.name, field.name)
                yield f"the parameter `{field.name}` of `{tool.name}`", place, field
        for schema in self.manifest.schemas:
            yield f"`{schema.name}`", self.place("schema", schema.name), schema
        for key, definition in self.manifest.definitions.items():
            place = self.place("type", key)
            if isinstance(definition, nodes.Alias):
                yield f"`{definition.name}`", place, definition
                continue
            yield f"`{definition.name}`", place, definition.text
            is_record = isinstance(definition, nodes.Record)
            for part in getattr(definition, "fields" if is_record else "members"):
                yield f"`{definition.name}.{part.name}`", self.place("field", key, part.name), part

    def place(self, *key: str) -> Place:
        places = self.compilation.places
        around = ("type", key[1]) if key[0] == "field" else ()
        return places.get(key) or places.get(around) or Place(self.file)

    def place_of(self, name: str) -> Place:
        """Return the place of one of `prompt_specs`."""
        if isinstance(self.prompt_specs[name], _searches.SearchSpec):
            named = name.removesuffix(" (searchable)")
            return next(each.place for each in self.compilation.searches if each.name == named)
        if name == _selection.LOOSE:
            return self.place("tool", "", self.manifest.functions[0].name)
        return self.compilation.places.get(("agent", name)) or self.place("schema", name)

    def is_own(self, place: Place) -> bool:
        """Return whether the user can mend it, which they cannot in an installed package."""
        return place.path == self.file or not _files.is_installed(place.path)


def subjects(file: Path, compilation: Compilation) -> Iterator[Subject]:
    """Yield what a file marks or publishes, and what it makes by calls."""
    for manifest in filter(None, (compilation.manifest, compilation.inline)):
        declares = manifest.agents or manifest.functions or manifest.schemas
        has_more = compilation.components or compilation.searches
        if declares or (has_more and manifest is compilation.manifest):
            yield Subject(file, compilation, manifest)

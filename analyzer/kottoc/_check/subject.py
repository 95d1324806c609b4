"""A compiled file, as the rules read it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kotto._manifest.declarations import Function, Manifest
from kotto._render.brief import PromptSpec
from kottoc import _files, _selection
from kottoc._compile import Compilation
from kottoc._diagnostics import Place


@dataclass(frozen=True)
class Subject:
    file: Path
    compilation: Compilation
    manifest: Manifest

    @cached_property
    def prompt_specs(self) -> dict[str, PromptSpec]:
        if self.is_foreign:
            return {
                a.name: _selection.foreign_prompt_spec(a, self.manifest)
                for a in self.manifest.agents
            }
        return _selection.every_prompt_spec(self.manifest)

    @property
    def is_foreign(self) -> bool:
        """Whether the tools are another framework's."""
        return bool(self.compilation.frameworks)

    def tools(self) -> Iterator[tuple[str, Function]]:
        """Yield each tool after its agent's name, which is "" for a function that stands alone."""
        yield from (("", tool) for tool in self.manifest.functions)
        yield from ((agent.name, tool) for agent in self.manifest.agents for tool in agent.tools)

    def place(self, *key: str) -> Place:
        places = self.compilation.places
        around = ("type", key[1]) if key[0] == "field" else ()
        return places.get(key) or places.get(around) or Place(self.file)

    def place_of(self, name: str) -> Place:
        """Return the place of one of `prompt_specs`."""
        if name == _selection.LOOSE:
            return self.place("tool", "", self.manifest.functions[0].name)
        return self.compilation.places.get(("agent", name)) or self.place("schema", name)

    def is_own(self, place: Place) -> bool:
        """Return whether the user can mend it, which they cannot in an installed package."""
        return place.path == self.file or not _files.is_installed(place.path)

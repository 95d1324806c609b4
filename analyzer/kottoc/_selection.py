"""What `FILE[:NAME]` stands for, as the prompt specs that the runner would make of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from kotto._manifest.declarations import Agent, Manifest
from kotto._manifest.layout import split_target
from kotto._render.brief import Goal, PromptSpec, compose
from kottoc import _files, _outline, _searches
from kottoc._compile import Compilation, compile_foreign, compile_reviewed
from kottoc._components import Component, without_repeats
from kottoc._diagnostics import CompileError, Diagnostic, Place
from kottoc._joining import joined

LOOSE = "(functions)"
INLINE = "inline"
"""As a NAME, it stands for all of a file's `Instruction(...)` and `Tool(...)` calls."""

_Parts: TypeAlias = dict[str, tuple[list[Agent], Goal]]


@dataclass(frozen=True)
class Selection:
    compilation: Compilation
    prompt_specs: dict[str, PromptSpec]

    outlines: dict[str, str] = field(default_factory=dict)
    """For another framework: the text of each, which has more than its prompt spec."""

    @property
    def reviewed(self) -> dict[str, str]:
        """The text of each for people to read, without kotto's own wording."""
        return self.outlines or {
            name: _searches.reviewed(spec) for name, spec in self.prompt_specs.items()
        }


def select(target: str | os.PathLike[str], search_path: Sequence[Path] = ()) -> Selection:
    path, name = split_target(os.fspath(target), os.path.exists)
    file = _files.absolute(path)
    compilation = compile_reviewed(file, search_path)
    manifest = own_manifest(compilation)
    parts, inline = _parts(manifest), _parts(compilation.inline)
    if compilation.searches:
        own = _prompt_specs(parts or inline, manifest)
        specs = _searches.in_place_of_parts(own, compilation.searches)
        if not name or (name in specs and name not in own):
            return Selection(compilation, {name: specs[name]} if name else specs)
    if inline and (name == INLINE and name not in parts if name else not parts):
        return Selection(compilation, _prompt_specs(inline, manifest))
    if name:
        parts = {**inline, **parts}
        parts |= {
            f.path.name: ([Agent("", tools=(f,))], Goal()) for f in manifest.functions if f.path
        }
    if name not in parts and (name or not parts):
        foreign = (alone := compile_foreign(compilation)) and joined(alone)
        if foreign and (chosen := foreign_parts(foreign, name)):
            return _foreign_selection(foreign, chosen)
        if foreign and not parts:
            raise _nothing_chosen(foreign, name)
    if not parts:
        remedy = "put @use on a function or a method, or @schema on a type"
        raise CompileError([Diagnostic(Place(file), "nothing-marked", "nothing is marked", remedy)])
    if name and name not in parts:
        remedy = f"choose one of: {', '.join(each for each in parts if each != LOOSE)}"
        raise CompileError(
            [Diagnostic(Place(file), "unknown-name", f"`{name}` is not marked", remedy)]
        )
    if name or len(manifest.agents) == 1:
        name = name or manifest.agents[0].name
        parts = {name: parts[name]}
    return Selection(compilation, _prompt_specs(parts, manifest))


def own_manifest(compilation: Compilation) -> Manifest:
    """Return what a file marks. One that has only other frameworks' tools may be for any Python."""
    is_unparsed = [each.code for each in compilation.diagnostics] == ["syntax-error"]
    if (
        is_unparsed
        and not _files.mentions(compilation.files[0], b"kotto")
        and ((foreign := compile_foreign(compilation)) and foreign.manifest)
    ):
        return Manifest(sources=())
    return compilation.checked()


def foreign_parts(foreign: Compilation, name: str = "") -> dict[str, Component]:
    """Return the component, the group or the tool of a name.

    With no name, return all that has anything to show, and leave out what another one shows.
    """
    groups = {
        each.name: Component("server", each.name, "", Place(foreign.files[0]), tools=each.tools)
        for each in foreign.checked().agents
    }
    if name:
        named = {**groups, **{each.name: each for each in foreign.components}}
        for owner in reversed(list(named.values())):
            for tool in owner.tools:
                named.setdefault(
                    tool.name, Component("server", tool.name, "", owner.place, tools=(tool,))
                )
        return {name: named[name]} if name in named else {}
    shown = {each.name: each for each in without_repeats(foreign.components) if not each.is_empty}
    offered = {tool.name for each in shown.values() for tool in each.tools}
    for key, group in groups.items():
        if key not in shown and not offered.issuperset(tool.name for tool in group.tools):
            shown[key] = group
    return shown


def foreign_prompt_specs(foreign: Compilation) -> dict[str, PromptSpec]:
    """Return what each part of a file costs in a request: its instructions, tools and output."""
    return {name: _costed(each, foreign.checked()) for name, each in foreign_parts(foreign).items()}


def _costed(component: Component, manifest: Manifest) -> PromptSpec:
    agent = _outline.agent(component)
    output = [_outline.output_tool(component.output, manifest)] if component.output else []
    return _outline.prompt_spec(replace(agent, tools=(*agent.tools, *output)), manifest)


def _foreign_selection(foreign: Compilation, parts: Mapping[str, Component]) -> Selection:
    manifest = foreign.checked()

    def text(part: Component) -> str:
        # Where two servers have a tool of one name, the part's own comes last and wins.
        pairs = sorted(foreign.extras.items(), key=lambda pair: pair[0][0] == part.name)
        return _outline.of_component(part, manifest, {tool: each for (_, tool), each in pairs})

    return Selection(
        foreign,
        {name: _costed(each, manifest) for name, each in parts.items()},
        {name: text(each) for name, each in parts.items()},
    )


def _nothing_chosen(foreign: Compilation, name: str) -> CompileError:
    parts, place = foreign_parts(foreign).values(), Place(foreign.files[0])
    if not parts:
        remedy = "see the warnings about this file" if foreign.gaps else "name a file with tools"
        fault = Diagnostic(place, "nothing-marked", "no tool or prompt can be read", remedy)
        return CompileError([fault, *foreign.diagnostics])
    names = (name for part in parts for name in (part.name, *(t.name for t in part.tools)))
    remedy = f"choose one of: {', '.join(dict.fromkeys(names))}"
    message = f"there is no agent, server, prompt or tool `{name}`"
    return CompileError([Diagnostic(place, "unknown-name", message, remedy)])


def every_prompt_spec(manifest: Manifest) -> dict[str, PromptSpec]:
    return _prompt_specs(_parts(manifest), manifest)


def _prompt_specs(parts: _Parts, manifest: Manifest) -> dict[str, PromptSpec]:
    types = manifest.definitions
    return {name: compose(agents, types, goal) for name, (agents, goal) in parts.items()}


def _parts(manifest: Manifest) -> _Parts:
    parts = {agent.name: ([agent], Goal.of(agent)) for agent in manifest.agents}
    if manifest.functions:
        parts[LOOSE] = [Agent("", tools=manifest.functions)], Goal()
    for schema in manifest.schemas:
        parts.setdefault(schema.name, ([], Goal("result", schema.type)))
    return parts


def join_named(texts: Mapping[str, str]) -> str:
    """Return one text as it is, or several under their names."""
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n".join(f"=== {name} ===\n{text}" for name, text in texts.items())

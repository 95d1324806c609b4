"""What `FILE[:NAME]` stands for, as the prompt specs that the runner would make of it."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from kotto._manifest.declarations import Agent, Function, Manifest
from kotto._manifest.layout import split_target
from kotto._render.brief import Goal, PromptSpec, compose
from kottoc import _files
from kottoc._compile import Compilation, compile_foreign, compile_reviewed
from kottoc._diagnostics import CompileError, Diagnostic, Place

LOOSE = "(functions)"
INLINE = "inline"
"""As a NAME, it stands for all of a file's `Instruction(...)` and `Tool(...)` calls."""

_Parts: TypeAlias = dict[str, tuple[list[Agent], Goal]]


@dataclass(frozen=True)
class Selection:
    compilation: Compilation
    prompt_specs: dict[str, PromptSpec]

    @property
    def reviewed(self) -> dict[str, PromptSpec]:
        """The prompt specs for people to read, in which another framework's hints are shown too."""
        if not self.compilation.frameworks:
            return self.prompt_specs
        return {
            name: _with_hints(tidied(prompt_spec))
            for name, prompt_spec in self.prompt_specs.items()
        }


def select(target: str | os.PathLike[str], search_path: Sequence[Path] = ()) -> Selection:
    path, name = split_target(os.fspath(target), os.path.exists)
    file = _files.absolute(path)
    compilation = compile_reviewed(file, search_path)
    manifest = compilation.checked()
    parts, inline = _parts(manifest), _parts(compilation.inline)
    if inline and (name == INLINE and name not in parts if name else not parts):
        return Selection(compilation, _prompt_specs(inline, manifest))
    if name:
        parts = {**inline, **parts}
        parts |= {
            f.path.name: ([Agent("", tools=(f,))], Goal()) for f in manifest.functions if f.path
        }
    if name not in parts and (name or not parts):
        foreign = compile_foreign(compilation)
        if foreign and (prompt_specs := _foreign_prompt_specs(foreign.checked(), name)):
            return Selection(foreign, prompt_specs)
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


def _foreign_prompt_specs(manifest: Manifest, name: str) -> dict[str, PromptSpec]:
    """Return the prompt spec of the server or else the tool of this name, or with none, all."""
    agents = [agent for agent in manifest.agents if name in ("", agent.name)] or [
        Agent(name, tools=(tool,))
        for agent in reversed(manifest.agents)
        for tool in agent.tools
        if tool.name == name
    ]
    return {agent.name: foreign_prompt_spec(agent, manifest) for agent in agents}


def _nothing_chosen(foreign: Compilation, name: str) -> CompileError:
    agents, place = foreign.checked().agents, Place(foreign.files[0])
    if not agents:
        remedy = "see the warnings about this file"
        fault = Diagnostic(place, "nothing-marked", "no tool can be read", remedy)
        return CompileError([fault, *foreign.diagnostics])
    names = [name for agent in agents for name in (agent.name, *(t.name for t in agent.tools))]
    remedy = f"choose one of: {', '.join(names)}"
    message = f"there is no server or tool `{name}`"
    return CompileError([Diagnostic(place, "unknown-name", message, remedy)])


def foreign_prompt_spec(agent: Agent, manifest: Manifest) -> PromptSpec:
    """Return another framework's tools, with none of kotto's own beside them."""
    return replace(compose([agent], manifest.definitions, Goal("text")), final_tools=())


def tidied(prompt_spec: PromptSpec) -> PromptSpec:
    """Return a prompt spec without the margins that some frameworks leave on a docstring."""
    tools = tuple(
        replace(tool, text=inspect.cleandoc(tool.text).strip()) for tool in prompt_spec.tools
    )
    return replace(prompt_spec, tools=tools)


def _with_hints(prompt_spec: PromptSpec) -> PromptSpec:
    def hinted(tool: Function) -> Function:
        hint = "(read-only)" if tool.read_only else "(idempotent)" if tool.idempotent else ""
        return replace(tool, text=f"{tool.text}\n{hint}".strip())

    return replace(prompt_spec, tools=tuple(map(hinted, prompt_spec.tools)))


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

"""What `FILE[:NAME]` stands for, as the briefs that the runner would make of it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from kotto._manifest.declarations import Agent, Manifest
from kotto._manifest.layout import split_target
from kotto._render.brief import Brief, Goal, compose
from kottoc import _files
from kottoc._compile import Compilation, compile_file
from kottoc._diagnostics import CompileError, Diagnostic, Place

LOOSE = "(functions)"
INLINE = "inline"
"""As a NAME, it stands for all of a file's `Instruction(...)` and `Tool(...)` calls."""

_Parts: TypeAlias = dict[str, tuple[list[Agent], Goal]]


@dataclass(frozen=True)
class Selection:
    compilation: Compilation
    briefs: dict[str, Brief]


def select(target: str | os.PathLike[str], search_path: Sequence[Path] = ()) -> Selection:
    path, name = split_target(os.fspath(target), os.path.exists)
    file = _files.absolute(path)
    compilation = compile_file(file, search_path)
    manifest = compilation.checked()
    parts, inline = _parts(manifest), _parts(compilation.inline)
    if inline and (name == INLINE and name not in parts if name else not parts):
        return Selection(compilation, _briefs(inline, manifest))
    if name:
        parts = {**inline, **parts}
        parts |= {
            f.path.name: ([Agent("", tools=(f,))], Goal()) for f in manifest.functions if f.path
        }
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
    return Selection(compilation, _briefs(parts, manifest))


def every_brief(manifest: Manifest) -> dict[str, Brief]:
    return _briefs(_parts(manifest), manifest)


def _briefs(parts: _Parts, manifest: Manifest) -> dict[str, Brief]:
    types = manifest.definitions
    return {name: compose(agents, types, goal) for name, (agents, goal) in parts.items()}


def _parts(manifest: Manifest) -> _Parts:
    parts = {agent.name: ([agent], Goal.of(agent)) for agent in manifest.agents}
    if manifest.functions:
        parts[LOOSE] = [Agent("", tools=manifest.functions)], Goal()
    for schema in manifest.schemas:
        parts.setdefault(schema.name, ([], Goal("result", schema.type)))
    return parts


def joined(texts: Mapping[str, str]) -> str:
    """One text as it is, or several under their names."""
    if len(texts) == 1:
        return next(iter(texts.values()))
    return "\n".join(f"=== {name} ===\n{text}" for name, text in texts.items())

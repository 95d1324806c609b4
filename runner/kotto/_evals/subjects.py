"""What `FILE[:NAME]` stands for, now or at a commit, from the compiler in a child process."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kotto._errors import UsageError
from kotto._evals.cases import suggest
from kotto._host.compiler import run_compiler
from kotto._manifest import codec, nodes
from kotto._manifest.declarations import Agent, Manifest
from kotto._manifest.layout import split_target
from kotto._render.brief import Goal


@dataclass(frozen=True)
class Subject:
    """The declarations that are put before the model."""

    name: str
    manifest: Manifest
    agents: tuple[Agent, ...]
    goal: Goal
    state: dict[str, Any]
    """The `Use[T]` attributes whose class gives them a literal value."""


@dataclass(frozen=True)
class Part:
    """What the compiler says of another framework's agent, server, request or loose prompt."""

    kind: str
    is_shown: bool
    """Whether `kottoc show` prints it when no name is given."""
    is_whole: bool
    """Whether its instructions have no computed part."""
    unsent: list[str]
    """What its framework sends too, and an eval cannot."""


@dataclass(frozen=True)
class Module:
    """All that the compiler finds in one version of a file."""

    place: str
    own: Manifest
    inline: Manifest
    """Its `Instruction(...)` calls as agents, and its `Tool(...)` calls as functions."""
    foreign: Manifest
    """Other frameworks' agents, servers, requests and loose prompts, each as an agent."""
    state: dict[str, dict[str, Any]]
    """By the agent's name."""
    parts: dict[str, Part]
    """By the name of each agent in `foreign`."""
    warnings: list[str]

    def subjects(self) -> dict[str, Subject]:
        """Return everything that has a name. Where two share one, the later is kept."""
        found: list[tuple[str, Manifest, Agent, Goal]] = []
        text = Goal("text", nodes.STR)
        for server in self.foreign.agents[::-1]:
            found += [(t.name, self.foreign, Agent("", tools=(t,)), text) for t in server.tools]
        found += [(server.name, self.foreign, server, text) for server in self.foreign.agents]
        for tool in (*self.inline.functions, *self.own.functions):
            for name in (tool.name, *([tool.path.name] if tool.path else [])):
                found.append((name, self.own, Agent("", tools=(tool,)), Goal()))
        found += [(agent.name, self.own, agent, Goal.of(agent)) for agent in self.own.agents]
        return {
            name: Subject(name, home, (agent,), goal, self.state.get(agent.name, {}))
            for name, home, agent, goal in found
        }

    def select(self, name: str) -> Subject:
        """Return the thing of this name or, with no name, the only one."""
        known = self.subjects()
        if name and name not in known:
            raise UsageError(f"{self.place} has no `{name}` to evaluate. {suggest(name, known)}")
        subject = known[name] if name else self._only(known)
        if any(tool.name == "result" for agent in subject.agents for tool in agent.tools):
            raise UsageError(
                f"{self.place} has a tool `result`, a name that kotto's loop keeps for the answer."
                " Rename it, or evaluate another tool alone, as FILE:NAME."
            )
        if (part := self.part_of(subject)) and not part.is_whole:
            raise UsageError(
                f"{self.place} computes part of the instructions of `{subject.name}` at run time,"
                " so a score would be for a prompt that is never sent. `kottoc show` marks that"
                " part. Make it a constant, or evaluate one tool alone, as FILE:NAME."
            )
        return subject

    def part_of(self, subject: Subject) -> Part | None:
        return self.parts.get(subject.agents[0].name) if subject.manifest is self.foreign else None

    def _only(self, known: dict[str, Subject]) -> Subject:
        own = self.own
        if not own.agents and own.functions:
            loose = (Agent("", tools=(tool,)) for tool in own.functions)
            return Subject("", own, tuple(loose), Goal(), {})
        shown = [each for each in self.foreign.agents if self.parts[each.name].is_shown]
        # A loose prompt may belong to tools that have no instructions, so it makes a choice.
        is_clear = any(self.parts[each.name].kind != "text" and each.text for each in shown)
        others = [a for a in shown if not (is_clear and self.parts[a.name].kind == "text")]
        has_tools = any(self.parts[each.name].kind != "text" for each in others)
        groups = (own.agents, others if has_tools else (), self.inline.functions, others)
        names = next(([each.name for each in group] for group in groups if group), [])
        if len(names) == 1:
            return known[names[0]]
        if names:
            raise UsageError(
                f"{self.place} has several things to evaluate: {', '.join(names)}. Name one, as"
                f" FILE:{names[0]}."
            )
        said = f"{self.place} has nothing to evaluate. Put `@use` on a method or a function."
        raise UsageError("\n".join([said, *self.warnings]))


def compile_target(target: str, base: str | None = None) -> tuple[str, Module, Module | None]:
    """Return the NAME of `FILE[:NAME]`, the file as it is, and the file at the base if any."""
    place, name = split_target(target, os.path.exists)
    if not Path(place).is_file() or Path(place).suffix != ".py":
        fault = "is not a Python file" if Path(place).exists() else "does not exist"
        raise UsageError(f"{place} {fault}. Give the path of an agent's .py file.")
    arguments = [place] if base is None else [place, base]
    done = run_compiler("kottoc._export", *arguments, if_silent=f"kottoc failed on {place}.")
    modules = [
        _read_module(where, side)
        for where, side in zip(
            [place, f"At {base}, {place}"], json.loads(done.stdout), strict=False
        )
    ]
    return name, modules[0], None if base is None else modules[1]


def _read_module(place: str, exported: dict[str, Any]) -> Module:
    own, inline, foreign = (codec.loads(text.encode()) for text in exported["manifests"])
    parts = {name: Part(**each) for name, each in exported["parts"].items()}
    return Module(place, own, inline, foreign, exported["state"], parts, exported["warnings"])

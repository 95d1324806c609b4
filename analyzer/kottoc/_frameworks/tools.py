"""A module's registrations as manifest declarations: an agent for each server, with its tools."""

import ast
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from kotto._manifest.declarations import Agent, Function
from kotto._manifest.nodes import Definition
from kottoc._extract import roots
from kottoc._extract.context import Extraction
from kottoc._frameworks import descriptions, literals, table
from kottoc._frameworks.draft import Draft
from kottoc._frameworks.literals import Unknown
from kottoc._frameworks.names import ProjectResolver, QuickResolver
from kottoc._frameworks.options import Registration
from kottoc._frameworks.parameters import Publisher
from kottoc._frameworks.registrations import Finder
from kottoc._frameworks.table import Framework
from kottoc._frameworks.values import Follower, Value
from kottoc._source.comments import Comments
from kottoc._source.scopes import Module


@dataclass
class Published:
    agents: dict[str, Agent] = field(default_factory=dict)
    frameworks: dict[str, str] = field(default_factory=dict)
    """For each agent, the name of its framework."""
    types: dict[str, Definition] = field(default_factory=dict)


class _NoComments(Comments):
    def of(self, node: ast.AST, module: Module) -> str:
        return ""


def publish(build: Extraction) -> Published:
    """Return the main module's tools. Places and warnings go to `build`; there are no errors."""
    follower = Follower(ProjectResolver(build.resolver.modules))
    finder = Finder(follower)
    reader = _Reader(build, follower)
    for registration in finder.find(build.resolver.modules.main.scope):
        try:
            reader.add(registration)
        except (Unknown, RecursionError):
            message = "cannot read this tool's definition, so it is left out of the review"
            remedy = "write it out, or silence this if the tool is made at run time"
            build.warn(registration.at.place, "unfollowed-tool", message, remedy)
    build.diagnostics += finder.warnings
    return reader.result()


class _Reader:
    def __init__(self, build: Extraction, follower: Follower) -> None:
        self._build, self._follower = build, follower
        self._resolver = QuickResolver(build.resolver.modules)
        self._publishers: dict[tuple[Framework, bool], Publisher] = {}
        self._published = Published()
        self._sites: dict[tuple[str, str], Registration] = {}

    def result(self) -> Published:
        known: dict[str, Definition] = {}
        for each in self._publishers.values():
            known |= each.build.definitions
            # The extractor warns of a description that it cannot read, as was done here already.
            self._build.diagnostics += (d for d in each.build.diagnostics if d.code != "not-static")
        tools = (tool for agent in self._published.agents.values() for tool in agent.tools)
        keys = roots.reached((each.type for tool in tools for each in tool.parameters), known)
        return replace(self._published, types={key: known[key] for key in keys})

    def add(self, registration: Registration) -> None:
        framework, options = registration.framework, dict(registration.options)
        if "spec" in options:
            spec = literals.entries(options["spec"], self._follower)
            options |= {table.OPTIONS.get(key, key): value for key, value in spec.items()}
        strict = framework.strict and self._setting(options.get("strict_mode")) is not False
        if (framework, strict) not in self._publishers:
            # With `faults` in common, no two of them give a type the same key.
            own = Extraction(self._resolver, _NoComments(), faults=self._build.faults)
            own.places = self._build.places
            self._publishers[framework, strict] = Publisher(framework, strict, own, self._follower)
        publisher = self._publishers[framework, strict]
        said = len(publisher.build.diagnostics)
        try:
            draft = Draft(registration, options, publisher, self._follower)
            tool = draft.tool({n: self._setting(options.get(n)) for n in descriptions.OPTIONS})
        except Unknown:
            del publisher.build.diagnostics[said:]  # One warning says it all.
            raise
        if (server := self._server(registration, tool)) is None:
            return
        agent = self._published.agents.get(server, Agent(server))
        self._published.agents[server] = replace(agent, tools=(*agent.tools, tool))
        self._published.frameworks[server] = framework.name
        places = self._build.places
        places.setdefault(("agent", server), registration.at.place)
        places["tool", server, tool.name] = draft.place
        places.update({("parameter", server, tool.name, n): at for n, at in draft.places.items()})
        self._build.strays["tool", server, tool.name] = draft.strays

    def _setting(self, value: Value | None) -> Any:
        with suppress(Unknown):
            return value and literals.constant(value, self._follower)
        return None

    def _server(self, registration: Registration, tool: Function) -> str | None:
        """Return the agent that has room for a tool's name, or None if it has this very tool."""
        number, name = 1, registration.server
        while True:
            framework = self._published.frameworks.get(name, registration.framework.name)
            if framework == registration.framework.name:
                earlier = self._sites.setdefault((name, tool.name), registration)
                if earlier is registration:
                    return name
                if tool in self._published.agents[name].tools:
                    return None
                if _clash(earlier, registration):
                    message = f"`{tool.name}` is also registered on line {earlier.at.place.line}"
                    at = registration.at.place
                    self._build.warn(at, "clashing-tools", message, "rename one of the two")
            number += 1
            name = f"{registration.server}_{number}"


def _clash(first: Registration, second: Registration) -> bool:
    """Return whether two decorators surely put their tools on one server, in every run."""
    functions = [
        each.options["fn"].function if "fn" in each.options else None for each in (first, second)
    ]
    return first.at.scope is second.at.scope and all(
        function
        and not function.guards
        and each.at.node in function.decorators
        and each.form in each.framework.methods
        and "version" not in each.options
        for function, each in zip(functions, (first, second), strict=True)
    )

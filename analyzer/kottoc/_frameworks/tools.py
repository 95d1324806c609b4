"""Registrations as manifest declarations: an agent for each server, with its tools."""

from collections.abc import Iterable
from dataclasses import replace

from kotto._manifest.declarations import Agent, Function
from kotto._manifest.nodes import Definition
from kottoc._components import Component, Extras, Offer, Output
from kottoc._diagnostics import Diagnostic
from kottoc._evaluate.values import Unknown, Value
from kottoc._extract import roots
from kottoc._extract.context import Extraction
from kottoc._frameworks import contracts, gaps
from kottoc._frameworks.draft import Draft
from kottoc._frameworks.names import QuickResolver
from kottoc._frameworks.options import Registration
from kottoc._frameworks.parameters import Publisher
from kottoc._frameworks.row import Framework
from kottoc._frameworks.tracer import Tracer
from kottoc._source.comments import NoComments


class Tools:
    def __init__(self, build: Extraction, tracer: Tracer) -> None:
        self._build, self._tracer = build, tracer
        self._resolver = QuickResolver(build.resolver.modules)
        self._publishers: dict[tuple[Framework, bool], Publisher] = {}
        self._sites: dict[tuple[str, str], Registration] = {}
        self._read: dict[int, tuple[Registration, Function]] = {}
        self.groups: dict[str, Agent] = {}
        self.frameworks: dict[str, str] = {}
        self.extras: dict[tuple[str, str], Extras] = {}

    def warnings(self) -> list[Diagnostic]:
        said = (d for each in self._publishers.values() for d in each.build.diagnostics)
        # The extractor warns of a description that it cannot read, as was done here already.
        return [each for each in said if each.code != "not-static"]

    def types(self, components: Iterable[Component]) -> tuple[Definition, ...]:
        """Return the definitions that the groups and some components need."""
        known = {k: v for p in self._publishers.values() for k, v in p.build.definitions.items()}
        functions = [tool for group in self.groups.values() for tool in group.tools]
        outputs = [each.output for each in self.extras.values()]
        for each in components:
            functions += (*each.tools, *(offer.definition for offer in each.offers))
            outputs.append(each.output)
        used = [field.type for function in functions for field in function.parameters]
        used += (each.type for each in outputs if each and each.type)
        return tuple(known[key] for key in roots.reached(used, known))

    def add(self, registration: Registration) -> None:
        """Read a tool that the module defines into its group, or warn that it cannot be read."""
        try:
            draft, tool = self._drafted(registration)
        except (Unknown, RecursionError):
            message = "cannot read this tool's definition, so it is left out of the review"
            remedy = "write it out, or silence this if the tool is made at run time"
            gap = Diagnostic(registration.at.place, "unfollowed-tool", message, remedy, "warning")
            name = registration.options.get("name")
            is_wrapper = name and self._tracer.is_passed_in(name)
            self._build.diagnostics.append(gaps.passed_through(gap) if is_wrapper else gap)
            return
        if (server := self._server(registration, tool)) is None:
            return
        agent = self.groups.get(server, Agent(server))
        self.groups[server] = replace(agent, tools=(*agent.tools, tool))
        self.frameworks[server] = registration.framework.name
        self.extras[server, tool.name] = contracts.extras(draft)
        places = self._build.places
        places.setdefault(("agent", server), registration.at.place)
        places["tool", server, tool.name] = draft.place
        places.update({("parameter", server, tool.name, n): at for n, at in draft.places.items()})
        self._build.strays["tool", server, tool.name] = draft.strays

    def read(self, registration: Registration) -> Function:
        """Return a tool, wherever it is defined, or raise `Unknown`."""
        known = self._read.get(id(registration))
        return known[1] if known else self._drafted(registration)[1]

    def offer(self, registration: Registration) -> tuple[Offer, list[Diagnostic]]:
        return contracts.offer(self._draft(registration))

    def output(self, framework: Framework, value: Value) -> Output | None:
        return contracts.output(value, self._publisher(framework, False))

    def _drafted(self, registration: Registration) -> tuple[Draft, Function]:
        before = {each: len(each.build.diagnostics) for each in self._publishers.values()}
        try:
            tool = (draft := self._draft(registration)).tool()
        except Unknown:
            for each in self._publishers.values():
                del each.build.diagnostics[before.get(each, 0) :]  # One warning says it all.
            raise
        self._read[id(registration)] = registration, tool
        return draft, tool

    def _draft(self, registration: Registration) -> Draft:
        framework, given = registration.framework, dict(registration.options)
        if "spec" in given:
            given |= self._tracer.entries(given["spec"], framework)
        is_strict = framework.strict and self._tracer.setting(given.get("strict_mode")) is not False
        return Draft(registration, given, self._publisher(framework, is_strict))

    def _publisher(self, framework: Framework, strict: bool) -> Publisher:
        if (framework, strict) not in self._publishers:
            # With `faults` in common, no two of them give a type the same key.
            own = Extraction(self._resolver, NoComments(), faults=self._build.faults)
            own.places = self._build.places
            self._publishers[framework, strict] = Publisher(framework, strict, own, self._tracer)
        return self._publishers[framework, strict]

    def _server(self, registration: Registration, tool: Function) -> str | None:
        """Return the agent that has room for a tool's name, or None if it has this very tool."""
        number, name = 1, registration.server
        while True:
            if (
                self.frameworks.get(name, registration.framework.name)
                == registration.framework.name
            ):
                earlier = self._sites.setdefault((name, tool.name), registration)
                if earlier is registration:
                    return name
                if tool in self.groups[name].tools:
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

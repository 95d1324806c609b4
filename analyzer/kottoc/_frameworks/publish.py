"""All that a module declares for other frameworks."""

from dataclasses import dataclass

from kotto._manifest.declarations import Agent
from kotto._manifest.nodes import Definition
from kottoc._components import Component, Extras
from kottoc._diagnostics import Place
from kottoc._extract.context import Extraction
from kottoc._frameworks import catalog, loose
from kottoc._frameworks.agents import Agents
from kottoc._frameworks.registrations import Finder
from kottoc._frameworks.tools import Tools
from kottoc._frameworks.tracer import Tracer


@dataclass(frozen=True)
class Published:
    groups: tuple[Agent, ...]
    """The tools that the module defines, with an agent for each server."""
    frameworks: dict[str, str]
    """For each group, the name of its framework."""
    extras: dict[tuple[str, str], Extras]
    components: tuple[Component, ...]
    types: tuple[Definition, ...]


def publish(build: Extraction) -> Published:
    """Read the main module. Places and warnings go to `build`. Only bad settings raise `Fault`."""
    modules = build.resolver.modules
    tracer = Tracer(modules, catalog.for_folder(modules.main.path.parent))
    finder, tools = Finder(tracer), Tools(build, tracer)
    registrations = finder.find(modules.main.scope)
    for each in registrations:
        if each.role == "tool":
            tools.add(each)
    # What is said from here on of a tool is for the module that defines it to say.
    build.diagnostics += [*finder.warnings, *tools.warnings()]
    agents = Agents(finder, tools, tracer)
    components = agents.components(registrations)
    texts, lost = loose.components(modules.main, tracer)
    components += list(loose.beside(components, texts))
    places = {each.place for each in agents.warnings}
    build.diagnostics += [*agents.warnings, *(each for each in lost if each.place not in places)]
    if tracer.is_exhausted:
        message = "this module takes too many steps to follow, so part of it is not reviewed"
        build.warn(Place(modules.main.path), "unfollowed-tool", message, "split it")
    for component in components:
        build.places.setdefault(("agent", component.name), component.place)
    return Published(
        tuple(tools.groups.values()),
        tools.frameworks,
        tools.extras,
        tuple(components),
        tools.types(components),
    )

"""The tools and the handoffs that an agent is given, wherever they are defined."""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from kotto._manifest.declarations import Function
from kottoc._evaluate import containers
from kottoc._evaluate.review import Reading
from kottoc._evaluate.values import Given, Unknown, Value, spelling
from kottoc._frameworks import options, prose, targets
from kottoc._frameworks.options import Registration
from kottoc._frameworks.registrations import Finder
from kottoc._frameworks.row import Framework
from kottoc._frameworks.sites import Site
from kottoc._frameworks.tools import Tools
from kottoc._frameworks.tracer import Tracer
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords


def tools(
    start: Registration, listed: Value, finder: Finder, reader: Tools, tracer: Tracer
) -> tuple[list[Function], list[str]]:
    """Return the definitions of those that can be read, and the names of the others."""
    found: list[Function] = []
    unread: list[str] = []
    for item in _items(listed, tracer):
        try:
            if "agent" in unwrapped(item, start.framework, tracer):
                name, text = _target(item, start.framework, tracer, _as_it_is)
                found.append(Function(name, text=text))
            elif registrations := _registrations(start, item, finder, tracer):
                found += map(reader.read, registrations)
            else:
                unread.append(_name(item, tracer))
        except (Unknown, RecursionError):
            unread.append(_name(item, tracer))
    return found, unread


def switches(listed: Value, tracer: Tracer) -> Iterator[str]:
    """Yield each library's toolkit that is told which of its tools to offer, with how."""
    for held in map(tracer.follow, _items(listed, tracer)):
        if isinstance(held.node, ast.Call) and tracer.follow(held.part(held.node.func)).external:
            # Other arguments may be keys or addresses.
            chosen = [
                f"{name}={value}"
                for name, node in keywords(held.node).items()
                if isinstance(value := tracer.setting(held.part(node)), bool)
                or (isinstance(value, list) and name.endswith(("tools", "tool_filter")))
            ]
            if chosen and not targets.is_made(held, tracer):
                yield f"{spelling(held.node.func)}({', '.join(sorted(chosen))})"


def _registrations(
    start: Registration, item: Value, finder: Finder, tracer: Tracer
) -> list[Registration]:
    """Return how an item of `tools` is made: one tool, or those of a toolset or a plugin."""
    held = tracer.follow(item)
    sites: list[Site] = []
    if held.function:
        sites = _decorators(held.function, held.given)
    elif isinstance(held.node, ast.Call) and not held.symbol:
        sites = [Site(held)]
    with finder.aside():
        found = [each for site in sites for each in finder.at(site)]
        if not found and (kind := held if held.cls else tracer.class_of(held)) and kind.cls:
            found = [each for site in _of_class(kind.cls) for each in finder.at(site)]
        if not found:
            plain = replace(start, options=options.inherited(start.at, start.framework, tracer))
            found = list(finder.listed(plain, item.made(ast.List([item.held()]))))
        return [each for one in found if one.role == "tool" for each in finder.followed(one)]


def _decorators(function: Binding, given: Given) -> list[Site]:
    return [Site(Value(each, function.scope, given), function) for each in function.decorators]


def _of_class(cls: Binding) -> Iterator[Site]:
    yield Site(Value.of(cls))
    for method in (each for each in cls.body.bindings if each.is_function):
        yield from _decorators(method, {})
        for statement, _ in method.body.statements if method.name == "__init__" else ():
            if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
                yield Site(Value(statement.value, method.body))


def handoffs(start: Registration, given: Mapping[str, Value], tracer: Tracer) -> Iterator[Function]:
    if not (listed := given.get("handoffs")):
        return
    framework = start.framework
    if isinstance(tracer.follow(listed).node, ast.Dict):
        for name, agent in containers.entries(listed, tracer).items():
            yield Function(name, text=_target(agent, framework, tracer, _as_it_is)[1])
        return
    for item in _items(listed, tracer):
        name, text = _target(item, framework, tracer, framework.handoff)
        yield Function(name, text=text)


def unwrapped(value: Value, framework: Framework, tracer: Tracer) -> dict[str, Value]:
    """Return the options of a call of one of the framework's wrappers, and none of any other."""
    held = tracer.follow(value)
    if isinstance(held.node, ast.Call) and (form := tracer.made_by(held)[1]) in framework.wrappers:
        return options.of_call(held, framework, form, tracer)
    return {}


def _items(listed: Value, tracer: Tracer) -> list[Value]:
    try:
        items = containers.items(listed, tracer)
    except Unknown:
        return [listed]
    return [option for item in items for option in tracer.options(item)]


def _as_it_is(name: str, text: str) -> tuple[str, str]:
    return name, text


def _target(
    item: Value, framework: Framework, tracer: Tracer, worded: Callable[[str, str], tuple[str, str]]
) -> tuple[str, str]:
    """Return the name and the description under which an agent is offered to another."""
    wrapper = unwrapped(item, framework, tracer)
    agent = tracer.follow(written := wrapper.get("agent", item))
    own: Mapping[str, Value] = {}
    if isinstance(agent.node, ast.Call) and not agent.symbol:
        own = options.of_call(agent, framework, tracer.made_by(agent)[1], tracer)
    elif isinstance(agent.node, ast.Dict):
        own = tracer.entries(agent, framework)

    def text(given: Mapping[str, Value], option: str) -> str:
        return prose.flattened(Reading(tracer).read(given[option])) if option in given else ""

    name, said = worded(
        text(own, "name") or _name(written, tracer).removeprefix("<computed: ").removesuffix(">"),
        text(own, "description") or text(own, "role"),
    )
    return text(wrapper, "name") or name, text(wrapper, "description") or said


def _name(item: Value, tracer: Tracer) -> str:
    """Return a name for a tool or an agent whose definition is not in the source."""
    held = tracer.follow(item)
    if held.external:
        return held.external.rpartition(".")[2]
    if isinstance(held.node, ast.Call) and (
        made := tracer.follow(held.part(held.node.func)).external
    ):
        return f"{made.rpartition('.')[2]}()"
    match tracer.setting(item):
        case str(name) | {"name": str(name)} | {"type": str(name)}:
            return name
    return f"<computed: {spelling(item.node)}>"

"""A module's agents, servers and requests, each with all that it puts before a model."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from kotto._manifest.declarations import Function
from kottoc._components import Component, Kind, Output, Text
from kottoc._diagnostics import Diagnostic
from kottoc._evaluate import containers, flow
from kottoc._evaluate.containers import UNPACKED
from kottoc._evaluate.values import Unknown, Value
from kottoc._frameworks import gaps, offered, prose
from kottoc._frameworks.options import LOOSE, Registration
from kottoc._frameworks.registrations import Finder
from kottoc._frameworks.tools import Tools
from kottoc._frameworks.tracer import Tracer
from kottoc._source.calls import holder_name

# The options that are an agent's plain instructions, whatever else its framework has.
_PLAIN = ("instructions", "system_prompt", "system_message")


@dataclass
class _Made:
    """A component while it is read."""

    start: Registration | None
    """None for a server that another module makes."""
    component: Component


class Agents:
    def __init__(self, finder: Finder, tools: Tools, tracer: Tracer) -> None:
        self._finder, self._tools, self._tracer = finder, tools, tracer
        self.warnings: list[Diagnostic] = []

    def components(self, registrations: Sequence[Registration]) -> list[Component]:
        """Return what the module makes, with what it registers on that or on imported servers."""
        made = [_Made(each, c) for each in self._finder.made if (c := self._component(each))]
        for server, handler in self._finder.listings:
            if owner := self._owner(server, made):
                listed = offered.tools(server, handler, self._finder, self._tools, self._tracer)
                owner.component = _with_tools(owner.component, *listed)
        for each in registrations:
            row = each.framework
            is_listed = each.form in row.agents or each.form in row.holders - row.methods.keys()
            if not is_listed and (owner := self._owner(each, made)):
                owner.component = self._with_registered(owner.component, each)
        return _with_unique_names(each.component for each in made)

    def _owner(self, registration: Registration, made: list[_Made]) -> _Made | None:
        framework, home = registration.framework, registration.home
        if owner := next(
            (m for m in made if home and m.start and m.start.at.node is home.node), None
        ):
            return owner
        if registration.server == LOOSE:
            if registration.role == "tool":
                return None
            if len(servers := [each for each in made if each.component.kind == "server"]) == 1:
                return servers[0]
        name = "server" if registration.server == LOOSE else registration.server
        owner = next((m for m in made if not m.start and m.component.name == name), None)
        if not owner:
            kind: Kind = "server" if framework.serves else "agent"
            place = home.place if home else None
            component = Component(kind, name, framework.name, registration.at.place, home=place)
            made.append(owner := _Made(None, component))
        return owner

    def _with_registered(self, component: Component, registration: Registration) -> Component:
        if registration.role == "instructions":
            text = self._text(registration.options["fn"], "", component.name)
            return replace(component, instructions=(*component.instructions, text))
        try:
            if registration.role == "tool":
                return _with_tools(component, [self._tools.read(registration)], [])
            offer, lost = self._tools.offer(registration)
        except (Unknown, RecursionError):
            if registration.role != "tool":
                what = f"this {registration.role}"
                self.warnings.append(gaps.unread_prompt(registration.at.place, "...", what))
            return component
        self.warnings += lost
        return replace(component, offers=(*component.offers, offer))

    def _component(self, start: Registration) -> Component | None:
        framework, given = start.framework, self._options(start)
        is_request = start.form in framework.requests
        kind: Kind = "request" if is_request else "server" if framework.serves else "agent"
        name = holder_name(start.at.node, start.at.scope)
        if start.at.cls:
            name = start.at.cls.name
        elif holder := start.holder:
            name = holder.qualified_name if is_request else holder.name
        elif not is_request and isinstance(own := self._tracer.setting(given.get("name")), str):
            name = own
        component = Component(
            kind,
            name,
            framework.name,
            start.at.place,
            instructions=tuple(self._instructions(start, given, name)),
            unread_tools=tuple(self._more_tools(start, given)),
            handoffs=tuple(offered.handoffs(start, given, self._tracer)),
            output=self._output(start, given.get("output"), name),
            home=start.at.place,
        )
        if listed := given.get("tools"):
            found = offered.tools(start, listed, self._finder, self._tools, self._tracer)
            switches = tuple(offered.switches(listed, self._tracer))
            component = replace(_with_tools(component, *found), switches=switches)
        has_parts = component.instructions or listed or component.output
        return component if has_parts or not is_request else None

    def _options(self, start: Registration) -> dict[str, Value]:
        """Return an agent's options, with those of its `config` and those that are set later."""
        framework, given = start.framework, dict(start.options)
        if framework.config_files and (config := given.get("config")):
            given = {**dict.fromkeys(["instructions"], config), **given}
        if (holder := start.holder) and (changes := holder.scope.changes.get(holder.name)):
            for option in (*framework.prose, "tools", "handoffs", "output"):
                for spelling_ in framework.spelled(option):
                    before = given.get(option) or start.at.made(ast.List([]))
                    name = f"{holder.name}.{spelling_}"
                    after = flow.changed(before, name, changes, holder.scope, start.at.given)
                    given |= {} if after is before else {option: after}
        return given

    def _instructions(
        self, start: Registration, given: Mapping[str, Value], name: str
    ) -> Iterator[Text]:
        for option in dict.fromkeys([*start.framework.prose, "instructions"]):
            if value := given.get(option):
                text = self._text(value, "" if option in _PLAIN else option, name)
                yield from [text] if text.text else []
        if "messages" in given:
            yield from (self._text(each, "", name) for each in self._system(given["messages"]))
        if UNPACKED in given and start.form in start.framework.agents:
            unpacked = given[UNPACKED]
            if not start.framework.serves and "instructions" not in given:
                self.warnings.append(self._gap(unpacked, f"`{name}`"))

    def _system(self, messages: Value) -> Iterator[Value]:
        with suppress(Unknown):
            for item in containers.items(messages, self._tracer):
                for message in self._tracer.options(item):
                    with suppress(Unknown):
                        parts = containers.entries(message, self._tracer)
                        role = self._tracer.setting(parts.get("role"))
                        if role in prose.SYSTEM_ROLES and "content" in parts:
                            yield parts["content"]

    def _text(self, value: Value, label: str, name: str) -> Text:
        what = f"the {label or 'instructions'} of `{name}`"
        text, lost = prose.read(value, label, what, self._tracer)
        if prose.is_unknown(text) and not lost and label != "description":
            lost = [self._gap(value, what)]
        self.warnings += lost
        return text

    def _gap(self, value: Value, what: str) -> Diagnostic:
        gap = gaps.unread_prompt(*value.gap, what)
        return gaps.passed_through(gap) if self._tracer.is_passed_in(value) else gap

    def _more_tools(self, start: Registration, given: Mapping[str, Value]) -> Iterator[str]:
        for option in (*start.framework.more_tools, UNPACKED):
            if option == "*":
                yield "<computed: built-in tools>"
            elif option in given and self._tracer.setting(given[option]) not in (False, []):
                yield f"<computed: {option}>"

    def _output(self, start: Registration, value: Value | None, name: str) -> Output | None:
        if value is None:
            return None
        inner = offered.unwrapped(value, start.framework, self._tracer).get("output", value)
        if (output := self._tools.output(start.framework, inner)) is None:
            self.warnings.append(self._gap(inner, f"the output of `{name}`"))
        return output


def _with_tools(
    component: Component, tools: Sequence[Function], unread: Sequence[str]
) -> Component:
    named: dict[str, Function] = {}
    for tool in (*component.tools, *tools):
        named.setdefault(tool.name, tool)
    unread_tools = tuple(dict.fromkeys([*component.unread_tools, *unread]))
    return replace(component, tools=tuple(named.values()), unread_tools=unread_tools)


def _with_unique_names(components: Iterable[Component]) -> list[Component]:
    found: list[Component] = []
    counts: Counter[str] = Counter()
    for each in components:
        # A loop that is read once for each turn may make the same one again.
        if each not in found:
            found.append(each)
    for at, each in enumerate(found):
        counts[each.name] += 1
        found[at] = (
            each
            if counts[each.name] == 1
            else replace(each, name=f"{each.name}_{counts[each.name]}")
        )
    return found

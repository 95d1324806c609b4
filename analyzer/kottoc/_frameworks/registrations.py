"""Finding where a module makes tools and agents, with which function and which options."""

import ast
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from kottoc._diagnostics import Diagnostic, Place
from kottoc._evaluate import containers
from kottoc._evaluate.containers import UNPACKED
from kottoc._evaluate.values import Given, Unknown, Value
from kottoc._frameworks import (
    definitions,
    gaps,
    options,
    servers,
    subclasses,
    table,
    targets,
    unlisted,
)
from kottoc._frameworks.options import LOOSE, Registration
from kottoc._frameworks.row import Framework
from kottoc._frameworks.sites import Site, Sites, may_help
from kottoc._frameworks.tracer import Tracer
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import is_base_init, keywords, last_name

_MAX_DEPTH = 4


class Finder:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer, self._catalog = tracer, tracer.catalog
        self._servers, self._sites = servers.Servers(tracer), Sites(tracer)
        self._entered: list[Scope] = []
        self._helpers: set[Binding] = set()
        self._unbound: dict[Binding, set[ast.expr]] = {}
        self._open: dict[Diagnostic, Binding] = {}
        self._unlisted: list[Value] = []
        """What a low-level MCP server gives as its tools, where that cannot be followed."""
        self.made: list[Registration] = []
        """The calls that make an agent, a server or a request."""
        self.listings: list[tuple[Registration, Value]] = []
        """Each low-level server, with what its handler gives as its tools."""
        self.warnings: list[Diagnostic] = []

    def find(self, scope: Scope) -> list[Registration]:
        """Return a module's registrations. One that cannot be followed is in `warnings`."""
        found: list[Registration] = []
        handed, applied = {}, set[Place | None]()
        strangers: list[Site] = []
        for site in self._sites.within(scope, {}):
            try:
                if site.is_handed and (registrar := self._registrar(site.value)):
                    handed[registrar] = site.value
                if not (made := list(self.at(site))) and not site.is_handed:
                    strangers.append(site)
                applied.update(each.registrar for each in made)
                found += (followed for each in made for followed in self.followed(each))
            except RecursionError:
                self._warn(site.value, site.value)
        for registrar, value in handed.items():
            if registrar not in applied:
                self.warnings.append(gaps.handed_on(value))
        found = _without_repeats([*unlisted.of_module(scope), *found])
        own, said = unlisted.of_strangers(strangers, found, self._tracer)
        found += own
        self.made += unlisted.holders(strangers, self.made, self._tracer)
        # Its tools are read where they are made, which is most often beside the listing.
        for listing in () if found or self.warnings else self._unlisted:
            self._warn(listing, listing)
        self.warnings += [
            *said,
            *(each for each, by in self._open.items() if by not in self._helpers),
        ]
        return found

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Keep nothing of what the block finds: it looks at code that is read in its own place."""
        kept: tuple[list[Any], ...] = (self.warnings, self.made, self.listings, self._unlisted)
        lengths, waiting = [len(each) for each in kept], dict(self._open)
        try:
            yield
        finally:
            for each, length in zip(kept, lengths, strict=True):
                del each[length:]
            self._open = waiting

    def at(self, site: Site) -> Iterator[Registration]:
        """Yield the registrations of a site, whose functions are yet to be followed."""
        value = site.value
        if site.is_handed:
            return
        if site.decorated and (row := self._catalog.listings.get(last_name(value.node))):
            yield from self._listing(row, value, Value.of(site.decorated, value.given))
        elif site.decorated:
            # Another decorator may be handed the mark, as in `@when(ready, server.tool())`.
            handed = filter(self._tracer.is_mark, getattr(value.node, "args", ()))
            for each in (value, *map(value.part, handed)):
                yield from self._applied(each, [Value.of(site.decorated, value.given)], value)
        elif value.cls:
            yield from self._subclass(value.cls, value)
        elif isinstance(value.node, ast.Dict):
            yield from filter(None, [definitions.written(value, self._tracer)])
        elif isinstance(value.node, ast.Call):
            callee, *arguments = map(value.part, [value.node.func, *value.node.args])
            if last_name(callee.node) == "map" and len(arguments) == 2:
                yield from self._mapped(arguments[0], arguments[1], value)
            elif is_base_init(value.node):
                method = value.scope.owner
                if method and (cls := method.scope.owner) and cls.is_class:
                    yield from self._constructed(cls, arguments, value)
            elif request := self._catalog.request(value.node):
                start = Registration(request[0], LOOSE, value, request[1])
                yield from self._entered_by(start, arguments, value)
            else:
                yield from self._applied(callee, arguments, value, value)

    def _listing(self, framework: Framework, at: Value, handler: Value) -> Iterator[Registration]:
        tools = (handler.function and self._tracer.result(handler, at.given)) or handler
        start = Registration(framework, LOOSE, at)
        match at.node:
            case ast.Call(ast.Attribute(server)):
                home = self._tracer.follow(at.part(server))
                self.listings.append(
                    (replace(start, server=servers.name_of(server), home=_home(home)), tools)
                )
        yield from self.listed(start, tools)

    def _registrar(self, value: Value) -> Place | None:
        """Return where it is named, if a value would register a function that it is called with."""
        held = self._tracer.follow(value)
        if helper := held.function:
            if not self._tracer.is_server_method(helper):
                return held.place if self._unbound_sites(helper) else None
        elif isinstance(held.node, ast.Call) and not held.symbol:
            is_partial = last_name(held.node.func) == "partial" and held.node.args
            value = held.part(held.node.args[0] if is_partial else held.node.func)
            if not (is_partial or last_name(value.node) in self._catalog.decorators):
                return None
            if not is_partial and any(self.at(Site(held))):
                return None  # As in `tool(f)`: it is a tool already.
            held = self._tracer.follow(value)
        elif not held.external and self._servers.is_other_tool(held):
            return None
        start = self._entry(value, held, value, is_decorator=False)
        is_one = start and start.form.rpartition(".")[2] in self._catalog.registrars
        return held.place if is_one else None

    def _mapped(self, function: Value, collection: Value, at: Value) -> Iterator[Registration]:
        try:
            items = containers.items(collection, self._tracer)
        except Unknown:
            items = [collection]
        for item in items:
            call = item.part(ast.copy_location(ast.Call(function.node, [item.node], []), at.node))
            yield from self._applied(function, [item], at, call)

    def _applied(
        self, written: Value, arguments: Sequence[Value], at: Value, call: Value | None = None
    ) -> Iterator[Registration]:
        """Yield the registrations that a call makes. There is no `call` for a decorator."""
        name = last_name(written.node)
        is_named = isinstance(written.node, ast.Attribute | ast.Name)
        owner = last_name(getattr(written.node, "value", None))
        is_telling = (
            name in self._sites.telling(written.scope.module) or owner in self._catalog.words
        )
        if call and is_named and not (is_telling or written.variable(name)):
            return
        callee = self._tracer.follow(written)
        if call and arguments and (method := servers.unbound_method(callee)):
            bound = ast.copy_location(ast.Attribute(arguments[0].node, method), written.node)
            yield from self._applied(arguments[0].part(bound), arguments[1:], at, call)
        elif start := self._entry(written, callee, at, is_decorator=call is None):
            yield from self._entered_by(start, arguments, call)
        elif isinstance(callee.node, ast.Call) and not callee.symbol:
            yield from self._prepared(callee, arguments, at, call)
        elif callee.function and not call:
            yield from self._inside(callee, arguments, at, call)
        elif callee.function and call and (arguments or vars(call.node)["keywords"]):
            if isinstance(written.node, ast.Call) or may_help(name):
                yield from self._inside(callee, arguments, at, call)
            elif "agent" in name.lower():
                self._built(call)
        elif callee.cls and call:
            yield from self._constructed(callee.cls, arguments, call)

    def _entered_by(
        self, start: Registration, arguments: Sequence[Value], call: Value | None
    ) -> Iterator[Registration]:
        """Yield the registrations of a call to one of a framework's own functions or methods."""
        framework, form = start.framework, start.form
        given = {**start.options, **options.given(start, arguments, call, self._tracer)}
        if form in framework.holders:
            if form not in framework.lists:
                self.made.append(replace(start, options=given))
            if tools := given.get("tools"):
                server = holder.name if (holder := start.holder) else LOOSE
                shared = options.inherited(start.at, framework, self._tracer)
                yield from self.listed(replace(start, server=server, options=shared), tools)
        elif form in framework.single_inputs and given.keys() & {"name", "spec"}:
            without = {k: v for k, v in given.items() if k not in ("fn", "coroutine")}
            yield replace(start, server=LOOSE, options=without)
        elif form in framework.unread:
            self.warnings.append(gaps.unread(start.at, f"`{form}`"))
        elif form in framework.decorators and call and "fn" not in given:
            pass  # It is yet to be applied.
        elif given.keys() & {"fn", "coroutine", "schema", "spec"} or (
            start.role != "tool" and "name" in given
        ):
            yield replace(start, options=given)
        elif UNPACKED in given:
            self._warn(start.at, self._tracer.follow(given[UNPACKED]))

    def _entry(
        self, written: Value, callee: Value, at: Value, *, is_decorator: bool
    ) -> Registration | None:
        """Return the start of a registration, if `callee` is a framework's way to make one."""
        framework, name = self._catalog.split(callee.external)
        is_method = framework and name in framework.methods and name not in framework.makers
        if (
            framework
            and not is_method
            and name in (*framework.makers, *framework.holders, *framework.unread)
        ):
            return Registration(framework, LOOSE, at, name, registrar=callee.place)
        for each in (written, callee):
            if isinstance(each.node, ast.Attribute) and each.node.attr in self._catalog.methods:
                server, method = each.part(each.node.value), each.node.attr
                held = self._tracer.follow(server)
                # Another package's module is no server, but a server may be imported from one.
                if last_name(server.node) == "super" or (held.external and framework):
                    return None
                framework = self._servers.framework(server, method)
                is_guessed = not framework and method == "tool" and is_decorator
                if is_guessed and self._servers.is_unknown(server):
                    self.warnings.append(gaps.guessed(server))
                    framework = table.GUESSED
                if framework:
                    shared = options.inherited(held, framework, self._tracer)
                    name = servers.name_of(server.node)
                    return Registration(
                        framework, name, at, method, shared, callee.place, _home(held)
                    )
        return None

    def _prepared(
        self, made: Value, arguments: Sequence[Value], at: Value, call: Value | None
    ) -> Iterator[Registration]:
        """Yield those of `server.tool(name=...)` or `partial(server.tool, ...)`, once applied."""
        assert isinstance(made.node, ast.Call)
        tracer = self._tracer
        head, *leading = map(made.part, [made.node.func, *made.node.args])
        if is_partial := last_name(head.node) == "partial" and bool(leading):
            head, *leading = leading
        callee = tracer.follow(head)
        if start := self._entry(head, callee, at, is_decorator=True):
            # Above a `def`, the `x` of `tool(x)` is a name, even where it cannot be read.
            given = options.given(start, leading, made, tracer, is_named=call is None)
            is_waiting = start.form in start.framework.decorators
            is_waiting |= is_partial and start.form in self._catalog.registrars
            if is_waiting and "fn" not in given and arguments:
                given |= options.given(start, [], call, tracer)
                yield replace(start, options={**start.options, **given, "fn": arguments[0]})
        elif (
            isinstance(callee.node, ast.Call)
            and not callee.symbol
            and last_name(callee.node) == "partial"
        ):
            for each in self._prepared(callee, arguments, at, call):
                given = options.given(each, leading, made, tracer)
                yield replace(each, options={**each.options, **given})

    def listed(self, start: Registration, tools: Value) -> Iterator[Registration]:
        """Yield the tools that are made by being in a list: plain functions, and dicts."""
        framework = start.framework
        is_listing = not start.form or (start.form in framework.lists and bool(framework.listing))
        try:
            items = containers.items(tools, self._tracer)
        except Unknown as unknown:
            items = [unknown.value]
        for each in (option for item in items for option in self._tracer.options(item)):
            held = self._tracer.follow(each)
            if not held.symbol and isinstance(held.node, ast.Dict | ast.Constant):
                yield from filter(None, [definitions.offered(start, held, self._tracer)])
            elif is_listing:
                self._unlisted += [] if targets.is_made(held, self._tracer) else [each]
            elif framework.takes_functions and not held.external:
                yield replace(start, options={**start.options, "fn": each})
            elif not (
                held.external or held.function or held.cls or targets.is_object(held, self._tracer)
            ):
                self._warn_of_listed(start.at, held if held.symbol else each)

    def _subclass(self, cls: Binding, value: Value) -> Iterator[Registration]:
        if framework := subclasses.tool_framework(cls, self._tracer):
            given = subclasses.declared(cls, framework, self._tracer)
            if "name" in given and given.keys() & {"fn", "schema"}:
                yield Registration(framework, LOOSE, value, "subclass", given)
            elif (
                cls.body.by_name.keys() & {*framework.runs}
                and "fn" in given
                and (framework is table.OWN or cls.body.by_name.keys() & {"name", "__init__"})
            ):
                # It gets its name at run time, as a base or a wrapper of other tools does.
                gap = gaps.unfollowed(value, value)
                self.warnings.append(gaps.passed_through(gap) if framework is table.OWN else gap)
        elif subclasses.may_be_tool(cls, self._tracer):
            for framework, base in subclasses.bases(cls, self._tracer):
                if (
                    base in (*framework.makers, *framework.unread)
                    and framework.role(base) == "tool"
                ):
                    self.warnings.append(gaps.unread(value, f"a subclass of `{base}`"))
            if stranger := subclasses.strange_base(cls, self._tracer):
                self.warnings.append(gaps.unknown_framework(value, stranger))

    def _constructed(
        self, cls: Binding, arguments: Sequence[Value], call: Value
    ) -> Iterator[Registration]:
        """Yield those of making an object of the project's subclass of a tool or a server."""
        assert isinstance(call.node, ast.Call)
        is_direct = "__init__" not in cls.body.by_name
        inits = cls.body.by_name.get("__init__", ())
        # With `**options`, the base's arguments are those of each call of the class.
        passes_on = any(each.is_function and vars(each.node)["args"].kwarg for each in inits)
        if is_base_init(call.node):
            if passes_on and keywords(call.node).keys() <= {UNPACKED}:
                return
        elif not (is_direct or passes_on):
            return
        for framework, base in subclasses.bases(cls, self._tracer):
            if base in framework.holders:
                wanted = (*framework.prose, "tools") if base in framework.agents else ()
                given = subclasses.attributes(cls, framework, wanted, self._tracer)
                yield from self._entered_by(
                    Registration(framework, LOOSE, call, base, given), arguments, call
                )
            elif base in framework.bases and is_direct:
                changed = subclasses.definition(call, framework, self._tracer)
                given = subclasses.declared(cls, framework, self._tracer) | changed
                if changed and {"name", "fn"} <= given.keys():
                    yield Registration(framework, LOOSE, call, "subclass", given)

    def _built(self, call: Value) -> None:
        """Note the agent that a project's function makes of the arguments in this call."""
        held = self._tracer.follow(call)
        framework, form = self._tracer.made_by(held)
        if framework and form in framework.agents and isinstance(held.node, ast.Call):
            given = options.of_call(held, framework, form, self._tracer)
            shown = (given[each] for each in (*framework.prose, "tools") if each in given)
            names = (n for each in shown for n in ast.walk(each.node) if isinstance(n, ast.Name))
            if any(held.variable(each.id) for each in names):
                self.made.append(Registration(framework, LOOSE, call, form, given))

    def _inside(
        self, helper: Value, arguments: Sequence[Value], at: Value, call: Value | None
    ) -> Iterator[Registration]:
        """Yield those by which a function of the project's registers what it is given."""
        function = helper.function
        assert function
        if not (unbound := self._unbound_sites(function)):
            return
        if call is None:
            applied = ast.copy_location(ast.Call(helper.node, [arguments[0].node], []), at.node)
            given = dict(self._tracer.bind(helper, at.part(applied)))
            given |= {key: arguments[0] for key in given if given[key].node is arguments[0].node}
        else:
            given = dict(self._tracer.bind(helper, call))
        for each in self._within(function, given):
            if each.at.node in unbound:
                self._helpers.add(_outermost(function))
                yield replace(each, at=at, registrar=helper.place)

    def _unbound_sites(self, function: Binding) -> set[ast.expr]:
        """Return where a function registers an argument. Its other sites belong to its module."""
        if function.body in self._entered or len(self._entered) > _MAX_DEPTH:
            return set()
        if function not in self._unbound:
            inner = self._within(function, {})
            self._unbound[function] = {each.at.node for each in inner if self._is_open(each)}
        return self._unbound[function]

    def _within(self, function: Binding, given: Given) -> list[Registration]:
        self._entered.append(function.body)
        try:
            with self.aside():
                return [
                    each
                    for site in self._sites.within(function.body, given)
                    for each in self.at(site)
                ]
        finally:
            self._entered.pop()

    def _is_open(self, registration: Registration) -> bool:
        try:
            self._target(registration)
        except Unknown as unknown:
            return _parameter_of(unknown.value) is not None
        return False

    def followed(
        self, registration: Registration, *, may_choose: bool = True
    ) -> list[Registration]:
        try:
            target = self._target(registration)
        except Unknown as unknown:
            written = registration.options.get("fn")
            choices = self._tracer.options(written) if written and may_choose else []
            if len(choices) > 1:
                each_one = (
                    replace(registration, options={**registration.options, "fn": each})
                    for each in choices
                )
                found = [one for each in each_one for one in self.followed(each, may_choose=False)]
                return list(
                    {
                        each.options["fn"].symbol if "fn" in each.options else None: each
                        for each in found
                    }.values()
                )
            is_listed = registration.form in registration.framework.holders
            (self._warn_of_listed if is_listed else self._warn)(registration.at, unknown.value)
            return []
        given = {**registration.options, **options.assigned(registration, self._tracer)}
        given |= {"fn": target} if target else {}
        is_described = "spec" in given or {"name", "schema"} <= given.keys()
        is_described |= registration.form in registration.framework.single_inputs
        is_described |= registration.role != "tool" and "name" in given
        if not target:
            given.pop("fn", None)
        if not (target or is_described) and UNPACKED in given:
            self._warn(registration.at, given[UNPACKED])
        return [replace(registration, options=given)] if target or is_described else []

    def _target(self, registration: Registration) -> Value | None:
        """Return None where there is no function to read. Raises `Unknown`."""
        given = registration.options
        if not (written := given.get("fn") or given.get("coroutine")):
            return None
        takes_tools = registration.form in ("add_tool", *registration.framework.holders)
        try:
            return targets.function_of(written, self._tracer, takes_tools=takes_tools)
        except Unknown:
            if {"name", "description", "schema"} <= given.keys():
                return None
            raise

    def _warn_of_listed(self, at: Value, unknown: Value) -> None:
        gap = gaps.unfollowed(at, unknown)
        self.warnings.append(
            gaps.passed_through(gap) if self._tracer.is_passed_in(unknown) else gap
        )

    def _warn(self, at: Value, unknown: Value) -> None:
        warning = gaps.unfollowed(at, unknown)
        if not (helper := _parameter_of(unknown)):
            self.warnings.append(warning)
        elif not (
            self._tracer.is_server_method(helper)
            or (not helper.scope.owner and may_help(helper.name))
        ):
            self._open[warning] = helper


def _home(server: Value) -> Value | None:
    return server if isinstance(server.node, ast.Call) and not server.symbol else None


def _without_repeats(found: list[Registration]) -> list[Registration]:
    """Keep the first reading of each dict, which is met where it stands and wherever it is used."""
    first: dict[object, Registration] = {}
    for each in found:
        spec = each.options.get("spec")
        is_plain = spec and isinstance(spec.node, ast.Dict) and not spec.given
        first.setdefault(spec.node if spec and is_plain else id(each), each)
    return list(first.values())


def _parameter_of(value: Value) -> Binding | None:
    """Return the outermost function around the parameter that a value is, if it is one."""
    symbol = value.symbol
    if isinstance(symbol, Binding) and isinstance(symbol.node, ast.arg) and symbol.scope.owner:
        return _outermost(symbol.scope.owner)
    return None


def _outermost(function: Binding) -> Binding:
    while (outer := function.scope.owner) and outer.is_function:
        function = outer
    return function

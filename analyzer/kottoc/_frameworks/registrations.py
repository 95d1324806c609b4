"""Finding where a module registers tools, with which function and which options."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kottoc._diagnostics import Diagnostic, Place
from kottoc._frameworks import gaps, literals, options, servers, subclasses, table, targets
from kottoc._frameworks.literals import Unknown
from kottoc._frameworks.options import LOOSE, Registration
from kottoc._frameworks.sites import HELPER, Site, aliases, named, sites
from kottoc._frameworks.values import Follower, Given, Value, is_mark, is_server_method
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import last_name

_MAX_DEPTH = 4


class Finder:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._servers = servers.Servers(follower)
        self._entered: list[Scope] = []
        self._helpers: set[Binding] = set()
        self._unbound: dict[Binding, set[ast.expr]] = {}
        self._open: dict[Diagnostic, Binding] = {}
        self._listings: list[Value] = []
        """What a low-level MCP server gives as its tools, where that cannot be followed."""
        self.warnings: list[Diagnostic] = []

    def find(self, scope: Scope) -> list[Registration]:
        """Return a module's registrations. One that cannot be followed is in `warnings`."""
        found, handed, applied = [], {}, set()
        for site in sites(scope, {}, self._follower):
            try:
                if site.is_handed and (registrar := self._registrar(site.value)):
                    handed[registrar] = site.value
                for each in self._at(site):
                    applied.add(each.registrar)
                    found += self._followed(each)
            except RecursionError:
                self._warn(site.value, site.value)
        for registrar, value in handed.items():
            if registrar not in applied:
                self.warnings.append(gaps.handed_on(value, self._follower))
        spec = scope.by_name.get("TOOL_SPEC")  # How a module declares itself to strands.
        if spec and any("strands" in line or "toolUseId" in line for line in scope.module.lines):
            at = named(spec[-1], {})
            given = {"spec": Value(spec[-1].value or at.node, scope)}
            found.append(Registration(table.STRANDS, LOOSE, at, "TOOL_SPEC", given))
        # Its tools are read where they are made, which is most often beside the listing.
        for listing in () if found or self.warnings else self._listings:
            self._warn(listing, listing)
        self.warnings += [each for each, by in self._open.items() if by not in self._helpers]
        return found

    def _at(self, site: Site) -> Iterator[Registration]:
        value = site.value
        if site.is_handed:
            return
        if site.decorated and last_name(value.node) == "list_tools":
            handler = named(site.decorated, value.given)
            tools = self._follower.result(handler, value.given) if handler.function else None
            yield from self._listed(Registration(table.MCP, LOOSE, value), tools or handler)
        elif site.decorated:
            # Another decorator may be handed the mark, as in `@when(ready, server.tool())`.
            handed = filter(is_mark, getattr(value.node, "args", ()))
            for each in (value, *map(value.part, handed)):
                yield from self._applied(each, [named(site.decorated, value.given)], value)
        elif value.cls:
            yield from self._subclass(value.cls, value)
        elif isinstance(value.node, ast.Call):
            callee, *arguments = map(value.part, [value.node.func, *value.node.args])
            if last_name(callee.node) == "map" and len(arguments) == 2:
                yield from self._mapped(arguments[0], arguments[1], value)
            elif subclasses.is_base_init(value.node):
                method = value.scope.owner
                if method and (cls := method.scope.owner) and cls.is_class:
                    yield from self._constructed(cls, arguments, value)
            else:
                yield from self._applied(callee, arguments, value, value)

    def _registrar(self, value: Value) -> Place | None:
        """Return where it is named, if a value would register a function that it is called with."""
        held = self._follower.follow(value)
        if helper := held.function:
            if not is_server_method(helper):
                return held.place if self._unbound_sites(helper) else None
        elif isinstance(held.node, ast.Call) and not held.symbol:
            is_partial = last_name(held.node.func) == "partial" and held.node.args
            value = held.part(held.node.args[0] if is_partial else held.node.func)
            if not (is_partial or last_name(value.node) in table.DECORATORS):
                return None
            if not is_partial and any(self._at(Site(held))):
                return None  # As in `tool(f)`: it is a tool already.
            held = self._follower.follow(value)
        elif not held.external and self._servers.is_other_tool(held):
            return None
        start = self._entry(value, held, value, is_decorator=False)
        is_one = start and start.form.rpartition(".")[2] in table.REGISTRARS
        return held.place if is_one else None

    def _mapped(self, function: Value, collection: Value, at: Value) -> Iterator[Registration]:
        try:
            items = literals.items(collection, self._follower)
        except Unknown:
            items = [collection]
        for item in items:
            call = item.part(ast.copy_location(ast.Call(function.node, [item.node], []), at.node))
            yield from self._applied(function, [item], at, call)

    def _applied(
        self, written: Value, arguments: Sequence[Value], at: Value, call: Value | None = None
    ) -> Iterator[Registration]:
        """Yield the registrations that a call makes. There is no `call` for a decorator."""
        if call and isinstance(written.node, ast.Attribute) and not _is_telling(written):
            return
        callee = self._follower.follow(written)
        if call and arguments and (method := servers.unbound_method(callee)):
            bound = ast.copy_location(ast.Attribute(arguments[0].node, method), written.node)
            yield from self._applied(arguments[0].part(bound), arguments[1:], at, call)
        elif start := self._entry(written, callee, at, is_decorator=call is None):
            yield from self._entered_by(start, arguments, call)
        elif isinstance(callee.node, ast.Call) and not callee.symbol:
            yield from self._prepared(callee, arguments, at, call)
        elif callee.function and (call is None or _may_help(written, call)):
            yield from self._inside(callee, arguments, at, call)
        elif callee.cls and call:
            yield from self._constructed(callee.cls, arguments, call)

    def _entered_by(
        self, start: Registration, arguments: Sequence[Value], call: Value | None
    ) -> Iterator[Registration]:
        """Yield the registrations of a call to one of a framework's own functions or methods."""
        framework, form = start.framework, start.form
        given = {**start.options, **options.given(start, arguments, call, self._follower)}
        if form in framework.lists:
            position = framework.lists[form]
            by_position = arguments[position:] if position is not None else ()
            if tools := given.get("tools") or next(iter(by_position), None):
                server = holder.name if (holder := start.holder) else LOOSE
                shared = options.inherited(start.at, self._follower)
                yield from self._listed(replace(start, server=server, options=shared), tools)
        elif form in framework.single_inputs and "name" in given:
            without = {k: v for k, v in given.items() if k not in ("fn", "coroutine")}
            yield replace(start, server=LOOSE, options=without)
        elif form in framework.unread:
            self.warnings.append(gaps.unread(start.at, f"`{form}`"))
        elif given.keys() & {"fn", "coroutine", "schema", "spec"}:
            yield replace(start, options=given)
        elif "**" in given and form not in table.DECORATORS:
            self._warn(start.at, self._follower.follow(given["**"]))

    def _entry(
        self, written: Value, callee: Value, at: Value, *, is_decorator: bool
    ) -> Registration | None:
        """Return the start of a registration, if `callee` is a framework's way to make one."""
        framework, name = table.split(callee.external)
        if framework and name in (*framework.makers, *framework.lists, *framework.unread):
            return Registration(framework, LOOSE, at, name, registrar=callee.place)
        for each in (written, callee):
            if isinstance(each.node, ast.Attribute) and each.node.attr in table.METHODS:
                server, method = each.part(each.node.value), each.node.attr
                held = self._follower.follow(server)
                # Another package's module is no server, but a server may be imported from one.
                if last_name(server.node) == "super" or (held.external and framework):
                    return None
                framework = self._servers.framework(server, method)
                is_guessed = not framework and method == "tool" and is_decorator
                if is_guessed and self._servers.is_unknown(server):
                    self.warnings.append(gaps.guessed(server))
                    framework = table.MCP
                if framework:
                    shared = options.inherited(held, self._follower)
                    name = servers.name_of(server.node)
                    return Registration(framework, name, at, method, shared, callee.place)
        return None

    def _prepared(
        self, made: Value, arguments: Sequence[Value], at: Value, call: Value | None
    ) -> Iterator[Registration]:
        """Yield those of `server.tool(name=...)` or `partial(server.tool, ...)`, once applied."""
        assert isinstance(made.node, ast.Call)
        follower = self._follower
        head, *leading = map(made.part, [made.node.func, *made.node.args])
        if is_partial := last_name(head.node) == "partial" and bool(leading):
            head, *leading = leading
        callee = follower.follow(head)
        if start := self._entry(head, callee, at, is_decorator=True):
            # Above a `def`, the `x` of `tool(x)` is a name, even where it cannot be read.
            given = options.given(start, leading, made, follower, is_named=call is None)
            is_waiting = start.form in (table.REGISTRARS if is_partial else table.DECORATORS)
            if is_waiting and "fn" not in given and arguments:
                given |= options.given(start, [], call, follower)
                yield replace(start, options={**start.options, **given, "fn": arguments[0]})
        elif (
            isinstance(callee.node, ast.Call)
            and not callee.symbol
            and last_name(callee.node) == "partial"
        ):
            for each in self._prepared(callee, arguments, at, call):
                given = options.given(each, leading, made, follower)
                yield replace(each, options={**each.options, **given})

    def _listed(self, start: Registration, tools: Value) -> Iterator[Registration]:
        try:
            items = literals.items(tools, self._follower)
        except Unknown as unknown:
            if start.framework is table.MCP:
                self._listings.append(tools)
            else:
                self._warn(tools, unknown.value)
            return
        for each in items:
            if start.framework is not table.MCP:
                yield replace(start, options={**start.options, "fn": each})
            elif isinstance(self._follower.follow(each).node, ast.Dict):
                yield replace(start, at=each, options={"spec": each})
            elif not targets.is_made(self._follower.follow(each), self._follower):
                self._listings.append(each)

    def _subclass(self, cls: Binding, value: Value) -> Iterator[Registration]:
        bases = subclasses.bases(cls, self._follower) if subclasses.may_be_tool(cls) else ()
        for framework, base in bases:
            if base in framework.bases:
                given = subclasses.declared(cls, self._follower)
                if {"name", "fn"} <= given.keys():
                    yield Registration(framework, LOOSE, value, "subclass", given)
                elif "fn" in given and {"name", "__init__"} & {*cls.body.by_name}:
                    self._warn(value, value)  # It gets its name at run time.
                return
            if base in (*framework.makers, *framework.unread):
                self.warnings.append(gaps.unread(value, f"a subclass of `{base}`"))

    def _constructed(
        self, cls: Binding, arguments: Sequence[Value], call: Value
    ) -> Iterator[Registration]:
        """Yield those of making an object of the project's subclass of a tool or a server."""
        assert isinstance(call.node, ast.Call)
        is_direct = "__init__" not in cls.body.by_name
        if not (is_direct or subclasses.is_base_init(call.node)):
            return
        for framework, base in subclasses.bases(cls, self._follower):
            if base in framework.lists:
                start = Registration(framework, LOOSE, call, base)
                yield from self._entered_by(start, arguments, call)
            elif base in framework.bases and is_direct:
                changed = subclasses.definition(call, self._follower)
                given = subclasses.declared(cls, self._follower) | changed
                if changed and {"name", "fn"} <= given.keys():
                    yield Registration(framework, LOOSE, call, "subclass", given)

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
            given = dict(self._follower.bind(helper, at.part(applied)))
            given |= {key: arguments[0] for key in given if given[key].node is arguments[0].node}
        else:
            given = dict(self._follower.bind(helper, call))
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
        said, waiting = len(self.warnings), dict(self._open)
        self._entered.append(function.body)
        try:
            inner = sites(function.body, given, self._follower)
            found = [each for site in inner for each in self._at(site)]
        finally:
            self._entered.pop()
        del self.warnings[said:]
        self._open = waiting
        return found

    def _is_open(self, registration: Registration) -> bool:
        try:
            self._target(registration)
        except Unknown as unknown:
            return _parameter_of(unknown.value) is not None
        return False

    def _followed(self, registration: Registration) -> list[Registration]:
        try:
            target = self._target(registration)
        except Unknown as unknown:
            self._warn(registration.at, unknown.value)
            return []
        given = {**registration.options, **options.assigned(registration, self._follower)}
        given |= {"fn": target} if target else {}
        is_described = "spec" in given or {"name", "schema"} <= given.keys()
        is_described |= registration.form in registration.framework.single_inputs
        if not target:
            given.pop("fn", None)
        if not (target or is_described) and "**" in given:
            self._warn(registration.at, given["**"])
        return [replace(registration, options=given)] if target or is_described else []

    def _target(self, registration: Registration) -> Value | None:
        """Return None where there is no function to read. Raises `Unknown`."""
        given = registration.options
        if not (written := given.get("fn") or given.get("coroutine")):
            return None
        takes_tools = registration.form in ("add_tool", *registration.framework.lists)
        try:
            return targets.function_of(written, self._follower, takes_tools=takes_tools)
        except Unknown:
            if {"name", "description", "schema"} <= given.keys():
                return None
            raise

    def _warn(self, at: Value, unknown: Value) -> None:
        warning = gaps.unfollowed(at, unknown, self._follower)
        if not (helper := _parameter_of(unknown)):
            self.warnings.append(warning)
        elif not (
            is_server_method(helper) or (not helper.scope.owner and HELPER.search(helper.name))
        ):
            self._open[warning] = helper


def _may_help(written: Value, call: Value) -> bool:
    is_named = isinstance(written.node, ast.Call) or HELPER.search(last_name(written.node))
    return bool(is_named and (vars(call.node)["args"] or vars(call.node)["keywords"]))


def _is_telling(attribute: Value) -> bool:
    name = last_name(attribute.node)
    words = r"(?i)tool|register|from_|add_function|agent|override|FastMCP|model_validate"
    return bool(re.search(words, name)) or name in aliases(attribute.scope.module)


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

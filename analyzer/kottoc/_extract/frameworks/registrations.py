"""Finding where a module registers tools, with which function and which options."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from kottoc._diagnostics import Diagnostic
from kottoc._extract.frameworks import literals, servers, table, targets
from kottoc._extract.frameworks.literals import Unknown
from kottoc._extract.frameworks.sites import Site, named, sites
from kottoc._extract.frameworks.table import Framework
from kottoc._extract.frameworks.values import Follower, Given, Value, is_server_method
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import last_name

LOOSE = "tools"
"""The server of the tools that are made without one."""

_MAX_DEPTH = 4
# A function of such a name is looked into wherever it is called.
_HELPER = re.compile(r"(?i)tool|register")


@dataclass(frozen=True)
class Registration:
    framework: Framework
    server: str
    at: Value
    """The decorator or the call, in the module that is being read."""
    form: str = ""
    """The method or the maker, as in the framework's table."""
    options: Mapping[str, Value] = field(default_factory=dict)
    """`fn` has been followed to a function or a class. `**` is what could not be unpacked."""


class Finder:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._servers = servers.Servers(follower)
        self._entered: list[Scope] = []
        self._helpers: set[Binding] = set()
        self._unbound: dict[Binding, set[ast.expr]] = {}
        self._open: dict[Diagnostic, Binding] = {}
        self.warnings: list[Diagnostic] = []

    def find(self, scope: Scope) -> list[Registration]:
        """Return a module's registrations. One that cannot be followed is in `warnings`."""
        found = []
        for site in sites(scope, {}, self._follower):
            try:
                for each in self._at(site):
                    found += self._followed(each)
            except RecursionError:
                self._warn(site.value, site.value)
        spec = scope.by_name.get("TOOL_SPEC")  # How a module declares itself to strands.
        if spec and any("strands" in line or "toolUseId" in line for line in scope.module.lines):
            at = named(spec[-1], {})
            options = {"spec": Value(spec[-1].value or at.node, scope)}
            found.append(Registration(table.STRANDS, LOOSE, at, "TOOL_SPEC", options))
        self.warnings += [each for each, by in self._open.items() if by not in self._helpers]
        return found

    def _at(self, site: Site) -> Iterator[Registration]:
        value = site.value
        if site.decorated:
            yield from self._applied(value, [named(site.decorated, value.given)], value)
        elif value.cls:
            yield from self._subclass(value)
        elif isinstance(value.node, ast.Call):
            callee = value.part(value.node.func)
            yield from self._applied(callee, list(map(value.part, value.node.args)), value, value)

    def _applied(
        self, written: Value, arguments: Sequence[Value], at: Value, call: Value | None = None
    ) -> Iterator[Registration]:
        """What comes of calling something. There is no `call` where it is a decorator."""
        if call and isinstance(written.node, ast.Attribute) and not _is_telling(written.node):
            return
        callee = self._follower.follow(written)
        if start := self._entry(written, callee, at, is_decorator=call is None):
            options = self._options(start, arguments, call)
            if start.form in start.framework.lists and start.form not in start.framework.makers:
                yield from self._listed(start, arguments, options)
            elif start.form in start.framework.single_inputs and "name" in options:
                without = {k: v for k, v in options.items() if k not in ("fn", "coroutine")}
                yield replace(start, server=LOOSE, options=without)
            elif options.keys() & {"fn", "coroutine", "schema", "spec"}:
                yield replace(start, options=options)
        elif isinstance(callee.node, ast.Call) and not callee.symbol:
            yield from self._prepared(callee, arguments, at, call)
        elif callee.function and (call is None or self._may_help(written, arguments)):
            yield from self._inside(callee, arguments, at, call)

    def _entry(
        self, written: Value, callee: Value, at: Value, *, is_decorator: bool
    ) -> Registration | None:
        """The start of a registration, if `callee` is one of a framework's ways to make one."""
        framework, name = table.split(callee.external)
        if framework and (name in framework.makers or name in framework.lists):
            return Registration(framework, LOOSE, at, name)
        for each in (written, callee):
            if isinstance(each.node, ast.Attribute) and each.node.attr in table.METHODS:
                server, method = each.part(each.node.value), each.node.attr
                is_imported = self._follower.follow(server).external
                # Another package's module is no server, but a server may be imported from one.
                if last_name(server.node) == "super" or (is_imported and framework):
                    return None
                framework = self._servers.framework(server, method)
                if not framework and method == "tool" and self._servers.is_unknown(server):
                    framework = self._guessed(server) if is_decorator else None
                if framework:
                    return Registration(framework, servers.name_of(server.node), at, method)
        return None

    def _guessed(self, server: Value) -> Framework:
        message = f"cannot tell what `{servers.name_of(server.node)}` is, so it is read as MCP"
        remedy = "give it a type annotation"
        self.warnings.append(Diagnostic(server.place, "unknown-value", message, remedy, "warning"))
        return table.MCP

    def _prepared(
        self, made: Value, arguments: Sequence[Value], at: Value, call: Value | None
    ) -> Iterator[Registration]:
        """`server.tool(name=...)` or `partial(server.tool, ...)`, applied to something."""
        assert isinstance(made.node, ast.Call)
        head, *leading = map(made.part, [made.node.func, *made.node.args])
        if last_name(head.node) == "partial" and leading:
            head, *leading = leading
        callee = self._follower.follow(head)
        if start := self._entry(head, callee, at, is_decorator=True):
            # Above a `def`, the `x` of `tool(x)` is a name, even where it cannot be read.
            options = self._options(start, leading, made, is_named=call is None)
            if start.form in table.DECORATORS and "fn" not in options and arguments:
                options |= self._options(start, [], call)
                yield replace(start, options={**options, "fn": arguments[0]})
        elif (
            isinstance(callee.node, ast.Call)
            and not callee.symbol
            and last_name(callee.node) == "partial"
        ):
            for each in self._prepared(callee, arguments, at, call):
                yield replace(each, options={**each.options, **self._options(each, leading, made)})

    def _options(
        self,
        start: Registration,
        arguments: Sequence[Value],
        call: Value | None,
        is_named: bool = False,
    ) -> dict[str, Value]:
        names = {**start.framework.methods, **start.framework.makers}.get(start.form, ())
        options = dict(zip(names, arguments, strict=False))
        takes_either = not is_named and start.form in table.DECORATORS and names[:1] == ("name",)
        if takes_either and len(arguments) == 1 and self._is_callable(arguments[0]):
            options = {"fn": arguments[0]}  # `tool(f)`, as against `tool("name")`.
        for each in getattr(call and call.node, "keywords", ()):
            assert call
            try:
                value = call.part(each.value)
                given = {each.arg: value} if each.arg else literals.entries(value, self._follower)
            except Unknown:
                given = {"**": value}
            options |= {table.OPTIONS.get(name, name): value for name, value in given.items()}
        follow = self._follower.follow
        return {k: v for k, v in options.items() if getattr(follow(v).node, "value", 0) is not None}

    def _is_callable(self, value: Value) -> bool:
        node = self._follower.follow(value).node
        return not isinstance(node, ast.Constant | ast.JoinedStr | ast.BinOp)

    def _listed(
        self, start: Registration, arguments: Sequence[Value], options: Mapping[str, Value]
    ) -> Iterator[Registration]:
        position = start.framework.lists[start.form]
        given = arguments[position:] if position is not None else ()
        if not (tools := options.get("tools") or next(iter(given), None)):
            return
        server = _assigned_name(start.at) or LOOSE
        try:
            for each in literals.items(tools, self._follower):
                yield replace(start, server=server, options={"fn": each})
        except Unknown as unknown:
            self._warn(tools, unknown.value)

    def _subclass(self, value: Value) -> Iterator[Registration]:
        if found := targets.tool_class(value, self._follower):
            framework, options = found
            if {"name", "fn"} <= options.keys():
                yield Registration(framework, LOOSE, value, "subclass", options)
            elif "fn" in options and value.cls and {"name", "__init__"} & {*value.cls.body.by_name}:
                self._warn(value, value)  # It gets its name at run time.

    def _may_help(self, written: Value, arguments: Sequence[Value]) -> bool:
        is_named = isinstance(written.node, ast.Call) or _HELPER.search(last_name(written.node))
        return bool(is_named and arguments)

    def _inside(
        self, helper: Value, arguments: Sequence[Value], at: Value, call: Value | None
    ) -> Iterator[Registration]:
        """The registrations by which a function of the project's registers what it is given."""
        function = helper.function
        assert function
        if function.body in self._entered or len(self._entered) > _MAX_DEPTH:
            return
        if call is None:
            applied = ast.copy_location(ast.Call(helper.node, [arguments[0].node], []), at.node)
            given = dict(self._follower.bind(helper, at.part(applied)))
            given |= {key: arguments[0] for key in given if given[key].node is arguments[0].node}
        else:
            given = dict(self._follower.bind(helper, call))
        self._entered.append(function.body)
        try:
            # Those that need no argument belong to the module in which they are written.
            if function not in self._unbound:
                inner = self._within(function, {})
                self._unbound[function] = {each.at.node for each in inner if self._is_open(each)}
            unbound = self._unbound[function]
            found = self._within(function, given) if unbound else []
        finally:
            self._entered.pop()
        for each in (each for each in found if each.at.node in unbound):
            self._helpers.add(_outermost(function))
            yield replace(each, at=at)

    def _within(self, function: Binding, given: Given) -> list[Registration]:
        said, waiting = len(self.warnings), dict(self._open)
        found = [r for site in sites(function.body, given, self._follower) for r in self._at(site)]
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
        options = {**registration.options, **({"fn": target} if target else {})}
        is_described = "spec" in options or {"name", "schema"} <= options.keys()
        is_described |= registration.form in registration.framework.single_inputs
        if not target:
            options.pop("fn", None)
        return [replace(registration, options=options)] if target or is_described else []

    def _target(self, registration: Registration) -> Value | None:
        """Return None where there is no function to read. Raises `Unknown`."""
        options = registration.options
        if not (written := options.get("fn") or options.get("coroutine")):
            return None
        takes_tools = registration.form in ("add_tool", *registration.framework.lists)
        try:
            return targets.function_of(written, self._follower, takes_tools=takes_tools)
        except Unknown:
            if {"name", "description", "schema"} <= options.keys():
                return None
            raise

    def _warn(self, at: Value, unknown: Value) -> None:
        name = literals.gap(unknown, self._follower)[1]
        what = "this" if name == "..." else f"`{name}`"
        message = f"cannot follow {what} to a function, so what is registered here is not reviewed"
        remedy = "register a function by its name, or silence this if the tool is made at run time"
        warning = Diagnostic(at.place, "unfollowed-tool", message, remedy, "warning")
        if not (helper := _parameter_of(unknown)):
            self.warnings.append(warning)
        elif not (
            is_server_method(helper) or (not helper.scope.owner and _HELPER.search(helper.name))
        ):
            self._open[warning] = helper


def _is_telling(node: ast.Attribute) -> bool:
    return bool(re.search(r"(?i)tool|register|from_|add_function|agent|FastMCP", node.attr))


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


def _assigned_name(call: Value) -> str:
    return next((each.name for each in call.scope.bindings if each.value is call.node), "")

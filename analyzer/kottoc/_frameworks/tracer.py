"""The follower, with what the table knows of the frameworks' own functions."""

import ast
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from kottoc._evaluate import containers
from kottoc._evaluate.follower import Follower, is_method
from kottoc._evaluate.review import Reading
from kottoc._evaluate.values import Either, Given, Unknown, Value
from kottoc._frameworks.catalog import Catalog
from kottoc._frameworks.names import ProjectResolver
from kottoc._frameworks.row import Framework
from kottoc._source.imports import External
from kottoc._source.modules import Modules
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords, last_name

_MAX_STEPS = 6


class Tracer(Follower):
    def __init__(self, modules: Modules, catalog: Catalog) -> None:
        super().__init__(ProjectResolver(modules, catalog))
        self.catalog = catalog

    def follow(self, value: Value) -> Value:
        held = super().follow(value)
        symbol = held.symbol if isinstance(held.symbol, Binding) else held.external
        described = symbol and self.catalog.described(symbol)
        return replace(held, symbol=External(described)) if described else held

    def step(self, value: Value) -> Value | None:
        catalog = self.catalog
        match value.node:
            case ast.IfExp(_, yes, no) if mark := next(filter(self.is_mark, (yes, no)), None):
                return self.follow(value.part(mark))
            case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(name)), *_]) if (
                name in catalog.registrars
            ):
                return self.follow(value.made(ast.Attribute(owner, name)))
            case ast.Call(function) if row := catalog.messages.get(last_name(function)):
                given = {row.option(name): node for name, node in keywords(value.node).items()}
                if text := given.get("text") or next(iter(value.node.args), None):
                    return self.follow(value.part(text))
            case ast.Attribute(ast.Name("self"), name) if name in catalog.config_files:
                return self._config(value, catalog.config_files[name])
        return super().step(value)

    def _config(self, attribute: Value, usual: str) -> Value:
        """Return the reading of the YAML file that a class attribute names."""
        written = super().step(attribute)
        path = written.node.value if written and isinstance(written.node, ast.Constant) else usual
        folder = str(attribute.scope.module.path.parent)
        name = attribute.literal(PurePath(folder, str(path)))
        file = attribute.made(ast.Call(_external(attribute, "builtins.open"), [name.node], []))
        return attribute.made(ast.Call(_external(attribute, "yaml.safe_load"), [file.node], []))

    def result(self, callee: Value, given: Given) -> Value | None:
        """Of several results, a closure or a decorator is the one that may register a tool."""
        function = callee.function
        assert function
        # A server's own `tool` method is taken to do what the framework's does.
        if self.is_server_method(function):
            return None
        result = super().result(callee, given)
        for option in (
            result.node.options[::-1] if result and isinstance(result.node, Either) else ()
        ):
            inner = function.body.by_name.get(getattr(option.node, "id", ""), ())
            if self.is_mark(option.node) or any(each.is_function for each in inner):
                return option
        return result

    def made_by(self, value: Value) -> tuple[Framework | None, str]:
        """Return the framework and the name of what a followed call calls."""
        node = value.node
        while isinstance(node, ast.Call):
            node = node.func
        return self.catalog.split(self.follow(value.part(node)).external)

    def is_mark(self, node: ast.expr) -> bool:
        """Return whether an expression looks like `server.tool`, or a call of that or `tool`."""
        head = node.func if isinstance(node, ast.Call) else node
        is_plain = isinstance(head, ast.Attribute) or (
            isinstance(head, ast.Name) and head is not node
        )
        return is_plain and last_name(head) in self.catalog.decorators

    def is_passed_in(self, value: Value, depth: int = 0) -> bool:
        """Return whether a value is a parameter, or is taken out of one."""
        held = self.follow(value)
        parts: list[Value] = []
        match held.symbol, held.node:
            case Binding(node=ast.arg()), _:
                return True
            case Binding(node=ast.For(iter=collection)) as variable, _:
                parts = [Value(collection, variable.scope, held.given)]
            case Binding(annotation=ast.expr()) as field, _:
                return field.scope.owner is not None
            case None, Either(options=options):
                parts = options
            case None, ast.Attribute(inner) | ast.Subscript(inner) | ast.Call(ast.Attribute(inner)):
                parts = [held.part(inner)]
            case None, ast.ListComp(generators=[loop, *_]):
                parts = [held.part(loop.iter)]
            case None, ast.BoolOp(values=[inner, *_]) | ast.IfExp(body=inner):
                parts = [held.part(inner)]
        return depth < _MAX_STEPS and any(self.is_passed_in(each, depth + 1) for each in parts[:3])

    def is_server_method(self, function: Binding) -> bool:
        return is_method(function) and function.name in self.catalog.registrars

    def setting(self, value: Value | None) -> object:
        """Return an option's value, or None if it is not given or not known."""
        with suppress(Unknown):
            return value and Reading(self).whole(value)
        return None

    def entries(self, value: Value, framework: Framework) -> dict[str, Value]:
        """Return a dict's entries as options, or raise `Unknown`."""
        found = containers.entries(value, self)
        return {framework.option(name): each for name, each in found.items()}


def _external(at: Value, name: str) -> ast.expr:
    return replace(at, symbol=External(name)).held()

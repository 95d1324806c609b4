"""Following an expression to the one that it stands for: through names, attributes and calls.

This is the lazy half of evaluation. It is hopeful: it takes a function to do what its source
says, and an attribute to keep its first value. So only the review uses it, and never a build.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from kottoc._diagnostics import Fault
from kottoc._evaluate import containers, flow
from kottoc._evaluate.annotations import named_class
from kottoc._evaluate.classes import lineage
from kottoc._evaluate.resolver import Resolver
from kottoc._evaluate.review import Reading
from kottoc._evaluate.values import Either, Given, Unknown, Value, is_none
from kottoc._source import docstrings
from kottoc._source.imports import External, Symbol
from kottoc._source.scopes import Binding, Module, Scope
from kottoc._source.syntax import (
    FUNCTIONS,
    end,
    is_base_init,
    keywords,
    last_name,
    parameters,
    start,
)

_MAX_DEPTH = 40
_MAX_TOTAL = 200_000
_MAX_CALLS = 8
_MAX_OPTIONS = 200
# In `Given`, this name stands for the call that a function is being read for.
_CALL = "()"
_REFERENCES = (
    ast.Name,
    ast.Attribute,
    ast.Call,
    ast.Subscript,
    ast.Await,
    ast.NamedExpr,
    ast.IfExp,
)
_COLLECTIONS = (ast.List, ast.Dict, ast.Set, ast.ListComp, ast.DictComp, ast.BinOp, Either)


class Follower:
    """No method raises: what cannot be followed further comes back as it is."""

    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self.steps = 0
        self._depth = self._first_step = 0
        self._deciding = False

    @property
    def is_exhausted(self) -> bool:
        """Whether it has stopped following, which keeps the time for one module bounded."""
        return self.steps > _MAX_TOTAL

    def follow(self, value: Value) -> Value:
        if value.symbol or not isinstance(value.node, _REFERENCES):
            return value
        self.steps += 1
        self._first_step = self._first_step if self._depth else self.steps
        is_long = self._depth > _MAX_DEPTH or self.steps - self._first_step > _MAX_DEPTH**2
        if is_long or self.is_exhausted:
            return value
        self._depth += 1
        try:
            return self.step(value) or value
        except (Fault, Unknown, RecursionError):
            return value
        finally:
            self._depth -= 1

    def options(self, value: Value) -> list[Value]:
        """Return each thing other than None that an expression may be, as it is written."""
        found, waiting = [], [value]
        for _ in range(_MAX_OPTIONS):
            if not waiting:
                break
            held = self.follow(written := waiting.pop())
            match held.node:
                case Either(options=options):
                    waiting += options[::-1]
                case ast.IfExp(_, first, second) | ast.BoolOp(ast.Or(), [first, second]):
                    waiting += [held.part(second), held.part(first)]
                case _ if not held.is_nothing:
                    found.append(written)
        return found + waiting

    def step(self, value: Value) -> Value | None:
        match value.node:
            case ast.Name(name):
                return self._named(name, value)
            case ast.Attribute(owner, name):
                return self.attribute(self.follow(value.part(owner)), name, value)
            case ast.Await(inner) | ast.NamedExpr(value=inner):
                return self.follow(value.part(inner))
            case ast.Subscript(head, index) if not isinstance(index, ast.Slice):
                return self._item(self.follow(value.part(head)), value.part(index))
            case ast.Call(ast.Name("getattr"), [owner, attribute, *_]):
                if isinstance(key := self.follow(value.part(attribute)).node, ast.Constant):
                    return self.attribute(self.follow(value.part(owner)), str(key.value), value)
            case ast.Call(ast.Name("type"), [instance]):
                return self.class_of(self.follow(value.part(instance)))
            case ast.Call(function, arguments):
                callee = self.follow(value.part(function))
                if callee.external in ("typing.cast", "copy.copy", "copy.deepcopy") and arguments:
                    return self.follow(value.part(arguments[-1]))
                if isinstance(callee.node, ast.Lambda) and not callee.symbol:
                    names = (each.arg for each in callee.node.args.args)
                    given = dict(zip(names, map(value.part, arguments), strict=False))
                    return self.follow(callee.binding(given).part(callee.node.body))
                if callee.function and (result := self.result(callee, self.bind(callee, value))):
                    return self.follow(result)
        return None

    def decide(self, test: Value) -> bool | None:
        """Return the truth of a test, unless it asks an object, whose state may have changed."""
        if self._deciding or not test.given:
            return None
        self._deciding = True
        try:
            return bool(Reading(self).whole(test))
        except Unknown:
            return None
        finally:
            self._deciding = False

    def _named(self, name: str, value: Value) -> Value:
        given = value.variable(name)
        scope: Scope | None = value.scope
        while scope and name not in scope.by_name and (scope, name) not in value.given:
            scope = scope.parent
        bindings = scope.by_name.get(name, []) if scope else []
        if given and not bindings:
            return self.follow(given)
        is_local = scope and scope.owner and scope.owner.is_function
        is_header = any(isinstance(each.node, ast.With | ast.For) for each in bindings)
        if not (is_local or is_header or given) or any(each.imported for each in bindings):
            try:
                return self._held(
                    self.resolver.resolve(value.node, value.scope, as_value=True), value
                )
            except Fault as fault:
                if fault.diagnostic.code != "ambiguous-name" or not bindings:
                    raise
        assert scope
        options = []
        for binding, adds in flow.reaching(name, scope, value, self.decide):
            if adds:
                options.append(self._changed(flow.added(binding, value.given), binding, value))
            else:
                is_given = given and binding.value is None
                start_value = given if is_given else self._bound(binding, value)
                options.append(self._changed(start_value or value, binding, value))
        return self.follow(value.either(options)) if options else given or value

    def _held(self, symbol: Symbol, use: Value) -> Value:
        if not isinstance(symbol, Binding):
            return use.naming(symbol)
        value = self._changed(self._bound(symbol, use), symbol, use)
        if symbol.value and symbol.is_reassigned:
            value = use.either([value, use.naming(symbol)])
        return self.follow(value)

    def _bound(self, binding: Binding, use: Value) -> Value:
        """Return what a statement gives a name, or else the name with its binding as the symbol."""
        node, at = binding.node, Value(use.node, binding.scope, use.given)
        # In `server: FastMCP | None = None`, only the type tells.
        if binding.value and not (binding.annotation and is_none(binding.value)):
            return at.part(binding.value)
        if isinstance(node, ast.With):
            for item in node.items:
                is_file = last_name(item.context_expr) == "open"
                if is_file and last_name(item.optional_vars) == binding.name:
                    return at.part(item.context_expr)
        with suppress(Unknown):
            if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Tuple):
                options = self.options(at.part(node.value))
                turns = [containers.unpacked(node.targets[0], each, self) for each in options]
            elif isinstance(node, ast.For):
                turns = containers.turns(node.target, at.part(node.iter), self)
            else:
                turns = []
            if items := [turn[binding.name] for turn in turns if binding.name in turn]:
                return use.either(items)
        return use.naming(binding)

    def _changed(self, value: Value, binding: Binding, use: Value) -> Value:
        scope, until = binding.scope, flow.position(use, binding.scope)
        changes = scope.changes.get(binding.name, ())
        between = [s for s in changes if end(binding.node) <= start(s) and end(s) <= until]
        if not between:
            return value
        after = flow.changed(value, binding.name, between, scope, use.given)
        if after is value:
            return value
        # Any object may have a method `add` or `update`.
        held = self.follow(value).node
        is_plain = isinstance(held, _COLLECTIONS) or last_name(held) in ("list", "dict", "copy")
        methods = {last_name(each.value) for each in between if isinstance(each, ast.Expr)}
        return after if is_plain or methods & {"append", "extend"} else value

    def _item(self, owner: Value, index: Value) -> Value | None:
        if owner.cls or (owner.external and owner.external.rpartition(".")[2][:1].isupper()):
            return None if owner.external.startswith("typing.") else owner  # `Agent[Deps, str]`
        if owner.symbol or not isinstance(owner.node, ast.Dict | ast.Constant):
            return None
        table = containers.entries(owner, self)
        try:
            item = table.get(str(Reading(self).whole(index)))
        except Unknown:
            return index.either(table.values()) if table else None
        return item and self.follow(item)

    def attribute(self, owner: Value, name: str, at: Value) -> Value | None:
        """Return an attribute of something that has been followed."""
        if (defined := owner.function or owner.cls) and name in ("__name__", "__doc__"):
            if assigned := self.assigned(defined, name):
                return self.follow(replace(assigned, given=owner.given))
            doc = docstrings.as_attribute(defined.docstring) or None
            return Value.of(defined).literal(defined.name if name == "__name__" else doc)
        if isinstance(owner.symbol, External | Module):
            found = self.resolver.member(owner.symbol, name)
            return self._held(found, at) if found else None
        kind = owner if owner.cls else self.class_of(owner)
        if not (kind and kind.cls) or (self._deciding and not owner.cls):
            return None
        if name == "__class__":
            return kind
        call = owner if isinstance(owner.node, ast.Call) and not owner.symbol else None
        for cls in lineage(kind.cls, self.resolver).classes:
            if not owner.cls and (stored := self._stored(cls, name, owner, call)):
                return self.follow(stored)
            call = self._base_init(cls, call)
            if name in cls.body.by_name:
                return self._member(cls.body.by_name[name], owner, kind, at)
        return None

    def _member(self, bindings: list[Binding], owner: Value, kind: Value, at: Value) -> Value:
        member = next((b for b in bindings if _is_property(b)), bindings[-1])
        if (
            member.value is None
            and member.annotation
            and isinstance(owner.node, ast.Call)
            and (field := keywords(owner.node).get(member.name))
        ):
            return self.follow(owner.part(field))
        if not member.is_function:
            return self._field(self._held(member, at), member, owner)
        receiver = kind if "classmethod" in map(last_name, member.decorators) else owner
        first = member.body.bindings[:1] if is_method(member) else []
        given = {**at.given, **{(member.body, each.name): receiver for each in first}}
        method = replace(at, given=given, symbol=member)
        if _is_property(member) and (result := self.result(method, given)):
            found = self.follow(result)
            return found if not found.symbol or self.class_of(found) else method
        return method

    def _field(self, value: Value, member: Binding, owner: Value) -> Value:
        """Return a field's argument, or its default without the `Field(...)` around it."""
        if isinstance(owner.node, ast.Call) and (given := keywords(owner.node).get(member.name)):
            return self.follow(owner.part(given))
        if not (isinstance(call := value.node, ast.Call) and last_name(call).lower() == "field"):
            return value
        if factory := keywords(call).get("default_factory"):
            return self.follow(value.part(factory).called())
        default = keywords(call).get("default") or next(iter(call.args), None)
        is_given = default and getattr(default, "value", None) is not ...
        return self.follow(value.part(default)) if default and is_given else value

    def _stored(self, cls: Binding, name: str, instance: Value, call: Value | None) -> Value | None:
        """Return the `x` of the first `self.name = x` that is not None. `call` is of `__init__`."""
        if name not in cls.scope.module.words.lines:
            return None
        for method in (each for each in cls.body.bindings if each.is_function):
            for stored in self._assignments(method.body, "self", name):
                given: Given = {(method.body, "self"): instance}
                if method.name == "__init__" and call:
                    given = {**self.bind(call.naming(method), call), **given}
                changes = method.body.changes["self"]
                later = [each for each in changes if start(each) > start(stored.node)]
                added = [each for each in later if isinstance(each, ast.Expr | ast.AugAssign)]
                stored = replace(stored, given=given)
                return flow.changed(stored, f"self.{name}", added, method.body, given)
        return None

    def _base_init(self, cls: Binding, call: Value | None) -> Value | None:
        """Return the call that a class's base gets, when the class gets `call`."""
        for init in (each for each in cls.body.by_name.get("__init__", ()) if each.is_function):
            for statement, _ in init.body.statements:
                if isinstance(statement, ast.Expr) and is_base_init(statement.value):
                    given = self.bind(call.naming(init), call) if call else {}
                    return Value(statement.value, init.body, given)
            return None
        return call

    def assigned(self, defined: Binding, name: str) -> Value | None:
        """Return the `x` of `function.name = x`, written beside the function."""
        return next(self._assignments(defined.scope, defined.name, name), None)

    def _assignments(self, scope: Scope, owner: str, name: str) -> Iterator[Value]:
        written = (each.value for each in scope.assignments(owner, name))
        return (Value(each, scope) for each in written if each and not is_none(each))

    def class_of(self, value: Value) -> Value | None:
        """Return the class of a followed value, where a constructor or an annotation says it."""
        symbol = value.symbol
        if isinstance(value.node, Either):
            options = (self.follow(each) for each in self.options(value))
            plain = (each for each in options if not isinstance(each.node, Either))
            return next(filter(None, map(self.class_of, plain)), None)
        if isinstance(value.node, ast.Call) and not symbol:
            callee = self.follow(value.part(value.node.func))
            if not callee.function:
                return callee if callee.cls or callee.external else None
            return self.annotated(vars(callee.function.node)["returns"], callee.function.scope)
        if not isinstance(symbol, Binding):
            return None
        if _is_property(symbol):
            return self.annotated(vars(symbol.node)["returns"], symbol.scope)
        if isinstance(symbol.node, ast.arg) and (method := symbol.scope.owner):
            if symbol.name in ("self", "cls") and (cls := method.scope.owner) and cls.is_class:
                return replace(value, symbol=cls)
            return self.annotated(symbol.node.annotation, method.scope)
        return self.annotated(symbol.annotation, symbol.scope)

    def annotated(self, node: ast.expr | None, scope: Scope) -> Value | None:
        """Return the class that an annotation names, optional or not."""
        written = named_class(Value(node, scope), self.resolver) if node else None
        found = written and self.follow(written)
        return found if found and (found.cls or found.external) else None

    def bind(self, callee: Value, call: Value) -> Given:
        """Return what the parameters of a project's function stand for in a call of it."""
        function = callee.function
        assert function and isinstance(function.node, FUNCTIONS)
        assert isinstance(call.node, ast.Call)
        signature, skipped = function.node.args, is_method(function)
        declared = parameters(function.node)[skipped:]
        names = {each.arg for each, _, _ in declared}
        by_position = (signature.posonlyargs + signature.args)[skipped:]
        found: dict[str, Value] = {}
        # What is unpacked may replace any default.
        if "**" not in keywords(call.node):
            found = {p.arg: Value(default, function.scope) for p, default, _ in declared if default}
        found |= {p.arg: call.part(a) for p, a in zip(by_position, call.node.args, strict=False)}
        found |= {
            name: call.part(node) for name, node in keywords(call.node).items() if name in names
        }
        if signature.vararg:
            found[signature.vararg.arg] = call.made(ast.Tuple(call.node.args[len(by_position) :]))
        if signature.kwarg:
            others = [each for each in call.node.keywords if each.arg not in names]
            keys = [call.literal(each.arg).node if each.arg else None for each in others]
            found[signature.kwarg.arg] = call.made(ast.Dict(keys, [each.value for each in others]))
        return {**callee.given, **{(function.body, name): each for name, each in found.items()}}

    def result(self, callee: Value, given: Given) -> Value | None:
        """Return what a function may return."""
        assert callee.function
        call = callee.function.body, _CALL
        if call in given or sum(name == _CALL for _, name in given) >= _MAX_CALLS:
            return None
        results = list(flow.results(callee.function, {**given, call: callee}, self.decide))
        return callee.either(results) if results else None


def is_method(function: Binding) -> bool:
    """Return whether Python passes the first argument itself."""
    in_class = isinstance(function.scope.node, ast.ClassDef)
    return in_class and "staticmethod" not in map(last_name, function.decorators)


def _is_property(binding: Binding) -> bool:
    return any(last_name(each).endswith("property") for each in binding.decorators)

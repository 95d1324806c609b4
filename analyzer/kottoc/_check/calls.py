"""Finding the calls into kotto in a module. What cannot be told for sure is left alone."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from kottoc._diagnostics import Fault
from kottoc._evaluate.annotations import named_class
from kottoc._evaluate.classes import lineage
from kottoc._evaluate.resolver import Resolver
from kottoc._evaluate.values import Value
from kottoc._source import wellknown
from kottoc._source.calls import calls_in
from kottoc._source.imports import External, Symbol
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import FUNCTIONS, last_name

GENERATING = ("gen", "agen", "stream", "astream")
RUNNING = ("run", "arun")

_CHAT = External("kotto.Chat")
_METHODS = (*GENERATING, *RUNNING, "enable")
_MAX_STEPS = 20


@dataclass(frozen=True)
class Call:
    name: str
    """As `gen` or `Thought.opening`. A chat's method goes by the name of its one-shot twin."""
    node: ast.Call
    scope: Scope


class Calls:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        module = resolver.modules.main
        # Following a call parses the modules on its way. That is worth it only in a file that
        # names kotto, and may so have given its functions other names.
        names = {*wellknown.FROM_KOTTO, "opening", "closing"}
        if "kotto" in module.text:
            names.update(each.name for each in module.scope.bindings if each.imported)
            names = module.words.with_renames(names)
        lines = module.words.mentions(names)
        self._written = [
            pair for pair in calls_in(module.scope, lines) if last_name(pair[0]) in names
        ]

    def __iter__(self) -> Iterator[Call]:
        for node, scope in self._written:
            if name := self._callee(node, scope):
                yield Call(name, node, scope)

    def origin(self, node: ast.expr, scope: Scope) -> Symbol | None:
        with suppress(Fault, RecursionError):
            return self.resolver.origin(node, scope)
        return None

    def class_of(self, node: ast.expr | None, scope: Scope, steps: int = 0) -> Symbol | None:
        """Return the class of a value, where a constructor or an annotation says it."""
        if steps > _MAX_STEPS:
            return None
        steps += 1
        match node:
            case ast.Await(value) | ast.NamedExpr(value=value):
                return self.class_of(value, scope, steps)
            case ast.BoolOp(values=options):
                return next(filter(None, (self.class_of(v, scope, steps) for v in options)), None)
            case ast.Call(function):
                made = self.origin(function, scope)
                if made in (_CHAT, External("kotto.Chat.recover")):
                    return _CHAT
                if isinstance(made, Binding) and isinstance(made.node, FUNCTIONS):
                    return self._annotated(made.node.returns, made.header)
                return made if isinstance(made, Binding) and made.is_class else None
            case ast.Attribute(value, name) if isinstance(
                owner := self.class_of(value, scope, steps), Binding
            ):
                return self._attribute(owner, name, steps)
            case ast.Name() | ast.Attribute():
                with suppress(Fault, RecursionError):
                    found = self.resolver.resolve(node, scope, as_value=True)
                    return self._held(found, steps) if isinstance(found, Binding) else None
        return None

    def _callee(self, node: ast.Call, scope: Scope) -> str:
        if not isinstance(function := node.func, ast.Name | ast.Attribute):
            return ""
        if (name := self.resolver.known(function, scope)).startswith("kotto."):
            return "" if name.startswith("kotto.Chat.") else name.removeprefix("kotto.")
        if not isinstance(function, ast.Attribute) or function.attr not in _METHODS:
            return ""
        with self.resolver.probing(scope), suppress(Fault, RecursionError):
            owner = self.class_of(function.value, scope)
            if isinstance(owner, Binding):
                family = lineage(owner, self.resolver)
                inherited = not family.attribute(function.attr, self.resolver)
                owner = _CHAT if inherited and family.external(_CHAT.name) else None
            return function.attr if owner == _CHAT else ""
        return ""

    def _held(self, binding: Binding, steps: int) -> Symbol | None:
        """Return the class of what a variable, a parameter or a property holds."""
        node, function = binding.node, binding.scope.owner
        if isinstance(node, ast.arg) and function:
            if node.annotation:
                return self._annotated(node.annotation, function.header)
            if binding is not binding.scope.bindings[0]:
                return None
            if function in self._handed_a_chat:
                return _CHAT
            owner = function.scope.owner
            return owner if node.arg == "self" and owner and owner.is_class else None
        if isinstance(node, FUNCTIONS):
            is_property = any(last_name(d).endswith("property") for d in binding.decorators)
            return self._annotated(node.returns, binding.header) if is_property else None
        declared = self._annotated(binding.annotation, binding.scope)
        return declared or self.class_of(binding.value, binding.scope, steps)

    def _attribute(self, cls: Binding, name: str, steps: int) -> Symbol | None:
        for each in lineage(cls, self.resolver).classes:
            found = [self._held(binding, steps) for binding in each.body.by_name.get(name, [])]
            for method in (binding for binding in each.body.bindings if binding.is_function):
                for statement in method.body.assignments("self", name):
                    annotation = getattr(statement, "annotation", None)
                    found.append(self._annotated(annotation, method.body))
                    found.append(self.class_of(statement.value, method.body, steps + 4))
            if classes := set(filter(None, found)):
                return classes.pop() if len(classes) == 1 else None
        return None

    def _annotated(self, node: ast.expr | None, scope: Scope) -> Symbol | None:
        if node is None:
            return None
        written = named_class(Value(node, scope), self.resolver)
        found = self.origin(written.node, written.scope) if written else None
        return found if found == _CHAT or getattr(found, "is_class", False) else None

    @cached_property
    def _handed_a_chat(self) -> list[Symbol | None]:
        """An actor's behaviour and a mode's function take a chat first, annotated or not."""
        return [
            self.origin(node.args[0], scope)
            for node, scope in self._written
            if node.args and self.resolver.known(node, scope) in ("kotto.Actor", "kotto.Mode")
        ]

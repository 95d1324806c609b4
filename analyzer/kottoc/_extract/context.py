"""What one build has gathered so far, and where a type expression is being read."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from kotto._manifest.nodes import Definition, ImportPath, Named, Type
from kottoc import _files
from kottoc._diagnostics import Diagnostic, Fault, Place
from kottoc._evaluate.resolver import Resolver
from kottoc._extract import advice
from kottoc._source import branches, docstrings
from kottoc._source.comments import Comments
from kottoc._source.scopes import Binding, Scope

_PUBLIC_MODULES = (
    "kotto",
    *(f"kotto.{each}" for each in ("events", "models", "toolbox", "testing", "mcp", "temporal")),
)


@dataclass
class Extraction:
    resolver: Resolver
    comments: Comments = field(default_factory=Comments)
    diagnostics: list[Diagnostic] = field(default_factory=list)
    advice: list[Diagnostic] = field(default_factory=list)
    """Warnings that only `kottoc check` reports."""
    definitions: dict[str, Definition] = field(default_factory=dict)
    faults: dict[str, list[Diagnostic]] = field(default_factory=dict)
    """By a definition's key: why it cannot be decoded. That matters only if it has to be."""
    waiting: list[Callable[[], None]] = field(default_factory=list)
    """Definitions that are named and not yet read. A queue avoids cycles and deep recursion."""
    abridged: set[str] = field(default_factory=set)
    """The keys that only results have named so far. Any other use reads them again, in full."""
    keys: dict[tuple[Binding, object], str] = field(default_factory=dict)
    places: dict[tuple[str, ...], Place] = field(default_factory=dict)
    strays: dict[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)

    context_owner: Callable[[str, str], str] = lambda module, name: ""
    """Gives the framework that fills a parameter of a module's type, if any does."""

    def at(self, scope: Scope) -> Context:
        """Return a context that reports its faults as the build's errors."""
        return Context(self, scope, self.diagnostics)

    def read_waiting(self) -> None:
        """Read every definition that has been named so far, and those that they name."""
        while self.waiting:
            self.waiting.pop(0)()

    def warn(self, place: Place, code: str, message: str, remedy: str) -> None:
        self.diagnostics.append(Diagnostic(place, code, message, remedy, "warning"))

    def advise(self, place: Place, code: str, message: str, remedy: str) -> None:
        """Note a warning for `kottoc check`, unless the code is an installed package's."""
        if place.path == self.resolver.modules.main.path or not _files.is_installed(place.path):
            self.advice.append(Diagnostic(place, code, message, remedy, "warning"))

    def path(self, binding: Binding) -> ImportPath:
        if not branches.exists_at_run_time(binding):
            message = f"`{binding.name}` is defined only for type checkers"
            raise Fault(binding.place, "not-importable", message, "move it out of the `if`")
        if binding.is_class and (later := branches.replacement(binding)):
            message = f"`{binding.name}` is replaced on line {later.place.line}"
            raise Fault(binding.place, "not-importable", message, "rename one of the two")
        return ImportPath(self.module_of(binding) or "", binding.qualified_name)

    def module_of(self, binding: Binding) -> str | None:
        """Return the module that a manifest names for a binding.

        kotto's own files may move, so its types go by their public modules. None if there is none.
        """
        name = self.resolver.modules.reference(binding.scope.module)
        if not (name.startswith("kotto.") and "._" in name):
            return name
        for public in _PUBLIC_MODULES:
            module = self.resolver.modules.absolute(public)
            if module and self.resolver.member(module, binding.name) is binding:
                return public
        return None

    def comment(self, binding: Binding) -> str:
        """Return the comments of a declaration that is sent, and warn of doubtful text on it."""
        comment = self.comments.of(binding.node, binding.scope.module)
        if binding.is_class or binding.is_function:
            advice.check_text(binding, comment, self)
        return comment

    def text(self, binding: Binding) -> str:
        """Return an assignment's comments and the docstring under it."""
        return join_texts(self.comment(binding), docstrings.cleaned(binding.docstring))


@dataclass(frozen=True)
class Context:
    build: Extraction
    scope: Scope
    faults: list[Diagnostic]
    variables: Mapping[Binding, Type] = field(default_factory=dict)
    """What each type variable in scope stands for."""
    self_type: Named | None = None
    by_pydantic: bool = False
    """Whether pydantic is handed the real object, and so enforces what kotto cannot read."""
    alias_generator: tuple[ast.expr, Scope] | None = None
    """The enclosing model's generator, which pydantic also applies to dataclasses inside it."""
    depth: int = 0
    result_of: Binding | None = None
    """The tool whose result is being read. There, an installed package's types are only named."""

    @property
    def resolver(self) -> Resolver:
        return self.build.resolver

    def inside(self, scope: Scope) -> Context:
        return self if scope is self.scope else replace(self, scope=scope)

    def known(self, node: ast.expr | None) -> str:
        return self.resolver.known(node, self.scope)

    def constant(self, node: ast.expr) -> Any:
        return self.resolver.constant(node, self.scope)

    def string(self, node: ast.expr) -> str:
        if not isinstance(value := self.constant(node), str):
            raise self.scope.fault(node, "not-static", "this must be text", "write a string")
        return value

    def followed(self, node: ast.expr) -> tuple[ast.expr, Context]:
        """Return the expression that a name was assigned, as `Field(gt=0)` for `POSITIVE`."""
        if isinstance(node, ast.Name | ast.Attribute):
            symbol = self.resolver.resolve(node, self.scope, as_value=True)
            if isinstance(symbol, Binding) and symbol.value:
                with self.resolver.following(symbol):
                    return self.inside(symbol.scope).followed(symbol.value)
        return node, self

    def call_of(
        self, node: ast.expr | None, names: Container[str]
    ) -> tuple[ast.Call, Context] | None:
        """Return the call of one of `names` that a value is or was assigned. It never raises."""
        modules = self.resolver.modules
        consulted = set(modules.consulted)
        with suppress(Fault), self.resolver.probing(self.scope):
            call, inner = self.followed(node) if node else (None, self)
            if isinstance(call, ast.Call) and inner.known(call) in names:
                return call, inner
        modules.consulted = consulted
        return None

    @contextmanager
    def noting(self, node: ast.AST) -> Iterator[None]:
        """Record a fault that is raised inside the block, and go on after it."""
        try:
            yield
        except Fault as fault:
            self.faults.append(fault.diagnostic)
        except RecursionError:
            message, remedy = "this is nested too deeply", "split it into fewer levels"
            self.faults.append(self.scope.fault(node, "too-deep", message, remedy).diagnostic)


def join_texts(*texts: str) -> str:
    """Join texts from several places, leaving out each that another one already says."""
    kept: list[str] = []
    for text in filter(None, texts):
        if not any(repeats(text, earlier) for earlier in kept):
            kept = [*(earlier for earlier in kept if not repeats(earlier, text)), text]
    return "\n".join(kept)


def repeats(text: str, other: str) -> bool:
    """Return whether a text has only sentences of another, ignoring wrapping and full stops."""
    others = set(_sentences(other))
    return text.split() == other.split() or others.issuperset(_sentences(text))


def _sentences(text: str) -> list[str]:
    parts = (" ".join(each.split()) for each in re.split(r"(?<=[.!?])\s+|\n(?=[A-Z])", text))
    return [each[:1].lower() + each[1:].rstrip(".") for each in parts if each]

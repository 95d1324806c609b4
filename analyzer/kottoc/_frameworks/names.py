"""The resolvers for other frameworks' tools: one to find them, and one to read their types."""

import ast
from contextlib import suppress

from kottoc._diagnostics import Fault
from kottoc._evaluate.resolver import Resolver
from kottoc._frameworks.catalog import Catalog
from kottoc._source.imports import External, Symbol
from kottoc._source.modules import Modules
from kottoc._source.scopes import Binding, Import, Module, Scope
from kottoc._source.syntax import Position


class QuickResolver(Resolver):
    """It remembers its answers, so it does not tell exactly which files each depends on."""

    def __init__(self, modules: Modules) -> None:
        super().__init__(modules)
        self._names: dict[tuple[Module, str], Symbol] = {}
        self._known: dict[tuple[ast.expr | None, Scope], str] = {}

    def known(self, node: ast.expr | None, scope: Scope) -> str:
        if isinstance(node, ast.Name) and isinstance(
            found := self._remembered(node.id, scope), External
        ):
            return found.name
        if (node, scope) not in self._known:
            self._known[node, scope] = super().known(node, scope)
        return self._known[node, scope]

    def member(self, owner: Symbol, name: str) -> Symbol | None:
        # kotto cannot decode with pydantic 1, but its schemas are much the same.
        is_old = isinstance(owner, External) and owner.name == "pydantic.v1"
        return super().member(External("pydantic") if is_old else owner, name)

    def _visible(self, name: str, scope: Scope, at: Position, as_value: bool) -> Symbol | None:
        found = self._remembered(name, scope) or super()._visible(name, scope, at, as_value)
        if found and _is_fixed(name, scope):
            self._names[scope.module, name] = found
        return found

    def _remembered(self, name: str, scope: Scope) -> Symbol | None:
        found = self._names.get((scope.module, name))
        return found if found and _is_fixed(name, scope) else None


def _is_fixed(name: str, scope: Scope) -> bool:
    """Return whether a name is a built-in or a lone import, and so the same all over its module."""
    while scope.parent:
        if name in scope.by_name:
            return False
        scope = scope.parent
    match scope.by_name.get(name):
        case None | [Binding(imported=Import())]:
            return "*" not in scope.by_name
    return False


class ProjectResolver(QuickResolver):
    """Whatever comes from another package is known by its dotted name, installed or not."""

    def __init__(self, modules: Modules, catalog: Catalog) -> None:
        super().__init__(modules)
        self._catalog = catalog
        self._imports: dict[Binding, Module | External] = {}

    def _module(self, binding: Binding) -> Module | External:
        if binding not in self._imports:
            self._imports[binding] = self._imported(binding)
        return self._imports[binding]

    def _imported(self, binding: Binding) -> Module | External:
        imported = binding.imported
        assert imported
        top = imported.module.partition(".")[0]
        if imported.level:
            return super()._module(binding)
        # The project may be the framework itself, or have a folder that is named like it.
        if (top, imported.attribute) not in self._catalog.exports and not self.modules.is_installed(
            top
        ):
            with suppress(Fault):
                module = super()._module(binding)
                if not self._catalog.is_package(top) or self._has(module, imported.attribute):
                    return module
        return External(imported.module)

    def _has(self, module: Module | External, name: str | None) -> bool:
        return bool(name and self.member(module, name))

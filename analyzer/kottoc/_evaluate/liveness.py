"""Which bindings take effect, as far as the tests of their branches are constants."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from kottoc._diagnostics import Fault
from kottoc._source import branches
from kottoc._source.scopes import Binding, Scope

if TYPE_CHECKING:
    from kottoc._evaluate.resolver import Resolver


class Liveness:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._undecided: set[tuple[ast.AST, bool]] = set()
        """The tests of branches that have been tried, and cannot be told."""

    def bindings(self, scope: Scope) -> Iterator[Binding]:
        """Yield a scope's bindings, without those in branches that are known not to run."""
        return (binding for binding in scope.bindings if self.is_live(binding))

    def is_live(self, binding: Binding) -> bool:
        return not binding.guards or self.runs(binding) is not False

    def runs(self, binding: Binding) -> bool | None:
        """Return whether the branch that holds a binding is taken; None if that cannot be told."""
        resolver = self._resolver
        answer: bool | None = True
        for test, taken in binding.guards:
            if isinstance(test, ast.Try | ast.TryStar):
                continue
            for_checkers = branches.is_for_checkers(test, taken)
            if for_checkers is not None and branches.has_run_time_version(binding):
                if for_checkers:
                    return False
                continue
            if (test, resolver.skips_installed) in self._undecided:
                answer = None
                continue
            consulted, constants = set(resolver.modules.consulted), dict(resolver.constants)
            try:
                with resolver.following((binding, "guard")):
                    if not isinstance(test, ast.expr):
                        answer = None
                    elif bool(resolver.constant(test, binding.scope)) != taken:
                        return False
            except Fault:
                resolver.modules.consulted, answer = consulted, None
                if not resolver.is_following:
                    self._undecided.add((test, resolver.skips_installed))
            finally:
                # The branch may have nothing to do with a mark.
                resolver.constants = constants
        return answer

"""What a name means where it is written, across imports, without running anything."""

import ast
import builtins
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from kotto._manifest.freshness import PLAIN_CONSTANTS
from kottoc._diagnostics import Fault
from kottoc._evaluate.evaluator import Evaluator
from kottoc._evaluate.liveness import Liveness
from kottoc._source import branches, imports, wellknown
from kottoc._source.imports import External, Symbol
from kottoc._source.modules import Modules
from kottoc._source.scopes import Binding, Import, Module, Scope
from kottoc._source.syntax import END, Position, end, last_name, root_name, start


class Resolver:
    """Each method raises `Fault` for what it cannot tell, unless it says otherwise."""

    def __init__(self, modules: Modules) -> None:
        self.modules = modules
        self._following: list[object] = []
        self.skips_installed = False
        self.liveness = Liveness(self)
        self.constants: dict[str, object] = {}
        """The values that were taken from other modules, by their dotted names in the main one."""

    def resolve(self, node: ast.expr, scope: Scope, *, as_value: bool = False) -> Symbol:
        """Return the meaning of a dotted name. Imports are followed; assignments are not."""
        match node:
            case ast.Name(name):
                if found := self._visible(name, scope, start(node), as_value):
                    return found
                message, remedy = f"cannot find `{name}`", "define or import it at module level"
            case ast.Attribute(value, name):
                if found := self.member(self.origin(value, scope), name):
                    return found
                message = f"cannot find `{name}` in `{last_name(value)}`"
                remedy = "check the spelling, or import it from the module that defines it"
            case _:
                message = "this is only known once the module has run"
                raise scope.fault(node, "not-static", message, "write it out, or use a plain name")
        raise scope.fault(node, "unresolved-name", message, remedy)

    def origin(self, node: ast.expr, scope: Scope) -> Symbol:
        """Return what `resolve` does, but follow assignments that only rename a thing too."""
        symbol = self.resolve(node, scope)
        if isinstance(symbol, Binding) and (renamed := self.renamed(symbol)):
            with self.following(symbol):
                return self.origin(renamed, symbol.header)
        return symbol

    def renamed(self, binding: Binding) -> ast.expr | None:
        """Return the `B` of `A = B` or `A = schema(B)`."""
        value = self.unmarked(binding)
        return value if isinstance(value, ast.Name | ast.Attribute) else None

    def unmarked(self, binding: Binding) -> ast.expr | None:
        """Return an assignment's value, without a mark that is called on it."""
        match binding.value:
            case ast.Call(function, [marked]) if last_name(function) != binding.name:
                with self.following((binding, "mark")):
                    if self.known(function, binding.scope) in ("kotto.schema", "kotto.use"):
                        return marked
        return binding.value

    def known(self, node: ast.expr | None, scope: Scope) -> str:
        """Return the canonical name of a library's object, or "". It never raises.

        This is asked of code that may have nothing to do with a mark. So it opens no installed
        package on the off chance, and the files on the way count only if there is an answer.
        """
        while isinstance(node, ast.Call | ast.Subscript):
            node = node.func if isinstance(node, ast.Call) else node.value
        if not isinstance(node, ast.Name | ast.Attribute):
            return ""
        consulted = set(self.modules.consulted)
        with suppress(Fault, RecursionError), self.probing(scope, last_name(node)):
            if isinstance(symbol := self.origin(node, scope), External):
                return symbol.name
        self.modules.consulted = consulted
        return ""

    @contextmanager
    def probing(self, scope: Scope, name: str = "") -> Iterator[None]:
        """Open no installed package inside the block, unless `name` is a mark from one."""
        skipping, module = self.skips_installed, scope.module.name
        from_library = module is not None and self.modules.is_installed(module)
        self.skips_installed = not from_library and name not in wellknown.MARKS
        try:
            yield
        finally:
            self.skips_installed = skipping

    def constant(self, node: ast.expr, scope: Scope) -> Any:
        return Evaluator(self).constant(node, scope)

    def note_constant(self, node: ast.expr, scope: Scope, binding: Binding, value: object) -> None:
        """Note an imported value, so that the runner can tell if some other module patched it."""
        main = self.modules.main
        if scope.module is main and binding.scope.module is not main:
            roots = main.scope.by_name.get(root_name(node), [])
            if (
                len(roots) <= 1
                and type(value) in PLAIN_CONSTANTS
                and root_name(node) not in (scope.by_name if scope.owner else ())
            ):
                self.constants[ast.unparse(node)] = value

    def member(self, owner: Symbol, name: str) -> Symbol | None:
        match owner:
            case External():
                return External(wellknown.canonical(f"{owner.name}.{name}"))
            case Module():
                symbol = self._exported(owner, name) or self.modules.submodule(owner, name)
                if isinstance(symbol, Module):
                    self.modules.importers.setdefault(symbol, set()).add(owner)
                return symbol
            case Binding(node=ast.ClassDef(bases=bases)):
                if found := self._bound(owner.body, name, END):
                    return found
                with self.following((owner, name)):
                    for base in bases:
                        head = base.value if isinstance(base, ast.Subscript) else base
                        parent = self.origin(head, owner.header)
                        if isinstance(parent, Binding) and (found := self.member(parent, name)):
                            return found
        return None

    @property
    def is_following(self) -> bool:
        return bool(self._following)

    @contextmanager
    def following(self, step: Binding | tuple[Binding, str]) -> Iterator[None]:
        """Raise `alias-cycle` if following this name leads back to it inside the block."""
        if step in self._following:
            binding = step if isinstance(step, Binding) else step[0]
            circle = self._following[self._following.index(step) :]
            names = [each.name for each in circle if isinstance(each, Binding)] or [binding.name]
            message = (
                f"`{binding.name}` is defined by itself: {' -> '.join([*names, binding.name])}"
            )
            raise Fault(binding.place, "alias-cycle", message, "give one of them a real definition")
        self._following.append(step)
        try:
            yield
        finally:
            self._following.pop()

    def _visible(self, name: str, scope: Scope, at: Position, as_value: bool) -> Symbol | None:
        inner: Scope | None = scope
        while inner:
            in_class = isinstance(inner.node, ast.ClassDef)
            if found := self._bound(inner, name, at, types_only=in_class and not as_value):
                return found
            if inner.owner:
                # Inside a class, its own name means the class.
                at = end(inner.owner.node)
            inner = inner.parent
        if hasattr(builtins, name) and not branches.defines_class(scope.module.scope, name):
            return External(f"builtins.{name}")
        # A quoted or postponed annotation may name what comes later.
        inner = scope
        while inner:
            if found := self._bound(inner, name, END, types_only=inner.owner is not None):
                return found
            inner = inner.parent
        return None

    def _bound(
        self, scope: Scope, name: str, at: Position, *, types_only: bool = False
    ) -> Symbol | None:
        """Return the last binding before a position that takes effect."""
        self.modules.consulted.add(scope.module.path)
        if name not in scope.by_name and "*" not in scope.by_name:
            return None
        candidates = [
            binding
            for binding in scope.by_name.get(name, []) + scope.by_name.get("*", [])
            if (end(binding.node) <= at or scope.node is None)
            and not (types_only and branches.is_member(binding))
            and not (binding.annotation and binding.value is None)
        ]
        if len(candidates) == 1 and not candidates[0].guards and candidates[0].name != "*":
            return self._target(candidates[0], name)
        # What a `try` binds comes before what its handlers fall back on.
        candidates.sort(key=lambda binding: (not branches.in_handler(binding), start(binding.node)))
        found: dict[Symbol, Binding] = {}
        missing: Fault | None = None
        passed_over: list[Import] = []
        for binding in reversed(candidates):
            if (runs := self.liveness.runs(binding)) is False:
                continue
            if missing and branches.in_handler(binding) and branches.is_placeholder(binding):
                continue
            try:
                symbol = self._target(binding, name)
            except Fault as fault:
                tried = branches.is_tried(binding)
                if fault.diagnostic.code != "missing-module" or not (tried or binding.name == "*"):
                    raise
                missing = missing or fault
                passed_over += filter(None, [binding.imported])
                continue
            if symbol:
                found.setdefault(symbol, binding)
                if runs:
                    break
            elif binding.imported and branches.is_tried(binding):
                passed_over.append(binding.imported)
        if len(found) > 1:
            message = (
                f"which `{name}` is meant depends on a condition that is only known at run time"
            )
            raise Fault(
                next(iter(found.values())).place, "ambiguous-name", message, "define it once"
            )
        if missing and not found and not hasattr(builtins, name):
            raise missing
        for imported in passed_over if found else ():
            self.modules.note_missing(scope.module, imported)
        return next(iter(found), None)

    def _target(self, binding: Binding, name: str) -> Symbol | None:
        """Return what a binding stands for, or None if an import is circular or lacks the name."""
        if (imported := binding.imported) is None:
            return binding
        if (binding, name) in self._following:
            return None
        with self.following((binding, name)):
            module = self._module(binding)
            if imported.attribute is None:
                return module
            if imported.attribute == "*":
                return (
                    self.member(module, name)
                    if imports.in_star(module, name, self.modules, self.constant)
                    else None
                )
            if found := self.member(module, imported.attribute):
                return found
        message = f"cannot find `{imported.attribute}` in `{'.' * imported.level}{imported.module}`"
        remedy = "check the spelling, or import it from the module that defines it"
        tried = branches.is_tried(binding)
        raise Fault(
            binding.place, "missing-module" if tried else "unresolved-name", message, remedy
        )

    def _module(self, binding: Binding) -> Module | External:
        return imports.module_of(binding, self.modules, skip_installed=self.skips_installed)

    def _exported(self, module: Module, name: str) -> Symbol | None:
        if name in wellknown.FROM_KOTTO and module.path.parts[-2:] == ("kotto", "__init__.py"):
            return External(f"kotto.{name}")
        if found := self._bound(module.scope, name, END):
            return found
        # A module that makes its names on demand lists them in a stub.
        stub = self.modules.stub(module)
        return self._bound(stub.scope, name, END) if stub else None

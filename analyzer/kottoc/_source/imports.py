"""What an import statement leads to: a module's source, or a library that is known by name."""

import ast
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from kottoc._diagnostics import Fault
from kottoc._source import wellknown
from kottoc._source.modules import Modules
from kottoc._source.scopes import Binding, Module, Scope


@dataclass(frozen=True)
class External:
    """Something in a well-known library, by its canonical dotted name."""

    name: str


class MissingModule(Fault):
    """An import was not followed: its module is absent, or is installed and left unopened."""

    def __init__(self, binding: Binding, message: str, remedy: str) -> None:
        super().__init__(binding.place, "missing-module", message, remedy)
        self.binding = binding


Symbol: TypeAlias = External | Module | Binding


def module_of(binding: Binding, modules: Modules, *, skip_installed: bool) -> Module | External:
    """Return the module that an import names, or raise `MissingModule`."""
    assert binding.imported
    name, level = binding.imported.module, binding.imported.level
    top = name.partition(".")[0]
    if level:
        module = modules.relative(binding.scope.module, level, name)
    elif top in wellknown.LIBRARIES | wellknown.ALWAYS_LOADED or (
        top in sys.stdlib_module_names and not modules.is_own(top)
    ):
        return External(name)
    elif top == "kotto" and binding.imported.attribute in wellknown.FROM_KOTTO:
        return External("kotto")
    elif skip_installed and top != "kotto" and modules.is_installed(name):
        module = None
    else:
        module = modules.absolute(name)
    if module is None:
        message = f"cannot find the source of the module `{'.' * level}{name}`"
        remedy = "install it where kottoc runs, or give its folder with --search-path"
        raise MissingModule(binding, message, remedy)
    modules.importers.setdefault(module, set()).add(binding.scope.module)
    return module


def in_star(
    module: Module | External,
    name: str,
    modules: Modules,
    constant: Callable[[ast.expr, Scope], Any],
) -> bool:
    """Return whether `from module import *` may bring a name."""
    if isinstance(module, External):
        return wellknown.exports(module.name, name)
    modules.consulted.add(module.path)
    listed = module.scope.by_name.get("__all__", [])
    grown = "__all__" in module.scope.changes
    if listed and listed[-1].value and not grown:
        try:
            return name in constant(listed[-1].value, module.scope)
        except (Fault, TypeError):
            pass
    return not name.startswith("_")

"""Names as the search for tools sees them: it opens the project's modules and no others."""

from contextlib import suppress

from kottoc._diagnostics import Fault
from kottoc._extract.frameworks import table
from kottoc._source.resolver import External, Resolver
from kottoc._source.scopes import Binding, Module

_EXPORTS = {
    (package, name.partition(".")[0])
    for each in table.FRAMEWORKS
    for package in each.packages
    for name in (*each.servers, *each.makers, *each.lists, *each.bases, *each.injected)
}


class ProjectResolver(Resolver):
    """Whatever comes from another package is known by its dotted name, installed or not."""

    def _module(self, binding: Binding) -> Module | External:
        imported = binding.imported
        assert imported
        top = imported.module.partition(".")[0]
        if imported.level:
            return super()._module(binding)
        # The project may be the framework itself, or have a folder that is named like it.
        if (top, imported.attribute) not in _EXPORTS and not self.modules.is_installed(top):
            with suppress(Fault):
                module = super()._module(binding)
                if top not in table.BY_PACKAGE or self._has(module, imported.attribute):
                    return module
        return External(imported.module)

    def _has(self, module: Module | External, name: str | None) -> bool:
        return bool(name and self.member(module, name))

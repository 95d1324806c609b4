"""Which types a call asks for that nothing marks. This follows the runner's reading of a type."""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from kottoc import _files
from kottoc._diagnostics import Fault
from kottoc._evaluate.resolver import Resolver
from kottoc._files import observed
from kottoc._source.imports import External
from kottoc._source.modules import Modules
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import last_name, subscripted

_MAKERS = {"NewType", "TypeAliasType", "TypedDict", "NamedTuple", "Enum", "IntEnum", "StrEnum"}
_MARKING = re.compile(rb"\bschema\s*(\(|as\b)")


class MarkedElsewhere:
    """The types that some module marks with `Name = schema(the_type)`.

    A mark holds for the whole program, so the project is searched, but only once a type seems to
    have none.
    """

    def __init__(self, files: Sequence[Path], search_path: Sequence[Path]) -> None:
        self._files = files
        self._search_path = search_path
        self._searched: set[Path] = set()
        self._marked: set[tuple[str, str]] = set()

    def has(self, binding: Binding, modules: Modules) -> bool:
        observed.mark_uncacheable()  # Any file of the project may gain or lose the mark.
        above = modules.main.path.parents
        roots = (up for up in above if any((up / n).exists() for n in ("pyproject.toml", ".git")))
        self._search([*modules.opened, *self._files])
        if (root := next(roots, modules.root)) not in self._searched:
            self._searched.add(root)
            self._search(_files.python_files(root))
        return _identity(binding) in self._marked

    def _search(self, files: Iterable[Path]) -> None:
        for file in (file for file in files if file not in self._searched):
            self._searched.add(file)
            with suppress(Fault):
                if b"kotto" in (data := _files.read(file)) and _MARKING.search(data):
                    self._read(Resolver(Modules(file, self._search_path)))

    def _read(self, resolver: Resolver) -> None:
        for binding in resolver.modules.main.scope.bindings:
            with suppress(Fault, RecursionError):
                if _is_marked(binding, resolver) and (marked := resolver.renamed(binding)):
                    origin = resolver.origin(marked, binding.scope)
                    self._marked |= {_identity(origin)} if isinstance(origin, Binding) else set()


def _identity(binding: Binding) -> tuple[str, str]:
    return os.path.realpath(binding.scope.module.path), binding.qualified_name


def _is_marked(binding: Binding, resolver: Resolver) -> bool:
    marks = [*binding.decorators, *([binding.value] if isinstance(binding.value, ast.Call) else [])]
    return any(resolver.known(mark, binding.scope) == "kotto.schema" for mark in marks)


def unmarked(
    node: ast.expr, scope: Scope, resolver: Resolver, elsewhere: MarkedElsewhere
) -> list[Binding]:
    found: list[Binding] = []
    seen: set[Binding] = set()
    stack = [(node, scope)]
    while stack:
        node, scope = stack.pop()
        with suppress(Fault, RecursionError):
            stack += [(part, scope) for part in _parts(node, scope, resolver)]
            binding = resolver.resolve(node, scope, as_value=True)
            if not isinstance(binding, Binding) or binding in seen:
                continue
            seen.add(binding)
            is_type = _is_type(binding, resolver)
            if _is_marked(binding, resolver) or not (is_type or binding.value):
                continue
            if elsewhere.has(binding, resolver.modules):
                continue
            if is_type:
                found.append(binding)
            elif binding.value:
                stack.append((binding.value, binding.scope))
    return found[::-1]


def _parts(node: ast.expr, scope: Scope, resolver: Resolver) -> Iterator[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        yield from (node.left, node.right)
    elif isinstance(node, ast.Subscript):
        head, arguments = subscripted(node)
        generic = resolver.origin(head, scope)
        if generic == External("typing.Literal"):
            enums = (each.value for each in arguments if isinstance(each, ast.Attribute))
            yield from (each for each in enums if _is_enum(each, scope, resolver))
        elif generic == External("typing.Annotated"):
            yield arguments[0]
        elif isinstance(generic, External) or _is_generic(generic, resolver):
            yield from (head, *arguments)


def _is_generic(symbol: object, resolver: Resolver) -> bool:
    """Return whether brackets after it hold types, and not a key as in `BY_KIND[Invoice]`."""
    return isinstance(symbol, Binding) and (
        _is_type(symbol, resolver) or isinstance(symbol.value, ast.Subscript | ast.BinOp)
    )


def _is_enum(node: ast.expr, scope: Scope, resolver: Resolver) -> bool:
    bases = getattr(getattr(resolver.origin(node, scope), "node", None), "bases", ())
    return any(last_name(base).endswith(("Enum", "Flag")) for base in bases)


def _is_type(binding: Binding, resolver: Resolver) -> bool:
    """Return whether it makes a type of its own. A plain alias is only its value."""
    made = isinstance(binding.value, ast.Call) and resolver.known(binding.value, binding.scope)
    return binding.is_class or binding.is_type_statement or str(made).split(".")[-1] in _MAKERS

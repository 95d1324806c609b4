"""One definition of a notebook, compiled as a module that holds only the statements it needs."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from kotto._manifest.declarations import Manifest, Source
from kotto._manifest.freshness import PLAIN_CONSTANTS
from kotto._manifest.nodes import ImportPath
from kottoc._cells.log import Log, Statement
from kottoc._diagnostics import CompileError, Diagnostic, Fault, Place
from kottoc._evaluate.resolver import Resolver
from kottoc._extract import module
from kottoc._extract.context import Extraction
from kottoc._frameworks.catalog import context_owner
from kottoc._source.comments import Comments
from kottoc._source.modules import Modules
from kottoc._source.scopes import Binding, Module, Scope
from kottoc._source.syntax import end


class Excerpt(Module):
    """Statements from several cells as one module, whose places are those in the cells."""

    def __init__(self, path: Path, log: Log, statements: Sequence[Statement], head: str) -> None:
        self._log = log
        lines = [head, ""]
        self._origins: dict[int, tuple[Statement, int]] = {}
        for text, group in groupby(statements, lambda each: each.text):
            body = text.module.tree.body
            for statement in group:
                # With the comments above it, and any docstring under it. A statement of no
                # meaning keeps them from running on into those of the next.
                at = body.index(statement.node)
                first = min(end(body[at - 1])[0] + 1 if at else 1, statement.lines[0])
                last = statement.lines[-1]
                for after in body[at + 1 : at + 2]:
                    is_text = isinstance(after, ast.Expr) and isinstance(after.value, ast.Constant)
                    last = end(after)[0] if is_text else last
                while text.module.lines[last:] and _runs_on(text.module.lines[last]):
                    last += 1
                for number in range(first, last + 1):
                    lines.append(text.module.lines[number - 1])
                    self._origins[len(lines)] = statement, number
                lines += ["", "pass", ""]
        super().__init__(path, None, "\n".join(lines).encode())

    def place(self, node: ast.AST) -> Place:
        return self.in_cell(super().place(node))

    def in_cell(self, place: Place) -> Place:
        if place.path != self.path or place.line not in self._origins:
            return place
        statement, line = self._origins[place.line]
        return statement.text.place(line, place.column)

    def global_name(self, binding: Binding) -> str:
        """Return a binding's dotted name, starting as the notebook's globals spell it."""
        return self._statement(binding).text.global_name(binding.qualified_name)

    def replacement(self, binding: Binding) -> Statement | None:
        """Return the later statement that has taken over a binding's name, if any has."""
        binders = self._log.binders(self.global_name(binding).partition(".")[0])
        return None if self._statement(binding) in binders or not binders else binders[-1]

    def _statement(self, binding: Binding) -> Statement:
        return self._origins[getattr(binding.node, "lineno", 0)][0]


def _runs_on(line: str) -> bool:
    return line[:1].isspace() and line.lstrip().startswith("#")


class _Modules(Modules):
    def __init__(self, excerpt: Excerpt, search_path: Sequence[Path]) -> None:
        self._excerpt = excerpt
        super().__init__(excerpt.path, search_path)
        self._sources[excerpt.path] = Source(excerpt.path.name, "")

    def _load(self, path: Path, name: str | None) -> Module:
        return self._excerpt if path == self._excerpt.path else super()._load(path, name)


class _Resolver(Resolver):
    def note_constant(self, node: ast.expr, scope: Scope, binding: Binding, value: object) -> None:
        """Note the notebook's own constants too: a function or a widget may have set them."""
        excerpt = binding.scope.module
        if not isinstance(excerpt, Excerpt):
            super().note_constant(node, scope, binding, value)
        elif type(value) in PLAIN_CONSTANTS and not binding.scope.owner:
            is_last = binding is binding.scope.by_name[binding.name][-1]
            if is_last and not excerpt.replacement(binding):
                self.constants[excerpt.global_name(binding)] = value


@dataclass
class _Extraction(Extraction):
    user: str = field(default="", kw_only=True)
    """The name that is being compiled."""

    def path(self, binding: Binding) -> ImportPath:
        excerpt = binding.scope.module
        if not isinstance(excerpt, Excerpt):
            return super().path(binding)
        if later := excerpt.replacement(binding):
            message = (
                f"`{self.user}` still uses this `{binding.name}`, which has been defined again in"
                f" {later.text.label}"
            )
            remedy = f"run the cells that use `{binding.name}` again"
            raise Fault(binding.place, "not-importable", message, remedy)
        return ImportPath("", excerpt.global_name(binding))

    def module_of(self, binding: Binding) -> str | None:
        """Keep apart the keys of types that share a name: private ones, and replaced aliases."""
        excerpt = binding.scope.module
        if isinstance(excerpt, Excerpt) and (
            excerpt.replacement(binding) or excerpt.global_name(binding) != binding.qualified_name
        ):
            return str(binding.place.path).replace(":", "").lstrip(".")
        return super().module_of(binding)


def compile_excerpt(
    excerpt: Excerpt, name: str, search_path: Sequence[Path]
) -> tuple[Manifest, list[Diagnostic]]:
    """Return the manifest and its warnings, or raise `CompileError` or `Fault`."""
    modules = _Modules(excerpt, search_path)
    build = _Extraction(
        _Resolver(modules), Comments(modules), context_owner=context_owner, user=name
    )
    manifest = module.manifest(build)
    found = [replace(each, place=excerpt.in_cell(each.place)) for each in build.diagnostics]
    if any(each.severity == "error" for each in found):
        raise CompileError(found)
    return manifest, sorted(set(found))

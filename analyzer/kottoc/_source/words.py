"""Where each word stands in a module, so that a search enters only the statements that matter."""

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from kottoc._source.syntax import last_name

DECORATOR = "@"
CALLED_RESULT = "()()"
"""As in `server.tool()(find)`."""


class Words:
    """A word is a name, an attribute, a keyword, or a string that is an identifier, in quotes."""

    def __init__(self, tree: ast.Module) -> None:
        self.lines: dict[str, list[int]] = defaultdict(list)
        self.renames: dict[str, set[str]] = defaultdict(set)
        """By the name `a`: the `b` of `import a as b`, `b = a`, `b = a(...)` and `class b(a)`."""
        self.globals: set[str] = set()
        """The names that some function declares `global`."""
        self.imports: set[str] = set()
        """The modules that are imported by their full names, at any depth."""
        lines = self.lines
        stack: list[Any] = list(tree.body)
        # This runs over every node of a project, so the commonest kinds come first.
        while stack:
            kind = type(node := stack.pop())
            if kind is ast.Name:
                lines[node.id].append(node.lineno)
            elif kind is ast.Constant:
                if type(node.value) is str and node.value.isidentifier():
                    lines[f'"{node.value}"'].append(node.lineno)
            elif kind is ast.Attribute:
                lines[node.attr].append(node.end_lineno)
                stack.append(node.value)
            elif kind is ast.Call:
                if type(node.func) is ast.Call:
                    lines[CALLED_RESULT].append(node.lineno)
                stack += (node.func, *node.args, *node.keywords)
            elif kind is ast.keyword:
                lines[node.arg or "**"].append(node.lineno)
                stack.append(node.value)
            else:
                if kind in _NAMING:
                    self._note(node)
                for name in getattr(kind, "_fields", ()):
                    if type(child := getattr(node, name)) is list:
                        stack += child
                    elif child is not None:
                        stack.append(child)

    def _note(self, node: Any) -> None:
        if isinstance(node, ast.Global):
            self.globals.update(node.names)
        elif isinstance(node, ast.Import):
            self.imports.update(each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            self.imports.update([node.module] if node.module and not node.level else [])
        elif isinstance(node, ast.alias):
            if node.asname:
                self.renames[node.name].add(node.asname)
        elif isinstance(node, ast.arg):
            self.lines[node.arg].append(node.lineno)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            value = node.value
            if isinstance(value, ast.Call) and last_name(value) == "partial" and value.args:
                value = value.args[0]
            if name := last_name(value):
                targets = node.targets if isinstance(node, ast.Assign) else [node.target]
                self.renames[name].update(filter(None, map(last_name, targets)))
        else:
            self.lines[node.name].append(node.lineno)
            self.lines[DECORATOR] += (each.lineno for each in node.decorator_list)
            for base in getattr(node, "bases", ()):
                self.renames[last_name(base)].add(node.name)

    def with_renames(self, names: Iterable[str]) -> set[str]:
        """Return some names, and those that the module gives to the same things."""
        found, waiting = set[str](), list(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self.renames.get(name, ())
        return found

    def mentions(self, words: Iterable[str]) -> "Mentions":
        return Mentions(sorted(line for word in words for line in self.lines.get(word, ())))


_NAMING = {ast.Global, ast.Import, ast.ImportFrom, ast.alias, ast.arg, ast.Assign, ast.AnnAssign}
_NAMING |= {ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef}


class Mentions:
    """The lines that have one of some words."""

    def __init__(self, numbers: list[int]) -> None:
        self._numbers = numbers

    def touch(self, node: ast.AST) -> bool:
        """Return whether one is within a node or its decorators. A node with no place may be."""
        decorators = getattr(node, "decorator_list", None)
        first = getattr(decorators[0] if decorators else node, "lineno", None)
        return first is None or self._between(first, vars(node)["end_lineno"])

    def touch_body(self, definition: ast.AST) -> bool:
        """Return whether one is within a function or a class, its decorators aside."""
        return self._between(vars(definition)["lineno"], vars(definition)["end_lineno"])

    def _between(self, first: int, last: int) -> bool:
        at = bisect_left(self._numbers, first)
        return at < len(self._numbers) and self._numbers[at] <= last

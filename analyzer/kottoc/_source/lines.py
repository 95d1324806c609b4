"""The lines of a module on which something may be written, so that a search can skip the rest."""

import ast
import re
from bisect import bisect_left
from collections.abc import Iterable

from kottoc._source.scopes import Module


class Lines:
    """Those that have one of some words and, if it is given, match a pattern."""

    def __init__(self, module: Module, words: Iterable[str], pattern: str = "") -> None:
        text, found = module.text, set()
        # `str.find` is many times as fast as a pattern with alternatives.
        for word in words:
            number, counted = 1, 0
            while (at := text.find(word, counted)) >= 0:
                number += text.count("\n", counted, at)
                found.add(number)
                counted = at + len(word)
        search = re.compile(pattern).search
        self._numbers = sorted(number for number in found if search(module.lines[number - 1]))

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

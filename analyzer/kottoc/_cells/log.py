"""The top-level statements that a notebook has run, and those that one definition needs."""

import ast
import json
import re
import shlex
from bisect import bisect_right
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from kottoc import _files
from kottoc._diagnostics import Fault, Place
from kottoc._source.scopes import Binding, Module
from kottoc._source.syntax import FUNCTIONS, changed_by, end, last_name, start, subscripted

# These run their text in the notebook's globals. `%%capture` runs its own as a cell.
_TRANSPARENT_MAGICS = ("time", "prun")
_NOT_KNOWN = "kotto cannot tell whether its cell got this far"
_CHANGED = "its file has changed since it was run"
_MAGIC_LINE = re.compile(r"(?m)^([ \t]*)(?:%[A-Za-z]|![^=]).*")


@dataclass(eq=False)
class Text:
    """A cell, or what a magic in it runs."""

    label: str
    module: Module
    cell: int
    """The position of the cell among those that were given."""
    private: str = ""
    lines_above: int = 0

    def place(self, line: int, column: int = 0) -> Place:
        source = "".join(self.module.lines[line - 1 : line])
        return Place(Path(self.label), line + self.lines_above, column, source)

    def global_name(self, name: str) -> str:
        """Return a name as the notebook's globals hold it."""
        is_private = name == "__" or (name.startswith("_") and not name.startswith("__"))
        return self.private + name if is_private else name


@dataclass(eq=False)
class Statement:
    text: Text
    node: ast.stmt
    position: int
    doubt: str
    """Why it may not be what ran, or "" where it is."""
    bindings: list[Binding]

    @property
    def lines(self) -> range:
        nodes = [self.node, *getattr(self.node, "decorator_list", ())]
        return range(min(each.lineno for each in nodes), end(self.node)[0] + 1)

    @property
    def source(self) -> list[str]:
        return [self.text.module.lines[number - 1] for number in self.lines]

    def may_keep(self, name: str) -> bool:
        """Return whether an earlier value of a name may outlast it, as in `f = use(f)`."""
        match self.node:
            case ast.Assign([ast.Name(target)], ast.Call(_, [ast.Name(given)])) if target == given:
                return last_name(self.node.value) in ("use", "schema")
        own = (each for each in self.bindings if self.text.global_name(each.name) == name)
        return all(each.guards or (each.annotation and not each.value) for each in own)


class Log:
    def __init__(self, cells: Sequence[Mapping[str, Any]], folder: Path) -> None:
        self._folder = folder
        self._positions = count()
        self._binders: dict[str, list[Statement]] = {}
        self._changers: dict[str, list[Statement]] = {}
        for at, cell in enumerate(cells):
            if module := _parsed(cell["text"]):
                text = Text(cell["label"], module, at, cell["private"])
                self._add(text, cell["reached"], cell, "")

    def _add(self, text: Text, reached: Sequence[int], cell: Mapping[str, Any], doubt: str) -> None:
        """Log the statements of a text, up to the one where it failed or is now."""
        body, scope = text.module.tree.body, text.module.scope
        bindings: list[list[Binding]] = [[] for _ in body]
        changed: list[set[str]] = [set() for _ in body]
        for binding in scope.bindings:
            bindings[bisect_right(body, start(binding.node), key=end)].append(binding)
        for name, change in ((name, each) for name, its in scope.changes.items() for each in its):
            changed[bisect_right(body, start(change), key=end)].add(name)
        # A cell that awaits has got at least as far as its next `await`.
        is_certain = cell["is_awaiting"]
        for node, bound, names in zip(body, bindings, changed, strict=True):
            is_past = not reached or end(node)[0] < reached[0]
            stops_here = not is_past and cell["is_exact"]
            if not (is_past or stops_here or (is_certain := is_certain and not _awaits(node))):
                doubt = _NOT_KNOWN
            for inner, why in self._run_by(node, text, cell["started"]):
                self._add(inner, reached[1:] if stops_here else (), cell, doubt or why)
            # Of a block that is under way, what stands before the line has run.
            done = [each for each in bound if not stops_here or end(each.node)[0] < reached[0]]
            statement = Statement(text, node, next(self._positions), doubt, done)
            for name in {text.global_name(each.name) for each in done}:
                self._binders.setdefault(name, []).append(statement)
            for name in names:
                self._changers.setdefault(text.global_name(name), []).append(statement)
            if stops_here:
                return

    def _run_by(self, node: ast.stmt, text: Text, started: float) -> Iterator[tuple[Text, str]]:
        """Yield what a magic runs, each with any reason to doubt that this is the text that ran."""
        match node:
            case ast.Expr(
                ast.Call(
                    ast.Attribute(ast.Call(ast.Name("get_ipython")), method),
                    [ast.Constant(str(magic)), *_, ast.Constant(str(given))],
                )
            ):
                if magic in _TRANSPARENT_MAGICS and (module := _parsed(given)):
                    above = node.lineno - (method == "run_line_magic")
                    yield Text(text.label, module, text.cell, lines_above=above), ""
                elif magic == "run":
                    with suppress(Fault, OSError, ValueError, LookupError, TypeError):
                        yield from self._in_file(given, text.cell, started)

    def _in_file(self, arguments: str, cell: int, started: float) -> Iterator[tuple[Text, str]]:
        name = next((each for each in shlex.split(arguments) if not each.startswith("-")), "")
        path = self._folder / Path(name).expanduser()
        path = path if path.is_file() else path.with_name(f"{path.name}.py")
        data = path.read_bytes() if path.suffix == ".ipynb" else _files.read(path)
        doubt = _CHANGED if path.stat().st_mtime > started else ""
        if path.suffix == ".ipynb":
            code = [each for each in json.loads(data)["cells"] if each["cell_type"] == "code"]
            for number, each in enumerate(code, 1):
                if module := _parsed("".join(each["source"])):
                    yield Text(f"{path.name}, cell {number}", module, cell), doubt
        else:
            yield Text(path.name, Module(path, None, data), cell), doubt

    def binders(self, name: str, before: float = float("inf")) -> list[Statement]:
        """Return the statements that may have given a name its value, the newest first."""
        found = []
        for statement in reversed(self._binders.get(name, [])):
            if statement.position < before:
                found.append(statement)
                if not statement.may_keep(name):
                    break
        return found

    def needed(self, name: str) -> tuple[list[Statement], set[str]]:
        """Return the statements that define a name, in order, and the names that they use."""
        names, found = {name}, set()
        waiting = [(name, each) for each in self.binders(name)]
        while waiting:
            bound, statement = waiting.pop()
            if statement in found:
                continue
            found.add(statement)
            self._check_ran(bound, statement)
            waiting += [("*", each) for each in self._binders.get("*", [])]
            for written, is_late in _references(statement.node):
                names.add(used := statement.text.global_name(written))
                then = [] if is_late else self.binders(used, statement.position)
                binders = then or self.binders(used)
                waiting += [(used, each) for each in binders]
                first = binders[-1].position if binders else -1
                changers = self._changers.get(used, [])
                waiting += [("", c) for c in changers if first < c.position < statement.position]
        return sorted(found, key=lambda each: each.position), names

    def check_unpatched(self, names: Iterable[str], methods: Container[str | None]) -> None:
        """Raise `Fault` if one of these classes has since been assigned one of these methods."""
        for name in names:
            for binder in self.binders(name)[:1]:
                later = (c for c in self._changers.get(name, []) if c.position > binder.position)
                for statement, target in ((c, t) for c in later for t in changed_by(c.node)):
                    if isinstance(binder.node, ast.ClassDef) and last_name(target) in methods:
                        message = f"this replaces the tool `{last_name(target)}`, but not its text"
                        remedy = f"edit the class `{name}` instead, and run its cell again"
                        place = statement.text.place(statement.node.lineno)
                        raise Fault(place, "invalid-mark", message, remedy)

    def _check_ran(self, name: str, statement: Statement) -> None:
        if not statement.doubt or name not in self._binders or name == "*":
            return
        # If the name has a value, and nothing else gives it one, this did.
        earlier = self.binders(name, statement.position)
        if statement.doubt == _CHANGED or any(each.source != statement.source for each in earlier):
            message = f"`{name}` is defined here, but {statement.doubt}"
            place = statement.text.place(statement.node.lineno)
            raise Fault(place, "ambiguous-name", message, "run the cell that defines it again")


def _parsed(text: str) -> Module | None:
    """Return a cell as a module. One that does not parse has not run."""
    for attempt in (text, _MAGIC_LINE.sub(r"\1pass", text)):
        with suppress(Fault):
            return Module(Path("cell"), None, attempt.encode(errors="replace"))
    return None


def _awaits(node: ast.AST) -> bool:
    if isinstance(node, FUNCTIONS):
        return False
    is_await = isinstance(node, ast.Await | ast.AsyncFor | ast.AsyncWith)
    return is_await or any(map(_awaits, ast.iter_child_nodes(node)))


def _references(statement: ast.stmt) -> Iterator[tuple[str, bool]]:
    """Yield the names that a declaration uses, each with whether its newest value counts.

    That is so in a function's annotations, since kotto makes the arguments and the body sees the
    newest classes. Bases, fields and defaults were fixed when the statement ran.
    """
    stack: list[tuple[ast.AST, bool, bool]] = [(statement, False, False)]

    def push(nodes: Iterable[ast.AST | None], is_late: bool, is_type: bool) -> None:
        stack.extend((each, is_late, is_type) for each in nodes if each)

    while stack:
        node, is_late, is_type = stack.pop()
        match node:
            case ast.Name(name, ast.Load()) | ast.AugAssign(ast.Name(name)):
                yield name, is_late
                push([getattr(node, "value", None)], is_late, False)
            case ast.Constant(str(quoted)) if is_type:
                with suppress(SyntaxError, ValueError):
                    push([ast.parse(f"({quoted}\n)", mode="eval")], is_late, True)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                push(
                    [node.args, *node.decorator_list, *getattr(node, "type_params", ())],
                    False,
                    False,
                )
                push([node.returns], True, True)
                # kottoc evaluates the bodies of plain functions only, as of an alias generator.
                if node is statement and not node.decorator_list:
                    push(
                        (n for n in node.body if isinstance(n, ast.Return | ast.Assign)),
                        True,
                        False,
                    )
            case ast.arg():
                push([node.annotation], True, True)
            case ast.AnnAssign():
                push([node.annotation], is_late, True)
                push([node.value], is_late, last_name(node.annotation) == "TypeAlias")
            case ast.Subscript():
                head, arguments = subscripted(node)
                types = {"Literal": 0, "Annotated": 1}.get(last_name(head), len(arguments))
                push(arguments[:types], is_late, True)
                push([head, *arguments[types:]], is_late, False)
            case _:
                push(
                    ast.iter_child_nodes(node), is_late, is_type and not isinstance(node, ast.Call)
                )

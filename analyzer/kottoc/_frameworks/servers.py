"""Which framework the `server` of `server.tool(...)` belongs to."""

import ast
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from kottoc import _files
from kottoc._diagnostics import Fault
from kottoc._evaluate.classes import lineage
from kottoc._evaluate.values import Value
from kottoc._files import observed
from kottoc._frameworks import table
from kottoc._frameworks.catalog import BUILT_IN
from kottoc._frameworks.row import Framework
from kottoc._frameworks.tracer import Tracer
from kottoc._source import recent

_MAX_FILES = 300
_USUAL_NAME = re.compile(r"(?i)(mcp|server|app|agent|toolset)$")


class Servers:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer

    def framework(self, server: Value, method: str) -> Framework | None:
        """Return None for an object that is known not to be a server, or if nothing tells."""
        if method in BUILT_IN.own_methods:
            return BUILT_IN.own_methods[method]
        kind = self._tracer.class_of(self._tracer.follow(server))
        if kind and kind.cls:
            bases = lineage(kind.cls, self._tracer.resolver).externals
            found = next(filter(None, map(_serving, bases)), None)
            # A class of the project's own may hand its tools on to a server that it holds.
            found = found or _imported(kind.cls.scope.module.path, method)
        elif kind and _is_known(kind.external):
            found = _serving(kind.external)
        else:
            # Another package's class may be derived from a server.
            is_named = kind and not kind.external.startswith(("typing.", "builtins."))
            found = _imported(server.scope.module.path, method)
            found = found or (None if is_named else self._usual(method))
        return found if found and method in found.methods else None

    def is_unknown(self, server: Value) -> bool:
        """Return whether an object's class is untold, or from a package that we do not know."""
        kind = self._tracer.class_of(self._tracer.follow(server))
        return kind is None or not (kind.cls or _is_known(kind.external))

    def is_other_tool(self, value: Value) -> bool:
        """Return whether a followed `x.tool` is likelier data, as an event's is, than a method."""
        match value.node:
            case ast.Attribute(owner, "tool"):
                is_untold = self.is_unknown(value.part(owner))
                return bool(value.symbol or (is_untold and not _USUAL_NAME.search(name_of(owner))))
        return False

    def _usual(self, method: str) -> Framework | None:
        """Return the framework that the nearest module of the project imports."""
        modules = self._tracer.resolver.modules
        nearby = islice(_nearby(modules.main.path, modules.root), _MAX_FILES)
        return next(filter(None, (_imported(file, method) for file in nearby)), None)


def name_of(server: ast.expr) -> str:
    """Return the last word of `mcp`, `self.mcp` or `get_server()`."""
    words = re.findall(r"\w+", ast.unparse(server).partition("(")[0])
    return words[-1] if words else "tools"


def unbound_method(callee: Value) -> str:
    """Return the `add_tool` of `FastMCP.add_tool`, or "" for anything else."""
    framework, name = BUILT_IN.split(callee.external)
    cls, _, method = name.partition(".")
    return method if framework and cls in framework.servers and method in framework.methods else ""


def _is_known(dotted: str) -> bool:
    """Return whether a class is a framework's or, like a mock, the standard library's."""
    top = dotted.partition(".")[0]
    is_standard = top in sys.stdlib_module_names - {"typing", "builtins"}
    return is_standard or BUILT_IN.split(dotted)[0] is not None


def _serving(dotted: str) -> Framework | None:
    """Return the framework of a server class, or of a method such as `FastMCP.from_openapi`."""
    framework, name = BUILT_IN.split(dotted)
    return framework if framework and name.partition(".")[0] in framework.servers else None


@observed.shared
def _imported(file: Path, method: str) -> Framework | None:
    """Return the first framework with such a method that a module imports."""
    with suppress(Fault):
        data = _files.read(file)
        for framework in (each for each in table.FRAMEWORKS if method in each.methods):
            for sign in (each for each in framework.signs if each.encode() in data):
                imports = recent.parse(file, None, data).words.imports
                if any(f"{name}.".startswith(f"{sign}.") for name in imports):
                    return framework
    return None


def _nearby(file: Path, root: Path) -> Iterator[Path]:
    """Yield the modules beside a file, then those of each folder above, to one above its root."""
    for folder in file.parents:
        yield from _files.modules_in(folder)
        is_top = _files.is_file(folder / "pyproject.toml") or _files.is_folder(folder / ".git")
        if is_top or not folder.is_relative_to(root):
            return

"""The rows that hold for a project, the built-in ones and its own, and look-ups across them."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from kottoc._diagnostics import Fault, Place
from kottoc._files import exclusions
from kottoc._frameworks import table
from kottoc._frameworks.row import Framework
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords

_LISTS = ("bases", "runs", "decorators", "agents", "injected", "reserved")
_OPTIONS = ("name", "description", "schema", "instructions", "tools", "handoffs", "output")


class Catalog:
    def __init__(self, own: Sequence[tuple[Framework, Iterable[str]]] = ()) -> None:
        """Each of the project's rows comes with the dotted names that it describes."""
        rows = self.rows = (*table.FRAMEWORKS, *(row for row, _ in own))
        self._packages = {package: row for row in rows for package in row.packages}
        self._described = {
            name.rpartition(".")[2]: (row, name.split(".")[:-1])
            for row, names in own
            for name in names
        }
        self.methods = {name for row in rows for name in row.methods}
        self.own_methods = {name: row for row in rows for name in row.own_methods}
        self.decorators = {n for row in rows for n in row.decorators if row.role(n) == "tool"}
        self.registrars = self.decorators | {"add_tool", "add_function", "from_function"}
        """The last names of all that makes a tool of one function."""
        self._requests = {name: row for row in rows for name in row.requests if "." in name}
        self.listings = {row.listing: row for row in rows if row.listing}
        self.schema_keys = {key: row for row in rows for key in row.schema_keys}
        self.messages = {
            name: row for row in rows for name, first in row.wrappers.items() if first == ("text",)
        }
        self.config_files = {name: path for row in rows for name, path in row.config_files.items()}
        self.runs = {name for row in rows if row.bases for name in row.runs}
        self.exports = {
            (package, name.partition(".")[0])
            for row in rows
            for package in row.packages
            for name in (*row.servers, *row.signatures, *row.bases, *row.injected, *row.unread)
        }
        names = [n for row in rows for n in (*row.signatures, *row.bases, *row.unread)]
        common = {"create", "parse", "stream", "model_validate", "model_validate_json"}
        self.words = {part for name in names for part in name.split(".")} - common
        """The words by which a statement may make a tool or an agent."""
        self.words |= {f'"{key}"' for key in self.schema_keys} | {*self.schema_keys, *self.runs}
        self.words |= {*table.STRANGER.spellings["output"]}

    def split(self, dotted: str) -> tuple[Framework | None, str]:
        """Return the framework that a dotted name is from, and the name without its modules."""
        top, *rest = dotted.split(".")
        is_member = len(rest) > 1 and rest[-2][:1].isupper()
        row = self._packages.get(top) or self._packages.get(".".join([top, *rest[:1]]))
        return row, ".".join(rest[-1 - is_member :])

    def request(self, call: ast.Call) -> tuple[Framework, str] | None:
        """Return the framework and the form of a call such as `client.messages.create(...)`."""
        match call.func:
            case ast.Attribute(ast.Attribute(attr=noun), verb) if (
                f"{noun}.{verb}" in self._requests
            ):
                # Other services have messages too, but no models.
                if keywords(call).keys() & {"model", "**"}:
                    return self._requests[f"{noun}.{verb}"], f"{noun}.{verb}"
        return None

    def is_package(self, name: str) -> bool:
        return name in self._packages

    def described(self, symbol: Binding | str) -> str:
        """Return the name that the table has for a thing that the settings describe, or ""."""
        last = symbol.name if isinstance(symbol, Binding) else symbol.rpartition(".")[2]
        if last not in self._described:
            return ""
        row, modules = self._described[last]
        if isinstance(symbol, Binding):
            file = symbol.scope.module.path
            parts = [*file.parent.parts, file.stem, *symbol.qualified_name.split(".")]
        else:
            parts = symbol.split(".")
        # A package may export what a module inside it defines.
        remaining = iter(parts)
        return f"{row.packages[0]}.{last}" if all(each in remaining for each in modules) else ""


BUILT_IN = Catalog()


def for_folder(folder: Path) -> Catalog:
    """Return the catalog with the rows of `[tool.kotto.frameworks]`, or raise `Fault`."""
    root, settings = exclusions.table_for(folder)
    if not (described := settings.get("frameworks")):
        return BUILT_IN
    try:
        return _catalog(tuple(_frozen(*pair) for pair in _table(described, "frameworks").items()))
    except ValueError as error:
        raise Fault(Place(root / "pyproject.toml"), "invalid-config", *error.args) from None


def context_owner(package: str, name: str) -> str:
    """Return the framework that fills a parameter of a package's type, or ""."""
    row, _ = BUILT_IN.split(package)
    return (row.title or row.name) if row and name in row.injected else ""


def _table(value: object, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"`{name}` cannot be {value!r}", "write it as a table")
    return value


def _frozen(name: str, settings: object) -> tuple[str, tuple[tuple[str, tuple[str, ...]], ...]]:
    given = dict(_table(settings, f"frameworks.{name}"))
    options = _table(given.pop("options", {}), f"frameworks.{name}.options")
    for keys, known in ((given, (*_LISTS, "options")), (options, _OPTIONS)):
        for key in keys.keys() - known:
            message = f"`{key}` is not a setting of the framework `{name}`"
            raise ValueError(message, f"use one of: {', '.join(known)}")
    lists = {k: v if isinstance(v, list) else [v] for k, v in (given | options).items()}
    for key, names in lists.items():
        if not all(isinstance(each, str) and each for each in names):
            raise ValueError(f"`{key}` cannot be {names!r}", 'write names, such as ["app.Action"]')
    return name, tuple((key, tuple(names)) for key, names in lists.items())


@lru_cache(maxsize=8)
def _catalog(settings: tuple[tuple[str, tuple[tuple[str, tuple[str, ...]], ...]], ...]) -> Catalog:
    own: list[tuple[Framework, list[str]]] = []
    for name, pairs in settings:
        given = dict(pairs)
        last = {k: tuple(each.rpartition(".")[2] for each in given.get(k, ())) for k in _LISTS}
        row = replace(
            table.OWN,
            name=name,
            packages=(f"<{len(own)}>",),
            spellings={**table.OWN.spellings, **{k: given[k] for k in _OPTIONS if k in given}},
            makers=dict.fromkeys(last["decorators"], ("name", "description")),
            decorators=last["decorators"],
            bases=last["bases"],
            runs=last["runs"] or table.OWN.runs,
            agents=dict.fromkeys(last["agents"], ()),
            injected=last["injected"],
            reserved=last["reserved"],
        )
        kinds = ("bases", "decorators", "agents", "injected")
        own.append((row, [each for kind in kinds for each in given.get(kind, ())]))
    return Catalog(own)

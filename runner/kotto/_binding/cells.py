"""The manifests of a notebook's definitions. Each is kept in memory while what it uses stays."""

import json
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from kotto._binding.manifests import Compiled, absolute_name
from kotto._binding.sources import RESTART, imported_file
from kotto._errors import ManifestError
from kotto._host.compiler import run_compiler
from kotto._host.locks import Lock
from kotto._host.log import LOG
from kotto._manifest import codec, freshness
from kotto._manifest.declarations import Manifest
from kotto._marks import SCHEMAS, Namespace
from kotto._notebooks import Notebook, discover, globals_of, with_members

_ABSENT = object()


@dataclass
class Definition:
    """A name of a notebook, compiled."""

    notebook: Notebook
    module: Compiled
    name: str
    written: str
    """Its name in the cell and the manifest. marimo's globals spell a private one otherwise."""
    thing: object
    uses: tuple[tuple[Namespace, str, object], ...]
    """The globals that it was compiled from, and the specs of the modules that it imports."""
    cells_seen: int

    def describes(self, thing: object) -> bool:
        # An assignment may change no identity: `Agent.tool = f`, or an alias with a new comment.
        if texts := self.notebook.texts_since(self.cells_seen):
            names = "|".join(re.escape(name) for _, name, _ in self.uses)
            assignment = re.compile(rf"(?m)^({names})(\.\w+)? *[:=]")
            if any(map(assignment.search, texts)):
                return False
            self.cells_seen += len(texts)
        # A name that is deleted, as marimo's private ones are, has no newer definition.
        return thing is self.thing and all(
            namespace.get(name, value) is value for namespace, name, value in self.uses
        )


_DEFINITIONS: dict[tuple[Notebook, str], Definition] = {}
_LOCK = Lock()


def forget_outdated() -> None:
    """Drop the definitions that were compiled from a file which has since been loaded again."""
    with _LOCK:
        for notebook in discover():
            notebook.note_files()
        for key, known in _DEFINITIONS.copy().items():
            if _changed_file(key[0], known.module.manifest):
                del _DEFINITIONS[key]


def definitions(thing: object) -> Iterator[Definition]:
    """Yield the definition of each name under which a notebook holds an object."""
    for notebook in discover():
        # Looking through the globals is for the first use only.
        known = _DEFINITIONS.get((notebook, str(getattr(thing, "__name__", ""))))
        if known and known.describes(thing):
            yield known
        names = notebook.names_of(thing)
        # Its own name comes first. IPython also keeps what a cell showed, as `_` and `_12`.
        names.sort(key=lambda name: (name != getattr(thing, "__name__", ""), name.startswith("_")))
        yield from filter(None, (_definition(notebook, name, thing) for name in names))


def _definition(notebook: Notebook, name: str, thing: object) -> Definition | None:
    """Return the definition of what a name holds, or None if no cell binds that name."""
    with _LOCK:
        known = _DEFINITIONS.get((notebook, name))
        if known and known.describes(thing):
            return known
        _DEFINITIONS.pop((notebook, name), None)
        # Starting kottoc is most of the cost, so it gets all that is marked and new.
        wanted = {**dict(_uncompiled(notebook)), name: thing}
        cells = notebook.cells()
        notebook.note_files()
        request = {
            "folder": notebook.folder,
            "search_path": [os.path.abspath(p) for p in sys.path if os.path.isdir(p or ".")],
            "cells": [cell._asdict() for cell in cells],
            "names": list(wanted),
        }
        failed = f"kottoc failed on the cell that defines `{name}`."
        done = run_compiler("kottoc._cells", if_silent=failed, given=json.dumps(request))
        fault = None
        for each, answer in json.loads(done.stdout).items():
            try:
                if "error" in answer:
                    raise ManifestError(answer["error"])
                _check_cell(notebook, wanted[each], cells[answer["cell"]].text, answer["written"])
                _DEFINITIONS[notebook, each] = _loaded(
                    notebook, each, wanted[each], answer, len(cells)
                )
            except ManifestError as error:
                fault = error if each == name else fault
        if fault:
            raise fault
        return _DEFINITIONS.get((notebook, name))


def _uncompiled(notebook: Notebook) -> Iterator[tuple[str, object]]:
    for name, value in notebook.namespace.copy().items():
        if any(id(each) in notebook.marked_in for each in with_members(value)):
            known = _DEFINITIONS.get((notebook, name))
            if not (known and known.describes(value)):
                yield name, value


def _check_cell(notebook: Notebook, thing: object, text: str, name: str) -> None:
    """Refuse an object that another cell marked than the last one to define its name."""
    for each in with_members(thing):
        is_own = each is thing or id(each) not in SCHEMAS
        if is_own and notebook.marked_in.get(id(each), text) != text:
            raise ManifestError(
                f"The loaded `{name}` is not the one that its newest cell defines. Define all of it"
                " in one statement, outside any `if`, and run that cell again."
            )


def _loaded(
    notebook: Notebook, key: str, thing: object, answer: dict[str, Any], cells: int
) -> Definition:
    namespace, name = notebook.namespace, answer["written"]
    absolute = partial(absolute_name, namespace, Path(notebook.folder, "notebook.py"))
    manifest = codec.loads(answer["manifest"].encode(), absolute)
    if path := _changed_file(notebook, manifest):
        raise ManifestError(f"{path} {RESTART}")
    _check_constants(namespace, manifest, name)
    if answer["warnings"]:
        LOG.warning("%s", answer["warnings"])
    uses = [(namespace, each, namespace[each]) for each in answer["uses"] if each in namespace]
    for source in manifest.sources:
        if module := globals_of(sys.modules.get(source.imported_as or "")):
            uses.append((module, "__spec__", module.get("__spec__")))
    # A copy, so that a generation under way keeps its classes when a cell replaces them.
    held = {each: value for home, each, value in uses if home is namespace}
    held[key] = thing
    held["__name__"] = namespace.get("__name__", "__main__")
    return Definition(
        notebook, Compiled(held, manifest, None), key, name, thing, tuple(uses), cells
    )


def _changed_file(notebook: Notebook, manifest: Manifest) -> Path | None:
    """Return a module that was loaded from other text than the manifest was built from."""
    for source in manifest.sources[1:]:
        path = imported_file(source)
        noted = notebook.files.get(os.path.abspath(path)) if path else None
        if noted and freshness.digest(noted[1]) != source.digest:
            return path
    return None


def _check_constants(namespace: Namespace, manifest: Manifest, user: str) -> None:
    for name, digest in manifest.constants:
        first, *rest = name.split(".")
        value = namespace.get(first, _ABSENT)
        for step in rest:
            value = getattr(value, step, _ABSENT)
        if type(value) in freshness.PLAIN_CONSTANTS and freshness.constant_digest(value) != digest:
            raise ManifestError(
                f"`{user}` uses `{name}`, whose value is not the one that its definition gives it."
                f" Assign it at the top level of a cell, and run the cell of `{user}` again."
            )

"""An agent or a server, with what the project's other modules register on it."""

import re
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from kotto._manifest.nodes import Definition, Named
from kottoc import _files
from kottoc._compile import Compilation, compile_foreign, compile_reviewed
from kottoc._files import exclusions
from kottoc._frameworks.catalog import BUILT_IN

_REGISTERS = re.compile(rb"\.(%b)\b" % "|".join(sorted(BUILT_IN.methods)).encode())


def joined(
    foreign: Compilation, compile_other: Callable[[Path], Compilation | None] | None = None
) -> Compilation:
    """Return a file's compilation with those tools, instructions, prompts and resources."""
    components = list(foreign.components)
    homes = {each.place: at for at, each in enumerate(components) if each.home == each.place}
    if not (foreign.manifest and any(components[at].kind != "request" for at in homes.values())):
        return foreign
    types, extras = dict(foreign.manifest.definitions), dict(foreign.extras)
    files, diagnostics = list(foreign.files), list(foreign.diagnostics)
    for file in _suspects(foreign.files[0]):
        other = (
            compile_other(file)
            if compile_other
            else compile_foreign(compile_reviewed(file, foreign.search_path))
        )
        if not (other and other.manifest and any(c.home in homes for c in other.components)):
            continue
        other = _with_own_keys(other)
        types |= other.checked().definitions
        extras = {**other.extras, **extras}
        files += other.files
        diagnostics += other.gaps
        for part in other.components:
            if part.home and (at := homes.get(part.home)) is not None:
                components[at] = components[at].joined(part)
    return replace(
        foreign,
        manifest=replace(foreign.manifest, types=tuple(types.values())),
        components=tuple(components),
        extras=extras,
        files=tuple(dict.fromkeys(files)),
        diagnostics=tuple(diagnostics),
    )


def _with_own_keys(other: Compilation) -> Compilation:
    """Return a compilation whose module's own types cannot be taken for another module's."""

    def rekeyed(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(rekeyed, value))
        if not is_dataclass(value) or isinstance(value, type):
            return value
        changed = {each.name: rekeyed(getattr(value, each.name)) for each in fields(value)}
        if isinstance(value, Named | Definition) and value.key.startswith(":"):
            changed["key"] = f"{other.files[0]}{value.key}"
        return replace(value, **changed)

    return replace(
        other,
        manifest=rekeyed(other.manifest),
        components=rekeyed(other.components),
        extras={key: rekeyed(each) for key, each in other.extras.items()},
    )


def _suspects(home: Path) -> Iterator[Path]:
    """Yield the modules that have a method which registers, in the same project."""
    tops = (up for up in home.parents if _files.is_file(up / "pyproject.toml"))
    root = next(tops, None) or _files.project_root(home.parent) or home.parent
    # It may be imported from its own module, or from a package that exports it.
    names = [name.encode() for name in (home.stem, home.parent.name)] + [b"from ."]
    for file in _files.modules_under(root):
        if file != home and not (exclusions.is_test(file, root) or exclusions.is_excluded(file)):
            data = _files.read_if_there(file) or b""
            if any(name in data for name in names) and _REGISTERS.search(data):
                yield file

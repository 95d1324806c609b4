"""A loaded module's manifest, read once and named in terms of that very module."""

import importlib.util
import os
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kotto._binding.cache import fresh_manifest
from kotto._errors import UsageError
from kotto._host.locks import Lock
from kotto._manifest import codec, layout
from kotto._manifest.declarations import Manifest
from kotto._marks import Namespace, spec_of


@dataclass(frozen=True, eq=False)
class Compiled:
    """A module's globals with its manifest, in which every module name is absolute."""

    namespace: Namespace
    manifest: Manifest
    spec: object
    """The module's spec when it was checked. Reloading a module replaces it."""


_COMPILED: dict[int, Compiled] = {}
_LOCK = Lock()


def prepare(file: Path) -> None:
    """Check or build the manifest of a file that is about to be imported."""
    fresh_manifest(file, {})


def compiled(namespace: Namespace) -> Compiled:
    with _LOCK:
        known, spec = _COMPILED.get(id(namespace)), spec_of(namespace)
        if known is None or known.spec is not spec:
            file = _file_of(namespace)
            data = fresh_manifest(file, namespace)
            manifest = codec.loads(data, partial(absolute_name, namespace, file))
            known = _COMPILED[id(namespace)] = Compiled(namespace, manifest, spec)
        return known


def forget(namespace: Namespace) -> None:
    """Have a module's manifest checked again, since the module has been patched."""
    _COMPILED.pop(id(namespace), None)


def _file_of(namespace: Namespace) -> Path:
    file = Path(namespace.get("__file__") or "")
    if file.suffix not in (".py", ".pyc"):
        raise UsageError(
            f"The marks in `{namespace.get('__name__')}` are in no .py file or notebook cell that"
            " kottoc could read (`exec`, or Python's own prompt?). Move them to a .py file and"
            " import it, use IPython, or describe the tool with `kotto.Tool`."
        )
    return Path(os.path.abspath(file)).with_suffix(".py")


def absolute_name(namespace: Namespace, file: Path, module: str) -> str:
    """Return the name by which a module that a manifest names is imported."""
    if not module.startswith("."):
        return module or str(namespace["__name__"])
    beside = layout.module_location(file.with_name("__init__.py"), Path.is_file)[1]
    name = importlib.util.resolve_name(module, namespace.get("__package__") or beside)
    # A script inside a package imports its neighbours by their bare names. Under the package's
    # name they would be imported a second time, with classes that are not the user's.
    bare = module[1:]
    if name not in sys.modules and (found := getattr(sys.modules.get(bare), "__file__", None)):
        neighbour = file.parent.resolve().joinpath(*bare.split("."))
        if Path(found).resolve().with_suffix("") in (neighbour, neighbour / "__init__"):
            return bare
    return name

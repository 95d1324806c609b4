"""Importing the file that `kotto run` is given."""

import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType

from kotto._binding import manifests
from kotto._errors import UsageError
from kotto._host.policy import POLICY
from kotto._manifest import layout


def load(path: Path, manifest: Path | None) -> ModuleType:
    """Compile the file, so that a mistake is reported before any of it runs; then import it."""
    if not path.is_file() or path.suffix not in (".py", ".pyc"):
        fault = "is not a Python file" if path.exists() else "does not exist"
        raise UsageError(f"{path} {fault}. Give the path of an agent's .py file.")
    file = Path(os.path.abspath(path))
    source, name = file.with_suffix(".py"), layout.module_location(file, Path.is_file)[1]
    # As under `python`, a link's imports are found beside the file that it points to.
    homes = (layout.import_roots(each, Path.is_file) for each in (file, file.resolve()))
    roots = list(dict.fromkeys(str(root) for home in homes for root in home))
    # An agent may well be called calendar.py, and must not stand in for the module of that name.
    clashes = file.stem in sys.stdlib_module_names or file.stem in ("openai", "anthropic", "kotto")
    sys.path[:] = [*sys.path, *roots] if clashes else [*roots, *sys.path]
    if manifest:
        POLICY.given[source] = manifest
    manifests.prepare(source)
    if source.with_name("__init__.py").is_file() and "." not in file.stem:
        return importlib.import_module(name)
    name = name.replace(".", "_") + ("_agent" if clashes or name in sys.modules else "")
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module

"""From `FILE[:NAME]` to the thing that `kotto run` starts."""

import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from inspect import isawaitable
from pathlib import Path
from types import ModuleType
from typing import Any

from kotto._api.options import AgentOptions
from kotto._binding import manifests
from kotto._engine.runtimes import wait_for
from kotto._errors import UsageError
from kotto._manifest import layout


@dataclass(frozen=True)
class Start:
    make: Callable[[], object]
    """Gives a new agent, a typed prompt, or a list of things to use."""
    takes_argv: bool = False


def split(target: str) -> tuple[str, str]:
    place, colon, name = target.rpartition(":")
    named = colon and all(map(str.isidentifier, name.split("."))) and not os.path.exists(target)
    return (place, name) if named else (target, "")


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
        manifests.POLICY.given[source] = manifest
    manifests.fresh_manifest(source)
    if source.with_name("__init__.py").is_file() and "." not in file.stem:
        return importlib.import_module(name)
    name = name.replace(".", "_") + ("_agent" if clashes or name in sys.modules else "")
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def start(module: ModuleType, name: str, argv: list[str]) -> Start:
    manifest = manifests.compiled(vars(module)).manifest
    agents = [agent.name for agent in manifest.agents]
    functions = [tool.path.name for tool in manifest.functions if tool.path]
    file = Path(module.__file__ or "").name
    if not name and not isinstance(getattr(module, "agent", module), ModuleType):
        name = "agent"
    if not name:
        name = _only(module, agents)
    if not name:
        if agents:
            raise UsageError(
                f"{file} has several agents: {', '.join(agents)}. Name one, as {file}:{agents[0]}."
            )
        if not functions:
            raise UsageError(f"{file} has nothing to run. Put `@use` on a method or a function.")
        return Start(lambda: [getattr(module, each) for each in functions])
    try:
        found = _named(module, name)
    except AttributeError:
        known = f" Its agents: {', '.join(agents)}." if agents else ""
        raise UsageError(f"{file} does not define `{name}`.{known}") from None
    if name in functions or not callable(found):
        return Start(lambda: found)
    return _factory(found, name, AgentOptions(argv))


def _named(module: ModuleType, name: str) -> Any:
    return reduce(getattr, name.split("."), module)


def _only(module: ModuleType, agents: list[str]) -> str:
    """The one agent class, not counting those that another is derived from."""
    classes = {name: _named(module, name) for name in agents}
    bases = {base for cls in classes.values() for base in cls.__mro__[1:]}
    leaves = [name for name, cls in classes.items() if cls not in bases]
    return leaves[0] if len(leaves) == 1 else ""


def _factory(factory: Any, name: str, options: AgentOptions) -> Start:
    is_class = isinstance(factory, type)
    function = factory.__init__ if is_class else getattr(factory, "__wrapped__", factory)
    code = getattr(function, "__code__", None)
    names = (
        code.co_varnames[is_class or hasattr(factory, "__self__") : code.co_argcount]
        if code
        else ()
    )
    takes_options = names[:1] == ("options",) if is_class else bool(names)
    if len(names) - len(getattr(function, "__defaults__", None) or ()) > takes_options:
        raise UsageError(
            f"`{name}` needs arguments ({', '.join(names)}). Add a function"
            " `def agent(options: AgentOptions)` that returns your agent."
        )

    def make() -> object:
        made = factory(options) if takes_options else factory()
        made = wait_for(made) if isawaitable(made) else made
        if made is None:
            raise UsageError(f"`{name}` returned None. Return your agent from it.")
        return made

    return Start(make, takes_options)

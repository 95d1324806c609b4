"""From a loaded module to the thing that `kotto run` starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from inspect import isawaitable
from pathlib import Path
from types import ModuleType
from typing import Any

from kotto._api.options import AgentOptions
from kotto._binding import manifests
from kotto._engine.concurrency.tool_loop import wait_for
from kotto._errors import UsageError


@dataclass(frozen=True)
class Start:
    make: Callable[[], object]
    """Gives a new agent, a typed prompt, or a list of things to use."""
    takes_argv: bool = False


def start_of(module: ModuleType, name: str, argv: list[str], caller: str = "") -> Start:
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
    return _factory(found, name, AgentOptions(argv, caller))


def _named(module: ModuleType, name: str) -> Any:
    return reduce(getattr, name.split("."), module)


def _only(module: ModuleType, agents: list[str]) -> str:
    """Return the name of the one agent class that is no other's base, or else ""."""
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

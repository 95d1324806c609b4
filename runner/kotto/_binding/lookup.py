"""From a live object to its declaration, by identity; and from an import path to an object."""

import importlib
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from inspect import isfunction, ismethod
from typing import Any

from kotto._binding import cells, patches
from kotto._binding.manifests import Compiled, compiled
from kotto._binding.sources import is_packaged
from kotto._errors import ManifestError, UsageError
from kotto._manifest.declarations import Agent, Function
from kotto._manifest.nodes import ImportPath, Type
from kotto._marks import (
    LOCAL_SCOPES,
    MARKED,
    NAMESPACES,
    SCHEMAS,
    Namespace,
    Use,
    innermost,
    unwrapped,
)
from kotto._notebooks import NOTEBOOKS, discover, was_autoreloaded

_ABSENT = object()
_MOVE_IT = "where no build can see it. Move it to the top level of its module"


@dataclass(frozen=True)
class Part:
    """Declarations, with the live things that they describe."""

    agent: Agent
    modules: tuple[Compiled, ...] = ()
    owner: object = None
    """The instance that has the methods and the state."""
    function: Any = None
    """The callable, where the part is one loose function."""
    stand_in: bool = False
    """Whether the declared code is absent, so that values are checked by their shape alone."""

    def has(self, tool: Function) -> bool:
        """Return False for a method that the instance has turned off by setting it to None."""
        is_method = self.function is None and tool.method and not tool.path
        return not is_method or getattr(self.owner, tool.method or "", self) is not None

    def only(self, tool: Function) -> "Part":
        """Return it with this one tool, and no instructions or state."""
        return replace(self, agent=Agent("", tools=(tool,)))


def resolve(modules: Iterable[Compiled], path: ImportPath) -> Any:
    """Import an object. The modules at hand come first: `sys.modules` may hold others, or none."""
    at_hand = [each.namespace for each in modules if each.namespace["__name__"] == path.module]
    try:
        if at_hand:
            # Each definition of a notebook has only the globals that it uses.
            held = (_walk(each, path.name) for each in at_hand)
            found = next((each for each in held if each is not _ABSENT), _ABSENT)
        else:
            # Through attributes, since a module such as `kotto` makes its names on demand.
            found = _walk({"": importlib.import_module(path.module)}, f".{path.name}")
    except ImportError as error:
        raise ManifestError(
            f"A marked declaration needs `{path.name}` from `{path.module}`, which cannot be"
            f" imported ({error}). Install it, or put it on the import path."
        ) from error
    if found is _ABSENT:
        raise ManifestError(
            f"A marked declaration needs `{path.name}`, which `{path.module}` does not define at"
            " run time. Define it before the generation starts, outside `if TYPE_CHECKING`."
        )
    return found


def find_class(module: str, name: str) -> Any:
    """Return what a loaded module holds under a qualified name, or None. Nothing is imported."""
    marked = [each for each in NAMESPACES.copy().values() if each.get("__name__") == module]
    places = [*marked[::-1], getattr(sys.modules.get(module), "__dict__", {})]
    return next((it for each in places if (it := _walk(each, name)) is not _ABSENT), None)


def _walk(namespace: Namespace, dotted: str) -> Any:
    first, *rest = dotted.split(".")
    found = namespace.get(first, _ABSENT)
    for name in rest:
        found = getattr(found, name, _ABSENT)
    return found


def part_of(thing: Any) -> Part:
    """Return the declarations of an agent, one of its methods, or a marked function."""
    if isinstance(thing, type):
        raise UsageError(f"`{thing.__name__}` is a class. Give an instance: `{thing.__name__}()`.")
    patches.follow_autoreload()
    part = _method(thing) if ismethod(thing) else _function(thing) or _instance(thing)
    if part:
        _check_marks(part)
        return part
    name = getattr(thing if callable(thing) else None, "__qualname__", type(thing).__qualname__)
    if "<locals>" in name:
        raise UsageError(
            f"`{name}` is defined inside a function, {_MOVE_IT}, and mark it with `@use`."
        )
    made = thing if isfunction(thing) else type(thing)
    now = _successor(made)
    if isfunction(now) and now.__code__ is thing.__code__ and was_autoreloaded(now.__globals__):
        return part_of(now)
    if now:
        raise _defined_again(made)
    if id(thing) in MARKED and isfunction(thing) and id(thing.__globals__) in NOTEBOOKS:
        _refuse_outside_cells(thing)
    if isfunction(thing) and "." in name:
        raise UsageError(
            f"`{name}` belongs to a class. Give an instance: `{name.split('.')[-2]}()`."
        )
    if callable(thing):
        raise UsageError(f"`{name}` is not marked. Put `@use` on it, at the top level of a module.")
    if isinstance(thing, str):
        raise UsageError("Text cannot be enabled as it is. Wrap it: `Instruction(text)`.")
    raise UsageError(f"`{name}` is not an agent. Put `@use` on one of its methods.")


def _successor(made: Any) -> Any:
    """Return the function or class that has taken over the name of this one, if any has."""
    now = find_class(made.__module__, made.__qualname__)
    return now if now is not made and isinstance(now, type | type(made)) else None


def _defined_again(made: Any) -> UsageError:
    remedy = "Make a new instance." if isinstance(made, type) else "Use the new one."
    return UsageError(
        f"`{made.__qualname__}` has been defined again, as by a reload or in a cell. {remedy}"
    )


def _refuse_outside_cells(made: Any) -> None:
    if "." not in made.__qualname__:
        raise UsageError(
            f"`{made.__qualname__}` is marked, but no cell that has run defines it now. Define it"
            " at the top level of a cell, without `exec`, and run that cell again."
        )


def is_tool(function: Any) -> bool:
    """Return whether a function or a bound method is marked, or wraps one that is."""
    marked = any(id(each) in MARKED for each in unwrapped(getattr(function, "__func__", function)))
    return marked or bool(_method(function) if ismethod(function) else _function(function))


def _check_marks(part: Part) -> None:
    """Refuse a manifest that is not of the loaded tools, or lets one skip what its mark asks."""
    for tool in part.agent.tools:
        if tool.path and not part.function:
            found = resolve(part.modules, tool.path)
        else:
            found = part.function or getattr(type(part.owner), tool.method or "", None)
        found = getattr(found, "__func__", found)
        mark = MARKED.get(id(found)) or next(
            (MARKED[id(each)] for each in unwrapped(found) if id(each) in MARKED), None
        )
        if mark is None:
            continue
        _, confirm, when, _ = patches.current_mark(mark, tool.name)
        if (confirm and not tool.confirm) or (when and not tool.when):
            option = "confirm=True" if confirm and not tool.confirm else "when="
            raise ManifestError(
                f"The loaded `{tool.name}` has `{option}`, and the one that the build read has"
                " not. Define it once, outside any `if`."
            )


def _function(thing: Any) -> Part | None:
    if not callable(thing):
        return None
    for function in unwrapped(thing):
        for found in cells.definitions(function) if _is_marked_in_a_cell(function) else ():
            for tool in found.module.manifest.functions:
                if tool.path and tool.path.name == found.name:
                    return Part(Agent("", tools=(tool,)), (found.module,), function=thing)
        for namespace in _modules_holding(function):
            module = compiled(namespace)
            for tool in module.manifest.functions:
                if tool.path and _walk(namespace, tool.path.name) is function:
                    return Part(Agent("", tools=(tool,)), (module,), function=thing)
    return None


def _is_marked_in_a_cell(thing: object) -> bool:
    """Return whether a cell marked an object, or a script that `%run` has copied it from."""
    return bool(NOTEBOOKS) and any(
        id(each) in notebook.marked_in or (id(each) in MARKED and _is_from_script(each))
        for each in unwrapped(thing)
        for notebook in NOTEBOOKS.copy().values()
    )


def _is_from_script(function: object) -> bool:
    return not _is_file(getattr(innermost(function), "__globals__", {"__name__": ""}))


def _is_file(namespace: Namespace) -> bool:
    """Return whether globals are a module's. `%run` takes a script's name when it ends."""
    return id(namespace) not in NOTEBOOKS and "__name__" in namespace


def _modules_holding(function: object) -> Iterator[Namespace]:
    """Yield the marked modules that hold a function, whose `__module__` may be misleading."""
    named = getattr(function, "__module__", None)
    for namespace in sorted(NAMESPACES.copy().values(), key=lambda ns: ns.get("__name__") != named):
        if _is_file(namespace) and any(value is function for value in namespace.copy().values()):
            yield namespace


def _method(method: Any) -> Part | None:
    part = _instance(method.__self__)
    for tool in part.agent.tools if part else ():
        if part and tool.method and getattr(part.owner, tool.method) == method:
            return part.only(tool)
    return None


def _instance(owner: object) -> Part | None:
    for cls in (owner if isinstance(owner, type) else type(owner)).__mro__:
        if f"{cls.__module__}.{cls.__qualname__}" in LOCAL_SCOPES:
            raise UsageError(f"`{cls.__qualname__}` has marks inside a function, {_MOVE_IT}.")
        namespace = _defining(cls)
        if namespace and not _is_third_party(cls, namespace):
            found: tuple[Compiled, str] | None = compiled(namespace), cls.__qualname__
        else:
            found = None if namespace else _in_cells(cls)
        for agent in found[0].manifest.agents if found else ():
            if found and agent.name == found[1]:
                return Part(agent, (found[0],), owner)
    return None


def _in_cells(cls: type) -> tuple[Compiled, str] | None:
    """Return the manifest of a class that a notebook defines, and its name there."""
    homes = [each for each in discover() if each.namespace.get("__name__") == cls.__module__]
    if not homes or "<locals>" in cls.__qualname__:
        return None
    outer, dot, rest = cls.__qualname__.partition(".")
    holders = (it.namespace[outer] for it in homes if _walk(it.namespace, cls.__qualname__) is cls)
    holder = next(holders, cls)
    for found in cells.definitions(holder):
        if found.name == outer:
            return found.module, found.written + dot + rest
    # Going on to its bases would describe their methods, and call its own.
    if _successor(cls):
        raise _defined_again(cls)
    if has_marks(cls):
        _refuse_outside_cells(cls)
    return None


def has_marks(cls: type) -> bool:
    """Return whether `use` has marked a member of the class itself."""
    return any(id(each) in MARKED for each in vars(cls).values())


def _defining(cls: type) -> Namespace | None:
    name = cls.__module__
    ours = name.startswith("kotto._")
    candidates = [each for each in NAMESPACES.copy().values() if each.get("__name__") == name]
    if name in sys.modules and not ours and name.partition(".")[0] not in sys.stdlib_module_names:
        candidates.append(vars(sys.modules[name]))
    discover()
    files = filter(_is_file, candidates)
    return next((each for each in files if _walk(each, cls.__qualname__) is cls), None)


def _is_third_party(cls: type, namespace: Namespace) -> bool:
    """Return whether a class is an installed one that does not use kotto, and has no manifest."""
    file = str(namespace.get("__file__"))
    if "-packages" not in file and not is_packaged(namespace):
        return False
    for base in cls.__mro__:
        home = getattr(sys.modules.get(base.__module__), "__dict__", {})
        signs = (value is Use or value is sys.modules["kotto"] for value in home.copy().values())
        if base.__module__.startswith("kotto.") or id(home) in NAMESPACES or any(signs):
            return False
    return True


def marked_type(marked: object) -> tuple[Type, Compiled] | None:
    """Return the node of a type marked with `schema`."""
    noted = SCHEMAS.get(id(marked)) or _replaced_class(marked)
    if noted is None:
        return None
    namespace = noted[1]
    name = getattr(marked, "__qualname__", repr(marked))
    if "<locals>" in name:
        raise UsageError(f"`{name}` is marked inside a function, {_MOVE_IT}.")
    patches.follow_autoreload()
    if _is_file(namespace) and not _is_marked_in_a_cell(marked):
        module = compiled(namespace)
        for entry in module.manifest.schemas:
            if _walk(namespace, entry.name) is marked:
                return entry.type, module
    elif found_in_cell := _schema_in_cells(marked, namespace):
        return found_in_cell
    if isinstance(marked, type) and _successor(marked):
        raise UsageError(f"`{name}` has been defined again. Use the new one.")
    raise UsageError(
        f"`{name}` is marked where no build can see it. At the top level of a module, write"
        " `@schema` on the class, or `Name = schema(the_type)`."
    )


def _schema_in_cells(marked: object, namespace: Namespace) -> tuple[Type, Compiled] | None:
    outer, dot, rest = getattr(marked, "__qualname__", "").partition(".")
    is_nested = dot and _walk(namespace, outer + dot + rest) is marked
    for found in cells.definitions(namespace[outer] if is_nested else marked):
        for entry in found.module.manifest.schemas:
            if entry.name == found.written + (dot + rest if is_nested else ""):
                return entry.type, found.module
    return None


def _replaced_class(marked: object) -> tuple[object, Namespace] | None:
    """Return the mark of a class that a decorator such as `dataclass(slots=True)` replaced."""
    if isinstance(marked, type):
        for old, namespace in SCHEMAS.copy().values():
            same = isinstance(old, type) and old.__qualname__ == marked.__qualname__
            if same and _walk(namespace, marked.__qualname__) is marked:
                return old, namespace
    return None

"""The files that a module reads by a fixed path. Only the project's own are ever opened."""

import io
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import Any

from kotto._manifest import documents
from kottoc import _files
from kottoc._diagnostics import Fault
from kottoc._source.modules import Modules
from kottoc._source.scopes import Module

METHODS = {"read", "read_text", "read_bytes", "open", "decode", "get_template", "from_string"}
METHODS |= {"resolve", "absolute", "joinpath", "with_name", "with_suffix"}

_MAX_NODES = 100_000
_MAX_INCLUDES = 50
_INCLUDE = re.compile(r"""\{%-?\s*(?:include|extends|import|from)\s+["']([^"']+)["'][^%]*%\}""")
_PATHS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("pathlib.Path", "pathlib.PurePath"), PurePath),
    "os.path.join": os.path.join,
    "os.path.dirname": os.path.dirname,
    **dict.fromkeys(("os.path.abspath", "os.path.realpath", "os.path.normpath"), os.path.normpath),
    **dict.fromkeys(("os.getcwd", "pathlib.Path.cwd"), PurePath),
}


class Unreadable(Exception):
    """A file is read, and its path or its content cannot be told."""


@dataclass(frozen=True)
class _Opened:
    text: str


@dataclass(frozen=True)
class _Templates:
    """A Jinja environment, or its loader."""

    folder: PurePath


class Files:
    def __init__(self, modules: Modules) -> None:
        self._modules = modules
        self._named: list[Path] = []
        self.opened: list[Path] = []

    def own_path(self, module: Module) -> str:
        """Return a module's `__file__`."""
        self._named.append(module.path)
        return str(module.path)

    def without_own_paths(self, text: str, placeholder: str) -> str:
        """Return a text that is the same wherever the project is checked out."""
        for folder in (each for file in self._named for each in file.parents[:-1]):
            text = text.replace(str(folder), placeholder)
        return text

    def function(self, name: str, module: Module) -> Callable[..., Any] | None:
        """Return what stands in for a library's function that names or reads a file."""
        match name.split("."):
            case _ if name in _PATHS:
                return partial(_path, _PATHS[name])
            case ["builtins" | "io" | "codecs", "open"]:
                return lambda path, *_, **__: _Opened(self.text(path))
            case ["importlib", "resources", "files"] | ["importlib_resources", "files"]:
                return partial(self._package, module)
            case ["importlib", "resources", "read_text"] | ["pkgutil", "get_data"]:
                return lambda package, name, **_: self.text(self._package(module, package) / name)
            case ["json" | "yaml" | "tomllib" as form, "load" | "loads" | "safe_load"]:
                return lambda given, *_, **__: parsed(getattr(given, "text", given), form)
            case ["jinja2", *_, "FileSystemLoader"]:
                return lambda searchpath, **_: _Templates(PurePath(searchpath))
            case ["jinja2", *_, "PackageLoader"]:
                return lambda name, path="templates": _Templates(self._package(module, name) / path)
            case ["jinja2", *_, "Environment" | "SandboxedEnvironment"]:
                return lambda loader=None, **_: loader or _Templates(PurePath())
        return None

    def method(self, owner: Any, name: str, /, *arguments: Any, **_: object) -> Any:
        match owner, name:
            case _Opened(text), "read":
                return text
            case _Templates(folder), "get_template":
                return self._template(folder, arguments[0])
            case _Templates(), "from_string":
                return arguments[0]
            case _, "read_text" | "read_bytes" | "get_template":
                return self.text(owner)
            case PurePath(), "open":
                return _Opened(self.text(owner))
            case (PurePath(), "resolve" | "absolute") | (str(), "decode"):
                return owner
            case PurePath(), "joinpath" | "with_name" | "with_suffix":
                return _path(getattr(owner, name), *arguments)
        raise ValueError

    def text(self, path: object) -> str:
        """Return a file's text. A relative path starts at some folder of the project."""
        if not isinstance(path, str | PurePath):
            raise Unreadable
        here = self._modules.main.path.parent
        root = _files.project_root(here) or self._modules.root
        folders = [each for each in (here, *here.parents) if each.is_relative_to(root)]
        for file in (_files.absolute(folder / path) for folder in folders[::-1]):
            real, real_root = Path(os.path.realpath(file)), os.path.realpath(root)
            # What is read here is printed, so hidden files such as `.env` stay closed.
            inside = real.relative_to(real_root).parts if real.is_relative_to(real_root) else "."
            if not any(part.startswith(".") for part in inside) and _files.is_file(file):
                try:
                    text = decoded(self._modules.read(file))
                except (Fault, UnicodeDecodeError):
                    break
                self.opened.append(file)
                return text
        raise Unreadable

    def _template(self, folder: PurePath, name: str) -> str:
        """Return a template, followed by those that it names."""
        texts: dict[str, str] = {}
        waiting = [name]
        while waiting and len(texts) < _MAX_INCLUDES:
            if (name := waiting.pop(0)) not in texts:
                texts[name] = self.text(folder / name)
                waiting += _INCLUDE.findall(texts[name])
        return "\n".join(texts.values())

    def _package(self, module: Module, name: object = None) -> PurePath:
        # `__package__` and `__name__` come as placeholders.
        is_own = not isinstance(name, str) or name.endswith(("__package__>", "__name__>"))
        found = module if is_own else self._modules.absolute(str(name))
        if found is None:
            raise Unreadable
        return PurePath(self.own_path(found)).parent


def decoded(data: bytes) -> str:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig").read()


def parsed(text: str, form: str) -> Any:
    """Return the data of a JSON, TOML or YAML text."""
    if type(text) is not str:
        raise ValueError
    if form == "json":
        return documents.parse_json(text)
    if form == "tomllib":
        return documents.parse_toml(text)
    import yaml

    try:
        data = yaml.safe_load(text)
    except yaml.YAMLError:
        raise Unreadable from None
    # With aliases, a short text can stand for an endless tree.
    waiting = [data]
    for _ in range(_MAX_NODES):
        if not waiting:
            return data
        node = waiting.pop()
        waiting += node.values() if isinstance(node, dict) else node if type(node) is list else ()
    raise Unreadable


def _path(function: Callable[..., Any], *parts: Any) -> Any:
    if any(isinstance(part, str) and type(part) is not str for part in parts):
        raise ValueError  # A placeholder.
    return function(*parts)

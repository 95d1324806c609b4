"""Questions about the rest of the project that a file belongs to."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kotto._manifest import layout
from kottoc import _files
from kottoc._check.compiler import Compiler
from kottoc._check.schemas import is_computed
from kottoc._compile import Compilation
from kottoc._files import observed
from kottoc._files.exclusions import is_test

_DEFINED = re.compile(r"\s*(?:async def|def|class) (\w+)")
_NAMING = (b"def %s", b"class %s", b"%s =", b"'%s'", b'"%s"')


@dataclass(frozen=True)
class Published:
    """The tools of a file."""

    names: dict[str, str]
    """For each, the name of its function or class, where that is known."""
    is_complete: bool

    @classmethod
    def of(cls, *compilations: Compilation) -> "Published":
        names: dict[str, str] = {}
        for each in compilations:
            names |= {tool.name: "" for tool in each.inline.functions}
            for key, place in each.places.items():
                if key[0] == "tool":
                    defined = _DEFINED.match(place.source)
                    names[key[2]] = defined[1] if defined else ""
        gaps = (gap for each in compilations for gap in each.gaps)
        is_unread = any(gap.code == "unfollowed-tool" for gap in gaps)
        return cls(names, not (is_unread or any(map(is_computed, names))))

    def has(self, name: str) -> bool:
        """Return whether it is a tool's name, as it is or with the prefix of a mounted server."""
        return name in self.names or any(name.endswith(f"_{each}") for each in self.names)

    def renamed(self, name: str) -> str | None:
        """Return the tool that has this name in another spelling, or as that of its function."""
        spellings = (folded(name), folded(name).removesuffix("tool"))
        alike = (t for t, own in self.names.items() if name == own or folded(t) in spellings)
        return next(alike, None)


class Project:
    def __init__(self, file: Path, compiler: Compiler) -> None:
        self._file, self._compiler = file, compiler

    def mentions(self, words: str) -> bool:
        wanted = folded(words).encode()
        return any(wanted in text for text in self._texts.values())

    def published_near(self, name: str) -> Iterator[Published]:
        """Yield the tools of each other file that may publish a name, the likeliest first.

        A tool is named after a definition or by a string, so with neither there is none.
        """
        # A mounted server's tools get a prefix that their own files do not have.
        stems = {name, name.removesuffix("_tool"), name.partition("_")[2]}
        keys = [folded(each).encode() for each in stems if each == name or "_" in each]
        texts = {f: text for f, text in self._texts.items() if any(key in text for key in keys)}
        forms = [form % key for key in keys for form in _NAMING]
        naming = [f for f, text in texts.items() if any(form in text for form in forms)]
        for file in dict.fromkeys([*naming, *texts] if naming else ()):
            if file != self._file:
                yield _published(file, self._compiler)

    @cached_property
    def _texts(self) -> dict[Path, bytes]:
        return _sources(_root(self._file.parent))


def folded(name: str) -> str:
    """Return what `get-time`, `get_time` and `GetTime` have in common."""
    return name.lower().replace("_", "").replace("-", "")


@observed.shared
def _root(folder: Path) -> Path:
    """Return the nearest project, since each of a repository's may be a server of its own."""
    projects = (up for up in (folder, *folder.parents) if _files.is_file(up / "pyproject.toml"))
    package = layout.module_location(folder / "module.py", _files.is_file)[0]
    return next(projects, None) or _files.project_root(folder) or package


@observed.shared
def _sources(root: Path) -> dict[Path, bytes]:
    """Return the folded text of each module that is no test."""
    files = (file for file in _files.modules_under(root) if not is_test(file, root))
    return {f: (_files.read_if_there(f) or b"").lower().translate(None, b"_-") for f in files}


@observed.shared
def _published(file: Path, compiler: Compiler) -> Published:
    return Published.of(*filter(None, compiler.compile(file)))

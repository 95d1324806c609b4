"""One file, compiled in memory."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kotto._manifest.declarations import Manifest
from kottoc import _files
from kottoc._diagnostics import CompileError, Diagnostic, Fault, Place
from kottoc._extract import inline, module
from kottoc._extract.context import Extraction
from kottoc._extract.frameworks import table, tools
from kottoc._source.comments import Comments
from kottoc._source.modules import Modules
from kottoc._source.resolver import Resolver

_MAY_REGISTER = re.compile(rb"ool|OOL|register")
_SEEMS_TO_REGISTER = re.compile(
    rb"(?m)^[ \t]*@.*tool\b|\.(%b)\(" % "|".join(sorted(table.METHODS)).encode()
)


@dataclass(frozen=True)
class Compilation:
    """A manifest, and what is known of its source that a manifest does not hold."""

    manifest: Manifest | None
    """None if there is an error among the diagnostics."""
    diagnostics: tuple[Diagnostic, ...]
    files: tuple[Path, ...]
    """Every file that was read."""
    places: Mapping[tuple[str, ...], Place] = field(default_factory=dict)
    """Keyed by one of these, where `agent` is "" for a function that stands alone:

    ("agent", agent), ("state", agent, name), ("tool", agent, tool),
    ("parameter", agent, tool, name), ("schema", name), ("type", key), ("field", key, name).
    An enum's members count as its fields.
    """
    strays: Mapping[tuple[str, ...], tuple[str, ...]] = field(default_factory=dict)
    """For a tool or a type, keyed as above: names that its docstring describes and it lacks."""
    inline: Manifest = field(default_factory=lambda: Manifest(sources=()))
    """The module's `Instruction(...)` calls as agents, and its `Tool(...)` calls as functions."""
    advice: tuple[Diagnostic, ...] = ()
    """Warnings that only `kottoc check` reports."""
    frameworks: Mapping[str, str] = field(default_factory=dict)
    """Only from `compile_foreign`: for each agent, the framework whose server it stands for."""

    @property
    def gaps(self) -> list[Diagnostic]:
        """The warnings about what cannot be seen of other frameworks' tools."""
        return [d for d in self.diagnostics if d.code in ("unfollowed-tool", "unknown-value")]

    def checked(self) -> Manifest:
        if self.manifest is None:
            raise CompileError(self.diagnostics)
        return self.manifest


def compile_file(file: Path, search_path: Sequence[Path] = ()) -> Compilation:
    """`file` is absolute. A fault in the source is reported in the result, never raised."""
    try:
        if file.suffix.lower() != ".py" and file.is_file():
            raise Fault(Place(file), "unreadable-file", "this is not a .py file", "name a module")
        modules = Modules(file, search_path)
        comments = Comments(docstrings_only=modules.docstrings_only)
    except Fault as fault:
        return Compilation(None, (fault.diagnostic,), (file,))
    build = Extraction(Resolver(modules), comments)
    manifest = module.manifest(build)
    written_inline = inline.manifest(build)
    diagnostics = tuple(sorted(set(build.diagnostics)))
    failed = any(each.severity == "error" for each in diagnostics)
    strays = {key: names for key, names in build.strays.items() if names}
    files = tuple(modules.opened)
    return Compilation(
        None if failed else manifest,
        diagnostics,
        files,
        build.places,
        strays,
        written_inline,
        tuple(sorted(set(build.advice))),
    )


def compile_foreign(file: Path, search_path: Sequence[Path] = ()) -> Compilation | None:
    """Return the tools that a file declares for other frameworks, or None if it has none.

    Each server is an agent, whose tools have no `method` or `path`, so nothing can run them. What
    cannot be read is a warning. Only a file that does not parse has no manifest.
    """
    if not _MAY_REGISTER.search(data := _files.read_if_there(file) or b""):
        return None
    try:
        modules = Modules(file, search_path)
    except Fault as fault:
        is_lost = _SEEMS_TO_REGISTER.search(data)
        return Compilation(None, (fault.diagnostic,), (file,)) if is_lost else None
    build = Extraction(Resolver(modules))
    found = tools.publish(build)
    if not (found.agents or build.diagnostics):
        return None
    agents, types = tuple(found.agents.values()), tuple(found.types.values())
    return Compilation(
        Manifest(sources=modules.sources(), agents=agents, types=types),
        tuple(sorted(set(build.diagnostics))),
        tuple(modules.opened),
        build.places,
        {key: names for key, names in build.strays.items() if names},
        frameworks=found.frameworks,
    )

"""One file, compiled in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kotto._manifest.declarations import Manifest
from kottoc._diagnostics import CompileError, Diagnostic, Fault, Place
from kottoc._extract import inline, module
from kottoc._extract.context import Extraction
from kottoc._source.comments import Comments
from kottoc._source.modules import Modules
from kottoc._source.resolver import Resolver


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

"""One file, compiled in memory."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from kotto._manifest.declarations import Manifest
from kottoc import _files, _pins
from kottoc._components import GAPS, Component, Extras
from kottoc._diagnostics import CompileError, Diagnostic, Fault, Place
from kottoc._evaluate.resolver import Resolver
from kottoc._extract import inline, module
from kottoc._extract.context import Extraction
from kottoc._source.comments import Comments
from kottoc._source.modules import Modules

_TELLING = (
    *("ool", "TOOL_SPEC", "register", "add_function", "_agent(", "def _run("),
    *("from_openapi", "from_fastapi", "OpenAPIProvider"),
)
_SEEMS_TO_REGISTER = rb"(?m)^[ \t]*@.*tool\b|[._]tool(_plain)?\(|Tool\.from_function\("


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

    components: tuple[Component, ...] = ()
    """Only from `compile_foreign`: the file's agents, servers, requests and loose prompts."""
    extras: Mapping[tuple[str, str], Extras] = field(default_factory=dict)
    """Only from `compile_foreign`: by an agent's name in the manifest, and a tool's."""

    modules: Modules | None = field(default=None, compare=False)
    """What was loaded, for further questions about the source. None if the file does not parse."""
    pinned: "Compilation | None" = None
    """If the file is a pin: its server's tools."""

    @property
    def gaps(self) -> list[Diagnostic]:
        """The warnings about what was seen and could not be read."""
        return [d for d in self.diagnostics if d.code in GAPS]

    def checked(self) -> Manifest:
        if self.manifest is None:
            raise CompileError(self.diagnostics)
        return self.manifest


def compile_file(file: Path, search_path: Sequence[Path] = ()) -> Compilation:
    """Compile the file at an absolute path. Faults are reported in the result, never raised."""
    try:
        if file.suffix.lower() != ".py" and file.is_file():
            raise Fault(Place(file), "unreadable-file", "this is not a .py file", "name a module")
        modules = Modules(file, search_path)
        comments = Comments(modules)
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
        modules=modules,
    )


def compile_reviewed(file: Path, search_path: Sequence[Path] = ()) -> Compilation:
    """Compile a module or an MCP pin. All of a pin's tools come from `compile_foreign`."""
    if file.suffix.lower() != ".json":
        return compile_file(file, search_path)
    try:
        server, places = _pins.read(file)
    except Fault as fault:
        return Compilation(None, (fault.diagnostic,), (file,))
    manifest = Manifest(sources=(), agents=(server,))
    pinned = Compilation(manifest, (), (file,), places, frameworks={server.name: "mcp"})
    return Compilation(Manifest(sources=()), (), (file,), pinned=pinned)


def compile_foreign(own: Compilation) -> Compilation | None:
    """Return the tools that a compiled file declares for other frameworks, if it has any.

    Each server is an agent, whose tools have no `method` or `path`, so nothing can run them. What
    cannot be read is a warning. Only a file that does not parse has no manifest.
    """
    if own.pinned:
        return own.pinned
    if (modules := own.modules) is None:
        is_lost = re.search(_SEEMS_TO_REGISTER, _files.read_if_there(own.files[0]) or b"")
        return own if is_lost else None
    if not any(word in modules.main.text for word in _TELLING):
        return None
    from kottoc._frameworks import tools  # A build has no use for it.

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

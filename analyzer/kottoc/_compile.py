"""One file, compiled in memory."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from kotto._manifest.declarations import Manifest
from kottoc import _files, _pins
from kottoc._components import GAPS, Component, Extras, Text
from kottoc._diagnostics import CompileError, Diagnostic, Fault, Place
from kottoc._evaluate import files
from kottoc._evaluate.resolver import Resolver
from kottoc._extract import inline, module, searchables
from kottoc._extract.context import Extraction
from kottoc._files import targets
from kottoc._files.prompts import has_prompt_keys, is_prompt_file
from kottoc._frameworks.catalog import context_owner
from kottoc._source.comments import Comments
from kottoc._source.modules import Modules

# A file that does not parse, and has none of these, holds nothing for a model.
_TELLING = (b"tool", b"agent", b"prompt", b"instruction", b"mcp", b"system")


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

    searches: tuple[searchables.Search, ...] = ()

    modules: Modules | None = field(default=None, compare=False)
    """What was loaded, for further questions about the source. None if the file does not parse."""
    search_path: Sequence[Path] = ()
    is_foreign: bool = False
    """Whether this is what `compile_foreign` gave."""
    document: "Compilation | None" = None
    """If the file is a pin or a prompt, and no module: what it holds."""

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
        return Compilation(None, (fault.diagnostic,), (file,), search_path=search_path)
    build = Extraction(Resolver(modules), comments, context_owner=context_owner)
    manifest = module.manifest(build)
    written_inline, searches = inline.manifest(build), searchables.read(build)
    diagnostics = tuple(sorted(set(build.diagnostics)))
    failed = any(each.severity == "error" for each in diagnostics)
    strays = {key: names for key, names in build.strays.items() if names}
    return Compilation(
        None if failed else manifest,
        diagnostics,
        tuple(modules.opened),
        build.places,
        strays,
        written_inline,
        tuple(sorted(set(build.advice))),
        searches=searches,
        modules=modules,
        search_path=search_path,
    )


def compile_reviewed(file: Path, search_path: Sequence[Path] = ()) -> Compilation:
    """Compile a module, an MCP pin or a prompt file. The last two need `compile_foreign`."""
    if not targets.is_pin(file) and is_prompt_file(file) and _files.is_file(file):
        return Compilation(Manifest(sources=()), (), (file,), document=_of_prompt_file(file))
    if file.suffix.lower() != ".json":
        return compile_file(file, search_path)
    try:
        server, places = _pins.read(file)
    except Fault as fault:
        return Compilation(None, (fault.diagnostic,), (file,))
    manifest = Manifest(sources=(), agents=(server,))
    pinned = Compilation(
        manifest, (), (file,), places, frameworks={server.name: "mcp"}, is_foreign=True
    )
    return Compilation(Manifest(sources=()), (), (file,), document=pinned)


def _with_newer_syntax(failed: Compilation) -> Modules | None:
    if any(each.code == "syntax-error" for each in failed.diagnostics):
        with suppress(Fault):
            return Modules(failed.files[0], failed.search_path, lenient=True)
    return None


def _of_prompt_file(file: Path) -> Compilation:
    empty = Manifest(sources=())
    try:
        text = files.decoded(_files.read(file)).strip()
        if has_prompt_keys(file):
            from kottoc._frameworks import loose  # A build has no use for it.

            text = loose.in_settings(text, file.suffix)
    except (Fault, UnicodeDecodeError) as error:
        why = error.diagnostic.message if isinstance(error, Fault) else "it is not in UTF-8"
        message, remedy = f"this prompt is not reviewed: {why}", "mend it, or add it to `exclude`"
        gap = Diagnostic(Place(file), "unread-prompt", message, remedy, "warning")
        return Compilation(empty, (gap,), (file,), is_foreign=True)
    if not text:
        return Compilation(empty, (), (file,), is_foreign=True)
    place = Place(file)
    prompt = Component("text", file.name, "", place, (Text(text, place, sources=(place,)),))
    places: dict[tuple[str, ...], Place] = {("agent", prompt.name): place}
    return Compilation(empty, (), (file,), places, components=(prompt,), is_foreign=True)


def compile_foreign(own: Compilation) -> Compilation | None:
    """Return what a compiled file declares for other frameworks, if it has anything.

    The tools that it defines come as an agent for each server. They have no `method` or `path`, so
    nothing can run them. What cannot be read is a warning. Only a file that does not parse has no
    manifest. Wrong settings raise `CompileError`.
    """
    if own.document:
        return own.document
    if (modules := own.modules or _with_newer_syntax(own)) is None:
        words = (*_TELLING, *map(bytes.title, _TELLING))
        return own if any(_files.mentions(own.files[0], word) for word in words) else None
    modules.be_lenient()
    from kottoc._frameworks.publish import publish  # A build has no use for it.

    build = Extraction(Resolver(modules))
    try:
        found = publish(build)
    except Fault as fault:
        raise CompileError([fault.diagnostic]) from None
    except RecursionError:
        message = "the tools of this file are not reviewed: an expression is nested too deeply"
        remedy = "split it into named parts"
        gap = Diagnostic(Place(own.files[0]), "unfollowed-tool", message, remedy, "warning")
        return Compilation(Manifest(sources=()), (gap,), own.files, is_foreign=True)
    if not (found.groups or found.components or build.diagnostics):
        return None
    return Compilation(
        Manifest(sources=modules.sources(), agents=found.groups, types=found.types),
        tuple(sorted(set(build.diagnostics))),
        tuple(modules.opened),
        build.places,
        {key: names for key, names in build.strays.items() if names},
        frameworks=found.frameworks,
        components=found.components,
        extras=found.extras,
        is_foreign=True,
    )

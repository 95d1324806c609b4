"""What a module marks, and the manifest that holds it."""

from dataclasses import dataclass, field
from functools import cached_property

from kotto._manifest.nodes import Definition, Field, ImportPath, Type
from kotto._manifest.version import FORMAT, __version__

RESERVED_NAMES = ("exit", "result", "error")
TOOL_NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"
BUILT_IN_ERRORS = ("invalid output", "tool failure", "prompt injection", "unknown")


@dataclass(frozen=True)
class Function:
    """A tool."""

    name: str
    """What the model calls it."""
    parameters: tuple[Field, ...] = ()
    text: str = ""
    returns: Type | None = None
    """None where the function has no return annotation."""
    returns_text: str = ""
    raises: tuple[tuple[str, str], ...] = ()
    """Pairs of an exception's name and when it is raised."""
    confirm: bool = False
    method: str | None = None
    """For a method: the attribute to read from the agent."""
    path: ImportPath | None = None
    """For a module-level function: where it is."""
    schema: str | None = None
    """For a tool described at run time: its JSON Schema, as text, in place of `parameters`."""
    parallel: bool = False
    idempotent: bool = False
    read_only: bool = False
    """Where this is true, so are `parallel` and `idempotent`."""
    timeout: float | None = None
    """In seconds."""
    says_parallel: bool = field(default=False, compare=False)
    """For a `read_only` tool: whether its mark gives `parallel=True` as well."""
    default_digests: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """For each parameter whose default is no literal: a hash of it and of the constants in it."""
    when: str = ""
    """For a method: the agent's attribute that must be true for it to be offered or run."""
    one_of: tuple[str, ...] = ()
    """The attributes that the `OneOf`s in its parameters name."""

    @property
    def is_gated(self) -> bool:
        return bool(self.when or self.one_of)


@dataclass(frozen=True, kw_only=True)
class Template:
    """Wording that replaces kotto's own. Set it as a class attribute, from string literals.

    Attributes:
        preamble: How the model is told to answer.
        context: The whole system prompt, with `{{preamble}}`, `{{declarations}}` and
            `{{instructions}}`.
        result: What the model is told after a call, with `{{name}}` and `{{value}}`.
        error: What it is told after a failed call, with `{{name}}` and `{{message}}`.
    """

    preamble: str | None = None
    context: str | None = None
    result: str | None = None
    error: str | None = None


TEMPLATE_VARIABLES = {
    "preamble": (),
    "context": ("preamble", "declarations", "instructions"),
    "result": ("name", "value"),
    "error": ("name", "message"),
}


@dataclass(frozen=True)
class Example:
    """A worked example of a typed prompt: an input, and either an output or an error."""

    input: str
    """JSON text."""
    output: str | None = None
    """JSON text."""
    error: tuple[str, str] | None = None
    """The kind and the message."""


@dataclass(frozen=True)
class Task:
    """What a subclass of `Prompt` adds to an agent."""

    message: str
    """The docstring, whose `{{variables}}` the input fills."""
    input: Type
    output: Type
    errors: tuple[str, ...] = ()
    """The declared kinds, without the built-in ones."""
    examples: tuple[Example, ...] = ()

    @property
    def kinds(self) -> tuple[str, ...]:
        """Every kind of error that it can end in."""
        return tuple(dict.fromkeys(self.errors + BUILT_IN_ERRORS))


@dataclass(frozen=True)
class Agent:
    """A class with marked members, its own or inherited, or a typed prompt."""

    name: str
    """Its qualified name in the module."""
    text: str = ""
    tools: tuple[Function, ...] = ()
    state: tuple[Field, ...] = ()
    template: Template | None = None
    task: Task | None = None


@dataclass(frozen=True)
class Schema:
    """A type marked with `schema`."""

    name: str
    """The qualified name that it has in the module."""
    type: Type


@dataclass(frozen=True)
class Source:
    """A file that the build read."""

    path: str
    """With forward slashes: from the module's folder if `local`, else from an import root."""
    digest: str
    local: bool = True
    imported_as: str | None = None
    """The module's dotted name, where it was imported by an absolute one."""


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    compiler: str = __version__
    sources: tuple[Source, ...]
    """The module's own file comes first."""
    agents: tuple[Agent, ...] = ()
    functions: tuple[Function, ...] = ()
    schemas: tuple[Schema, ...] = ()
    types: tuple[Definition, ...] = ()
    missing: tuple[Source, ...] = ()
    """Optional modules that the build did not find. The manifest is stale once one is there."""
    constants: tuple[tuple[str, str], ...] = ()
    """The values that the module imports for its marks: each dotted name, with a digest."""
    docstrings_only: bool = False
    """Whether comments were left out, by the module's or the project's setting."""

    @cached_property
    def definitions(self) -> dict[str, Definition]:
        return {definition.key: definition for definition in self.types}

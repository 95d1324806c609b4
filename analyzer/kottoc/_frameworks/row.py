"""The terms in which the table describes a framework."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias

from kotto._manifest.nodes import Field
from kottoc._frameworks import descriptions

Origin: TypeAlias = Literal["field", "annotated", "docstring"]
"""Where a parameter's text stands: in `Field(...)`, as a string in `Annotated`, or under `Args`."""
Role: TypeAlias = Literal["tool", "prompt", "resource", "instructions"]
Signatures: TypeAlias = Mapping[str, tuple[str, ...]]
"""By a function's or a class's name: the options that its positional arguments give."""


@dataclass(frozen=True, eq=False)
class Framework:
    """Options have the same names in every row.

    A tool's are `fn`, `name`, `description`, `schema`, `spec` (a dict of the others), `approval`,
    `hidden` and `output`. An agent's are `name`, `instructions`, `tools`, `handoffs` and `output`.
    """

    name: str
    packages: tuple[str, ...]
    describe: descriptions.Reader
    origins: tuple[Origin, ...]
    """The first that has a text wins."""
    title: str = ""
    """Its name in a sentence, where that is not `name`."""
    spellings: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Its own names for each option."""

    # How tools are made.
    servers: tuple[str, ...] = ()
    """The classes that have the `methods`."""
    signs: tuple[str, ...] = ()
    """The modules whose import says that an object of unknown class is one of the `servers`."""
    methods: Signatures = field(default_factory=dict)
    own_methods: tuple[str, ...] = ()
    """The methods whose name alone tells the framework."""
    makers: Signatures = field(default_factory=dict)
    """The decorators and constructors that make a tool."""
    decorators: tuple[str, ...] = ("tool",)
    """The methods and makers that may get their options first, and then the function."""
    roles: Mapping[str, Role] = field(default_factory=dict)
    """The methods and makers that give something other than a tool."""
    lists: Signatures = field(default_factory=dict)
    """What takes `tools`, and is neither an agent nor a request."""
    takes_functions: bool = True
    """Whether a plain function among `tools` becomes a tool."""
    listing: str = ""
    """The decorator of the function that returns a server's tools."""
    schema_keys: tuple[str, ...] = ()
    """The keys by which a dict is known as one of its definitions."""
    module_spec: tuple[str, ...] = ()
    """A constant that declares its module to be a tool, then words of which the module has one."""
    single_inputs: Mapping[str, Field] = field(default_factory=dict)
    """The methods and makers whose tool takes one text, with that parameter."""
    unread: tuple[str, ...] = ()
    """The functions, methods and base classes whose tools only a run can tell."""
    bases: tuple[str, ...] = ()
    """The classes that a tool may be a subclass of."""
    runs: tuple[str, ...] = ()
    """The methods of such a subclass that a call goes to, by preference."""

    # How agents are made.
    agents: Signatures = field(default_factory=dict)
    serves: bool = False
    """Whether its `agents` are MCP servers."""
    requests: Signatures = field(default_factory=dict)
    """The calls to a model, by the end of their dotted names."""
    prose: tuple[str, ...] = ("instructions",)
    """The options that a model reads as text, in order."""
    more_tools: tuple[str, ...] = ()
    """The options that give an agent tools from elsewhere."""
    handoff: Callable[[str, str], tuple[str, str]] = lambda name, text: (name, text)
    """Gives a handoff's name and description, from those of the agent that it leads to."""
    wrappers: Signatures = field(default_factory=dict)
    """What holds a handoff's `agent`, an `output` or a message's `text`."""
    config_files: Mapping[str, str] = field(default_factory=dict)
    """The attributes that hold a YAML file's data, with its usual path from the class's folder."""

    # What is published of a function.
    unstructured: tuple[str, ...] = ()
    """The return types that give a server's tool no output schema."""
    rename: Callable[[str], str] = str
    injected: tuple[str, ...] = ()
    """The types, annotations and defaults of the parameters that the framework fills itself."""
    injects_fields: bool = False
    """Whether it fills such fields of a model too."""
    reserved: tuple[str, ...] = ()
    """The names of such parameters."""
    context_name: str = ""
    """The parameter that the option `hidden` stands for when it is True."""
    showing_key: str = ""
    """The key by which a dict in `Annotated` hides a parameter, with the value False."""
    context_first: bool = False
    """Whether only the first parameter can be filled."""
    context_forms: Mapping[str, bool] = field(default_factory=dict)
    """The methods whose function always takes a context, or never does."""
    parsing_forms: tuple[str, ...] = ()
    """The methods that turn `parse_docstring` on."""
    shorthand: Literal["", "properties", "types"] = ""
    """What a `schema` that is no JSON Schema holds for each parameter."""
    variadics: Literal["dropped", "plain", "collected"] = "dropped"
    """Whether `*args` is left out, taken for one value, or published as a list."""
    untyped_is_text: bool = False
    strict: bool = False
    """Whether every property is published as required, unless `strict_mode` is off."""
    unwraps_one_model: bool = False
    """Whether the fields of a lone model parameter become the tool's parameters."""
    model_describes: bool = False
    """Whether a tool without a description gets the docstring of its parameters' model."""
    describes_signature: bool = False
    strips_description: bool = False
    attribute_docstrings: bool = False
    """Whether a string under the field of a dataclass or a TypedDict is its description."""
    simplifies: bool = False
    """Whether a parameter loses its `Annotated` bounds and, if optional, its `| None`."""
    drops_optional: bool = False
    """Whether `Optional[T]` is published as `T`, though `T | None` is not."""
    inlines_types: bool = False
    """Whether a named type is written out in place, where a field's text replaces the type's."""
    lax_defaults: bool = False
    """Whether `= Field(...)` makes a parameter optional, even with no default in it."""
    hides_defaults: bool = False
    placeholder: str = ""
    """The description of a parameter that has none."""

    @cached_property
    def signatures(self) -> Signatures:
        tables = (self.methods, self.makers, self.lists, self.agents, self.requests, self.wrappers)
        return {name: signature for each in tables for name, signature in each.items()}

    @cached_property
    def holders(self) -> set[str]:
        """All that takes `tools`."""
        return {*self.lists, *self.agents, *self.requests}

    @cached_property
    def _options(self) -> dict[str, str]:
        spellings = [("fn", ("func", "function", "tool")), *self.spellings.items()]
        return {spelling: option for option, each in spellings for spelling in each}

    def option(self, spelling: str) -> str:
        return self._options.get(spelling, spelling)

    def spelled(self, option: str) -> tuple[str, ...]:
        return (option, *self.spellings.get(option, ()))

    def role(self, form: str) -> Role:
        return self.roles.get(form, "tool")

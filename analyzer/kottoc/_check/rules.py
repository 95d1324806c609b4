"""The rules, and the settings that choose among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from kottoc._diagnostics import Place

Level: TypeAlias = Literal["error", "warning", "off"]


class Rule(NamedTuple):
    level: Level
    """The default."""
    summary: str


RULES = {
    "undescribed-tool": Rule("error", "A tool has no description"),
    "undescribed-parameter": Rule("off", "A parameter has no description"),
    "unknown-parameter": Rule("error", "A docstring describes a parameter that does not exist"),
    "unknown-field": Rule("warning", "A docstring describes a field that does not exist"),
    "missing-tool": Rule("warning", "A prompt names a tool that is not offered"),
    "untyped-parameter": Rule("error", "A parameter has no type"),
    "any-parameter": Rule("error", "A parameter takes any value"),
    "leaked-parameter": Rule("error", "A parameter that should be injected is not"),
    "variadic": Rule("warning", "A tool has *args or **kwargs"),
    "unknown-base": Rule("warning", "An agent's base class cannot be found"),
    "unmarked-type": Rule("error", "A call asks for a type that has no mark"),
    "unfollowed-tool": Rule("warning", "A tool could not be read"),
    "unread-prompt": Rule("warning", "A prompt could not be read"),
    "passed-through": Rule("off", "Code hands a model the tools or the prompt that it is given"),
    "unknown-value": Rule("warning", "Part of a tool could not be read"),
    "clashing-tools": Rule("error", "Two tools have one name"),
    "unknown-rule": Rule("warning", "A comment silences a rule that does not exist"),
    "secret": Rule("error", "A credential would be sent to the model"),
    "invisible-text": Rule("error", "The model would read characters that a reviewer cannot see"),
    "computed-text": Rule("warning", "Part of an instruction is only known at run time"),
    "comment-sent": Rule("warning", "A comment is sent beside a docstring"),
    "ignored-docstring": Rule("warning", "Text looks like a docstring and is not sent"),
    "opaque-result": Rule("warning", "A tool's result cannot be written for the model"),
    "over-budget": Rule("error", "A prompt takes more tokens than its budget"),
    "invalid-schema": Rule("error", "A tool's JSON Schema is not valid"),
    "refused-name": Rule("error", "A provider refuses a tool's name"),
    "refused-schema": Rule("error", "A provider refuses a tool's schema"),
    "too-many-tools": Rule("error", "An agent offers more tools than a provider takes"),
    "respelled-name": Rule("warning", "A tool is sent under another name"),
}
"""All are listed in docs/rules.md."""


@dataclass(frozen=True)
class Finding:
    place: Place
    code: str
    message: str
    remedy: str
    owner: Place | None = None
    """A second line on which it can be silenced: that of the declaration or call around it."""
    level: Level | None = None
    """A milder default than the rule's, for a case that is often harmless."""


@dataclass(frozen=True)
class Settings:
    max_tokens: int | None = None
    providers: tuple[str, ...] = ()
    strict: bool = False
    rules: Mapping[str, Level] = field(default_factory=dict)

    def level(self, code: str, milder: Level | None = None) -> Level:
        default = milder or (RULES[code].level if code in RULES else "warning")
        level = self.rules.get(code) or default
        return "error" if self.strict and level == "warning" else level

"""The rules, and the settings that choose among them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from kottoc._diagnostics import Place

Level: TypeAlias = Literal["error", "warning", "off"]

RULES: dict[str, Level] = {
    "undescribed-tool": "error",
    "undescribed-parameter": "off",
    "untyped-parameter": "error",
    "any-parameter": "error",
    "variadic": "warning",
    "unknown-parameter": "error",
    "unknown-field": "warning",
    "unknown-base": "warning",
    "unfollowed-tool": "warning",
    "unknown-value": "warning",
    "clashing-tools": "error",
    "secret": "error",
    "computed-text": "warning",
    "comment-sent": "warning",
    "ignored-docstring": "warning",
    "opaque-result": "warning",
    "unmarked-type": "error",
    "over-budget": "error",
    "too-many-tools": "error",
    "refused-schema": "error",
    "respelled-name": "warning",
    "unknown-rule": "warning",
}
"""Each code with its default level. All are listed in docs/rules.md."""


@dataclass(frozen=True)
class Settings:
    max_tokens: int | None = None
    providers: tuple[str, ...] = ()
    strict: bool = False
    rules: Mapping[str, Level] = field(default_factory=dict)

    def level(self, code: str) -> Level:
        level = self.rules.get(code) or RULES.get(code, "warning")
        return "error" if self.strict and level == "warning" else level


@dataclass(frozen=True)
class Finding:
    place: Place
    code: str
    message: str
    remedy: str
    owner: Place | None = None
    """A second line on which it can be silenced: that of the declaration or call around it."""

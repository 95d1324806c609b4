"""The rules about what a provider refuses.

kotto's runner fits names and schemas to a provider, and asks for no strict mode. Another
framework's tools are sent as they are published.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from kotto._manifest.declarations import Function
from kottoc._check import providers, schemas
from kottoc._check.project import Project
from kottoc._check.providers import Limits
from kottoc._check.rules import Finding, Level
from kottoc._check.schemas import Flaw
from kottoc._check.subject import Subject

_VENDORS = {"openai": "openai", "anthropic": "anthropic", "claude-agent-sdk": "anthropic"}
"""The provider of each framework that has only one."""
_OWN_TYPES = {"smolagents": ("any", "audio", "image")}


def findings(subject: Subject, named: Sequence[str], project: Project) -> Iterator[Finding]:
    for provider, limits in _native(named).items():
        yield from _too_many(subject, provider, limits.tools) if limits.tools else ()
    # Which provider a tool will meet is only a guess, unless it is named.
    level: Level | None = None if named else "warning"
    for owner, tool in subject.tools():
        framework = subject.framework(owner)
        assumed = [_VENDORS[framework]] if framework in _VENDORS else providers.USUAL
        chosen = _native(named or (assumed if framework else ()))
        for finding in _name(subject, owner, tool, chosen, level):
            # CrewAI takes LangChain's tools, and rewrites their names.
            if not (framework == "langchain" and project.mentions("from crewai")):
                yield finding
        yield from _schema(subject, owner, tool, chosen, level)


def _native(names: Sequence[str]) -> dict[str, Limits]:
    """Return the limits of those providers that are sent tools as definitions."""
    found = {name: providers.find_limits(name) for name in names}
    return {name: each for name, each in found.items() if each and each.protocol == "native"}


def _too_many(subject: Subject, provider: str, most: int) -> Iterator[Finding]:
    for name, prompt_spec in subject.prompt_specs.items():
        if (count := len(prompt_spec.offered) - len(prompt_spec.deferred)) > most:
            own = "" if subject.is_foreign else " kotto's own included,"
            message = f"`{name}` offers {count} tools,{own} and {provider} takes {most}"
            remedy = "split the agent, or enable fewer tools at a time"
            yield Finding(subject.place_of(name), "too-many-tools", message, remedy)


def _name(
    subject: Subject, owner: str, tool: Function, chosen: dict[str, Limits], level: Level | None
) -> Iterator[Finding]:
    place = subject.place("tool", owner, tool.name)
    if not subject.is_foreign:
        if chosen and not tool.name[0].isalpha() and not schemas.is_computed(tool.name):
            message = f"`{tool.name}` does not start with a letter, so it is sent as another name"
            yield Finding(place, "respelled-name", message, 'choose one with @use(name="...")')
        return
    refusing = {
        provider: limits.names
        for provider, limits in chosen.items()
        if limits.names and not re.fullmatch(limits.names.pattern, tool.name)
    }
    if refusing and not schemas.is_computed(tool.name):
        message = f"{_refuse(list(refusing))} the tool name `{tool.name}`"
        remedy = f"use {next(iter(refusing.values())).wording}"
        yield Finding(place, "refused-name", message, remedy, level=level)


def _schema(
    subject: Subject, owner: str, tool: Function, chosen: dict[str, Limits], level: Level | None
) -> Iterator[Finding]:
    def finding(code: str, refusal: str, flaw: Flaw, level: Level | None = None) -> Finding:
        place = subject.place("tool", owner, tool.name)
        name = next((f.name for f in tool.parameters if f.key == flaw.parameter), flaw.parameter)
        at = subject.compilation.places.get(("parameter", owner, tool.name, name), place)
        part = f"the parameter `{flaw.parameter}`" if flaw.parameter else "the schema"
        message = f"{part} of `{tool.name}` has {flaw.what}"
        if refusal:
            within = "" if flaw.what.endswith(f"`{flaw.parameter}`") else f" in {part}"
            message = f"{refusal} {flaw.what}{within} of `{tool.name}`"
        return Finding(at, code, message, flaw.remedy, place, level)

    if not (tool.schema or chosen or subject.is_foreign):
        return
    schema = subject.schema(tool)
    own_types = _OWN_TYPES.get(subject.framework(owner), ())
    for flaw in dict.fromkeys(schemas.mistakes(schema, own_types) if tool.schema else ()):
        yield finding("invalid-schema", "", flaw)
    if (as_written := subject.strictness(owner, tool)) is not None:
        for flaw in dict.fromkeys(schemas.not_strict(schema, as_written=as_written)):
            yield finding("refused-schema", "strict mode refuses", flaw)
    refusing: dict[Flaw, list[str]] = defaultdict(list)
    for provider, limits in chosen.items():
        for flaw in dict.fromkeys(_refused(schema, limits, is_fitted=not subject.is_foreign)):
            refusing[flaw].append(provider)
    for flaw, names in refusing.items():
        yield finding("refused-schema", _refuse(names), flaw, level)


def _refused(schema: dict[str, Any], limits: Limits, *, is_fitted: bool) -> Iterator[Flaw]:
    properties, allowed = schema.get("properties"), providers.PARAMETER_NAMES
    for name in properties if limits.plain_parameters and isinstance(properties, dict) else ():
        if not (re.fullmatch(allowed.pattern, name) or schemas.is_computed(name)):
            remedy = f"use {allowed.wording} in its name or alias"
            yield Flaw(name, f"the parameter name `{name}`", remedy)
    if limits.arrays_need_items and not is_fitted:
        yield from schemas.arrays_without_items(schema)
    if limits.no_choice_at_the_top and not is_fitted:
        yield from schemas.choices_at_the_top(schema)


def _refuse(names: Sequence[str]) -> str:
    return f"{' and '.join(names)} refuse{'s' * (len(names) == 1)}"

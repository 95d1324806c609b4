"""What a provider still refuses after the runner has fitted names and schemas to it.

The runner asks no provider for its strict mode, so the subsets of that mode do not apply.
tests/review/test_providers.py holds this table to the runner's catalog and fitting.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from kottoc._check.rules import Finding

if TYPE_CHECKING:
    from kottoc._check.subject import Subject


@dataclass(frozen=True)
class Limits:
    protocol: Literal["native", "stubs"] = "native"
    tools: int | None = None
    plain_parameters: bool = False


PROVIDERS = {
    "openai": Limits(),  # Chat Completions takes 128 tools, but the runner speaks Responses.
    "anthropic": Limits(plain_parameters=True),
    "deepseek": Limits(),
    "gemini": Limits(tools=512),
    "groq": Limits(tools=128),
    "xai": Limits(tools=200),
    "moonshot": Limits(),
    "baseten": Limits(),
    "openrouter": Limits(),
    "claude-code": Limits(plain_parameters=True),
    "codex": Limits(),
    **dict.fromkeys(("ollama", "llamacpp", "vllm", "local"), Limits("stubs")),
    "compatible": Limits(),
}
ALIASES = {"grok": "xai", "kimi": "moonshot"}

_PLAIN_PARAMETER = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def find_limits(model: str) -> Limits | None:
    """Return the limits of `provider` or `provider:name`, or None for an unknown one."""
    name = model.partition(":")[0]
    return PROVIDERS.get(ALIASES.get(name, name))


def findings(subject: "Subject", provider: str) -> Iterator[Finding]:
    limits = find_limits(provider)
    if limits is None or limits.protocol == "stubs":
        return
    for name, prompt_spec in subject.prompt_specs.items():
        if limits.tools and len(prompt_spec.offered) > limits.tools:
            own = "" if subject.is_foreign else " kotto's own included,"
            count = len(prompt_spec.offered)
            message = f"`{name}` offers {count} tools,{own} and {provider} takes {limits.tools}"
            remedy = "split the agent, or enable fewer tools at a time"
            yield Finding(subject.place_of(name), "too-many-tools", message, remedy)
    for owner, tool in subject.tools():
        place = subject.place("tool", owner, tool.name)
        if not (subject.is_foreign or tool.name[0].isalpha()):
            message = f"`{tool.name}` does not start with a letter, so it is sent as another name"
            yield Finding(place, "respelled-name", message, 'choose one with @use(name="...")')
        for field in tool.parameters if limits.plain_parameters else ():
            if not _PLAIN_PARAMETER.fullmatch(field.key):
                yield Finding(
                    subject.place("parameter", owner, tool.name, field.name),
                    "refused-schema",
                    f"{provider} refuses the parameter name `{field.key}`",
                    "use 1 to 64 ASCII letters, digits, `_`, `.` or `-` in its name or alias",
                    place,
                )

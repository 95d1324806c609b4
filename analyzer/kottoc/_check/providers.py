"""What each provider refuses. tests/review/test_providers.py holds it to the runner's catalog."""

from dataclasses import dataclass, replace
from typing import Literal


@dataclass(frozen=True)
class Names:
    pattern: str
    wording: str


@dataclass(frozen=True)
class Limits:
    protocol: Literal["native", "stubs"] = "native"
    tools: int | None = None
    names: Names | None = None
    plain_parameters: bool = False
    arrays_need_items: bool = False
    no_choice_at_the_top: bool = False


PARAMETER_NAMES = Names(r"[A-Za-z0-9_.-]{1,64}", "1 to 64 ASCII letters, digits, `_`, `.` or `-`")

# Chat Completions takes 128 tools, but the runner and most frameworks speak Responses.
_OPENAI = Limits(
    names=Names(r"[A-Za-z0-9_-]{1,64}", "1 to 64 ASCII letters, digits, `_` or `-`"),
    arrays_need_items=True,
    no_choice_at_the_top=True,
)
_ANTHROPIC = Limits(
    names=Names(r"[A-Za-z0-9_-]{1,128}", "1 to 128 ASCII letters, digits, `_` or `-`"),
    plain_parameters=True,
    no_choice_at_the_top=True,
)
_GEMINI_NAMES = Names(
    r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}",
    "a letter or `_`, and then up to 127 ASCII letters, digits, `_`, `.`, `:` or `-`",
)
_LIKE_OPENAI = Limits(names=_OPENAI.names)

PROVIDERS = {
    "openai": _OPENAI,
    "anthropic": _ANTHROPIC,
    "deepseek": _LIKE_OPENAI,
    "gemini": Limits(tools=512, names=_GEMINI_NAMES, arrays_need_items=True),
    "groq": replace(_LIKE_OPENAI, tools=128),
    "xai": Limits(tools=200),
    "moonshot": Limits(),
    "baseten": Limits(),
    "openrouter": Limits(),
    "claude-code": _ANTHROPIC,
    "codex": _OPENAI,
    **dict.fromkeys(("ollama", "llamacpp", "vllm", "local"), Limits("stubs")),
    "compatible": Limits(),
}
ALIASES = {"grok": "xai", "kimi": "moonshot"}
USUAL = ("openai", "anthropic")
"""Another framework's tools are held to these where no provider is named."""


def find_limits(model: str) -> Limits | None:
    """Return the limits of `provider` or `provider:name`, or None for an unknown one."""
    name = model.partition(":")[0]
    return PROVIDERS.get(ALIASES.get(name, name))

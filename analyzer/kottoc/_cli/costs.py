"""`kottoc show --tokens`."""

from collections.abc import Mapping

from kotto._render.brief import Brief
from kottoc import _tokens

_NOTES = (
    f"Counted with {_tokens.TOKENIZER}; other tokenizers, and a provider's own framing, differ.",
    "A native definition holds its types, so the figures in brackets are part of the others.",
)


def text(briefs: Mapping[str, Brief]) -> str:
    tables = [_table(name, brief) for name, brief in briefs.items()]
    has_types = any(brief.types for brief in briefs.values())
    return "\n\n".join([*tables, "\n".join(_NOTES[: 1 + has_types])])


def _table(name: str, brief: Brief) -> str:
    tools, types, total = _tokens.of_tools(brief), _tokens.of_types(brief), _tokens.total(brief)
    rest = total - sum(tools.values(), _tokens.Cost(sum(cost.stubs for cost in types.values())))
    rows = [
        (name, "stubs", "native"),
        *((f"  tool {key}", cost.stubs, cost.native) for key, cost in tools.items()),
        *((f"  type {key}", cost.stubs, f"({cost.native})") for key, cost in types.items()),
        ("  instructions and the rest", rest.stubs, rest.native),
        ("  total", total.stubs, total.native),
    ]
    width = max(len(row[0]) for row in rows)
    return "\n".join(f"{label:{width}} {stubs!s:>7} {native!s:>8}" for label, stubs, native in rows)

"""`kottoc show --tokens`."""

from collections.abc import Mapping

from kotto._render.brief import PromptSpec
from kotto._render.schema import computed
from kottoc import _tokens
from kottoc._searches import SearchSpec

_NOTES = (
    f"Counted with {_tokens.TOKENIZER}; other tokenizers, and a provider's own framing, differ.",
    "A native definition holds its types, so the figures in brackets are part of the others.",
)


def text(prompt_specs: Mapping[str, PromptSpec]) -> str:
    tables = [_table(name, prompt_spec) for name, prompt_spec in prompt_specs.items()]
    has_types = any(prompt_spec.types for prompt_spec in prompt_specs.values())
    return "\n\n".join([*tables, "\n".join(_NOTES[: 1 + has_types])])


def _table(name: str, prompt_spec: PromptSpec) -> str:
    whole, prompt_spec = prompt_spec, _tokens.first_request(prompt_spec)
    tools, types, total = (
        _tokens.of_tools(prompt_spec),
        _tokens.of_types(prompt_spec),
        _tokens.total(prompt_spec),
    )
    rest = total - sum(tools.values(), _tokens.Cost(sum(cost.stubs for cost in types.values())))
    rows = [
        (name, "stubs", "native"),
        *((f"  tool {key}", cost.stubs, cost.native) for key, cost in tools.items()),
        *((f"  type {key}", cost.stubs, f"({cost.native})") for key, cost in types.items()),
        ("  instructions and the rest", rest.stubs, rest.native),
        ("  total", total.stubs, total.native),
    ]
    if isinstance(whole, SearchSpec):
        costs = _tokens.of_tools(whole)
        found = sum(map(costs.__getitem__, whole.deferred), _tokens.Cost())
        rows[-1] = (f"  total, with the {whole.top} largest", total.stubs, total.native)
        rows.append(
            (f"  can be found: the {len(whole.deferred)} declared", found.stubs, found.native)
        )
        rows += [(f"  can be found: {computed(each)}", "?", "?") for each in whole.computed]
    width = max(len(row[0]) for row in rows)
    return "\n".join(f"{label:{width}} {stubs!s:>7} {native!s:>8}" for label, stubs, native in rows)

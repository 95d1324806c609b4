"""What a prompt spec costs in every request, under each protocol."""

import json
import os
import re
from collections.abc import Callable, Sized
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from importlib.util import find_spec

from kotto._extras import needs
from kotto._manifest.link import uses
from kotto._manifest.nodes import Named
from kotto._render import stubs
from kotto._render.brief import PromptSpec
from kotto._render.prompt import shown_tools, system_prompt, tool_definitions
from kotto._render.schema import SchemaWriter
from kottoc._diagnostics import Refusal
from kottoc._searches import SearchSpec

TOKENIZER = "o200k_base"
MISSING = needs("counting tokens", "tokens")

# bpe-openai refuses a text of over 200,000 tokens, and a character makes at most four. No token
# spans the end of a word and the space after it, so a cut there leaves the count as it is.
_PIECE = re.compile(r".{1,50000}(?:\Z|(?<=\w)(?= ))|.{1,50000}", re.DOTALL)


@dataclass(frozen=True)
class Cost:
    stubs: int = 0
    native: int = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.stubs + other.stubs, self.native + other.native)

    def __sub__(self, other: "Cost") -> "Cost":
        return Cost(self.stubs - other.stubs, self.native - other.native)


def available() -> bool:
    return any(map(find_spec, ("rs_bpe", "bpe_openai")))


@cache
def _encoding() -> Callable[[str], Sized]:
    """Return the tokenizer. Two packages wrap the same Rust crate, and so count alike.

    rs-bpe loads in a twentieth of the time, and bpe-openai also has wheels for Python 3.14 on.
    """
    if not available():
        in_hook = "; under pre-commit, use the hook `kottoc-check-tokens`"
        raise Refusal(MISSING + in_hook * ("PRE_COMMIT" in os.environ))
    encode: Callable[[str], Sized] = (
        import_module("rs_bpe").openai.o200k_base().encode
        if find_spec("rs_bpe")
        else import_module("bpe_openai").get_encoding(TOKENIZER).encode_ordinary
    )
    return encode


def count(text: str) -> int:
    whole = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return sum(len(_encoding()(piece)) for piece in _PIECE.findall(whole))


def first_request(prompt_spec: PromptSpec) -> PromptSpec:
    """Return a search's start with its largest tools, which is the most that it can cost."""
    if not isinstance(prompt_spec, SearchSpec):
        return prompt_spec
    types = prompt_spec.types
    return prompt_spec.start(lambda tool: count(stubs.declarations([tool], (), types)))


def total(prompt_spec: PromptSpec) -> Cost:
    """Return the cost of the system prompt, the tools, and a typed prompt's unfilled message."""
    prompt_spec = first_request(prompt_spec)
    message = count(prompt_spec.goal.task.message) if prompt_spec.goal.task else 0
    definitions = sum(_definitions(prompt_spec).values())
    return Cost(
        count(system_prompt(prompt_spec, as_stubs=True)) + message,
        count(system_prompt(prompt_spec, as_stubs=False)) + message + definitions,
    )


def of_tools(prompt_spec: PromptSpec) -> dict[str, Cost]:
    """Return each tool's cost. A stub only names its types; a native definition holds them."""
    native = _definitions(prompt_spec)
    return {
        tool.name: Cost(count(stubs.function(tool)), native.get(tool.name, 0))
        for tool in shown_tools(prompt_spec, as_stubs=True)
    }


def of_types(prompt_spec: PromptSpec) -> dict[str, Cost]:
    """Return each type's cost without those that it names. The native one is what it adds."""
    tools = shown_tools(prompt_spec, as_stubs=True)
    taken = [uses((field.type for field in tool.parameters), prompt_spec.types) for tool in tools]
    state = uses((field.type for field in prompt_spec.state), prompt_spec.types)
    returned = uses(filter(None, (tool.returns for tool in tools)), prompt_spec.types)
    # A type that is named twice is written as a reference.
    writer = SchemaWriter([Named(key) for key in prompt_spec.types] * 2, prompt_spec.types)
    descriptions = [description for _, description, _ in tool_definitions(prompt_spec)]
    costs = {}
    for key in dict.fromkeys(key for keys in (state, *taken, returned) for key in keys):
        stub = stubs.definition(prompt_spec.types[key])
        cost = Cost(count(stub))
        as_schema = _json(writer.definition(prompt_spec.types[key])) * sum(
            key in each for each in taken
        )
        as_stub = (key in state) + sum(stub in description for description in descriptions)
        costs[key] = replace(cost, native=as_schema + as_stub * cost.stubs)
    return costs


def _definitions(prompt_spec: PromptSpec) -> dict[str, int]:
    return {
        name: _json({"name": name, "description": description, "parameters": parameters})
        for name, description, parameters in tool_definitions(prompt_spec)
    }


def _json(value: object) -> int:
    return count(json.dumps(value, ensure_ascii=False, separators=(",", ":")))

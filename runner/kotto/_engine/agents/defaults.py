"""Decoding a model's JSON again, with the defaults that were made for it the first time.

A default such as a new UUID or the time differs on each decoding. A resumed run must give a tool
the arguments that were approved, and its caller the answer that it gave before.
"""

import json
from contextlib import suppress
from typing import Any

from kotto._binding.bound import BoundTool, aliased
from kotto._conversation.encode import encode
from kotto._conversation.exact import Description
from kotto._engine.agents.approval import validated_json
from kotto._manifest import exact_json
from kotto._manifest.decoder import Invalid


def encode_arguments(tool: BoundTool, values: dict[str, Any]) -> str:
    """Return decoded arguments as the JSON text that would decode to them."""
    fields = [each for each in tool.declaration.parameters if each.name in values]
    return json.dumps(
        {f.key: aliased(json.loads(encode(values[f.name])), f.type, tool.types) for f in fields}
    )


def decode_again(tool: BoundTool, given: str, first: str | None) -> dict[str, Any]:
    """Return the values of the arguments `given`. `first` is what they decoded to before."""
    values = tool.decode(given)
    if first is None or not tool.declaration.parameters:
        return values
    # Only what the model left out is taken from `first`: a validator may not bear repeating.
    data = exact_json.DECODER.decode(given)
    if _fill(data, json.loads(first), json.loads(encode_arguments(tool, values))):
        with suppress(Invalid):
            return tool.decode(exact_json.dumps(data))
    return values


def decode_as_shown(tool: BoundTool, given: str, shown: str | None) -> dict[str, Any]:
    """Return a call's values, as an approver was shown them wherever today's code allows."""
    values = decode_again(tool, given, shown)
    if shown is None or (now := json.loads(validated_json(tool, values))) == json.loads(shown):
        return values
    # A validator gives something else each time, as one that reads the clock does.
    then, data = exact_json.DECODER.decode(shown), exact_json.DECODER.decode(given)
    for field in tool.declaration.parameters:
        differs = field.key in then and now.get(field.key) != json.loads(shown)[field.key]
        if differs and Description(values.get(field.name)).is_storable:  # A mask is no secret.
            data[field.key] = then[field.key]
    with suppress(Invalid):
        return decode_again(tool, exact_json.dumps(data), shown)
    return values


def _fill(given: Any, first: Any, now: Any) -> bool:
    """Add to `given` what it leaves out and has come out differently. Return whether any was."""
    if type(given) is type(first) is type(now) is list:
        return any(list(map(_fill, given, first, now)))
    if not (type(given) is type(first) is type(now) is dict):
        return False
    changed = [key for key in first.keys() & now.keys() if first[key] != now[key]]
    inside = [_fill(given[key], first[key], now[key]) for key in changed if key in given]
    made = {key: first[key] for key in changed if key not in given}
    given.update(made)
    return bool(made) or any(inside)

"""A schema built of a project's own objects, as in `fields(town=StringSchema("Where."))`."""

import ast
import re
from contextlib import suppress
from typing import Any

from kottoc._diagnostics import Fault
from kottoc._evaluate.review import Reading
from kottoc._evaluate.values import Value
from kottoc._frameworks.tracer import Tracer
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords, last_name

_TYPED = re.compile(r"(?i)(string|integer|number|boolean|array|object)_?(schema|param\w*|field)")


def schema(written: Value, reading: Reading, tracer: Tracer) -> dict[str, Any] | None:
    """Return None unless some argument of a call is named for a JSON type."""
    at = written
    if isinstance(at.node, ast.Name):
        # To follow the name would lead on into the function that is called.
        with suppress(Fault):
            named = tracer.resolver.resolve(at.node, at.scope, as_value=True)
            if isinstance(named, Binding) and named.value:
                at = Value(named.value, named.scope)
    if not isinstance(at.node, ast.Call):
        return None
    found = _arguments(at, reading, tracer)
    is_built = "properties" in found or not (at.node.args or at.node.keywords)
    return {"type": "object", "properties": {}, **found} if is_built else None


def _typed(value: Value, reading: Reading, tracer: Tracer) -> dict[str, Any] | None:
    held = tracer.follow(value)
    kind = isinstance(held.node, ast.Call) and _TYPED.fullmatch(last_name(held.node))
    return {"type": kind[1].lower(), **_arguments(held, reading, tracer)} if kind else None


def _arguments(call: Value, reading: Reading, tracer: Tracer) -> dict[str, Any]:
    found: dict[str, Any] = {}
    unnamed = [("", each) for each in vars(call.node)["args"][:1]]
    for name, node in (*unnamed, *keywords(call.node).items()):
        if (inner := _typed(call.part(node), reading, tracer)) is None:
            data = reading.read(call.part(node))
            found[name or ("description" if isinstance(data, str) else "default")] = data
        elif name in ("", "items") and last_name(call.node).lower().startswith("array"):
            found["items"] = inner
        else:
            found.setdefault("properties", {})[name] = inner
    return found

"""Tools that are written out as dicts, as the providers' own APIs and MCP take them."""

import ast

from kottoc._evaluate import containers
from kottoc._evaluate.review import Computed, Reading
from kottoc._evaluate.values import Unknown, Value
from kottoc._frameworks.options import LOOSE, Registration
from kottoc._frameworks.tracer import Tracer

FORM = "dict"


def written(value: Value, tracer: Tracer) -> Registration | None:
    """Return the tool of a dict that looks like a definition, wherever it stands."""
    assert isinstance(value.node, ast.Dict)
    keys = {each.value for each in value.node.keys if isinstance(each, ast.Constant)}
    key = next((each for each in tracer.catalog.schema_keys if each in keys), None)
    if not (key and "name" in keys):
        return None
    given = containers.entries(value, tracer)
    name, schema = (Reading(tracer).read(given[each]) for each in ("name", key))
    # Code that converts definitions has the same keys, with nothing known under them.
    if isinstance(name, Computed) or not isinstance(name, str):
        return None
    is_schema = isinstance(schema, dict) and (
        schema.get("type") == "object" or bool(schema.keys() & {"properties", "json"})
    )
    is_model = isinstance(schema, Computed) and "schema()" in schema and "description" in keys
    if not (is_schema or is_model or (schema == {} and "description" in keys)):
        return None
    return Registration(tracer.catalog.schema_keys[key], LOOSE, value, FORM, {"spec": value})


def offered(start: Registration, item: Value, tracer: Tracer) -> Registration | None:
    """Return the tool of a dict among `tools`, which may have been read from a file."""
    try:
        given = containers.entries(item, tracer)
        if "function" in given:
            given = containers.entries(item := tracer.follow(given["function"]), tracer)
    except Unknown:
        return None
    rows = tracer.catalog.schema_keys
    framework = next((rows[key] for key in rows if key in given), None)
    if "name" not in given or not (framework or "description" in given):
        return None  # A provider's own tool, such as its web search.
    return Registration(framework or start.framework, LOOSE, item, FORM, {"spec": item})

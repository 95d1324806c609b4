"""A server's input schema, less the keywords that kotto cannot check. The server still does."""

from copy import deepcopy
from typing import Any

from jsonschema import Draft202012Validator, validators
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from kotto._render.references import rewrite


def checkable(schema: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Return a copy, and the keywords that it lacks.

    Servers send JavaScript's regular expressions and OpenAPI's older keywords. Those must not cost
    the user a tool, nor make a provider refuse the whole request.
    """
    schema, dropped = deepcopy(schema), []
    if not isinstance(schema.get("$schema", ""), str):
        del schema["$schema"]
    dialect = validators.validator_for(schema, Draft202012Validator)
    meta = dialect(dialect.META_SCHEMA, format_checker=dialect.FORMAT_CHECKER)
    while fault := best_match(meta.iter_errors(schema)):
        if not fault.absolute_path:
            break
        owner, keyword = _last_key(schema, list(fault.absolute_path))
        del owner[keyword]
        if keyword == "patternProperties":
            # Otherwise it would refuse the names that the patterns allowed.
            owner.pop("additionalProperties", None)
        dropped.append(keyword)
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))

    def drop_dangling(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("$ref"), str):
            try:
                resolver.lookup(node["$ref"])
            except (Unresolvable, ValueError):
                del node["$ref"]
                dropped.append("$ref")
        return node

    return rewrite(schema, drop_dangling), dropped


def _last_key(value: Any, path: list[str | int]) -> tuple[dict[str, Any], str]:
    """Return the innermost object on a path, and its key there."""
    for step in path:
        if isinstance(step, str):
            found = value, step
        value = value[step]
    return found

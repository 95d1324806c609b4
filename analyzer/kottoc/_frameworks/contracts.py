"""What is published beside a tool's definition: outputs, hints, and MCP's prompts and resources."""

import ast
import json
from collections.abc import Iterator
from dataclasses import replace

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kottoc._components import Extras, Offer, Output
from kottoc._diagnostics import Diagnostic
from kottoc._evaluate import containers
from kottoc._evaluate.values import Value
from kottoc._extract import types
from kottoc._frameworks import options, prose
from kottoc._frameworks.draft import Draft
from kottoc._frameworks.parameters import Publisher
from kottoc._source.syntax import last_name

_HINTS = ("title", "destructive", "open_world")


def extras(draft: Draft) -> Extras:
    publisher, given = draft.publisher, draft.options
    tracer, framework = publisher.tracer, publisher.framework
    hints = {k: draft.text(v) for k, v in {**given, **draft.hints}.items() if k == "title"}
    known = {k: tracer.setting(draft.hints.get(k)) for k in _HINTS[1:]}
    is_strict = publisher.is_strict or tracer.setting(given.get("strict_mode")) is True
    found = Extras({**hints, **{k: v for k, v in known.items() if v is not None}}, strict=is_strict)
    if framework.serves and (home := draft.registration.home):
        name = tracer.setting(
            options.of_call(home, framework, tracer.made_by(home)[1], tracer).get("name")
        )
        found = replace(
            found, server=(name, home.place.path.parts[-2:]) if isinstance(name, str) else None
        )
    if not framework.serves or tracer.setting(given.get("structured_output")) is False:
        return found
    written = given.get("output")
    function = given["fn"].function if "fn" in given else None
    if (not written and function and (returns := vars(function.node)["returns"])) and set(
        framework.unstructured
    ).isdisjoint(map(last_name, ast.walk(returns))):
        written = Value(returns, function.header)
    return replace(found, output=output(written, publisher)) if written else found


def output(value: Value, publisher: Publisher) -> Output | None:
    """Return an output's type or schema, or None if it is made at run time."""
    tracer, said = publisher.tracer, publisher.build.diagnostics
    held, before = tracer.follow(value), len(said)
    choices = tracer.options(value)
    if isinstance(held.node, ast.List | ast.Tuple) and not held.symbol:
        choices = containers.items(held, tracer)
    found = [publisher.type(each, "an output") for each in choices]
    # A field of an unknown type is shown by its name, which is enough to see it change.
    del said[before:]
    if any(not isinstance(each, nodes.Opaque) for each in found):
        return Output(types.union(found))
    schema = publisher.reading().read(value)
    for key in ("format", "json_schema", "schema"):  # The providers' envelopes around a schema.
        schema = schema.get(key, schema) if isinstance(schema, dict) else schema
    return (
        Output(schema=json.dumps(schema, ensure_ascii=False)) if isinstance(schema, dict) else None
    )


def offer(draft: Draft) -> tuple[Offer, list[Diagnostic]]:
    """Return a prompt or a resource with the gaps in its text, or raise `Unknown`."""
    given, tracer = draft.options, draft.publisher.tracer
    if "fn" in given:
        definition = draft.tool()
    else:
        definition = Function(
            draft.name, tuple(_arguments(draft)), draft.text(given.get("description"))
        )
    if draft.registration.role == "resource":
        notes = [draft.text(given.get(each)) for each in ("title", "mime_type")]
        text = "\n".join(filter(None, [definition.text.strip(), *(n and f"({n})" for n in notes)]))
        name = draft.text(given.get("uri")) or definition.name
        return Offer("resource", replace(definition, name=name, text=text), draft.place), []
    if "fn" not in given:
        return Offer("prompt", definition, draft.place), []
    text_, lost = prose.read(given["fn"], "", f"the prompt `{draft.name}`", tracer)
    return Offer("prompt", definition, draft.place, (text_,)), lost


def _arguments(draft: Draft) -> Iterator[nodes.Field]:
    tracer, listed = draft.publisher.tracer, draft.options.get("arguments")
    for item in containers.items(listed, tracer) if listed else ():
        given = containers.entries(item, tracer)
        name, text = (draft.text(given.get(each)) for each in ("name", "description"))
        yield nodes.Field(name, nodes.STR, text, tracer.setting(given.get("required")) is True)

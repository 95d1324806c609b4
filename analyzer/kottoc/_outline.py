"""Another framework's components as prompt specs, and as the text that people review.

Snapshots hold this text, so its layout is a stored format.
"""

import inspect
import json
from collections.abc import Iterable, Mapping
from dataclasses import replace

from kotto._manifest.declarations import Agent, Function, Manifest
from kotto._manifest.nodes import Field, Named, Record
from kotto._render import stubs
from kotto._render.brief import Goal, PromptSpec, compose
from kotto._render.outline import outline
from kottoc._components import Component, Extras, Offer, Output, Text


def instructions(texts: Iterable[Text]) -> str:
    return "\n\n".join(f"{t.label}: {t.text}" if t.label else t.text for t in texts if t.text)


def agent(component: Component) -> Agent:
    """Return the instructions and the tools that a model is sent. A handoff is a tool to it."""
    tools = {each.name: each for each in (*component.tools, *component.handoffs)}
    return Agent(component.name, instructions(component.instructions), tuple(tools.values()))


def prompt_spec(agent: Agent, manifest: Manifest) -> PromptSpec:
    """Return another framework's agent, with none of kotto's own tools."""
    return replace(compose([agent], manifest.definitions, Goal("text")), final_tools=())


def output_tool(output: Output, manifest: Manifest) -> Function:
    """Return an output as the tool that takes it, which is how most frameworks ask for it."""
    if output.type is None:
        return Function("output", schema=output.schema)
    named = manifest.definitions[output.type.key] if isinstance(output.type, Named) else None
    if isinstance(named, Record) and isinstance(output.type, Named) and not output.type.arguments:
        return Function("output", named.fields, named.text)
    return Function("output", (Field("value", output.type),))


def tidied(tool: Function) -> Function:
    """Return a tool without the margin that some frameworks leave on a docstring."""
    return replace(tool, text=inspect.cleandoc(tool.text).strip())


def hinted(tool: Function, extras: Extras) -> Function:
    notes = ["read-only" if tool.read_only else "idempotent" if tool.idempotent else ""]
    for hint, value in extras.hints.items():
        word = hint.replace("_", "-")
        notes.append(
            f"{word}: {value}" if isinstance(value, str) else word if value else f"not {word}"
        )
    text = "\n".join([tidied(tool).text, *(f"({each})" for each in notes if each)])
    return replace(tool, text=text.strip())


def of_component(component: Component, manifest: Manifest, extras: Mapping[str, Extras]) -> str:
    """Return all that a component puts before a model. `extras` are by the name of a tool."""
    tools = tuple(hinted(each, extras.get(each.name, Extras())) for each in component.tools)
    head = Agent("", instructions(component.instructions), tools)
    results = {each.name: extras[each.name].output for each in tools if each.name in extras}
    return joined(
        outline(prompt_spec(head, manifest)),
        section("other tools", "\n".join(component.unread_tools)),
        of_handoffs(component),
        section("output", of_outputs({"output": component.output}, manifest)),
        section("results", of_outputs(results, manifest, only_records=True)),
        *(of_offer(each, manifest) for each in component.offers),
    )


def of_handoffs(component: Component) -> str:
    lines = (f"{each.name}: {each.text}".strip(": ") for each in component.handoffs)
    return section("handoffs", "\n".join(lines))


def of_offer(offer: Offer, manifest: Manifest) -> str:
    linked = prompt_spec(Agent("", tools=(tidied(offer.definition),)), manifest)
    declared = stubs.declarations(linked.tools, (), linked.types)
    if offer.kind == "resource":
        declared = "\n".join(filter(None, [offer.definition.name, linked.tools[0].text]))
    return section(offer.kind, "\n\n".join(filter(None, [declared, instructions(offer.texts)])))


def of_outputs(
    outputs: Mapping[str, Output | None], manifest: Manifest, *, only_records: bool = False
) -> str:
    """Return some outputs by their names. With `only_records`, a plain `str` is left out."""
    typed = [Field(name, each.type) for name, each in outputs.items() if each and each.type]
    linked = [prompt_spec(Agent("", state=(each,)), manifest) for each in typed]
    kept = tuple(f for f, spec in zip(typed, linked, strict=True) if spec.types or not only_records)
    spec = prompt_spec(Agent("", state=kept), manifest)
    schemas = (
        f"{name}: {json.dumps(json.loads(each.schema), indent=2, ensure_ascii=False)}"
        for name, each in outputs.items()
        if each and each.schema
    )
    return "\n\n".join(filter(None, [stubs.declarations((), spec.state, spec.types), *schemas]))


def section(title: str, text: str) -> str:
    return f"[{title}]\n{text}" if text else ""


def joined(*blocks: str) -> str:
    return "\n\n".join(each.rstrip("\n") for each in blocks if each.strip()) + "\n"

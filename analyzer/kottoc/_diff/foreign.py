"""What a file declares for other frameworks, as the units that are compared."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from kotto._manifest.declarations import Agent, Function, Manifest
from kotto._manifest.nodes import Field, Record
from kotto._render.brief import PromptSpec
from kotto._render.outline import outline
from kottoc import _outline
from kottoc._compile import Compilation
from kottoc._components import Component, Extras, Output
from kottoc._diff.details import Details
from kottoc._diff.units import Kind, Unit


def units_of(file: Path, compilation: Compilation) -> Iterator[Unit]:
    """Yield each tool, prompt and resource as a unit of its own, so that it can move."""
    manifest = compilation.checked()
    for group in manifest.agents:
        for tool in group.tools:
            extras = compilation.extras.get((group.name, tool.name), Extras())
            yield _tool(file, tool, extras, manifest)
    has_one_server = sum(each.kind == "server" for each in compilation.components) == 1
    for component in compilation.components:
        groups = (g for g in manifest.agents if g.name == component.name)
        is_movable = component.kind == "server" and has_one_server
        own = {tool.name for group in groups for tool in group.tools if is_movable}
        yield _component(file, component, own, manifest)
        for offer in component.offers:
            agent = Agent(
                "", _outline.instructions(offer.texts), (_outline.tidied(offer.definition),)
            )
            spec, text = _outline.prompt_spec(agent, manifest), _outline.of_offer(offer, manifest)
            kind: Kind = "resource" if offer.kind == "resource" else "MCP prompt"
            yield Unit(file, kind, offer.definition.name, spec, Details(text + "\n"))


def _tool(file: Path, tool: Function, extras: Extras, manifest: Manifest) -> Unit:
    hinted = _as_called(_outline.hinted(tool, extras), manifest)
    result = _outline.section("result", _outline.of_outputs({"result": extras.output}, manifest))
    text = _outline.joined(outline(hinted), result)
    details = Details(
        text, extras.hints, result=_output(extras.output, manifest), server=extras.server
    )
    return Unit(file, "tool", tool.name, _as_called(_outline.tidied(tool), manifest), details)


def _component(file: Path, component: Component, own: set[str], manifest: Manifest) -> Unit:
    """Return a component with only the names of its tools. Those in `own` may leave unremarked."""
    spec = _outline.prompt_spec(Agent("", _outline.instructions(component.instructions)), manifest)
    names = [*(each.name for each in component.tools), *component.unread_tools]
    listed = [name for name in names if name not in own]
    text = _outline.joined(
        outline(spec),
        _outline.section("tools", "\n".join([*listed, *component.switches])),
        _outline.of_handoffs(component),
        _outline.section("output", _outline.of_outputs({"output": component.output}, manifest)),
    )
    details = Details(
        text,
        offered={name: name not in own for name in names},
        handoffs={each.name: each.text for each in component.handoffs},
        output=_output(component.output, manifest),
        is_message=any(each.label for each in component.instructions),
    )
    return Unit(file, component.kind, component.name, spec, details)


def _output(output: Output | None, manifest: Manifest) -> PromptSpec | None:
    return _as_called(_outline.output_tool(output, manifest), manifest) if output else None


def _as_called(tool: Function, manifest: Manifest) -> PromptSpec:
    """Return a tool with each default optional, though a strict schema requires them all."""

    def lax(fields: tuple[Field, ...]) -> tuple[Field, ...]:
        return tuple(f if f.default is None else replace(f, required=False) for f in fields)

    spec = _outline.prompt_spec(Agent("", tools=(tool,)), manifest)
    tools = tuple(replace(each, parameters=lax(each.parameters)) for each in spec.tools)
    types = {
        key: replace(each, fields=lax(each.fields)) if isinstance(each, Record) else each
        for key, each in spec.types.items()
    }
    return replace(spec, tools=tools, types=types)

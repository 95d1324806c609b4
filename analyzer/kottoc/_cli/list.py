"""`kottoc list`."""

import json
import textwrap
from argparse import Namespace
from collections import Counter
from dataclasses import replace
from pathlib import Path

from kottoc import _outline, _secrets
from kottoc._cli.inventory import Entry, take
from kottoc._cli.output import print_stdout, report
from kottoc._components import Component
from kottoc._diagnostics import display_path
from kottoc._files import observed


def run(given: Namespace) -> int:
    with observed.unchanging():
        inventory = take(given.paths, given.search_path)
    report(inventory.diagnostics)
    as_json = given.output_format == "json"
    if given.agents:
        print_stdout((_agents_json if as_json else _agents_text)(inventory.components))
    else:
        print_stdout((_json if as_json else _text)(inventory.entries))
    return 2 * any(each.severity == "error" for each in inventory.diagnostics)


def _json(entries: list[Entry]) -> str:
    tools = [
        {
            "file": Path(display_path(each.place.path)).as_posix(),
            "line": each.place.line,
            "name": each.name,
            "framework": each.framework,
            "description": each.description,
            "parameters": each.parameters,
        }
        for each in entries
    ]
    return json.dumps(tools, indent=2, ensure_ascii=False)


def _text(entries: list[Entry]) -> str:
    lines = []
    for each in entries:
        properties = each.parameters.get("properties")
        names = ", ".join(properties) if isinstance(properties, dict) else ""
        call = " ".join(f"{each.name}({names})".split())
        lines.append(
            f"{display_path(each.place.path)}:{each.place.line}: {call} [{each.framework}]"
        )
        opening = each.description.strip().removeprefix("<summary>").partition("\n")[0]
        if summary := textwrap.shorten(opening.removesuffix("</summary>"), 96, placeholder="..."):
            lines.append(f"    {summary}")
    return "\n".join([*lines, f"{len(entries) or 'no'} tool{'s' * (len(entries) != 1)}"])


def _agents_json(components: list[Component]) -> str:
    agents = [
        {
            "file": Path(display_path(each.place.path)).as_posix(),
            "line": each.place.line,
            "name": each.name,
            "kind": each.kind,
            "framework": each.framework or None,
            "instructions": _secrets.masked(_outline.instructions(each.instructions)),
            "tools": [*(tool.name for tool in each.tools), *each.unread_tools],
            "handoffs": [handoff.name for handoff in each.handoffs],
            "has_output": each.output is not None,
            "prompts": [o.definition.name for o in each.offers if o.kind == "prompt"],
            "resources": [o.definition.name for o in each.offers if o.kind == "resource"],
        }
        for each in components
    ]
    return json.dumps(agents, indent=2, ensure_ascii=False)


def _agents_text(components: list[Component]) -> str:
    lines = []
    for each in components:
        framework = f" [{each.framework}]" if each.framework else ""
        lines.append(f"{replace(each.place, column=0)}: {each.kind} {each.name}{framework}")
        opening = _secrets.masked(_outline.instructions(each.instructions))
        parts = {
            "": [opening],
            "tools: ": [*(tool.name for tool in each.tools), *each.unread_tools],
            "handoffs: ": [handoff.name for handoff in each.handoffs],
            "prompts and resources: ": [offer.definition.name for offer in each.offers],
        }
        for label, names in parts.items():
            if any(names):
                lines.append(
                    "    " + textwrap.shorten(label + ", ".join(names), 96, placeholder="...")
                )
    counts = Counter(each.kind for each in components)
    total = ", ".join(f"{number} {kind}{'s' * (number != 1)}" for kind, number in counts.items())
    return "\n".join([*lines, total or "no agents"])

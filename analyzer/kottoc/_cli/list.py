"""`kottoc list`."""

import json
import textwrap
from argparse import Namespace
from pathlib import Path

from kottoc._cli.inventory import Entry, take
from kottoc._cli.output import print_stdout, report
from kottoc._diagnostics import display_path
from kottoc._files import observed


def run(given: Namespace) -> int:
    with observed.unchanging():
        inventory = take(given.paths, given.search_path)
    report(inventory.diagnostics)
    print_stdout((_json if given.output_format == "json" else _text)(inventory.entries))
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

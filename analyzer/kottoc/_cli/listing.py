"""`kottoc list`."""

import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from kottoc._cli.options import Paths, SearchPath
from kottoc._cli.output import print_stdout, report
from kottoc._diagnostics import display_path
from kottoc._files import observed

if TYPE_CHECKING:
    from kottoc._cli.inventory import Entry


def list_tools(
    paths: Paths,
    output_format: Annotated[
        Literal["text", "json"], typer.Option(help="`json` has each tool's whole definition.")
    ] = "text",
    search_path: SearchPath = None,
) -> None:
    """List the tools in some files, whichever framework they are for."""
    from kottoc._cli.inventory import take

    with observed.unchanging():
        inventory = take(paths, search_path or ())
    report(inventory.diagnostics)
    print_stdout((_json if output_format == "json" else _text)(inventory.entries))
    raise typer.Exit(2 * any(each.severity == "error" for each in inventory.diagnostics))


def _json(entries: "list[Entry]") -> str:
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


def _text(entries: "list[Entry]") -> str:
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

"""The pin file of an MCP server, read as another framework's tools so that it can be reviewed."""

import json
from pathlib import Path

from kotto._manifest import pin
from kotto._manifest.declarations import Agent, Function
from kottoc import _files
from kottoc._diagnostics import Fault, Place
from kottoc._files.targets import PIN_SUFFIX


def read(file: Path) -> tuple[Agent, dict[tuple[str, ...], Place]]:
    """Return the server as an agent, with the places of its tools, or raise `Fault`."""
    data = _files.read(file)
    try:
        definitions = pin.loads(data).tools
    except pin.UnreadablePin as error:
        message = f"this is not a .py file, nor an MCP server's pin: {error}"
        raise Fault(Place(file), "unreadable-file", message, "name a module or a pin") from None
    server = file.name.removesuffix(PIN_SUFFIX).removesuffix(".json")
    lines = [line.rstrip() for line in data.decode("utf-8-sig", "replace").split("\n")]
    numbers = {line.rstrip(","): number for number, line in enumerate(lines, 1)}
    places: dict[tuple[str, ...], Place] = {("agent", server): Place(file)}
    tools = []
    for each in definitions:
        schema = json.dumps(each["inputSchema"], ensure_ascii=False)
        tools.append(Function(each["name"], text=each.get("description", ""), schema=schema))
        number = numbers.get(f'      "name": {pin.visible_json(each["name"])}')
        place = Place(file, number, 7, lines[number - 1]) if number else Place(file)
        places["tool", server, each["name"]] = place
    return Agent(server, tools=tuple(tools)), places

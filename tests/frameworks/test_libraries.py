"""What we read from a source, against what each real library makes of it at run time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from frameworks.sources import SOURCES

PEERS = Path(sys.prefix, "peers", "bin", "python")
# These say nothing of which values pass, or are what kotto's renderer adds to every object.
UNCOMPARED = ("title", "$defs", "additionalProperties")


def plain(schema, root):
    """One spelling for schemas that say the same."""
    if isinstance(schema, list):
        return [plain(each, root) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        target = root["$defs"][schema["$ref"].rpartition("/")[2]]
        texts = [each["description"] for each in (rest, target) if "description" in each]
        return plain(target | rest | {"description": "\n".join(texts) or None}, root)
    result = {}
    for key, value in schema.items():
        if key == "properties":
            result[key] = {name: plain(each, root) for name, each in value.items()}
        elif key == "required":
            result |= {key: sorted(value)} if value else {}
        elif key == "description" and schema is root:
            pass  # That of a model whose fields are the parameters. We have no place for it.
        elif key not in UNCOMPARED and value not in (None, []):
            result[key] = plain(value, root)
    return result


def differences(ours, real, path):
    if isinstance(ours, dict) and isinstance(real, dict):
        for key in ours.keys() | real.keys():
            yield from differences(ours.get(key), real.get(key), f"{path}.{key}")
    elif isinstance(ours, list) and isinstance(real, list) and len(ours) == len(real):
        for at, pair in enumerate(zip(ours, real, strict=True)):
            yield from differences(*pair, f"{path}[{at}]")
    elif ours != real:
        yield f"{path}: {ours!r}, and really {real!r}"


@pytest.mark.parametrize("library", SOURCES)
def test_definitions_are_those_that_the_library_makes(library, listed, project):
    python = PEERS if library in ("mcp 1", "strands") else Path(sys.executable)
    if not python.exists():
        pytest.skip("`make test` sets up the environment that has this library")
    tools = listed(SOURCES[library])
    done = subprocess.run([python, "server.py"], cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    real = {
        name: {"description": description or "", "parameters": plain(schema, schema)}
        for name, description, schema in json.loads(done.stdout)
    }
    ours = {
        name: {"description": t["description"], "parameters": plain(*[t["parameters"]] * 2)}
        for name, t in tools.items()
    }
    assert len(real) > 12
    assert {tool["framework"] for tool in tools.values()} == {library.split()[0]}
    assert not (found := sorted(differences(ours, real, ""))), "\n".join(found)

"""What we read from a source, against what each real library makes of it at run time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from frameworks import compare
from frameworks.sources import SOURCES

PEERS = Path(sys.prefix, "peers", "bin", "python")


@pytest.mark.parametrize("library", SOURCES)
def test_definitions_are_those_that_the_library_makes(library, listed, project):
    python = PEERS if library in ("mcp 1", "strands") else Path(sys.executable)
    if not python.exists():
        pytest.skip("`make test` sets up the environment that has this library")
    tools = listed(SOURCES[library])
    done = subprocess.run([python, "server.py"], cwd=project, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    real = json.loads(done.stdout)
    assert len(real) > 9
    assert {tool["framework"] for tool in tools.values()} == {library.split()[0]}
    assert not (found := compare.between(tools.values(), real)), "\n".join(found)

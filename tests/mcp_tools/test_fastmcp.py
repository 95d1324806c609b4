"""The client with FastMCP, and with the SDK 1.9 if it is installed in an environment of its own:

pip install mcp==1.9.0 'pydantic<2.12' 'pydantic-settings<2.10' 'starlette<0.47' 'sse-starlette<2.4'
PYTEST_OLD_SDK=FOLDER/bin/python pytest tests/mcp_tools/test_fastmcp.py
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

import kotto
from kotto.testing import call
from support import mcp_client

PROGRAM = Path(mcp_client.__file__).with_name("mcp_fast_server.py")
PEERS = [(sys.executable, how) for how in ("stdio", "sessions") if find_spec("fastmcp")]
if old := os.environ.get("PYTEST_OLD_SDK"):
    PEERS += [(old, how) for how in ("stdio", "sessions", "stateless")]


@pytest.mark.parametrize(("python", "how"), PEERS)
def test_tools_and_resources(python, how):
    words, env = [python, PROGRAM, how], {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    with ExitStack() as stack:
        place = {"command": words, "env": env}
        if how != "stdio":
            run = stack.enter_context(subprocess.Popen(words, stdout=-1, env=os.environ | env))
            stack.callback(run.kill)
            place = {"url": run.stdout.readline().decode().strip()}
        added, failed, listed, read = mcp_client.results(
            kotto.mcp.Server(**place, resources=True, start_timeout=120),
            call("add", a=2, b=3),
            call("fail"),
            call("list_resources"),
            call("read_resource", uri="notes://today"),
        )
    assert added.text.strip('"') == "5" and failed.failed and "Out of paper" in failed.text
    assert "notes://today" in listed.text and "Buy milk." in read.text

"""The manual's recipes for other runtimes, run as they are printed."""

import json
import re

import pytest

from support.process import REPOSITORY, command, write_files
from support.servers import Server, calls, says

PAGE = (REPOSITORY / "docs/other-runtimes.md").read_text("utf-8")
SHED, *RECIPES = re.findall(r"^```py(?:thon)?\n(.*?)^```", PAGE, re.M | re.S)


@pytest.mark.parametrize("recipe", RECIPES, ids=["openai", "pydantic-ai"])
def test_recipe(tmp_path, recipe):
    write_files(tmp_path, {"shed.py": SHED, "recipe.py": recipe})
    with Server(calls("count", tool=7), calls("count", tool="rake"), says("Two.")) as server:
        settings = {
            "OPENAI_BASE_URL": server.url,
            "OPENAI_API_KEY": "dummy",
            "PYDANTIC_AI_NO_VERSION_CHECK": "1",
        }
        done = command("python", "recipe.py", cwd=tmp_path, env=settings)
    assert done.stdout == "Two.\n", done.stderr
    first, refused, answered = map(json.dumps, server.bodies)
    assert "How many of a tool hang in the shed." in first
    assert "tool: Input should be a valid string" in refused
    assert re.search(r'"(output|content)": "2"', answered)

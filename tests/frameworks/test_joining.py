"""A server or an agent whose tools are registered by other modules."""

import json

from kottoc import _export, render
from support.process import write_files

PART = '''\
from pydantic import BaseModel
from post.app import {0}
class Order(BaseModel):
    {2}: int
    copies: int
@{0}.{1}
def by_{2}(order: Order, note: str):
    """Send it by its {2}."""
'''
FILES = {
    "pyproject.toml": "",
    "post/__init__.py": "",
    "post/app.py": (
        "from fastmcp import FastMCP\nfrom pydantic_ai import Agent\n"
        "server = FastMCP('post')\nclerk = Agent('m', instructions='Be brief.')\n"
    ),
    "post/weight.py": PART.format("server", "tool", "grams"),
    "post/size.py": PART.format("server", "tool", "inches"),
    "post/price.py": PART.format("clerk", "tool_plain", "cents"),
    "test/test_post.py": PART.format("server", "tool", "whim"),
}


def test_show_has_each_modules_tools_with_its_own_types(project):
    write_files(project, FILES)
    text = render(f"{project}/post/app.py:server")
    assert all(
        each in text for each in ("def by_grams", "def by_inches", "grams: int", "inches: int")
    )
    assert "cents" not in text
    assert "whim" not in text


def test_an_eval_sends_them_on_both_sides(project, commit):
    commit(FILES)
    write_files(project, {"post/price.py": PART.format("clerk", "tool_plain", "pence")})

    def tools(side):
        agents = json.loads(side["manifests"][2])["agents"]
        return [t["name"] for each in agents if each["name"] == "clerk" for t in each["tools"]]

    sides = _export.export(project / "post/app.py", "HEAD")
    assert list(map(tools, sides)) == [["by_pence"], ["by_cents"]]


def test_the_budget_counts_them_all(project, kottoc):
    write_files(project, FILES | {"pyproject.toml": "[tool.kotto]\nmax-tokens = 20\n"})
    lines = kottoc("check", "post/app.py").out.splitlines()
    assert any("over-budget" in each and "`server`" in each for each in lines)

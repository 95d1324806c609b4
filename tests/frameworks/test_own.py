"""A project's own base classes and decorators, unknown packages, and syntax for a newer Python."""

import pytest

from kottoc import render

BASE = '''\
class BaseTool:
    """What the LLM may call."""
    input_schema = None
    def get_name(self):
        name = type(self).__name__
        if name.endswith("Tool"):
            name = name[:-4]
        return "".join("_" + c.lower() if c.isupper() else c for c in name).lstrip("_")
    def run(self, **given): ...
'''
SCHEMA = "{'type': 'object', 'properties': {'order': {'type': 'integer'}}}"
SETTINGS = """\
[tool.kotto.frameworks.desk]
bases = ["core.Action"]
runs = ["handle"]
decorators = ["core.Registry.action"]
agents = ["core.Bot"]
injected = ["core.Session"]
options = { name = "slug", description = "help", instructions = "charter", tools = "actions" }
"""
CORE = """\
class Action: ...
class Bot: ...
class Session: ...
class Registry:
    def action(self, **options): ...
registry = Registry()
"""


@pytest.mark.parametrize(
    "body",
    [
        "def apply(self, order: int):\n        'Find it.'",
        f"name = 'find_order'\n    description = 'Find it.'\n    parameters = {SCHEMA}",
        "description = 'Find it.'\n    inputs = {'order': {'type': 'integer'}}",
        "def get_description(self): return 'Find it.'\n"
        "    def get_parameters(self): return [ToolParameter(name='order', type='integer')]",
        "def __init__(self):\n"
        f"        super().__init__(name='find_order', description='Find it.', inputs={SCHEMA})",
    ],
)
def test_a_base_class_is_known_by_custom(body, listed, found):
    source = f"from app.base import BaseTool\nclass FindOrderTool(BaseTool):\n    {body}\n"
    [tool] = listed(
        {"app/__init__.py": "", "app/base.py": BASE, "app/more/find.py": source}
    ).values()
    assert (tool["name"], tool["description"], tool["framework"]) == (
        "find_order",
        "Find it.",
        "own",
    )
    assert tool["parameters"]["properties"] == {"order": {"type": "integer"}}
    assert found({}) == []


def test_a_drawing_programs_tools_are_left_alone(listed):
    assert (
        listed("class Tool: ...\nclass Brush(Tool):\n    name = 'b'\n    def apply(self, x): ...")
        == {}
    )


def test_settings_describe_a_framework(listed):
    source = """
        from core import Action, Bot, Session, registry
        class Find(Action):
            slug, help = "find", "Find it."
            def handle(self, order: int, session: Session): ...
        @registry.action(slug="pay")
        def refund(order: int): "Pay it back."
        bot = Bot(charter="Be fair.", actions=[Find(), refund])
    """
    tools = listed({"pyproject.toml": SETTINGS, "core.py": CORE, "desk.py": source})
    assert {name: list(t["parameters"]["properties"]) for name, t in tools.items()} == {
        "find": ["order"],
        "pay": ["order"],
    }
    assert {tool["framework"] for tool in tools.values()} == {"desk"}
    assert render("desk.py").startswith("[instructions]\nBe fair.\n\n[declarations]\n# Find it.")


@pytest.mark.parametrize(
    "wrong", ["base = ['a']", "bases = [1]", "options = 3", "options.nme = 'a'"]
)
def test_wrong_settings_are_refused(wrong, found, kottoc):
    files = {"pyproject.toml": f"[tool.kotto.frameworks.desk]\n{wrong}", "a.py": "x = 1"}
    assert [each.split()[1] for each in found(files)] == ["invalid-config"]
    for command in ("list", "check"):
        result = kottoc(command, ".")
        assert result.status == 2 and "pyproject.toml" in result.out + result.err


@pytest.mark.parametrize(
    "source",
    [
        "from vendor import tool\n@tool\ndef f(): ...",
        "import vendor\nvendor.Bot(tools=[f])\ndef f(): ...",
    ],
)
def test_an_unknown_framework_is_a_gap(source, found):
    assert found(source) == ["agent.py:2 unfollowed-tool"]


def test_syntax_for_a_newer_python_is_read(listed, found, kottoc):
    source = """
        from fastmcp import FastMCP
        type Code = int
        UNITS = {"mass": "grams"}
        def first[T = int](items: list[T]) -> T:
            try: return t"{items}"
            except KeyError, TypeError: pass
        @FastMCP().tool(description="In " f"{UNITS["mass"]!r:>8}, {{or}} {"\\n".join([
            "less",
        ])}.")
        def weigh(code: Code): ...
    """
    tool = listed(source)["weigh"]
    assert (tool["line"], tool["description"]) == (10, "In  'grams', {or} less.")
    assert tool["parameters"]["properties"] == {"code": {"type": "integer"}}
    assert found({}, "server.py") == []
    assert "def weigh(" in kottoc("show", "server.py").out


@pytest.mark.parametrize(
    ("head", "signature", "expected"),
    [
        ("from langchain_core.tools import tool\nclass A:\n @tool\n", "item: str", ["item"]),
        ("from langchain_core.tools import tool\nclass A:\n @tool\n", "self, item: str", ["item"]),
        (
            "from agents import function_tool\nfrom pydantic.json_schema import SkipJsonSchema\n"
            "if True:\n @function_tool\n",
            "item: str, tenant: SkipJsonSchema[str] = 'a'",
            ["item"],
        ),
    ],
)
def test_which_parameters_are_published(head, signature, expected, listed):
    tool = listed(f"{head} def count({signature}): 'Count.'")["count"]
    assert list(tool["parameters"]["properties"]) == expected


def test_properties_that_are_spread_or_set_later(listed):
    source = """
        from mcp.types import Tool
        def paging(most): return {"offset": {"maximum": most}}
        schema = {"type": "object", "properties": {**paging(9)}}
        schema["properties"]["aisle"] = {"type": "string"}
        Tool(name="browse", inputSchema=schema)
    """
    properties = listed(source)["browse"]["parameters"]["properties"]
    assert properties == {"offset": {"maximum": 9}, "aisle": {"type": "string"}}

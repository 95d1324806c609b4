"""The ways to register a tool, and what is said of those that cannot be followed."""

import pytest

SERVER = "from mcp.server.fastmcp import Context, FastMCP\nmcp = FastMCP('shop')\n"
FIND = 'def find(order: int):\n    """Find an order."""\n'
METHOD = '    def find(self, order: int):\n        """Find an order."""\n'
HELPERS = """
import functools

def audited_tool(server, name, **options):
    def decorate(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs): ...
        server.tool(name=name, **options)(wrapper)
        return function
    return decorate

def register_all(server, functions):
    for function in functions:
        server.add_tool(function)

def guarded(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs): ...
    return wrapper
"""
FORMS = {
    "a call": FIND + "mcp.tool()(find)",
    "add_tool": FIND + "mcp.add_tool(fn=find)",
    "another module's function": "from shop import orders\nmcp.tool()(orders.find)",
    "a method": f"class Desk:\n{METHOD}mcp.tool()(Desk().find)",
    "an attribute": (
        f"class Desk:\n{METHOD}    def __init__(self, server):\n        self.app = server\n"
        "    def start(self):\n        self.app.tool(name='find')(self.find)"
    ),
    "a parameter": "def setup(app):\n    @app.tool()\n    def find(order: int): 'Find an order.'",
    "a factory": "def make():\n    return FastMCP()\napp = make()\n@app.tool()\n" + FIND,
    "a subclass": (
        "class Own(FastMCP[int]):\n    def tool(self, **options):\n"
        "        return lambda f: super().tool(**options)(f)\napp = Own()\n@app.tool()\n" + FIND
    ),
    "a loop": FIND + "ALL = []\nALL.append(find)\nfor each in ALL:\n    mcp.tool()(each)",
    "a table": (
        FIND.replace("find", "f") + "for name, f2 in {'find': f}.items():\n"
        "    mcp.add_tool(f2, name=name, description=f2.__doc__)"
    ),
    "__all__": (
        "from shop import orders\nfor name in orders.__all__:\n"
        "    mcp.tool()(getattr(orders, name))"
    ),
    "a prepared decorator": "reading = mcp.tool(title='Read')\n@reading\n" + FIND,
    "a partial": "from functools import partial\nt = partial(mcp.tool, title='T')\n@t()\n" + FIND,
    "unpacked options": (
        "GIVEN = dict(name='find')\n@mcp.tool(**GIVEN)\n" + FIND.replace("find", "other")
    ),
    "a helper's decorator": (
        "from shop.helpers import audited_tool\n@audited_tool(mcp, 'find', title='T')\n"
        + FIND.replace("find", "other")
    ),
    "a helper's loop": "from shop.helpers import *\n" + FIND + "register_all(mcp, [find])",
    "a wrapper": "from shop.helpers import guarded\n" + FIND + "mcp.tool()(guarded(find))",
    "a missing package's wrapper": "from gone import retry\n" + FIND + "mcp.tool()(retry(find))",
    "a context's alias": (
        "from typing import Optional\nCtx = Optional[Context]\n@mcp.tool()\n"
        + FIND.replace("int", "int, c: 'Ctx' = None")
    ),
    "another name for the method": FIND + "add = mcp.add_tool\nadd(find)",
    "another name for the decorator": FIND + "mark = mcp.tool()\nmark(find)",
    "an annotated name for it": FIND + "add: object = mcp.add_tool\nadd(find)",
    "an attribute for it": (
        FIND + "class Desk:\n    def __init__(self):\n        self.add = mcp.add_tool\n"
        "    def start(self):\n        self.add(find)"
    ),
    "a partial of add_tool": (
        FIND.replace("find", "other") + "import functools\n"
        "add = functools.partial(mcp.add_tool, name='find')\nadd(other)"
    ),
    "getattr": FIND + "getattr(mcp, 'tool')()(find)",
    "getattr as a decorator": "@getattr(mcp, 'tool')()\n" + FIND,
    "the class's method": FIND + "FastMCP.add_tool(mcp, find)",
    "a table of methods": FIND + "WAYS = {'t': mcp.tool}\nWAYS['t']()(find)",
    "a returned decorator": FIND + "def reading():\n    return mcp.tool()\nreading()(find)",
    "a helper in map": FIND + "def register(f): mcp.add_tool(f)\nlist(map(register, [find]))",
    "map": FIND + "list(map(mcp.tool(), [find]))",
    "a name from the function's": (
        FIND.replace("find", "do_FIND")
        + "for f in [do_FIND]: mcp.add_tool(f, f.__name__.removeprefix('do_').lower())"
    ),
    "a table that grows": FIND + "T = {}\nT['find'] = find\nfor f in T.values(): mcp.add_tool(f)",
    "options that grow": (
        "G = {}\nG.update(name='find')\n@mcp.tool(**G)\n" + FIND.replace("find", "other")
    ),
    "a choice of decorators": "@(mcp.tool() if ready() else print)\n" + FIND,
    "a helper's choice": (
        "def when(ready):\n    if ready:\n        return mcp.tool()\n    return lambda f: f\n"
        "@when(True)\n" + FIND
    ),
    "a decorator that is handed on": "from gone import when\n@when(1, mcp.tool())\n" + FIND,
    "a helper's keyword": FIND + "def register(f): mcp.add_tool(f)\nregister(f=find)",
    "another package's server": "from gone import Guarded\napp = Guarded()\n@app.tool()\n" + FIND,
    "a low-level listing": (
        "@low.list_tools()\ndef tools():\n    return [{'name': 'find',"
        " 'description': 'Find an order.', 'inputSchema': {'properties': {'order': {}}}}]"
    ),
    "the low-level server": (
        "from mcp import types\ndef tools():\n    return [types.Tool(name='find',"
        " description='Find an order.', inputSchema={'properties': {'order': {}}})]"
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form(form, listed, found):
    files = {
        "server.py": SERVER + FORMS[form],
        "shop/__init__.py": "",
        "shop/orders.py": "__all__ = ['find']\n" + FIND,
        "shop/helpers.py": HELPERS,
    }
    [tool] = listed(files).values()
    assert (tool["name"], tool["description"]) == ("find", "Find an order.")
    assert (tool["framework"], list(tool["parameters"]["properties"])) == ("mcp", ["order"])
    assert found({}) == []


def test_an_imported_server_decides_the_framework_and_the_function_gives_the_place(listed):
    files = {
        "shop/__init__.py": "",
        "shop/app.py": "from fastmcp import FastMCP\napp = FastMCP()\n",
        "shop/tools.py": "import mcp.types\nfrom .app import app\n@app.tool\n" + FIND,
        "shop/more.py": "def setup(server):\n    @server.tool\n    def more(): ...\n",
    }
    tools = listed(files)
    assert [tools["find"][key] for key in ("file", "line")] == ["shop/tools.py", 4]
    assert {tool["framework"] for tool in tools.values()} == {"fastmcp"}


def test_a_file_saved_on_windows(listed):
    source = SERVER + "@mcp.tool()\n" + FIND.replace("order.", "order.\n\n    Voilà.\n    ")
    clean = listed(source)["find"]
    saved = b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode()
    assert listed({"server.py": saved})["find"] == clean


@pytest.mark.parametrize(
    "source",
    [
        "for f in load(): mcp.tool()(f)",
        "mcp.add_tool(make())",
        "mcp.add_tool(type('Made', (), {})())",
        "mcp.tool(name='a')(lambda **given: 1)",
        "import gone; mcp.tool()(gone.find)",
        "def setup(f): mcp.add_tool(f)",
        "a = b; b = a; mcp.add_tool(a)",
        "from pydantic_ai import Agent; Agent('m', tools=load())",
        "mcp.add_tool(**load())",
        "list(map(mcp.add_tool, load()))",
        "from mcp.types import Tool; [Tool(**each) for each in load()]",
        "from mcp.types import Tool; Tool.model_validate(load())",
        "import fastmcp; fastmcp.FastMCP.from_openapi(load())",
        "from agents import FunctionTool; FunctionTool(**load())",
        "import langchain_core; chain.as_tool(name='a')",
        "model.bind_tools(load())",
        "bus.on('loaded', mcp.add_tool)",
        "load_plugins(register=mcp.tool)",
        "load_plugins(mcp.tool(title='Plugin'))",
        "load_plugins(getattr(mcp, 'add_tool'))",
        "import functools; load_plugins(functools.partial(mcp.add_tool, title='Plugin'))",
        "add = mcp.add_tool; load_plugins(add)",
        "WAYS = {'t': mcp.tool}; WAYS[choose()]()(load())",
        "def start(app): load_plugins(app.tool)",
        "from langchain_core.tools import tool; apply(tool, load())",
        "from langchain_core.tools import StructuredTool; apply(StructuredTool.from_function)",
        "from pydantic_ai import Agent; Agent('m').override(tools=load())",
    ],
)
def test_what_cannot_be_followed_gets_a_warning_and_costs_no_other_tool(source, listed, found):
    assert list(listed(f"{SERVER}{source}\n@mcp.tool()\n{FIND}")) == ["find"]
    assert found({}) == ["server.py:3 unfollowed-tool"]


@pytest.mark.parametrize(
    "source",
    [
        "from strands.types.tools import AgentTool\n\nclass Own(AgentTool): ...",
        "from mcp.server.fastmcp.tools.base import Tool\n\nclass Own(Tool): ...",
        "@server.list_tools()\ndef tools():\n    return registry.everything()",
        "from mcp import types\n\ntypes.ListToolsResult(tools=load())",
    ],
)
def test_tools_that_code_of_the_projects_own_makes_get_a_warning(source, listed, found):
    assert listed(source) == {}
    assert found({}) == ["server.py:3 unfollowed-tool"]


def test_what_is_unknown_is_shown_so_and_the_rest_is_kept(listed, found):
    source = """
        import os
        from fastmcp import FastMCP
        from pydantic import Field
        from not_installed import Money
        mcp = FastMCP()
        @mcp.tool(description=f"Pay in {os.environ['UNIT']}.")
        def pay(sum: Money, times: int = Field(ge=1, le=int(os.getenv("MOST")))): ...
    """
    tool = listed(source)["pay"]
    assert tool["description"] == "Pay in <unknown: os.environ[...]>."
    assert tool["parameters"]["properties"] == {
        "sum": {},
        "times": {"type": "integer", "minimum": 1, "description": "le=<unknown: int()>"},
    }
    assert found({}) == [f"server.py:{line} unknown-value" for line in (4, 6, 7)]


def test_a_file_that_does_not_parse_is_a_warning_and_costs_only_its_own_tools(listed, found):
    files = {"a.py": SERVER + "@mcp.tool()\ndef (", "b.py": SERVER + "@mcp.tool()\n" + FIND}
    assert list(listed(files)) == ["find"]
    assert found({}) == ["a.py:4 unfollowed-tool"]


@pytest.mark.parametrize(
    "source",
    [
        "class Box:\n    def tool(self, f): ...\nbox = Box()\n@box.tool\n" + FIND,
        "def tool(f): ...\n@tool\n" + FIND,
        FIND + "def equip(robot):\n    robot.add_tool(find)",
        "TOOL_SPEC = {'name': 'drill'}",
        "import fastmcp, unittest.mock\napp = unittest.mock.Mock()\n@app.tool()\n" + FIND,
    ],
)
def test_what_only_looks_like_a_tool_is_left_alone(source, listed, found):
    assert listed(source) == {}
    assert found({}) == []


def test_a_helper_that_is_only_a_callback_gets_a_warning_there(listed, found):
    files = {
        "helpers.py": SERVER + "def register_one(f):\n    mcp.add_tool(f)\n",
        "start.py": "from helpers import register_one\n\nbus.on('loaded', register_one)\n",
    }
    assert listed(files) == {}
    assert found({}) == ["start.py:3 unfollowed-tool"]


@pytest.mark.parametrize(
    "source",
    [
        "for tool in load(): show(tool)",
        "shown = [show(tool) for tool in load()]",
        "shown = sorted(load(), key=lambda tool: rank(tool))",
        "def show(tool): print([tool])",
        "def note(event): log(event.tool)",
        "import agents.tool as tool_module; patch(tool_module)",
        "def list_tools(): ...\nbus.on('asked', list_tools)",
        "assert callable(mcp.tool)",
    ],
)
def test_what_is_handed_on_and_registers_nothing_is_left_alone(source, listed, found):
    assert listed(f"{SERVER}from langchain_core.tools import tool\n{source}") == {}
    assert found({}) == []


@pytest.mark.parametrize(
    "source",
    [
        "from pydantic_ai import Agent\nwith Agent('m').override(tools=[find]): ...",
        "from langchain_core.tools import tool\nwrap = tool\nmade = wrap(find)",
        "from agents import function_tool\nlax = function_tool(strict_mode=False)\nlax(find)",
        "from agents import Agent, function_tool\nAgent('a', tools=[function_tool(find)])",
    ],
)
def test_forms_of_the_other_frameworks(source, listed, found):
    assert list(listed(FIND + source)) == ["find"]
    assert found({}) == []


def test_a_computed_name_before_a_function(listed):
    source = "import os\nfrom langchain.tools import tool\n@tool(os.getenv('NAME'))\n" + FIND
    assert list(listed(source)) == ["<unknown: os.getenv()>"]


@pytest.mark.parametrize(
    ("members", "item", "expected"),
    [
        ("A = 'air'; B = 'boat'", "each.value", "By air, boat."),
        ("A = 'air'; B = 'boat'", "each.name", "By A, B."),
        ("A = 'air'; B = 'air'", "each.name", "By <unknown: str.join()>."),
        ("A = enum.auto()", "each.value", "By <unknown: str.join()>."),
        ("A = 'air'", "str(each)", "By <unknown: str.join()>."),
    ],
)
def test_a_description_that_lists_an_enum(members, item, expected, listed):
    source = (
        f"import enum\nclass Way(str, enum.Enum): {members}\n"
        f"WAYS = ', '.join({item} for each in Way)\n"
        "@mcp.tool(description=f'By {WAYS}.')\n"
    )
    assert listed(SERVER + source + FIND)["find"]["description"] == expected


def test_a_value_that_trails_off_is_no_secret(found):
    source = SERVER + "@mcp.tool()\ndef go(): 'Repeat it with confirm_token=\"sha256:a1...\".'"
    assert found(source) == []


def test_a_strands_module(listed):
    source = """
        from strands.types.tools import ToolUse
        TOOL_SPEC = {"name": "find", "description": "Find.", "inputSchema": {"json": {"a": 1}}}
    """
    assert listed(source)["find"]["parameters"] == {"a": 1}


def test_an_agent_as_a_tool(listed):
    source = """
        from agents import Agent
        french = Agent(name="French")
        Agent(name="Desk", tools=[french.as_tool("translate", tool_description="Translate.")])
    """
    tool = listed(source)["translate"]
    assert (tool["description"], tool["parameters"]["required"]) == ("Translate.", ["input"])

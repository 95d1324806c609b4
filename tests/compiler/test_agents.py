"""Agents, their state and templates, schemas and typed prompts."""

import json

import pytest

from kotto import Template
from kotto._manifest.declarations import Example
from kotto._manifest.nodes import Opaque, Scalar

BASE = '''
from kotto import Template, Use, use
class Desk:
    """Mind the desk."""
    wording = Template(result="{{name}} gave " "{{value}}")
    guests: Use[int]
    @use
    def greet(self, name: str):
        """Say hello."""
    @use
    def leave(self): ...
    @use
    def ring(self): ...
'''


def test_members_are_inherited_in_method_order(compiled):
    built = compiled(
        '''
        from base import Desk
        class Logging:
            """Not an instruction."""
        class Left(Desk):
            def greet(self, name, extra=1):
                """Not sent."""
        class Right(Desk):
            @use(name="go-home", confirm=True)
            async def leave(self, late: bool): ...
        class Night(Logging, Left, Right):
            ring = None
            @staticmethod
            @use
            def add(a: int): ...
            @use
            @classmethod
            def count(cls, b: int): ...
        ''',
        {"base.py": BASE},
    )
    assert [agent.name for agent in built.manifest.agents] == ["Left", "Right", "Night"]
    night = built.manifest.agents[-1]
    tools = [(t.name, t.method, [p.name for p in t.parameters], t.text) for t in night.tools]
    assert tools == [
        ("greet", "greet", ["name"], "Say hello."),
        ("go-home", "leave", ["late"], ""),
        ("add", "add", ["a"], ""),
        ("count", "count", ["b"], ""),
    ]
    assert night.tools[1].confirm and night.text == "Mind the desk."
    assert night.template == Template(result="{{name}} gave {{value}}")
    assert [field.name for field in night.state] == ["guests"]


def test_an_heir_fills_in_a_generic_base(compiled):
    built = compiled("""
        T = TypeVar("T")
        class Store(Generic[T]):
            @use
            def put(self, item: T): ...
        class Outer:
            class Days(Store[date]): ...
    """)
    assert built.manifest.agents[-1].name == "Outer.Days"
    assert built.tool.parameters[0].type == Scalar("date")


def test_state(compiled):
    built = compiled('''
        import socket
        Notes = Use[list[str]]
        class Desk:
            a: Use[int] = 0  # Of a.
            b: "Use[socket.socket]"
            c: ClassVar[Notes]
            hidden: int
            @use
            @property
            def d(self) -> int:
                """Of d."""
            @d.setter
            def d(self, value): ...
            @functools.cached_property
            @use
            def e(self): ...
    ''')
    state = built.manifest.agents[0].state
    assert [(field.name, field.text) for field in state] == [
        *[("a", "Of a."), ("b", ""), ("c", ""), ("d", "Of d."), ("e", "")]
    ]
    assert state[1].type == Opaque("socket") and not built.brief.tools


def test_schemas(compiled):
    built = compiled(
        """
        import vendor
        @schema
        @dataclass
        class Plan:
            steps: list[str]
        Invoice = schema(vendor.Invoice)
        Mood = schema(Literal["up", "down"])  # How it went.
        """,
        {"vendor.py": "from pydantic import BaseModel\nclass Invoice(BaseModel):\n n: int"},
    )
    keys = {each.name: each.type.key for each in built.manifest.schemas}
    assert keys == {"Plan": ":Plan", "Invoice": "vendor:Invoice", "Mood": ":Mood"}
    assert built.manifest.types[-1].text == "How it went."


PROMPT = '''
import lookups
@dataclass
class Team:
    name: str
@dataclass
class Query:
    team: Team
    year: int = 2030
Missing = Literal["no game"]
@use
def add(a: int): ...
COMMON = [add]
# Be brief.
class Scores(Prompt[Query, int, Missing | Literal["off season"]]):
    """Report {{team.name}} in {{ year }}: {{input}}"""
    tools = (lookups.search, *COMMON)
    examples = "data/scores.json"
    @use
    def note(self): ...
'''
LOOKUPS = "from kotto import use\n@use\ndef search(q: str): ..."
GOOD = {"input": {"team": {"name": "Ørn"}}, "output": 3}
FAILED = {"input": {"team": {"name": "x"}}, "error": {"type": "no game", "message": "None."}}


def prompt(compiled, examples):
    return compiled(PROMPT, {"lookups.py": LOOKUPS, "data/scores.json": examples})


def test_a_typed_prompt(compiled):
    saved = "\ufeff" + json.dumps([GOOD, FAILED], indent=1).replace("\n", "\r\n")
    built = prompt(compiled, saved.encode())
    [agent] = built.manifest.agents
    assert (agent.text, agent.task.errors) == ("Be brief.", ("no game", "off season"))
    assert agent.task.message == "Report {{team.name}} in {{ year }}: {{input}}"
    paths = [(tool.name, tool.path and tool.path.module) for tool in agent.tools]
    assert paths == [("note", None), ("search", "lookups"), ("add", "")]
    assert agent.task.examples == (
        Example('{"team": {"name": "Ørn"}}', "3"),
        Example('{"team": {"name": "x"}}', error=("no game", "None.")),
    )
    assert built.sources == ["agent.py", "data/scores.json", "lookups.py"]


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ({**GOOD, "output": "many"}, "output does not fit"),
        ({**GOOD, "input": {"team": {}}}, "team.name: Field required"),
        ({**GOOD, **FAILED}, "an output or an error"),
        ({**FAILED, "error": {"type": "rain", "message": ""}}, "no error 'rain'"),
        ({**FAILED, "error": "rain"}, "needs a `type`"),
        (3, "needs an input"),
    ],
)
def test_a_bad_example_is_located_in_its_file(compiled, bad, said):
    [fault] = prompt(compiled, f"[\n{json.dumps(GOOD)},\n  {json.dumps(bad)}]").result.diagnostics
    assert said in fault.message and str(fault.place).endswith("scores.json:3:3")


def test_a_prompt_may_inherit_from_a_generic_one(compiled):
    built = compiled('''
        I = TypeVar("I")
        class Base(Prompt[I, str]):
            """Greet {{name}}."""
        class Person(TypedDict):
            name: str
        class Greet(Base[Person]): ...
    ''')
    task = built.manifest.agents[-1].task
    assert (task.message, task.input.key, task.errors) == ("Greet {{name}}.", ":Person", ())


def test_every_declaration_has_a_place(compiled):
    source = (
        "from kotto import *\nfrom typing import TypedDict\nclass Cup(TypedDict):\n é: int\n"
        "class Bar:\n n: Use[int]\n @use\n def pour(self, é: int, cup: Cup): ..."
    )
    places = compiled(source, imports="").result.places
    assert {key: (place.line, place.column) for key, place in places.items()} == {
        ("type", ":Cup"): (3, 1),
        ("field", ":Cup", "é"): (4, 2),
        ("agent", "Bar"): (5, 1),
        ("state", "Bar", "n"): (6, 2),
        ("tool", "Bar", "pour"): (8, 2),
        ("parameter", "Bar", "pour", "é"): (8, 17),
        ("parameter", "Bar", "pour", "cup"): (8, 25),
    }


def test_a_private_method_is_found_under_its_mangled_name(compiled):
    built = compiled("class Desk:\n @use\n def __act(self): ...")
    assert (built.tool.name, built.tool.method) == ("__act", "_Desk__act")


def test_a_number_written_as_text_is_shown_as_a_number(compiled):
    loose = {"input": {"team": {"name": "7"}, "year": "2031"}, "output": 3.0}
    [example] = prompt(compiled, json.dumps([loose])).manifest.agents[0].task.examples
    assert example == Example('{"team": {"name": "7"}, "year": 2031}', "3")

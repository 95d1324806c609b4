"""Calls that ask for a type that nothing marks."""

import textwrap

import pytest

TYPES = """
    import enum
    from dataclasses import dataclass
    from typing import Generic, NewType, TypeVar
    from kotto import schema
    T = TypeVar("T")
    @dataclass
    class Bare: x: int
    @schema
    @dataclass
    class Good: x: int
    class Heir(Good): ...
    @schema
    @dataclass
    class Page(Generic[T]): items: list[T]
    class Size(enum.Enum): S = "s"
    Sku = NewType("Sku", str)
    Bares = list[Bare]
    Batch = schema(list[Bare])
"""
HEAD = """\
import kotto, shapes
from typing import *
from kotto import Chat, Thought
from shapes import *
"""


@pytest.fixture
def alarms(found):
    def run(code, **more):
        files = {"shapes.py": TYPES, "main.py": HEAD + textwrap.dedent(code) + "\n"}
        findings = found(files | {f"{name}.py": text for name, text in more.items()}, "main.py")
        assert all(each.endswith(" unmarked-type") for each in findings)
        return len(findings)

    return run


@pytest.mark.parametrize(
    "code",
    [
        *(f"kotto.{name}(WANTED, 'Hi')" for name in ("gen", "agen", "stream", "astream")),
        "Thought.opening(WANTED)",
        "kotto.Thought.closing(wanted=WANTED)",
        "from kotto import gen as ask\nask(WANTED)",
        "from kotto import *\ngen(WANTED)",
        "import kotto as k\nasync def f():\n return [x async for x in k.astream(WANTED)]",
        "def f():\n from kotto import gen\n return lambda: gen(WANTED)",
        "Chat().gen(WANTED)",
        "chat = Chat()\ndef f(): chat.stream(WANTED)",
        "def f():\n chat = Chat.recover(saved)\n same = chat\n same.agen(WANTED)",
        "def f(chat: 'Chat | None'): chat.gen(WANTED)",
        "def f(chat: Optional[kotto.Chat]): chat.gen(WANTED)",
        "def new() -> Chat: ...\nnew().gen(WANTED)",
        "class A:\n def __init__(self): self.c = Chat()\n def f(self): self.c.gen(WANTED)",
        "class A:\n c: Chat\ndef f(a: A): a.c.gen(WANTED)",
        "class Mine(Chat):\n def f(self): self.gen(WANTED)",
        "def behave(chat, message): chat.agen(WANTED)\nkotto.Actor(behave)",
    ],
)
def test_each_way_to_ask(alarms, code):
    assert alarms(code.replace("WANTED", "Bare")) == 1
    assert alarms(code.replace("WANTED", "Good")) == 0


@pytest.mark.parametrize(
    "wanted",
    [
        *("shapes.Bare", "list[Bare]", "Good | Bare | None", "Optional[dict[str, list[Bare]]]"),
        *("Annotated[Bare, 'Text']", "Page[Bare]", "Bares", "Heir", "Sku", "Literal[Size.S]"),
    ],
)
def test_an_unmarked_type_at_any_depth(alarms, wanted):
    assert alarms(f"kotto.gen({wanted})") == 1


@pytest.mark.parametrize(
    "code",
    [
        "kotto.gen(str); kotto.gen(list[int] | None); kotto.gen(Literal['a']); kotto.gen(Batch)",
        "kotto.gen(Page[Good]); kotto.gen(Annotated[int, Bare]); kotto.gen(str, Bare)",
        "def f(Bare): kotto.gen(Bare)",
        "[kotto.gen(Bare) for Bare in kinds]; (lambda Bare: kotto.gen(Bare))",
        "def f(wanted: type[T]): kotto.gen(wanted); kotto.gen(list[wanted])",
        "TABLE = {}\nkotto.gen(TABLE[Bare])",
        "from not_installed import Thing\nkotto.gen(Thing)",
        "import httpx\nhttpx.Client().stream(Bare); httpx.stream(Bare)",
        "def f(chat): chat.stream(Bare)",
        "def gen(x): ...\ngen(Bare)",
        "class Db:\n def stream(self, x): self.stream(x)\nDb().stream(Bare)",
        "class Mine(Chat):\n def gen(self, x): ...\nMine().gen(Bare)",
        "chat = Chat()\ndef f():\n chat = connect()\n chat.stream(Bare)",
        "chat = Chat()\nchat.history.stream(Bare)",
        "def f():\n chat = chat\n chat.gen(Bare)",
    ],
)
def test_no_false_alarm(alarms, code):
    assert alarms(code) == 0


def test_a_mark_anywhere_in_the_project_counts(alarms):
    marks = "import kotto, shapes\nOther = kotto.schema(shapes.Bare)\n"
    assert alarms("kotto.gen(list[Bare])", marks=marks) == 0
    assert alarms("from marks import Other\nkotto.gen(Other)") == 0
    assert alarms("kotto.gen(Heir)") == 1


def test_a_mark_in_the_same_file_counts(alarms):
    assert alarms("Bare = kotto.schema(Bare)\nkotto.gen(Bare); kotto.gen(shapes.Bare)") == 0


def test_a_file_that_never_names_kotto_is_checked(found):
    files = {
        "shapes.py": TYPES,
        "ai.py": "from kotto import Chat, gen\nchat = Chat()\n",
        "main.py": "from ai import chat, gen\nfrom shapes import Bare\ngen(Bare)\nchat.gen(Bare)\n",
    }
    assert found(files) == ["main.py:3 unmarked-type", "main.py:4 unmarked-type"]


def test_the_remedy_says_where_the_mark_goes(alarms, kottoc):
    alarms("kotto.gen(Bare)\ndef f():\n class Local: ...\n kotto.gen(Local)")
    shown = kottoc("check", "main.py").out
    assert "put @schema above its `class` at shapes.py:7" in shown
    assert "move it to the top level" in shown

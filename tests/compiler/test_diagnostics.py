"""Each mistake gets its code, on the line that is marked `#!` here, and nothing else is said."""

# ruff: noqa: E501

import re
import sys

import pytest

import kottoc
from kottoc._compile import compile_file
from support.process import REPOSITORY


def act(annotation, before="", here=True):
    return f"{before}\n@use\ndef act(x: {annotation}): ...{' #!' * here}"


def chain(length):
    return (
        "".join(f"class C{n}(TypedDict):\n x: 'C{n + 1}'\n" for n in range(length))
        + f"C{length} = int"
    )


MISTAKES = [
    ("syntax-error", "def act(:  #!"),
    ("syntax-error", "x = 1\n\0  #!"),
    ("too-deep", act("list[" * 40 + "int" + "]" * 40)),
    ("too-deep", act(" | ".join(["int"] * 600))),
    ("too-deep", act("C0", chain(300))),
    ("missing-module", act("Cup", "from absent import Cup #!", here=False)),
    ("unresolved-name", act("Cup")),
    ("unresolved-name", act("Cup", "from agent import Cup #!", here=False)),
    ("ambiguous-name", act("N", "if f():\n N = int\nelse:\n N = str #!", here=False)),
    ("alias-cycle", act("A", "A = B #!\nB = A", here=False)),
    ("alias-cycle", act("A", "A = Union['A', int] #!", here=False)),
    ("alias-cycle", act("A", "T = TypeVar('T')\nSame = Union[T, int]\nA = Same['A'] #!", here=False)),
    ("endless-type", act("E[int]", "T = TypeVar('T')\n@dataclass\nclass E(Generic[T]):\n e: 'E[list[T]]'")),
    ("endless-type", act("E[int]", "T = TypeVar('T')\n@dataclass\nclass E(Generic[T]):\n e: 'E[tuple[T, T]]'")),
    ("not-static", act("M", "M = pydantic.create_model('M') #!", here=False)),
    ("not-static", act("Annotated[int, Field(le=MOST)]", "MOST = int(input())")),
    ("not-static", act("Annotated[int, Field(le=MOST)]", "MOST = 1\ndef f():\n global MOST")),
    ("not-static", act("Annotated[int, Field(le=9**9**9**9)]")),
    ("not-static", act("Annotated[int, Field(default_factory=f)]")),
    ("not-static", act("A", "@dataclass\nclass A(make()): ... #!", here=False)),
    ("not-importable", act("'A'", "if TYPE_CHECKING:\n @dataclass\n class A: ... #!", here=False)),
    ("not-importable", "@dataclass\nclass A: ... #!\n@use\ndef act(x: A): ...\nclass A: ..."),
    ("invalid-type", act("'the city to visit'")),
    ("invalid-type", act("dict[str]")),
    ("invalid-type", act("[int]")),
    ("invalid-type", act("act")),
    ("unsupported-type", act("Callable[[], int]")),
    ("unsupported-type", act("list[A]", "class A: ...")),
    ("unsupported-type", act("A", "@dataclass\nclass A:\n f: type[int] #!", here=False)),
    ("unsupported-type", act("dict[tuple[int, int], str]")),
    ("unsupported-type", act("set[list[int]]")),
    ("unsupported-type", act("A", "class A(Enum):\n X = 1, 2 #!", here=False)),
    ("unenforceable", act("Annotated[int, AfterValidator(lambda n: n)]")),
    ("unenforceable", act("Annotated[int, Field(union_mode='left_to_right')]")),
    ("unenforceable", act("Annotated[int, check()]", "def check(): ...")),
    ("invalid-constraint", act("Annotated[list[int], Field(gt=0)]")),
    ("invalid-constraint", act("Annotated[int, Field(max_length=3)]")),
    ("invalid-constraint", act("Annotated[str, Field(pattern='(')]")),
    ("invalid-constraint", act("Annotated[int | str, Field(discriminator='kind')]")),
    ("invalid-mark", "N = 'x'\n@use(name=N) #!\ndef act(): ..."),
    ("invalid-mark", "@use('x') #!\ndef act(): ..."),
    ("invalid-mark", "@use #!\nclass A: ..."),
    ("invalid-mark", "@schema\ndef act(): ... #!"),
    ("invalid-mark", "schema(int) #!"),
    ("invalid-mark", "n: Use[int] = 0 #!"),
    ("invalid-mark", "class A:\n @use\n def act(): ... #!"),
    ("invalid-mark", "class A:\n def __init__(self):\n  self.n: Use[int] = 0 #!"),
    ("hidden-mark", "def f():\n @use #!\n def act(): ..."),
    ("hidden-mark", "def f():\n from kotto import schema as s\n @s #!\n class A: ..."),
    ("hidden-mark", "class T:\n def f(self):\n  class A:\n   n: Use[int] #!"),
    ("hidden-mark", "def f():\n class A(Prompt[str, str]): ... #!"),
    ("reserved-name", "@use\ndef exit(): ... #!"),
    ("invalid-name", "@use\ndef größe(): ... #!"),
    ("invalid-name", "@use(name='a b') #!\ndef act(): ..."),
    ("duplicate-name", "class A:\n @use\n def a(self): ...\n @use(name='a')\n def b(self): ... #!"),
    ("duplicate-name", "class A:\n @use\n def a(self): ...\n @use\n def a(self): ... #!"),
    ("duplicate-name", act("int, y: int = Field(alias='x')")),
    ("invalid-template", "class A:\n n: Use[int]\n t = Template(footer='') #!"),
    ("unknown-variable", "class A:\n n: Use[int]\n t = Template(error='{{value}}') #!"),
    ("unknown-variable", "class Q(TypedDict):\n a: int\nclass A(Prompt[Q, str]):\n '''{{a}}\n {{a.b}} #!'''"),
    ("unknown-attribute", "class A:\n @use(when='on')\n def a(self): ... #!"),
    ("invalid-prompt", "class A(Prompt): ... #!"),
    ("invalid-prompt", "class A(Prompt[str, str, int]): ... #!"),
    ("invalid-prompt", "def f(): ...\nclass A(Prompt[str, str]):\n tools = [f] #!"),
    ("unreadable-file", "class A(Prompt[str, str]):\n examples = 'gone.json' #!"),
]  # fmt: skip
WARNINGS = [
    ("variadic", act("int, *rest: int")),
    ("untyped-parameter", act("int, y")),
    ("unknown-base", "from absent import B #!\nclass A(B):\n n: Use[int]"),
]


@pytest.mark.parametrize(("code", "source"), MISTAKES + WARNINGS, ids=lambda value: value[:40])
def test_a_mistake_is_named_and_placed(compiled, code, source):
    result = compiled(source).result
    [fault] = result.diagnostics
    assert fault.code == code and "#!" in fault.place.source and fault.remedy
    assert (result.manifest is None) == ((code, source) in MISTAKES)


def test_every_code_is_documented():
    documented = set(re.findall(r"^\| `([a-z-]+)`", (REPOSITORY / "docs/diagnostics.md").read_text("utf-8"), re.M))  # fmt: skip
    assert {code for code, _ in MISTAKES + WARNINGS} <= documented


def test_one_build_reports_every_fault_as_plain_text(project):
    source = "from kotto import use\n@use\ndef exit(é: Gone,\n\tb: complex): ... # \x1b[31m\n"
    (project / "a.py").write_text(source, "utf-8")
    with pytest.raises(kottoc.CompileError) as caught:
        kottoc.render("a.py")
    first, second, third = str(caught.value).split("\n\n")
    assert first.startswith("a.py:3:1: error[reserved-name]")
    assert second.splitlines() == [
        "a.py:3:13: error[unresolved-name]: cannot find `Gone` (in parameter `é` of `exit`)",
        " 3 | def exit(é: Gone,",
        "   |             ^",
        " help: define or import it at module level",
    ]
    assert "unsupported-type" in third and "\x1b" not in third


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (b"x = 1\ny = 2\n# caf\xe9\n", "bad-encoding"),
        (b"# coding: klingon\n", "bad-encoding"),
        ("x = 1\n".encode("utf-16"), "bad-encoding"),
        (b"#" * 2_000_001, "too-large"),
        (b"x = " + b"[" * 3000 + b"]" * 3000, "syntax-error"),
        (b"x = " + b"int | " * 100_000 + b"int", "too-deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read(project, data, code):
    (project / "a.py").write_bytes(data)
    assert [each.code for each in compile_file(project / "a.py").diagnostics] == [code]


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="this Python reads the syntax")
def test_newer_syntax_names_the_python_that_is_running(compiled):
    [fault] = compiled("type N = int").result.diagnostics
    assert "newer than Python 3.11" in fault.remedy

"""Types, enum values and constants are read as Python has them at run time."""

import importlib

import pytest

from kotto._manifest.decoder import Invalid
from kotto._render.schema import parameters_schema

ACT = "\n@use\ndef act(x: {}): return x"
SKIP = "from pydantic.json_schema import SkipJsonSchema as Skip\n"
LABELLED = "class E(str, Enum):\n A = 'a', str(object)\n def __new__(cls, *args):\n"


@pytest.mark.parametrize(
    "source",
    [
        "class E(str, Enum):\n A = 1\n B = auto()\n C = 'c',",
        "class E(float, Enum):\n A = 1",
        "class E(IntEnum):\n A = '7'",
        "class E(Enum):\n _ignore_ = 'step'\n step = 5\n A = step + 1\n f = lambda s: 1",
        "class E(Enum):\n A = B = auto()\n C = auto()",
        "class E(Enum):\n A, B, C = range(1, 4)",
        "class E(Flag):\n A = 8 >> 1\n B = auto()\n C = 1 ^ 3",
        "import logging\nclass E(Enum):\n A = logging.INFO\n B = 'v%d' % 2",
        "class E(Enum):\n A = 'a', 'Label'\n def __init__(self, v, _): self._value_ = v.upper()",
        LABELLED + "  o = str.__new__(cls, args[0])\n  o._value_ = args[0]\n  return o",
        "E = Enum('E', 'A B', type=str)",
        "E = Enum('E', {k.upper(): v for k, v in {'a': 1}.items()})",
    ],
)
def test_an_enum_has_the_values_that_python_gives_it(compiled, source):
    members = compiled(source + ACT.format("E")).manifest.types[0].members
    real = dict.fromkeys(importlib.import_module("agent").E.__members__.values())
    assert [repr(each.value) for each in members] == [repr(each.value) for each in real]


@pytest.mark.parametrize(
    ("source", "annotation", "good", "bad"),
    [
        ("if TYPE_CHECKING:\n N = int\nelse:\n N = pydantic.conint(gt=0)", "N", 1, 0),
        ("if not typing.TYPE_CHECKING:\n N = list\nelse:\n class N: ...", "N[int]", [1], 1),
        ("if TYPE_CHECKING:\n N = int\nelse:\n N = Any", "N", 1, "x"),
        (SKIP, "int | Skip[str]", 1, "x"),
        ("import http", "http.HTTPStatus", 404, 99),
        ("import fractions", "fractions.Fraction", "1/2", "x"),
        ("", "pydantic.PostgresDsn", "postgres://host/db", "http://host"),
        ("KINDS = (int, bool)", "Union[KINDS]", 1, "x"),
        ("L = Literal['a']", "Literal[*get_args(L), 'b']", "a", "c"),
        ("D = {'a': 1}\nD['b'] = 5", "Annotated[int, Field(le=D['a'])]", 1, 2),
        ("S = {'a', 'a'}", "Annotated[int, Field(le=len(S))]", 1, 2),
        ("", "Annotated[Decimal, Field(gt='0.5')]", "1", "0.5"),
    ],
)
def test_a_type_is_read(compiled, source, annotation, good, bad):
    built = compiled(source + ACT.format(annotation))
    assert built.call({"x": good}) is not Invalid and built.schema_accepts({"x": good})
    assert built.call({"x": bad}) is Invalid


@pytest.mark.parametrize("head", ["class M(BaseModel):", "@dataclass\nclass M:"])
def test_a_skipped_field_with_a_default_is_not_shown(compiled, head):
    fields = "\n a: Skip[int]\n b: Skip[Callable] = None\n c: Annotated[int, Skip()] = 3"
    built = compiled(SKIP + head + fields + ACT.format("M"))
    shown = parameters_schema(built.tool, built.brief.types)["properties"]["x"]
    assert list(shown["properties"]) == ["a"]
    assert built.call({"x": {"a": 1}}).c == 3


@pytest.mark.parametrize(
    ("patch", "value"),
    [
        ("limits.MOST = 5", "limits.MOST"),
        ("setattr(limits, 'MOST', 5)", "limits.MOST"),
        ("if input():\n limits.MOST += 5", "limits.MOST"),
        ("from limits import SIZES as S\nS.append(9)", "max(S)"),
        ("limits.BY_KIND['a'] = 5", "limits.BY_KIND['a']"),
        ("class C:\n N = 1\nC.N = 5", "C.N"),
    ],
)
def test_a_constant_that_is_changed_before_its_use_is_an_error(compiled, patch, value):
    files = {"limits.py": "MOST = 1\nSIZES = [1]\nBY_KIND = {'a': 1}"}
    tool = ACT.format(f"Annotated[int, Field(le={value})]")
    assert compiled(f"import limits\n{patch}{tool}", files).codes == ["not-static"]


def test_a_change_after_its_use_is_none(compiled):
    source = f"import limits{ACT.format('Annotated[int, Field(le=limits.MOST)]')}\nlimits.MOST = 5"
    assert compiled(source, {"limits.py": "MOST = 1"}).codes == []


@pytest.mark.parametrize(
    ("source", "annotation"),
    [
        ("from mcp.server.fastmcp import Context", "Context"),
        ("import fastmcp", "'fastmcp.Context | None'"),
        ("from pydantic_ai import RunContext\nCtx = RunContext[int]", "Ctx"),
        ("from agents import RunContextWrapper as Wrapper", "Optional[Wrapper[int]]"),
        ("from shared import ToolContext", "ToolContext"),
        ("from langchain_core.tools import InjectedToolArg", "Annotated[str, InjectedToolArg]"),
    ],
)
def test_another_frameworks_context_is_one_error_at_the_users_line(compiled, source, annotation):
    files = {"shared.py": "from strands import ToolContext"}
    [fault] = compiled(source + ACT.format(annotation), files).result.diagnostics
    assert fault.code == "context-parameter" and fault.place.source.startswith("def act")

"""Each rule about declarations, and the comments that silence them."""

import re

import pytest

import kottoc as compiler
from kottoc._check.rules import RULES
from support.process import REPOSITORY

HEAD = "from typing import *\nfrom kotto import Prompt, Use, schema, use\n"


def tool(signature, doc="Do it.", after=""):
    return f'{HEAD}@use\ndef act({signature}) -> None:{after}\n    """{doc}"""\n'


def test_a_clean_file_has_no_findings_and_nothing_is_written(found, kottoc, project, home):
    assert found({"agent.py": tool("city: str"), "plain.py": "x = 1\n"}) == []
    result = kottoc("check", ".")
    assert (result.status, result.out) == (0, "read 1 tool\nno findings in 2 files\n")
    assert sorted(path.name for path in project.iterdir()) == ["agent.py", "plain.py"]
    assert list(home.iterdir()) == []


def test_a_finding_has_a_place_a_code_and_a_remedy(found, kottoc):
    found(tool("", doc=""))
    result = kottoc("check", "agent.py")
    assert result.status == 1
    assert result.out == (
        "agent.py:4:1: error[undescribed-tool]: the tool `act` has no description\n"
        " 4 | def act() -> None:\n"
        "   | ^\n"
        " help: say what it does, in a docstring or a comment directly above `def`\n\n"
        "read 1 tool\n1 error in 1 file\n"
    )


@pytest.mark.parametrize(
    ("signature", "code"),
    [
        ("x", "untyped-parameter"),
        ("x=3", "untyped-parameter"),
        ("x: Any", "any-parameter"),
        ("x: object", "any-parameter"),
        ("x: Optional[Any] = None", "any-parameter"),
        ("x: Annotated[Any, 'Anything.']", "any-parameter"),
        ("**rest: int", "variadic"),
        ("x: dict[str, Any]", None),
    ],
)
def test_parameter_types(found, signature, code):
    assert found(tool(signature)) == ([f"agent.py:4 {code}"] if code else [])


@pytest.mark.parametrize(
    "section",
    ["Args:\n        cty: Where.", ":param cty: Where.", "Parameters\n    ---\n    cty : str\n"],
)
def test_a_documented_parameter_that_does_not_exist(found, kottoc, section):
    source = tool("city: str", doc=f"Do it.\n\n    {section}\n    ")
    assert found(source) == ["agent.py:4 unknown-parameter"]
    assert "did you mean `city`?" in kottoc("check", ".").out


def test_a_documented_field_that_does_not_exist(found):
    source = HEAD + '@schema\nclass A(TypedDict):\n """A.\n\n Attributes:\n  y: Y.\n """\n x: int\n'
    assert found(source) == ["agent.py:4 unknown-field"]


def test_an_undescribed_parameter_is_reported_on_request(found):
    files = {
        "agent.py": tool("a: int, b: Annotated[int, 'B.']"),
        "pyproject.toml": '[tool.kotto.rules]\nundescribed-parameter = "error"',
    }
    assert found(files) == ["agent.py:4 undescribed-parameter"]


def test_an_inherited_tool_is_reported_once_where_it_is_written(found):
    files = {
        "base.py": HEAD + "class Base:\n    @use\n    def act(self) -> None: ...\n",
        "heirs.py": "from base import Base\nclass A(Base): ...\nclass B(Base): ...\n",
    }
    assert found(files) == found(files, "heirs.py") == ["base.py:5 undescribed-tool"]


def test_an_unknown_base_fails_only_when_strict(found, kottoc):
    source = HEAD + "import gone\nclass A(gone.B):\n    @use\n    def f(self): 'Do.'\n"
    assert found(source) == ["agent.py:3 unknown-base"]
    assert kottoc("check", ".").status == 0
    assert kottoc("check", ".", "--strict").status == 1


def test_two_functions_with_one_tool_name(found):
    source = HEAD + "@use\ndef a(): 'A.'\n@use(name='a')\ndef b(): 'B.'\n"
    assert found(source) == ["agent.py:6 clashing-tools"]


@pytest.mark.parametrize(
    ("call", "clashes"),
    [
        ("kotto.run(Desk(), using=[web.search])", True),
        ("kotto.gen(str, 'Hi', using=(desk, web.search))", True),
        ("kotto.Chat(web.search, desk)", True),
        ("kotto.Chat().enable(web.search, desk)", True),
        ("kotto.Actor(print, web.search, desk)", True),
        ("kotto.enable(web.search, web.search)", False),
        ("kotto.run(desk, web.search)", False),
        ("print(desk, web.search)", False),
    ],
)
def test_tools_that_one_call_joins(found, call, clashes):
    files = {
        "web.py": HEAD + "@use\ndef search(): 'Search.'\n",
        "main.py": "import kotto, web\nclass Desk:\n @kotto.use\n def search(self): 'S.'\n"
        f"desk = Desk()\n{call}\n",
    }
    assert found(files) == ["main.py:6 clashing-tools"] * clashes


def test_a_source_that_does_not_compile_gives_2_and_the_rest_is_still_checked(found, kottoc):
    files = {"a.py": tool("x: Missing"), "b.py": tool("x"), "old.py": "print 'unrelated'\n"}
    assert found(files) == ["a.py:4 unresolved-name", "b.py:4 untyped-parameter"]
    assert kottoc("check", ".").status == kottoc("check", "nowhere.py").status == 2


@pytest.mark.parametrize(
    ("comment", "left"),
    [
        ("# kotto: ignore", []),
        ("#kotto:ignore[any-parameter]", []),
        ("# kotto: ignore[secret, any-parameter] since it is passed on", []),
        ("# noqa: D100  # kotto: ignore[any-parameter]", []),
        ("# kotto: ignore[secret]", ["any-parameter"]),
        ("# kotto: ignore[any-paramter]", ["any-parameter", "unknown-rule"]),
    ],
)
def test_a_comment_silences_its_line_and_is_never_sent(found, project, comment, left):
    assert found(tool("x: Any", after=f"  {comment}")) == [f"agent.py:4 {code}" for code in left]
    assert compiler.render("agent.py") == "[declarations]\n# Do it.\ndef act(x: Any)\n"


def test_the_text_before_a_silencing_comment_is_still_sent(found):
    assert found(tool("\n  x: Any,  # Any JSON.  # kotto: ignore\n  y: Any,\n")) == [
        "agent.py:6 any-parameter"
    ]
    assert " x: Any # Any JSON.\n" in compiler.render("agent.py")


def test_a_comment_holds_after_a_split_signature_and_on_a_decorator(found):
    assert found(tool("\n  x: Any,\n", doc="", after="  # kotto: ignore")) == []
    assert found(HEAD + "@use  # kotto: ignore[undescribed-tool]\ndef act(): ...\n") == []


def test_a_string_silences_nothing(found):
    assert found(tool("x: Any = ' # kotto: ignore'")) == ["agent.py:4 any-parameter"]


def test_a_file_saved_on_windows(found):
    source = tool("é: Any", after=" # kotto: ignore") + "@use\ndef b(): ...\n"
    saved = b"\xef\xbb\xbf" + source.replace("\n", "\r\n").encode()
    assert found({"my café/agent.py": saved}) == ["my café/agent.py:7 undescribed-tool"]


def test_each_rule_has_an_entry_with_its_default_level():
    page = (REPOSITORY / "docs/rules.md").read_text(encoding="utf-8")
    levels = {code: rule.level for code, rule in RULES.items()}
    assert dict(re.findall(r"(?m)^### `([a-z-]+)`\n\nDefault: (\w+)\b", page)) == levels


def test_each_code_that_can_be_reported_is_a_rule():
    package = REPOSITORY / "analyzer/kottoc"
    source = "".join(path.read_text(encoding="utf-8") for path in package.rglob("*.py"))
    codes = re.findall(r'(?:Finding|\.warn|\.advise)\((?:[^"]|"\w*")*?"([a-z]+-[a-z-]+)"', source)
    assert len(set(codes)) > 15 and set(codes) <= set(RULES)

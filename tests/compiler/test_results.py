"""What is said of a tool's result type."""

import pytest

from kotto._render.prompt import tool_definitions

PACKAGE = {
    "site-packages/vendor/__init__.py": """
        from dataclasses import dataclass
        @dataclass
        class Reply:
            code: int  # The vendor's own note.
        @dataclass
        class Stamped:
            at: int
        class Base: ...
    """
}
ORDER = """
from vendor import Base, Reply, Stamped
@dataclass
class Order(Stamped):
    reply: Reply  # What came back.
"""


@pytest.fixture
def built(compiled, project):
    return lambda source: compiled(ORDER + source, PACKAGE, search_path=[project / "site-packages"])


def test_an_installed_type_is_only_named_and_is_no_source(built):
    result = built("@use\ndef a() -> list[Reply]: ...\n@use\ndef b() -> Order: ...")
    assert "def a() -> list[Reply]" in result.text and "vendor's own" not in result.text
    assert "class Order:\n at: int\n reply: Reply # What came back." in result.text
    assert result.sources == ["agent.py"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_type_that_is_also_a_parameter_is_read_in_full(built, order):
    tools = ["@use\ndef a() -> Order: ...\n", "@use\ndef b(order: Order): ...\n"]
    result = built("".join(tools[::order]))
    assert list(result.brief.types) == ["Order", "Reply"] and "vendor's own" in result.text
    assert result.sources == ["agent.py", "vendor/__init__.py"]


def test_an_installed_agent_still_shows_its_own_packages_types(compiled):
    source = "from vendor import Reply\n@use\ndef a() -> Reply: ..."
    assert "vendor's own" in compiled(source, PACKAGE, name="site-packages/vendor/a.py").text


def test_a_result_type_is_declared_once_in_a_request(built):
    result = built("@use\ndef a() -> Order: 'A.'\n@use\ndef b() -> list[Order]: 'B.'")
    first, second, _ = (text for _, text, _ in tool_definitions(result.brief))
    assert first.startswith("A.\nclass Order:")
    assert second == "B.\nResult type: list[Order]"


@pytest.mark.parametrize(
    ("source", "warned"),
    [
        ("class Row(Base): ...", True),
        ("Row = Base", True),
        ("from orm import declarative_base\nB = declarative_base()\nclass Row(B): ...", True),
        ("class Inner: ...\n@dataclass\nclass Row:\n inner: Inner", True),
        ("class Row(Base):\n def __repr__(self): ...", False),
        ("class Row(Protocol): ...", False),
        ("from absent import Model\nclass Row(Model): ...", False),
        ("Row = Reply", False),
    ],
)
def test_a_result_that_would_go_as_only_a_name_is_a_warning(built, source, warned):
    result = built(f"{source}\n@use\ndef a() -> list[Row] | None: ...")
    assert [each.code for each in result.result.advice] == ["opaque-result"] * warned
    assert result.sources == ["agent.py"]

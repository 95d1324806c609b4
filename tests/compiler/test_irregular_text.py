"""Text arrives whole, once, with its lines and without dead code, however it is written."""

import textwrap

import pytest

from kotto._render.schema import parameters_schema
from kottoc import _secrets


def documented(compiled, docstring, parameters="mode: str, size: int"):
    body = textwrap.indent(f'"""Act.\n\n{docstring}\n"""', "    ")
    return compiled(f"@use\ndef act({parameters}):\n{body}")


LIST = "Either:\n- a: low\n- b: high"
PARAMETERS = {
    "list": ("Args:\n    mode: Either:\n        - a: low\n        - b: high", LIST),
    "flush list": ("Args:\n    mode: Either:\n    - a: low\n    - b: high\n    size: Big.", LIST),
    "numpy list": ("Parameters\n---\nmode : str\n    Either:\n    - a: low\n    - b: high", LIST),
    "sphinx list": (":param mode: Either:\n    - a: low\n    - b: high", LIST),
    "list that names a parameter": (
        "Args:\n    mode: Sort by:\n        size: bytes\n        age: days\n    size: Big.",
        "Sort by:\nsize: bytes\nage: days",
    ),
    "code": (
        "Args:\n    mode: As in\n        ```\n        a\n          b\n        ```",
        "As in\n```\na\n  b\n```",
    ),
    "link": ("Args:\n    mode: See\n    https://example.com/a", "See https://example.com/a"),
    "label": ("Args:\n    mode: How.\n    Default: fast", "How. Default: fast"),
    "two names": ("Args:\n    size, mode: How.", "How."),
    "no colon": ("Args:\n    size: Big.\n    mode (str) How.", "How."),
    "indented too far": ("Args:\n    size: Big.\n       mode: How.", "How."),
    "a key of it": ("Args:\n    mode: How.\n    mode.fast: Quickly.", "How. mode.fast: Quickly."),
    "twice": ("Args:\n    mode: How.\n\n:param mode: Or not.\n:param mode: How.", "How. Or not."),
    "run on": (":param mode: How it\nis done.", "How it is done."),
    "numpy on one line": ("Parameters\n---\nmode : How it is done.", "How it is done."),
}


@pytest.mark.parametrize("case", PARAMETERS)
def test_a_parameters_text_is_whole(compiled, case):
    docstring, sent = PARAMETERS[case]
    built = documented(compiled, docstring)
    assert (built.tool.text, built.tool.parameters[0].text) == ("Act.", sent)
    assert not built.result.strays


def test_a_list_keeps_its_lines_in_a_stub(compiled):
    text = documented(compiled, PARAMETERS["list"][0]).text
    assert "(\n # Either:\n # - a: low\n # - b: high\n mode: str\n size: int\n)" in text


@pytest.mark.parametrize(
    "prose",
    [
        "```\nArgs:\n    mode: An example.\n\nReturns: more.\n```",
        "For example::\n\n    def f(word):\n        Args:\n            word: Any.",
        "Example:\n    >>> act()\n    Returns: nothing",
        "Fields:\n    id: The key.",
        "Methods:\n    GET: Fetch.",
        ":raises: when it rains",
    ],
)
def test_what_only_looks_like_a_section_stays_prose(compiled, prose):
    assert documented(compiled, prose).tool.text == f"Act.\n\n{prose}"


@pytest.mark.parametrize(
    ("docstring", "sent"),
    [
        (
            "Returns:\n    dict: With:\n        - a: low\n        - b: high",
            LIST.replace("Either", "With"),
        ),
        ("Returns:\n    low: The least.\n    high: The most.", "low: The least. high: The most."),
        (
            "Returns\n---\nlow : int\n    Least.\nhigh : int\n    Most.",
            "low : int Least. high : int Most.",
        ),
        (
            "Returns\n---\nEvery bed, newest first\n    Each has a size.",
            "Every bed, newest first Each has a size.",
        ),
        ("Returns\n---\nbeds : list of dict, optional\n    All of them.", "All of them."),
        ("Returns: the sum\nof them all.", "the sum of them all."),
    ],
)
def test_a_results_text_is_whole(compiled, docstring, sent):
    assert documented(compiled, docstring).tool.returns_text == sent


@pytest.mark.parametrize(
    ("annotation", "listed", "sent"),
    [
        ("Annotated[str, 'how it\\n is done']", "How it is done.", "How it is done."),
        ("Annotated[str, 'How. Never empty.']", "How", "How. Never empty."),
        ("Annotated[str, 'How.'] | None", "How.", "How."),
        ("Annotated[str, 'How not to.']", "How", "How\nHow not to."),
    ],
)
def test_text_from_two_places_is_said_once(compiled, annotation, listed, sent):
    built = documented(compiled, f"Args:\n    mode: {listed}", f"mode: {annotation}")
    schema = parameters_schema(built.tool, built.brief.types)["properties"]["mode"]
    assert schema["description"] == sent and "description" not in str(schema.get("anyOf"))


@pytest.mark.parametrize(
    "code",
    [
        "@cache",
        "@limit(\n    calls=3,\n)",
        "def act(old: int) -> str:",
        "async def act():\n    return await run()",
        "limit: int = 3",
        "since: date | None = None,  # When.",
        "owner: User,",
        'OLD = "old"',
        "log.info('here')",
        "from shop import cart",
        "if debug:\n    print(x)",
    ],
)
def test_dead_code_is_not_sent(compiled, code):
    comment = textwrap.indent(f"Kept.\n{code}", "# ")
    assert compiled(f"{comment}\n@use\ndef act(): ...").tool.text == "Kept."


@pytest.mark.parametrize(
    "prose",
    [
        "Price (cents)",
        "item(s)",
        "unit: cents",
        "Default: None",
        "default = 5",
        "total = price * count",
        "import data",
        "return value",
        "if needed: retry",
        "@mentions are removed",
        'Example:\nact(town="Oslo")',
    ],
)
def test_prose_that_parses_is_sent(compiled, prose):
    assert compiled(f"{textwrap.indent(prose, '# ')}\n@use\ndef act(): ...").tool.text == prose


@pytest.mark.parametrize(
    ("text", "is_secret"),
    [
        ("{'request_token': 'my-order-001'}", False),
        ("token=batch_2024_01", False),
        ("next_token: AAEF93kdu28Hs7", False),
        ("password: my-password-123", False),
        ("Bearer sample-token-12345", False),
        ("password: horse-battery-42", True),
        ("token: 9f8e7d6c-5b4a-4c3d-8e2f-1a0b9c8d7e6f", True),
        ("request_token: ghp_" + "a1B2" * 9, True),
    ],
)
def test_a_placeholder_is_no_secret(text, is_secret):
    assert bool(_secrets.in_text(text)) == is_secret

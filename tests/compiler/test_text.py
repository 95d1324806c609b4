"""Which words reach the model, and where they are put."""

import textwrap

import pytest


def texts(fields):
    return {field.name: field.text for field in fields}


def test_comments_around_a_function(compiled):
    tool = compiled("""
        # Set off by a blank line.

        # Above.
        @functools.cache
        # Among.
        @use  # Beside the mark.
        # Between.
        def act(  # Opening.
            # Above a.
            a: int,  # Beside a,
                     # and on.
            /,
            # Above b.
            b: Annotated[int, "In b."] = Field(  # Split.
                3, description="Of b."
            ),
            *,
            # Set off.

            c: int = 0  # Last.
        ) -> int:  # The count.
            # In the body.
            return 1  # Also in the body.
    """).tool
    assert tool.text == "Above.\nAmong.\nBeside the mark.\nBetween.\nOpening."
    assert texts(tool.parameters) == {
        "a": "Above a.\nBeside a,\nand on.",
        "b": "Above b.\nSplit.\nIn b.\nOf b.",
        "c": "Last.",
    }
    assert tool.returns_text == "The count."


def test_comments_in_a_class(compiled):
    built = compiled('''
        # On the class.
        @dataclass
        class Order:  # On its line.
            # Above a.
            a: int  # Beside a,
                    # and on.
            b: int
            """Under b."""
            def helper(self):
                pass
                # The end of a body.
            c: int; d: int  # Only d.
            e: int = (
                5  # Wrapped.
            )
            f: Literal[
                "x",  # Crossed.
                # Forked.
                "y",
            ] = "x"
            g: int = field(default=0, metadata={"description": "Of g."})
            _cache: dict = field(default_factory=dict)  # Private.
        @use
        def act(order: Order): ...  # One line.
    ''')
    order = built.manifest.types[0]
    assert order.text == "On the class.\nOn its line."
    assert texts(order.fields) == {
        "a": "Above a.\nBeside a,\nand on.",
        "b": "Under b.",
        "c": "",
        "d": "Only d.",
        "e": "Wrapped.",
        "f": "x: Crossed.\ny: Forked.",
        "g": "Of g.",
    }
    assert built.tool.text == "One line."


@pytest.mark.parametrize(
    ("comment", "sent"),
    [
        ("# Kept.  # noqa: E501", "Kept."),
        ("# Kept. #type: ignore", "Kept."),
        ("# pylint: disable=all  # Kept.", "Kept."),
        ("# fmt: off\n# pragma: no cover\n# ruff: noqa\n# pyright: basic", ""),
        ("#- Private.\n# Kept.  #- Private.", "Kept."),
        ("# TODO: ask legal\n# about this\n#   And this\n# Kept.", "Kept."),
        ("# Kept. FIXME(ana): slow", "Kept."),
        ("# Kept.  # TODO later", "Kept."),
        ("# todo: later", ""),
        ("# Adds a TODO item, as #12 or # 13, in C#.", "Adds a TODO item, as #12 or # 13, in C#."),
        ("# Type: the kind of drink.", "Type: the kind of drink."),
        ("# ------\n#: Kept.\n########", "Kept."),
        ("# One.\n#\n#   - two", "One.\n\n  - two"),
    ],
)
def test_remarks_for_tools_and_colleagues_stay_private(compiled, comment, sent):
    assert compiled(f"{comment}\n@use\ndef act(): ...").tool.text == sent


GOOGLE = """Brew.

Args:
    size (int): How
        big.
    hot: Note: scalding.

Returns:
    str: The cup.

Raises:
    KeyError: If out.
"""
STYLES = {
    "google": GOOGLE,
    "no gaps": GOOGLE.replace("\n\n", "\n"),
    "gaps after headers": GOOGLE.replace(":\n    ", ":\n\n    "),
    "two spaces": GOOGLE.replace("    ", "  "),
    "tabs": GOOGLE.replace("    ", "\t"),
    "flush": GOOGLE.replace("\n    ", "\n"),
    "bullets": GOOGLE.replace("size (int):", "- `size` -").replace("hot:", "- hot:"),
    "one-line sections": GOOGLE.replace("Returns:\n    str:", "Returns:").replace(
        "s:\n    K", "s: K"
    ),
    "numpy": (
        "Brew.\n\nParameters\n----------\nsize : int, optional\n    How\n    big.\nhot\n"
        "    Note: scalding.\n\nReturns\n-------\nstr\n    The cup.\n\nRaises\n------\n"
        "KeyError\n    If out.\n"
    ),
    "sphinx": (
        "Brew.\n:param dict[str, int] size: How\n\n    big.\n:type size: int\n"
        ":param hot: Note: scalding.\n:returns: The cup.\n:rtype: str\n:raises KeyError: If out."
    ),
    "epytext": (
        "Brew.\n@param size: How big.\n@param hot: Note: scalding.\n@return: The cup.\n"
        "@raise KeyError: If out."
    ),
    "mixed": GOOGLE.replace("Returns:\n    str:", ":return:"),
}


def documented(compiled, docstring):
    body = textwrap.indent(f'"""{docstring}"""', "    ")
    return compiled(f"@use\ndef act(size: int, hot: bool):\n{body}")


@pytest.mark.parametrize("style", STYLES)
def test_docstring_styles(compiled, style):
    tool = documented(compiled, STYLES[style]).tool
    assert tool.text == "Brew."
    assert texts(tool.parameters) == {"size": "How big.", "hot": "Note: scalding."}
    assert (tool.returns_text, tool.raises) == ("The cup.", (("KeyError", "If out."),))


def test_a_section_on_the_opening_line(compiled):
    tool = documented(compiled, "Args:\n    size: How\n        big.\n    hot: Yes.\n").tool
    assert (tool.text, texts(tool.parameters)) == ("", {"size": "How big.", "hot": "Yes."})


def test_other_prose_is_kept_as_written(compiled):
    prose = "Brew.\n\nExample:\n    >>> act(1)\n\nInputs: whatever is at hand.\n\nNote: hot."
    built = documented(compiled, prose + "\n\nArgs:\n    sise: A typo.\n\nTODO: ask legal\n")
    assert built.tool.text == prose
    assert built.result.strays == {("tool", "", "act"): ("sise",)}


def test_attributes_sections_describe_fields_members_and_state(compiled):
    built = compiled('''
        class Roast(Enum):
            """A roast.

            Attributes:
                DARK: Smoky.
            """
            DARK = "dark"
        @dataclass
        class Base:
            """Not inherited.

            :ivar roast: How long.
            """
            roast: Roast
        @dataclass
        class Cup(Base):
            """Attributes
            ----------
            x, y : int
                A place.
            """
            x: int
            y: int
        class Bar:
            """Serve.

            Attributes:
                cups: Poured so far.
                till: The safe's code.
            """
            cups: Use[list[Cup]]
            till: int
    ''')
    for said in ("Smoky.", "Roast # How long.", "y: int # A place.", "# Poured so far.", "Serve."):
        assert said in built.text
    assert "safe" not in built.text and "Not inherited" not in built.text


def test_only_literal_defaults_are_shown(compiled):
    tool = compiled("""
        KEY = "tok-1"
        class Roast(Enum):
            DARK = "dark"
        @use
        def act(a: str = KEY, b: str = f"{KEY}", c: str = Field(KEY), d: list = [KEY],
                e: float = -1.5, f: dict = {"k": [None]},
                g: Roast = Roast.DARK, h: bytes = b"x"): ...
    """).tool
    shown = [None, None, None, None, "-1.5", '{"k": [null]}', '"dark"', None]
    assert [field.default for field in tool.parameters] == shown
    assert not any(field.required for field in tool.parameters)


def test_text_made_from_constants(compiled):
    built = compiled("""
        MOST = 0.5
        @use
        def act(a: Annotated[int, f"Up to {MOST:.0%}."], b: Annotated[int, "Or {}.".format(MOST)],
                c: Annotated[int, f"{unknown()}"], d: pydantic.SecretStr = "tok-1"): ...
    """)
    assert texts(built.tool.parameters) == {"a": "Up to 50%.", "b": "Or 0.5.", "c": "", "d": ""}
    assert built.codes == ["not-static"] and "tok-1" not in built.text

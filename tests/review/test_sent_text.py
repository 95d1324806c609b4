"""The warnings about text that is sent by accident or lost, and `docstrings-only`."""

import pytest

import kottoc as compiler
from support.process import write_files

HEAD = "import textwrap\nfrom kotto import use\n"
REMARKED = HEAD + "# Slow since the move.\n@use\ndef act(n: int):  \n    'Act.'\n"
SETTING = "[tool.kotto]\ndocstrings-only = {}\n"


def test_a_comment_beside_a_docstring_is_a_warning(found):
    assert found(REMARKED) == ["agent.py:5 comment-sent"]
    assert found(REMARKED.replace("# Slow", "#- Slow")) == []
    assert found(REMARKED.replace("'Act.'", "...")) == []


def test_a_project_may_send_docstrings_only(found, project, kottoc):
    write_files(project, {"agent.py": REMARKED.replace("n: int", "\n n: int,  # Old.\n")})
    assert kottoc("build", "agent.py").status == 0
    assert found({"pyproject.toml": SETTING.format("true")}) == []
    assert compiler.render("agent.py") == "[declarations]\n# Act.\ndef act(n: int)\n"
    assert kottoc("build", "--check", "agent.py").status == 1
    kottoc("build", "agent.py")
    (project / "pyproject.toml").unlink()
    assert kottoc("build", "--check", "agent.py").status == 0


@pytest.mark.parametrize("value", ['"true"', "True"])
def test_a_setting_that_cannot_be_read_sends_nothing(project, value):
    write_files(project, {"agent.py": REMARKED, "pyproject.toml": SETTING.format(value)})
    with pytest.raises(compiler.CompileError, match="invalid-config"):
        compiler.render("agent.py")


@pytest.mark.parametrize(
    "body",
    [
        "f'For {x}.' #!",
        "'For {}.'.format(x) #!",
        "'For %s.' % x #!",
        "'For ' + x #!",
        "textwrap.dedent('For.') #!",
        "import os\n 'For.' #!",
        "'Old.'\n __doc__ = 'New.' #!",
        "pass\nA.__doc__ = 'New.' #!",
    ],
)
def test_a_docstring_that_is_not_sent_is_a_warning(found, body):
    source = f"{HEAD}class Base:\n @use\n def act(self): 'Act.'\nclass A(Base):\n {body}\n"
    line = source[: source.index("#!")].count("\n") + 1
    assert found(source) == [f"agent.py:{line} ignored-docstring"]


LINE = "# kotto: docstrings-only\n"
KINDS = "from dataclasses import dataclass\n@dataclass\nclass Order:\n id: int  # Of the type.\n"
BASE = HEAD + "{}\nclass Base:\n # Of the base.\n @use\n def act(self, order: {}): 'Act.'\n"
CHILD = HEAD + "from shop.base import Base\n# Of the child.\nclass Child(Base): 'Help.'\n"
SHOP = {
    "shop/__init__.py": "",
    "shop/kinds.py": KINDS,
    "shop/base.py": BASE.format("from . import kinds", "kinds.Order"),
    "desk/__init__.py": "",
    "desk/inner/child.py": CHILD,
}


@pytest.mark.parametrize("root", ["src", "site-packages"])
@pytest.mark.parametrize(
    ("marked", "sent"),
    [
        ("desk/inner/child.py", []),
        ("desk/__init__.py", []),
        ("shop/__init__.py", ["child"]),
        ("shop/base.py", ["child"]),
        ("shop/kinds.py", ["child", "base"]),
    ],
)
def test_the_source_may_say_docstrings_only(project, kottoc, root, marked, sent):
    def built():
        done = kottoc("build", "--search-path", root, f"{root}/desk/inner/child.py")
        assert done.status == 0, done
        manifest = (project / root / "desk/inner/child.kotto.json").read_text()
        return [each for each in ("child", "base", "type") if f"Of the {each}" in manifest]

    write_files(project / root, SHOP)
    assert built() == ["child", "base", "type"]
    (project / root / marked).write_text(f"\ufeff{LINE}{SHOP[marked]}", newline="\r\n")
    assert built() == sent
    (project / root / marked).write_text(SHOP[marked])
    assert built() == ["child", "base", "type"]

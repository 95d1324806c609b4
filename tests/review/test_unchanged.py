"""What `check` keeps and `diff` skips, and that neither misses a change by it."""

import sys

import pytest

from kottoc import _compile
from kottoc._check.checker import MIN_CACHED
from support.process import command, write_files

AGENT = "from kotto import use\n{}\n@use\ndef weigh(grams: {}): 'Weigh it.'\n"
FILLER = {f"filler_{n}.py": "x = 1\n" for n in range(MIN_CACHED)}
PROJECT = {**FILLER, "agent.py": AGENT.format("from units import Grams", "Grams")}
OPTIONAL = "try:\n    from units import Grams\nexcept ImportError:\n    Grams = int"
COMMENTED = "from kotto import use\n# Weigh it.\n@use\ndef weigh(): ...\n"
FOREIGN = "def setup(server):\n    @server.tool()\n    def weigh(): 'Weigh it.'\n"
ANY = "from typing import Any as Grams\n"


@pytest.fixture
def compiled(monkeypatch):
    """The names of the files that are compiled from now on."""
    names, load = [], _compile.Modules
    monkeypatch.setattr(_compile, "Modules", lambda f, path: names.append(f.name) or load(f, path))
    return names


def test_check_compiles_only_what_a_change_reaches(found, compiled):
    assert found(PROJECT | {"units.py": "Grams = int\n"}) == []
    compiled.clear()
    assert found({}) == compiled == []
    assert found({"units.py": ANY}) == found({}) == ["agent.py:4 any-parameter"]
    assert compiled == ["agent.py", "units.py"]


@pytest.mark.parametrize(
    ("before", "change", "expected"),
    [
        ({"units.py": "Grams = int"}, {"units/__init__.py": ANY}, ["agent.py:4 any-parameter"]),
        ({}, {"units.py": "Grams = int"}, []),
        (
            {"agent.py": AGENT.format(OPTIONAL, "Grams")},
            {"units.py": ANY},
            ["agent.py:7 any-parameter"],
        ),
        (
            {"agent.py": COMMENTED},
            {"pyproject.toml": "tool.kotto.docstrings-only = true"},
            ["agent.py:4 undescribed-tool"],
        ),
        ({"agent.py": FOREIGN}, {"main.py": "import fastmcp"}, []),
        (
            {"units.py": "Grams = int", "pyproject.toml": "[tool.kotto]"},
            {"pyproject.toml": "tool.kotto.max-tokens = 1"},
            ["agent.py:4 over-budget"],
        ),
        ({"units.py": ANY}, {"pyproject.toml": "tool.kotto.rules.any-parameter = 'off'"}, []),
        (
            {"agent.py": AGENT.format("from more.units import Grams", "Grams")},
            {"more/units.py": "Grams = int"},
            [],
        ),
        (
            {
                "agent.py": "import kotto\nfrom units import U\nkotto.gen(U)",
                "units.py": "class U: 0",
            },
            {"filler_0.py": "import kotto, units\nU = kotto.schema(units.U)"},
            ["filler_0.py:2 unsupported-type"],
        ),
    ],
)
def test_check_sees_a_change_elsewhere(before, change, expected, found):
    assert found(PROJECT | before) != expected
    assert found(change) == expected


def test_the_cache_holds_no_secret_and_may_be_damaged_or_refused(found, home):
    secret = "sk-" + "a1B2" * 8
    files = FILLER | {"agent.py": AGENT.format("", f"str = '{secret}'")}
    assert found(files, ".", "--no-cache") == ["agent.py:4 secret"]
    assert not list(home.iterdir())
    assert found({}) == found({}) == ["agent.py:4 secret"]
    [stored] = [path for path in home.rglob("*") if path.is_file()]
    assert secret[4:] not in stored.read_text()
    for damage in ("", "[]", stored.read_text().replace('"asked": [', '"asked": [[], ')):
        stored.write_text(damage)
        assert found({}) == ["agent.py:4 secret"]


def test_an_unchanged_check_loads_no_parser(project):
    write_files(project, FILLER)
    words = ("python", "-X", "importtime", "-m", "kottoc", "check", ".")
    assert "kottoc._source" in command(*words, cwd=project).stderr
    assert "kottoc._source" not in command(*words, cwd=project).stderr


@pytest.mark.parametrize(
    ("imports", "name"),
    [
        ("from shop.units import Grams", "Grams"),
        ("from .units import (  # (all)\n    Grams as G,\n)", "G"),
        ("from . import units", "units.Grams"),
        ("import shop", "shop.units.Grams"),
        ("import os, shop.units as u", "u.Grams"),
        ("from shop \\\n  import units", "units.Grams"),
        ("if True: from .between import *", "Grams"),
        ("from shop.inner import Grams", "Grams"),
    ],
)
def test_diff_compiles_only_what_a_change_reaches(imports, name, commit, kottoc, project, compiled):
    shop = {
        "__init__.py": "",
        "units.py": "Grams = float\n",
        "between.py": "from shop.units import Grams\n",
        "inner/__init__.py": "from ..units import Grams\n",
        "agent.py": AGENT.format(imports, name),
        "other.py": AGENT.format("from elsewhere.units import Thing", "int"),
    }
    commit(FILLER | {f"src/shop/{file}": text for file, text in shop.items()})
    write_files(project, {"src/shop/units.py": "Grams = int\n"})
    assert "weigh.grams no longer takes float" in kottoc("diff", ".").out
    assert not {"other.py", "filler_0.py"} & set(compiled)


def test_a_terminal_gets_colours(commit, kottoc, project, monkeypatch):
    commit({"agent.py": AGENT.format("", "int")})
    write_files(project, {"agent.py": AGENT.format("", "int, more").replace("it.", "\\x1b[2J")})
    assert "\x1b" not in kottoc("check", ".").out + kottoc("diff", ".").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    check, diff = kottoc("check", ".").out, kottoc("diff", ".").out
    assert "\x1b[1magent.py:4:23\x1b[0m: \x1b[1;31merror[untyped-parameter]\x1b[0m" in check
    assert "\x1b[1;31mbreaking\x1b[0m" in diff
    assert "\x1b[31m-# Weigh it.\x1b[0m" in diff
    assert "\x1b[32m+# Weigh \\u001b[2J\x1b[0m" in diff
    assert "\x1b" not in kottoc("diff", ".", "--output-format", "markdown").out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in kottoc("diff", ".").out

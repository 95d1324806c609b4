"""`[tool.kotto]`, and the output formats."""

import json

import pytest

from support.process import write_files

AGENT = "from kotto import use\n@use\ndef act() -> None: ...\n"
OFF = '[tool.kotto.rules]\nundescribed-tool = "off"\n'


def test_a_rule_has_the_level_that_is_set(found, kottoc):
    assert found({"agent.py": AGENT, "pyproject.toml": OFF}) == []
    found({"pyproject.toml": OFF.replace("off", "warning")})
    assert (kottoc("check", ".").status, kottoc("check", ".", "--strict").status) == (0, 1)
    found({"pyproject.toml": "[tool.kotto]\nstrict = true\n" + OFF.replace("off", "warning")})
    assert kottoc("check", ".").status == 1


def test_the_nearest_table_holds_for_each_file(found):
    files = {f"{folder}/agent.py": AGENT for folder in "abc"} | {
        "pyproject.toml": OFF,
        "b/pyproject.toml": "[tool.kotto]\n",
        "c/pyproject.toml": "[project]\nname = 'c'\n",
    }
    assert found(files) == ["b/agent.py:3 undescribed-tool"]


@pytest.mark.parametrize(
    "pattern", ["trials", "./a/trials/", "a/t*", "test_*.py", "*/test_agent.py"]
)
def test_excluded_files_are_left_out_unless_named(pattern, found, kottoc):
    files = {"a/agent.py": AGENT, "a/trials/test_agent.py": AGENT}
    files["pyproject.toml"] = f'\ufeff[tool.kotto]\r\nexclude = ["{pattern}"]\r\n'
    assert found(files) == ["a/agent.py:3 undescribed-tool"]
    assert "test_agent" not in kottoc("list", ".").out
    assert found({}, "a/trials/test_agent.py") == ["a/trials/test_agent.py:3 undescribed-tool"]


def test_excluding_a_folder_does_not_remove_its_tools_in_a_diff(project, commit, kottoc):
    commit({"trials/agent.py": AGENT})
    write_files(project, {"trials/agent.py": AGENT.replace("act", "other")})
    assert kottoc("diff", ".").status == 1
    write_files(project, {"pyproject.toml": '[tool.kotto]\nexclude = ["trials"]\n'})
    assert kottoc("diff", ".").status == 0


def test_settings_saved_on_windows(found):
    saved = b"\xef\xbb\xbf" + f"# Café\n{OFF}".replace("\n", "\r\n").encode()
    assert found({"agent.py": AGENT, "pyproject.toml": saved}) == []


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("[tool.mypy]\nstrict = true\n[tool.kotto]\nstrict = 'yes'", 4, "true or false"),
        ("[tool.kotto]\n\nmax_tokens = 5", 3, "did you mean `max-tokens`?"),
        ("[tool.kotto]\nmax-tokens = '5'", 2, "a whole number"),
        ("[tool.kotto]\nmax-tokens = true", 2, "a whole number"),
        ("[tool.kotto]\nexclude = 'tests'", 2, "write a list"),
        ("[tool.kotto]\nmax-tokens = 0", 2, "from 1 up"),
        ("[tool.kotto]\nprovider = ['groq', 'antropic']", 2, "did you mean `anthropic`?"),
        ("[tool.kotto]\nprovider = 3", 2, "use one of: openai"),
        ("[tool.kotto]\nrules = ['secret']", 2, "as a table"),
        ("[tool.kotto]\nsecret = 'off'", 2, "move it under [tool.kotto.rules]"),
        ("[tool.kotto.rules]\n# secrets = 1\nsecrets = 'off'", 3, "did you mean `secret`?"),
        ("[tool.kotto]\nrules = { secret = [] }", 2, '"warning" or "off"'),
        ("[tool.kotto]\nstrict =\u00a0true", 2, "replace U+00A0"),
        ("[tool]\nkotto = 1", 2, "as a table"),
        ("[tool.kotto]\nstrict = \n", 2, "this is not TOML"),
        ("[tool.kotto]\n# é\n".encode("latin-1"), 2, "save it as UTF-8"),
    ],
)
def test_wrong_settings_are_located(found, kottoc, text, line, said):
    files = {"a.py": AGENT, "b/c.py": AGENT, "pyproject.toml": text}
    assert found(files) == [f"pyproject.toml:{line} invalid-config"]
    result = kottoc("check", ".")
    assert result.status == 2 and said in result.out


def test_json(found, kottoc):
    found(AGENT)
    assert json.loads(kottoc("check", ".", "--output-format", "json").out) == [
        {
            "file": "agent.py",
            "line": 3,
            "column": 1,
            "code": "undescribed-tool",
            "severity": "error",
            "message": "the tool `act` has no description",
            "remedy": "say what it does, in a docstring or a comment directly above `def`",
        }
    ]


def test_github_commands_are_escaped_and_named_from_the_checkout(kottoc, project, monkeypatch):
    source = (
        "from typing import Annotated\nfrom pydantic import Field\nfrom kotto import use\n@use\n"
        "def act(a: Annotated[int, Field(alias='5%\\r\\n::notice::\\x1b')]): 'Do.'\n"
    )
    write_files(project, {"sub/a,b: 1%.py": source})
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project))
    monkeypatch.chdir("sub")
    shown = kottoc("check", ".", "--provider", "anthropic", "--output-format", "github").out
    annotation, _, *summary = shown.splitlines()
    assert annotation.startswith(
        "::error file=sub/a%2Cb%3A 1%25.py,line=5,col=9,title=kottoc (refused-schema)::"
        "anthropic refuses the parameter name `5%25%0D%0A::notice::\\u001b` of `act`%0Ahelp: "
    )
    assert summary == ["read 1 tool", "2 errors in 1 file"]

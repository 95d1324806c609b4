"""`kottoc check --base`: only the findings that a change brings."""

import pytest

from support.process import write_files

HEAD = "from typing import Any\nfrom kotto import use\n"
OLD = "@use\ndef old(x: Any): 'Do.'\n"
NEW = "@use\ndef new(x: Any): 'Do.'\n"
KEY = "sk-" + "a1B2" * 8


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"a.py": HEAD + "\n\n" + NEW + OLD}, ["a.py:6 any-parameter"]),
        ({"a.py": HEAD + OLD.replace("x: Any", "n: int, x: Any")}, []),
        ({"a.py": HEAD + OLD.replace("x: Any", "x: Any, y: Any")}, ["a.py:4 any-parameter"]),
        ({"a.py": "", "my café/b.py": HEAD + OLD}, []),
        ({"b.py": HEAD + OLD}, ["b.py:4 any-parameter"]),
        ({"pyproject.toml": "tool.kotto.rules.undescribed-parameter = 'error'"}, []),
        ({"pyproject.toml": "tool.kotto.strikt = true"}, ["pyproject.toml:1 invalid-config"]),
        ({"a.py": HEAD + OLD + "def ("}, ["a.py:5 syntax-error"]),
    ],
    ids=["none", "added", "edited", "twin", "moved", "copied", "rule", "settings", "broken"],
)
def test_only_what_is_new_is_reported(commit, found, change, expected):
    commit({"a.py": HEAD + OLD})
    assert found(change, ".", "--base", "HEAD") == expected


def test_old_findings_and_faults_pass_and_are_counted(commit, kottoc):
    leaky = f"{HEAD}@use\ndef leak(): 'Use {KEY}.'\n"
    commit({"a.py": HEAD + OLD, "b.py": HEAD + OLD.replace("Any", "Gone"), "c.py": leaky})
    result = kottoc("check", ".", "--base", "main")
    assert result.status == 0
    assert result.out.endswith("no findings in 3 files, besides 3 that the base has too\n")
    assert kottoc("check", ".").status == 2


def test_a_finding_in_an_unchanged_file_that_a_change_causes(commit, found):
    source = HEAD + "from units import Grams\n" + OLD.replace("Any", "Grams")
    commit({"a.py": source, "units.py": "Grams = int"})
    change = {"units.py": "from typing import Any as Grams"}
    assert found(change, "a.py", "--base", "HEAD") == ["a.py:5 any-parameter"]


def test_a_removed_silence_is_new(commit, found):
    commit({"a.py": HEAD + OLD.replace("'\n", "'  # kotto: ignore\n")})
    assert found({"a.py": HEAD + OLD}, ".", "--base", "HEAD") == ["a.py:4 any-parameter"]


def test_a_prompt_that_was_over_budget_already(commit, found):
    commit({"a.py": HEAD + OLD})
    longer = {"a.py": HEAD + OLD.replace("Do.", "Do it again and again.")}
    assert found(longer, ".", "--base", "HEAD", "--max-tokens", "5") == []


def test_what_main_has_mended_since_is_not_the_branchs_fault(commit, found, git, monkeypatch):
    commit({"src/a.py": HEAD + OLD})
    git("branch", "work")
    commit({"src/a.py": HEAD})
    git("checkout", "-q", "work")
    monkeypatch.chdir("src")
    assert found({}, ".", "--base", "main") == []


def test_a_base_that_cannot_be_found(kottoc, project):
    write_files(project, {"a.py": HEAD})
    result = kottoc("check", ".", "--base", "main")
    assert result.status == 2 and "cannot find a git repository" in result.err

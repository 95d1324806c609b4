"""Which commit is the base, and what is read of it."""

import subprocess

import pytest

from kottoc import _files
from kottoc._git.checkout import checkout
from kottoc._git.repository import Repository
from support.process import write_files

HEAD = "from kotto import use\n"
TOOL = "@use\ndef {}() -> None:\n    'Count.'\n"
BOLTS, NUTS = HEAD + TOOL.format("bolts"), HEAD + TOOL.format("nuts")


@pytest.fixture
def diverged(commit, git):
    """On the branch `work`, after `main` has gained a tool."""
    commit({"bolts.py": BOLTS})
    git("branch", "work")
    commit({"nuts.py": NUTS})
    git("checkout", "-q", "work")


def test_what_main_has_gained_is_left_out(diverged, commit, kottoc, git, no_tokenizer):
    assert kottoc("diff", ".", "--base", "main").out.startswith("No prompt changes")
    commit({"bolts.py": BOLTS.replace("Count", "Weigh")})
    for moment in ("before a merge", "during it"):
        shown = kottoc("diff", ".", "--base", "main")
        assert shown.status == 0 and "Weigh" in shown.out and "nuts" not in shown.out
        if moment == "before a merge":
            git("merge", "--no-commit", "main")


def test_a_clone_too_shallow_for_the_merge_base(diverged, commit, kottoc, project, monkeypatch):
    commit({})
    clone = ["git", "clone", "-q", "--depth=1", "--no-single-branch", project.as_uri(), "shallow"]
    subprocess.run(clone, check=True)
    monkeypatch.chdir("shallow")
    refused = kottoc("diff", ".", "--base", "origin/main")
    assert refused.status == 2 and "git fetch --unshallow" in refused.err


@pytest.mark.parametrize(
    "text",
    [
        "# from charts import (\n#     bars,\n# )\n" + "# bolts come back later.\n" * 200,
        "from bolts import (" + "# a\n" * 5_000,
        "'''bolts" + "from " * 50_000 + "import'''",
        "x = 'bolts'" + " + 1" * 100_000,
    ],
    ids=["commented out", "never closed", "in a string", "too deep"],
)
def test_no_other_file_holds_up_a_diff(text, commit, kottoc, project, no_tokenizer):
    commit({"bolts.py": BOLTS, "reports.py": text})
    write_files(project, {"bolts.py": BOLTS.replace("Count", "Weigh")})
    assert "Weigh" in kottoc("diff", ".").out


@pytest.mark.parametrize(
    "files",
    [
        {"agent.py": "from hub import shop\nGrams = shop.units.Grams\n", "hub.py": "import shop"},
        {"agent.py": "import os; from shop.units import Grams\n"},
        {"agent.py": "from shop . units import (Grams)\n"},
        {"agent.py": "# coding: latin-1\nfrom shop.units import Grams\n"},
    ],
)  # fmt: skip
def test_each_way_to_a_changed_module(files, commit, kottoc, project, no_tokenizer):
    tool = f"{HEAD}@use\ndef weigh(grams: Grams): 'Weigh.'\n"
    shop = {"shop/__init__.py": "", "shop/units.py": "Grams = float"}
    commit(shop | files | {"agent.py": files["agent.py"] + tool})
    write_files(project, {"shop/units.py": "Grams = int"})
    assert kottoc("diff", ".").status == 1


def test_the_base_has_every_data_file_that_is_asked_for(commit, project):
    commit({"kept.md": "kept", "edited.md": "before", "gone.md": "gone"})
    (project / "gone.md").unlink()
    write_files(project, {"edited.md": "after", "new.md": "new"})
    repository = Repository.around(project)
    with checkout(repository, repository.merge_base("HEAD")) as base:

        def read(_):
            names = ("kept", "edited", "gone", "new")
            return [_files.read_if_there(base.root / f"{name}.md") for name in names]

        assert base.read(base.root / "agent.py", (), read) == [b"kept", b"before", b"gone", None]

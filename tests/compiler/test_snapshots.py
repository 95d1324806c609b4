"""The `prompt_snapshot` fixture, through real pytest runs."""

import shutil

import pytest

from support.process import command, write_files

AGENT = '''
from kotto import use

class Café:
    """Serve crème brûlée."""

    @use
    def order(self, cups: int) -> None: ...
'''
TEST = """
import kottoc, pytest

@pytest.mark.parametrize("target", ["app/agent.py:Café"])
def test_prompt(target, prompt_snapshot):
    assert kottoc.render(target) == prompt_snapshot
"""
OTHER = "def test_prompt(prompt_snapshot):\n    assert {!r} == prompt_snapshot\n"


def pytest_in(folder, *words):
    options = ("-q", "--import-mode=importlib", "--color=no", "-W", "error")
    plugins = ("-p", "kotto._pytest_plugin", *(() if "bare" in words else ("-p", "syrupy")))
    words = [word for word in words if word != "bare"]
    env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return command("python", "-m", "pytest", *options, *plugins, *words, cwd=folder, env=env)


def stored(folder):
    return {p.relative_to(folder).as_posix(): p.read_text("utf-8") for p in folder.rglob("*.txt")}


def test_a_snapshot_is_missing_then_stored_then_differs(tmp_path):
    write_files(tmp_path, {"pytest.ini": "", "app/agent.py": AGENT, "tests/test_app.py": TEST})
    missing = pytest_in(tmp_path)
    assert missing.returncode == 1 and "does not exist" in missing.stdout

    assert pytest_in(tmp_path, "--snapshot-update").returncode == 0
    [(name, text)] = stored(tmp_path).items()
    assert name.startswith("snapshots/tests/test_app/test_prompt[app-agent.py-Caf")
    assert "Serve crème brûlée." in text and "def order(cups: int)" in text

    write_files(tmp_path, {"app/agent.py": AGENT.replace("cups", "mugs")})
    differs = pytest_in(tmp_path)
    assert differs.returncode == 1 and "mugs" in differs.stdout


def test_modules_keep_apart_and_unused_snapshots_are_found(tmp_path):
    files = {f"{name}/test_it.py": OTHER.format(name) for name in "ab"}
    write_files(tmp_path, {**files, "pytest.ini": "[pytest]\nprompt_snapshot_dir = seen\n"})
    assert pytest_in(tmp_path, "--snapshot-update").returncode == 0
    kept = {"seen/a/test_it/test_prompt.txt": "a", "seen/b/test_it/test_prompt.txt": "b"}
    assert stored(tmp_path) == kept

    assert pytest_in(tmp_path, "a", "--snapshot-update").returncode == 0
    assert stored(tmp_path) == kept

    extra = {"seen/a/test_it/test_old.txt": "", "seen/test_gone/test_x.txt": ""}
    write_files(tmp_path, {**extra, "seen/notes.txt": "mine"})
    unused = pytest_in(tmp_path)
    assert unused.returncode == 1 and "2 snapshots unused" in unused.stdout
    assert pytest_in(tmp_path, "--snapshot-update").returncode == 0
    assert stored(tmp_path) == {**kept, "seen/notes.txt": "mine"}


def test_without_syrupy_the_fixture_says_what_to_install(tmp_path):
    write_files(tmp_path, {"pytest.ini": "", "test_it.py": OTHER.format("a")})
    done = pytest_in(tmp_path, "bare")
    assert done.returncode == 1 and '"syrupy>=' in done.stdout


def test_loading_the_plugin_imports_nothing_heavy(tmp_path):
    code = "import sys, kotto._pytest_plugin; print(*sys.modules)"
    loaded = set(command("python", "-c", code, cwd=tmp_path).stdout.split())
    assert "pytest" in loaded and not loaded & {"kottoc", "syrupy", "pydantic", "libcst"}


SIBLINGS = """
import os, pytest

def test_first(prompt_snapshot):
    assert "a" == prompt_snapshot
    assert not os.path.exists("fail")

@pytest.mark.skipif(False, reason="")
@pytest.mark.parametrize("text", ["b", "c"])
def test_second(text, prompt_snapshot):
    assert text == prompt_snapshot
"""


@pytest.fixture(scope="module")
def siblings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siblings")
    write_files(folder, {"pytest.ini": "", "tests/test_it.py": SIBLINGS})
    pytest_in(folder, "--snapshot-update")
    write_files(folder, {"fail": ""})
    pytest_in(folder)
    return folder


@pytest.mark.parametrize(
    "words",
    [
        ["tests/test_it.py::test_first"],
        ["tests/test_it.py::test_second[b]"],
        ["-k", "not skipif"],
        ["-m", "not skipif"],
        ["--deselect", "tests/test_it.py::test_second"],
        ["--last-failed"],
        ["--exitfirst"],
    ],
    ids=" ".join,
)
def test_updating_some_tests_keeps_the_others_snapshots(siblings, tmp_path, words):
    folder = shutil.copytree(siblings, tmp_path / "copy")
    assert "unused" not in pytest_in(folder, "--snapshot-update", *words).stdout
    assert sorted(stored(folder).values()) == ["a", "b", "c"]

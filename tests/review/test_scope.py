"""Which files a review reads, and how a large check is shared out."""

import pytest

from kottoc._check import workers
from support.process import command, write_files

BAD = "from kotto import use\n@use\ndef act(): ...\n"
TEST = BAD + "def test_it(): assert act\n"
FILES = {
    "pyproject.toml": "",
    "app/tools.py": BAD,
    "app/test_runs.py": BAD,
    "app/test_tools.py": TEST,
    "app/tools_test.py": TEST,
    "conftest.py": BAD,
    "tests/support.py": BAD,
    "tests/unit/test_more.py": TEST,
}


@pytest.fixture
def shop(project, monkeypatch):
    """The working folder: a project that is itself kept in a folder of tests."""
    write_files(folder := project / "test/shop", FILES)
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (".", ["app/test_runs.py", "app/tools.py"]),
        ("app/test_tools.py", ["app/test_tools.py"]),
        ("tests", ["tests/support.py", "tests/unit/test_more.py"]),
        ("tests/unit", ["tests/unit/test_more.py"]),
    ],
)
def test_tests_are_left_out_unless_they_are_named(shop, found, path, expected):
    assert found({}, path) == [f"{file}:3 undescribed-tool" for file in expected]


def test_diff_and_list_leave_them_out_too(shop, commit, kottoc):
    commit({})
    write_files(shop, {"tests/support.py": ""})
    assert (kottoc("diff", ".").status, kottoc("diff", "tests").status) == (0, 1)
    assert "support" not in kottoc("list", ".").out


@pytest.mark.parametrize("has_a_thread", [False, True], ids=["forked", "spawned"])
def test_workers_find_what_one_process_finds(project, kottoc, has_a_thread):
    key = "sk-" + "a1B2" * 8
    files = {f"m{n}.py": BAD.replace("act", f"act{n}") for n in range(12)}
    files["m0.py"] += f"@use\ndef leak(): 'Use {key}.'\n"
    files["m11.py"] = BAD.replace("...", f"return '{key[:20]}'")
    write_files(project, files)
    alone = kottoc("check", ".", "--no-cache").out
    program = f"""
import threading
from kottoc._check import workers
from kottoc._cli.main import main
workers.BYTES_PER_WORKER, workers._cores = 1, lambda: 2
if {has_a_thread}:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
main()
"""
    assert sum(map(len, files.values())) < workers.BYTES_PER_WORKER
    done = command("python", "-c", program, "check", ".", cwd=project)
    assert (done.stdout, done.stderr) == (alone, "") and key[4:20] not in alone

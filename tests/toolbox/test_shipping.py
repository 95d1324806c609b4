import zipfile

import pytest

from support.process import REPOSITORY, command, write_files

TOOLBOX = REPOSITORY / "runner/kotto/toolbox"
# Without the `rm`, a manifest counts as fresh for as long as its source and the version stand.
REBUILD = "rm -f runner/kotto/toolbox/*.kotto.json && kottoc build runner/kotto/toolbox"

USER = """
import sys
import kotto
from kotto.testing import Script
from kotto.toolbox import *

script = Script("Done.")
tools = [AskUser(), Commands(), Fetch("shop.test"), WritableFiles(".")]
kotto.gen(str, "Hi", using=[tools, kotto.Config(model=script)])
print(kotto.__file__, *(tool.name for tool in script.requests[0].tools))
"""


def manifests(folder):
    return {file.name.split(".")[-3]: file.read_bytes() for file in folder.glob("*.kotto.json")}


def test_the_committed_manifests_are_what_the_compiler_gives(tmp_path):
    done = command("kottoc", "build", TOOLBOX, "--out-dir", tmp_path, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    if manifests(tmp_path) != manifests(TOOLBOX):
        pytest.fail(f"The toolbox's manifests are stale. Run: {REBUILD}")


def test_the_wheel_has_them_and_works_frozen(tmp_path):
    done = command("python", "-m", "hatchling", "build", "-twheel", "-d", tmp_path, cwd=REPOSITORY)
    assert done.returncode == 0, done.stderr
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site-packages")
    assert manifests(site / "kotto/toolbox") == manifests(TOOLBOX)
    done = command("python", "-c", USER, cwd=tmp_path, env={"PYTHONPATH": str(site)})
    assert done.stdout.split() == [
        str(site / "kotto/__init__.py"),
        *("ask_user", "run_command", "fetch", "list_files", "read_file", "write_file"),
    ], done.stderr


def test_a_subclass_adds_its_own_tools(tmp_path):
    source = """
        from kotto import use
        from kotto.toolbox import Files

        class Notes(Files):
            @use
            def count(self) -> int: ...
    """
    write_files(tmp_path, {"notes.py": source})
    done = command("kottoc", "show", "notes.py", cwd=tmp_path)
    assert "def read_file(" in done.stdout, done.stderr
    assert "def count(" in done.stdout

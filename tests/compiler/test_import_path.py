"""A manifest describes the modules that Python would import, wherever on the path they are."""

import os

import pytest

from kotto._manifest import codec
from kottoc import _build
from support.process import command, write_files

SIZE = "from typing import Literal\nSize = Literal[{!r}]\n"
PICK = '''
from {} import Size
from kotto import use

@use
def pick(size: Size) -> None:
    """Pick a box."""
'''


def built(file, *search_path):
    [outcome] = _build.build([file], _build.Options(search_path=search_path))
    assert outcome.state in ("built", "fresh"), outcome.diagnostics
    return outcome.state, str(codec.loads(outcome.manifest.read_bytes()))


@pytest.mark.parametrize("copy", ["sizes.py", "sizes/__init__.py"])
def test_a_copy_that_comes_first_on_the_path_makes_a_manifest_stale(project, copy):
    files = {"old/sizes.py": SIZE.format("small"), f"new/{copy}": SIZE.format("large")}
    write_files(project, files | {"shop.py": PICK.format("sizes")})
    shop, old, new = (project / name for name in ("shop.py", "old", "new"))
    assert "small" in built(shop, old)[1]
    assert built(shop, old, new)[0] == "fresh"
    assert "large" in built(shop, new, old)[1]


def test_a_run_follows_the_copy_that_it_imported(project):
    program = PICK.format("sizes") + "import kotto\nprint(kotto.tools(pick)[0].parameters)"
    files = {"old/sizes.py": SIZE.format("small"), "new/sizes.py": SIZE.format("large")}
    write_files(project, files | {"shop.py": program})
    for path, size in ((["old"], "small"), (["new", "old"], "large")):
        done = command("python", "shop.py", cwd=project, env={"PYTHONPATH": os.pathsep.join(path)})
        assert size in done.stdout, done.stderr


@pytest.mark.parametrize(
    "shared",
    [
        "__path__ = __import__('pkgutil').extend_path(__path__, __name__)",
        "__import__('pkg_resources').declare_namespace(__name__)",
    ],
)
@pytest.mark.parametrize("file", ["one/firm/shop.py", "app/shop.py"])
def test_a_package_that_is_spread_over_the_path(project, shared, file):
    files = {"one/firm/__init__.py": shared, "two/firm/__init__.py": shared}
    files |= {"two/firm/sizes.py": SIZE.format("large"), file: PICK.format("firm.sizes")}
    write_files(project, files)
    path = project / "one", project / "two"
    assert "large" in built(project / file, *path)[1]
    assert built(project / file, *path)[0] == "fresh"

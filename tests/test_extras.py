"""Install commands work, though kotto is on no package index."""

import re
import shlex
import tomllib

import pytest
from packaging.requirements import Requirement

from kotto._extras import PACKAGES, needs
from support.process import REPOSITORY

PROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = {name: each for name, each in PROJECT["optional-dependencies"].items() if name != "dev"}


@pytest.mark.parametrize("extra", sorted({*EXTRAS, *PACKAGES}))
def test_an_error_names_the_packages_that_the_extra_brings(extra):
    wanted = [
        text.partition(";")[0]
        for text in EXTRAS[extra]
        if not (marker := Requirement(text).marker) or marker.evaluate()
    ]
    command = needs("It", extra).split("`")[-2]
    assert shlex.split(command) == ["pip", "install", *wanted]
    assert f"`{extra}`" in (REPOSITORY / "docs/install.md").read_text("utf-8")


def test_nothing_tells_a_user_to_ask_an_index_for_kotto():
    bare = re.compile(
        r"""(?:[Ii]nstall|uv add|uvx) +[`'"]*kotto(?:\[[^]]*\](?! @)|[`'"]|$)""", re.M
    )
    patterns = ["README.md", "docs/*.md", "examples/*.py", "examples/*/README.md"]
    patterns += [".github/**/*.yml", "analyzer/**/*.py", "runner/**/*.py"]
    files = [file for each in patterns for file in REPOSITORY.glob(each)]
    assert [file for file in files if bare.search(file.read_text("utf-8"))] == []

import json

import pytest

from review.conftest import commit, found, git, kottoc  # noqa: F401
from support.process import write_files


@pytest.fixture
def listed(project, kottoc):  # noqa: F811
    """List the tools of some files, and give them by name."""

    def run(files):
        write_files(project, files if isinstance(files, dict) else {"server.py": files})
        result = kottoc("list", ".", "--output-format", "json")
        assert result.status == 0, result.err
        return {tool["name"]: tool for tool in json.loads(result.out)}

    return run


@pytest.fixture
def changes(project, commit, kottoc):  # noqa: F811
    """Commit some files, replace a text in them, and give the JSON of the diff."""

    def run(files, old, new):
        commit(files)
        edited = {k: v.replace(old, new) for k, v in files.items() if isinstance(v, str)}
        write_files(project, edited)
        return json.loads(kottoc("diff", ".", "--output-format", "json").out)

    return run

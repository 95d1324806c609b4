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

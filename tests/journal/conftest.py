import pytest

from kotto import Journal
from support import postgres as rig


@pytest.fixture(scope="session")
def postgres():
    if not rig.INSTALLED:
        pytest.skip(rig.MISSING)
    with rig.Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """An empty journal's path or URL. A test that uses it is part of both stores' contract."""
    if request.param == "sqlite":
        return str(tmp_path / "my runs é" / "runs.db")
    return request.getfixturevalue("postgres").new_schema()


@pytest.fixture
def journal(location):
    return Journal(location)

import pytest

from kotto._providers.remote import model as remote
from support.asking import WIRES


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between tries, which are noted and not waited for."""
    noted = []

    async def note(seconds):
        noted.append(seconds)

    monkeypatch.setattr(remote, "pause", note)
    return noted


@pytest.fixture(params=WIRES.values(), ids=WIRES)
def model(request):
    """One model for each wire."""
    return request.param


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param

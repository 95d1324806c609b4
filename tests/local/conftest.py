import pytest

from support.process import REPOSITORY


@pytest.fixture
def downloads(monkeypatch):
    """Downloads and quantised weights outlive the scratch home, in a folder that git ignores."""
    folder = REPOSITORY / ".models"
    monkeypatch.setenv("HF_HOME", str(folder / "huggingface"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
    # On a busy machine the engine's threads spend most of their time waiting for each other.
    monkeypatch.setenv("RAYON_NUM_THREADS", "1")

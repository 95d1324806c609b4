import json

import pytest
from jsonschema import Draft202012Validator

from kotto._conversation.exchange import Delta
from support.process import REPOSITORY


@pytest.fixture
def downloads(monkeypatch):
    """Downloads and quantised weights outlive the scratch home, in a folder that git ignores."""
    folder = REPOSITORY / ".models"
    monkeypatch.setenv("HF_HOME", str(folder / "huggingface"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder))


class ScriptedEngine:
    """Takes the embedded engine's place. Each reply must fit the grammar that it is asked under."""

    def __init__(self):
        self.replies, self.jobs = [], []

    async def answer(self, job, heard, *, streamed, permit):
        self.jobs.append(job)
        reply = self.replies.pop(0)
        assert not job["grammar"] or self.takes(-1, reply)
        heard(Delta("text", json.dumps(reply)))
        return {"cut": False, "input_tokens": 10, "cached_tokens": 0, "output_tokens": 1}

    def takes(self, turn, reply):
        return Draft202012Validator(self.jobs[turn]["grammar"]).is_valid(reply)

    def texts(self, turn):
        return [message["content"] for message in self.jobs[turn]["messages"]]


@pytest.fixture
def engine(monkeypatch):
    pytest.importorskip("mistralrs")
    scripted = ScriptedEngine()
    monkeypatch.setattr("kotto._providers.local.engine.of", lambda weights: scripted)
    yield scripted
    assert not scripted.replies

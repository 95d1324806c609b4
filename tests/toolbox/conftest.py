import asyncio
import json

import pytest

import kotto
from kotto.testing import Script, call


@pytest.fixture(autouse=True)
def frozen(monkeypatch):
    """The committed manifests are what is tested, and no test rewrites them."""
    monkeypatch.setenv("KOTTO_FROZEN", "1")


class Model:
    """Makes one call, and gives what the model is then told."""

    def __init__(self, asynchronous):
        self._asynchronous = asynchronous

    def _told(self, agent, name, arguments):
        self.script = Script(call(name, **arguments), "Done.")
        using = [agent, kotto.Config(model=self.script)]
        if self._asynchronous:
            asyncio.run(kotto.agen(str, "Go.", using=using))
        else:
            kotto.gen(str, "Go.", using=using)
        return self.script.requests[-1].messages[-1]

    def gets(self, agent, name, /, **arguments):
        told = self._told(agent, name, arguments)
        assert not told.failed, told.text
        return json.loads(told.text)

    def is_refused(self, agent, name, /, **arguments):
        told = self._told(agent, name, arguments)
        assert told.failed, told.text
        assert "Error: " not in told.text, "an exception, and not a refusal"
        return told.text


@pytest.fixture
def model():
    return Model(asynchronous=False)


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def either(request):
    return Model(request.param)

"""An enablement that supplies its tools once it is opened."""

from concurrent.futures import Future

import pytest

import kotto
from kotto._engine.agents.sources import SourceError, ToolSource
from kotto.testing import Script, call
from support.shop import look_up


def done():
    future = Future()
    future.set_result(None)
    return future


class Source(ToolSource):
    def __init__(self, function):
        self.tool, self.open = kotto.Tool("ping", "", {}, function), 0

    def _hold(self):
        self.open += 1
        return self

    def load(self):
        return done()

    def parts(self, taken):
        self.taken = taken
        return [self.tool._part]

    def release(self):
        self.open -= 1
        return done()


def test_a_source_is_open_while_its_generation_runs():
    source = Source(lambda: source.open)
    model = Script(call("ping"), "Done.")
    kotto.gen(str, "?", using=[source, look_up, kotto.Config(model=model)])
    assert (model.requests[1].messages[-1].text, source.open) == ("1", 0)
    assert source.taken == {"look_up"}
    assert [tool.name for tool in kotto.tools(source)] == ["ping"] and source.open == 0


def test_its_error_reaches_the_caller_and_not_the_history():
    def fail():
        raise SourceError("for your eyes")

    chat = kotto.Chat(source := Source(fail), kotto.Config(model=Script(call("ping"))))
    with pytest.raises(SourceError, match="for your eyes"):
        chat.gen(str, "?")
    assert chat.history.messages[-1].failed and "eyes" not in chat.history.to_json()
    assert source.open == 0

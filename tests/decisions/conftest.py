import pytest

import kotto
from kotto.testing import Script


class Keeper:
    """Makes the same call again and again, on a journal or on the JSON of `Paused`."""

    def __init__(self, journal):
        self.journal, self.paused, self.decisions = journal, None, {}
        self.model = None

    def using(self, *replies):
        self.model = Script(*replies)
        config = kotto.Config(model=self.model, approve=self._wait)
        if self.journal:
            return [config, self.journal.run("t")]
        return [config, *([self.paused.resume(self.decisions)] if self.paused else [])]

    def go(self, using, *replies):
        return kotto.gen(str, "Go.", using=[self.using(*replies), using])

    def waits(self, using, *replies):
        """Make the call, and return the calls that it pauses with."""
        with pytest.raises(kotto.Paused) as caught:
            self.go(using, *replies)
        if not self.journal:
            self.paused, self.decisions = kotto.Paused.from_json(caught.value.to_json()), {}
        return caught.value.calls

    def decide(self, call, decision):
        if self.journal:
            self.journal.decide("t", call.id, decision)
        else:
            self.paused.resume({call.id: decision})
            self.decisions[call.id] = decision

    @staticmethod
    def _wait(name, arguments):
        raise kotto.Pause


@pytest.fixture
def journal(tmp_path):
    return kotto.Journal(tmp_path / "runs.db")


@pytest.fixture(params=["journal", "json"])
def keeper(request, journal):
    return Keeper(journal if request.param == "journal" else None)


@pytest.fixture
def kept(journal):
    return Keeper(journal)

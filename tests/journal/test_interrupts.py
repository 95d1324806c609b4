"""A Ctrl-C may land on entering any function, in kotto or in a database's driver."""

import gc
import sys
from itertools import count

import pytest

import kotto
from kotto import Config, Paused
from kotto.testing import Script
from support.bank import Bank, results
from support.kept import CHARGE

STRIDE = 97


def is_interrupted(work, at):
    def trace(frame, event, argument):
        # Python drops what these raise.
        if frame.f_code.co_name not in ("__del__", "_remove", "remove") and next(entries) == at:
            raise KeyboardInterrupt

    entries = count()
    sys.settrace(trace)
    try:
        work()
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(None)
    return next(entries) > at


@pytest.mark.filterwarnings("ignore:coroutine", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_chat_is_left_free_and_gets_the_exchange_once(journal):
    def reply(request):
        return "Done." if results(request.messages) else CHARGE

    def ask():
        chat = journal.chat(id, bank, Config(model=Script(reply, reply)))
        return chat.gen(str, "Go.", using=[journal.run(id)])

    id, bank = "warm", Bank()
    ask()
    for at in count(0, STRIDE):
        id, bank = str(at), Bank()
        if not is_interrupted(ask, at):
            break
        try:
            ask()
        except Paused as paused:
            journal.decide(id, paused.calls[0].id, kotto.Returned("charged") if bank.log else True)
            ask()
        said = [each.text for each in journal.chat(id).history if each.kind == "said"]
        assert (bank.log, said) == ([("charge", 5)], ["Go.", "", '"charged"', "Done."]), at
        assert journal._info_of(id).usage.turns == len(journal.requests(id)) == 2, at
    assert at > 500
    gc.collect()  # While the warnings of cut-off coroutines are still ignored.

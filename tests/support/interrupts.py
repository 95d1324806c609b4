"""Ctrl-C on entering each of kotto's functions in turn, which is where Python delivers a signal."""

import inspect
import os
import sys
from itertools import count

import kotto
from kotto.testing import Script, call
from support.bank import Bank


def sweep(journal, stride):
    """Interrupt a run at every `stride`th point, and make its call again. Return how often.

    The run must end, with one payment, and its chat must hold the exchange once.
    """
    _ask(journal, "warm", kotto.Chat(Bank()))
    for done, at in enumerate(count(0, stride)):
        id, chat = str(at), kotto.Chat(Bank(log := []))
        if not _interrupt(at, journal, id, chat):
            assert {run.status for run in journal.runs()} == {"done"}
            return done
        try:
            _ask(journal, id, chat)
        except kotto.Paused as paused:
            journal.decide(id, paused.calls[0].id, kotto.Returned("charged") if log else True)
            _ask(journal, id, chat)
        said = [each.text for each in chat.history if each.kind == "said" and each.text]
        assert (said, len(log)) == (["Go.", '"charged"', "Done."], 1), at


def _reply(request):
    return "Done." if any(m.role == "tool" for m in request.messages) else call("charge", cents=5)


def _ask(journal, id, chat):
    chat.gen(str, "Go.", using=[kotto.Config(model=Script(_reply, _reply)), journal.run(id)])


def _interrupt(at, *arguments):
    """Return whether the run has that many points."""
    entries, home = count(), os.path.dirname(kotto.__file__)

    def trace(frame, event, argument):
        code = frame.f_code
        suspends = code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE)
        is_new = code.co_filename.startswith(home) and not (suspends and frame.f_lasti > 8)
        if is_new and next(entries) == at:
            raise KeyboardInterrupt

    sys.settrace(trace)
    try:
        _ask(*arguments)
    except KeyboardInterrupt:
        pass
    finally:
        sys.settrace(None)
    return next(entries) > at

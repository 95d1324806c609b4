"""Wrote runs.db under the last release with format 1. Never run it again: tests only import it."""

import os
from contextlib import suppress

import kotto
from kotto.testing import Script, call


class Shop:
    """Look after orders."""

    paid: kotto.Use[int] = 0

    def __init__(self, log, dies=False):
        self.log, self.dies = log, dies

    @kotto.use
    def charge(self, cents: int) -> str:
        self.log.append(("charge", cents))
        if self.dies:
            os._exit(0)
        self.paid -= cents
        return "charged \0 é"

    @kotto.use(confirm=True)
    def refund(self, cents: int, notify: bool = True) -> str:
        self.log.append(("refund", cents))
        return "refunded"

    @kotto.use
    def ask(self, question: str) -> str:
        raise kotto.Pause

    @kotto.use(idempotent=True)
    def consult(self, question: str) -> str:
        return kotto.gen(str, question, using=[Shop(self.log)])


def go(journal, id, shop, *replies, chat=kotto):
    using = [shop, kotto.Config(model=Script(*replies)), journal.run(id)]
    return chat.gen(str, f"Message {id}.", using=using)


if __name__ == "__main__":
    journal, chat = kotto.Journal("runs.db"), kotto.Chat()
    for number in range(3):
        go(journal, f"chat-{number}", Shop([]), call("charge", cents=1), f"A{number}.", chat=chat)
    for id, replies in {
        "two é": [call("charge", cents=2), [call("refund", cents=3), call("refund", cents=4)]],
        "decided": [[call("refund", cents=5), call("refund", cents=6)]],
        "nested": [call("consult", question="Inner?"), call("refund", cents=7)],
        "result": [call("ask", question="Which?")],
        "failed": [call("charge", cents=8), kotto.ServerError("down")],
        "deleted": ["quince-jelly"],
    }.items():
        with suppress(kotto.Paused, kotto.ServerError):
            go(journal, id, Shop([]), *replies)
    journal.decide("decided", journal.runs()[4].calls[0].id, True)
    journal.delete("deleted")
    go(journal, "crashed", Shop([], dies=True), call("charge", cents=9))
